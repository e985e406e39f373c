package osb

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

// platform has 40 apps of up to three plans, and a policy for each of the
// namespaces n0 to n99 that hides a random choice of them.
func platform(t *testing.T) (*catalog.Catalog, filters.Policies) {
	t.Helper()
	var apps []catalog.App
	for i := range 40 {
		app := catalog.App{Name: fmt.Sprint("app", i), Namespace: "platform", Description: `"],{<`}
		for j := range i % 4 {
			app.Deployments = append(app.Deployments, catalog.Deployment{Name: fmt.Sprint("d", j), Public: &catalog.Ports{Port: 80}})
		}
		apps = append(apps, app)
	}
	random := rand.New(rand.NewPCG(1, 2))
	policies := []filters.Policy{{Namespaces: []string{"twin"}, Blacklist: []filters.Entry{{Pattern: "absent"}}}}
	for n := range 100 {
		policy := filters.Policy{Namespaces: []string{fmt.Sprint("n", n)}}
		for i := range 40 * 3 {
			if random.IntN(99) < n {
				policy.Blacklist = append(policy.Blacklist, filters.Entry{Pattern: fmt.Sprintf("app%d/d%d", i/3, i%3)})
			}
		}
		policies = append(policies, policy)
	}
	c, err := catalog.New(catalog.Config{Apps: apps})
	if err != nil {
		t.Fatal(err)
	}
	p, err := filters.New(policies...)
	if err != nil {
		t.Fatal(err)
	}
	return c, p
}

func TestListingIsWhatEncodingTheViewWouldGive(t *testing.T) {
	type wholePlan struct {
		plan
		Schemas planSchemas `json:"schemas"`
	}
	type offering struct {
		service
		Plans []wholePlan `json:"plans"`
	}
	c, policies := platform(t)
	encoder, bodies := NewEncoder(c), map[string]string{}
	for n := range 100 {
		view := policies.View(c, fmt.Sprint("n", n))
		offerings := []offering{}
		for p := range view.Plans() {
			if len(offerings) == 0 || offerings[len(offerings)-1].Name != p.Offering.Name {
				offerings = append(offerings, offering{service: serviceOf(p.Offering)})
			}
			last := &offerings[len(offerings)-1]
			last.Plans = append(last.Plans, wholePlan{planOf(p), SchemasOf(p.Offering.Name).published()})
		}
		want, _ := json.Marshal(map[string][]offering{"services": offerings})

		if n == 50 {
			encoder.joined.size = maxJoinedBytes // so that the rest are sent in parts
		}
		listing := encoder.Listing(view)
		var got bytes.Buffer
		if n, err := listing.WriteTo(&got); err != nil || int(n) != len(want) || listing.Size != len(want) {
			t.Errorf("wrote %d of Size %d, want %d; err = %v", n, listing.Size, len(want), err)
		}
		if diff := cmp.Diff(string(want), got.String()); diff != "" {
			t.Fatalf("n%d (-want +got):\n%s", n, diff)
		}
		parts, _ := listing.Gzipped()
		unzip, err := gzip.NewReader(bytes.NewReader(bytes.Join(parts, nil)))
		if err != nil {
			t.Fatal(err)
		}
		if unzipped, err := io.ReadAll(unzip); err != nil || !bytes.Equal(unzipped, want) {
			t.Errorf("n%d: the gzipped form differs; err = %v", n, err)
		}
		if other, seen := bodies[listing.ETag]; seen && other != string(want) {
			t.Errorf("n%d: two listings have the ETag %s", n, listing.ETag)
		}
		bodies[listing.ETag] = string(want)
	}
}

func TestNamespacesThatSeeTheSameShareOneEncoding(t *testing.T) {
	c, policies := platform(t)
	encoder := NewEncoder(c)
	a, b := encoder.Listing(policies.View(c, "a")), encoder.Listing(policies.View(c, "b"))
	if a != b {
		t.Error("two namespaces under the same policies have a listing each")
	}
	own, _ := a.Gzipped()
	if twin, _ := encoder.Listing(policies.View(c, "twin")).Gzipped(); &twin[1][0] != &own[1][0] {
		t.Error("the same content under another policy was compressed again")
	}
	if again := NewEncoder(c).Listing(policies.View(c, "a")); again.ETag != a.ETag {
		t.Error("a reload that changed nothing changed the ETag")
	}
}

func TestGzipCacheIsBounded(t *testing.T) {
	var cache gzipCache
	body := make([]byte, maxGzippedBytes/4)
	for i := range 10 {
		cache.get(block{index: i}, func() deflated { return deflated{body: body} })
	}
	if len(cache.blocks) != 4 || cache.size != maxGzippedBytes || cache.blocks[block{index: 9}].body == nil {
		t.Errorf("%d bodies of %d bytes are kept; want 4, with the newest", len(cache.blocks), cache.size)
	}
}

func TestNextEncodesOnlyWhatChangedAndListsTheSameAsANewEncoder(t *testing.T) {
	app := func(name, description string, paid bool) catalog.App {
		return catalog.App{
			Name: name, Namespace: "platform", Description: description, Paid: paid,
			Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{Port: 80}}},
		}
	}
	catalogOf := func(apps ...catalog.App) *catalog.Catalog {
		c, err := catalog.New(catalog.Config{Apps: apps})
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	before := NewEncoder(catalogOf(app("described", "old", false), app("gone", "", false), app("priced", "", false), app("same", "", false)))
	edited := catalogOf(app("added", "", false), app("described", "new", false), app("priced", "", true), app("same", "", false))
	next, fresh := before.Next(edited), NewEncoder(edited)

	view := filters.Policies{}.View(edited, "shop")
	var got, want bytes.Buffer
	_, _ = next.Listing(view).WriteTo(&got)
	_, _ = fresh.Listing(view).WriteTo(&want)
	if diff := cmp.Diff(want.String(), got.String()); diff != "" || next.Listing(view).ETag != fresh.Listing(view).ETag {
		t.Errorf("the listing or its ETag differs from a new Encoder's:\n%s", diff)
	}
	encoded := slices.DeleteFunc(slices.Clone(next.pieces), func(p *piece) bool { return slices.Contains(before.pieces, p) })
	if len(encoded) != 4 {
		t.Errorf("encoded %d pieces, want 4: the added app and its plan, one description and one price", len(encoded))
	}
}
