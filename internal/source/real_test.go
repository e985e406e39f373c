package source

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/test/need"
)

type credentials struct {
	URI           string
	CA            string `json:"ca_certificate"`
	Authenticated bool
}

type expectations struct {
	Cases []struct {
		Manifests, Consumer string
		Flags               []string
		Plans               map[string]credentials
	}
	Refused map[string][]string // the words of each file's error
}

func readExpectations(t *testing.T) (e expectations) {
	t.Helper()
	data, err := os.ReadFile(need.Shared(t, "real/expected.json"))
	must(t, err)
	must(t, json.Unmarshal(data, &e))
	if len(e.Cases) == 0 || len(e.Refused) == 0 {
		t.Fatal("expected.json lacks cases or refused files")
	}
	return e
}

func TestRealMistakesAreRefusedWithTheirCause(t *testing.T) {
	for file, words := range readExpectations(t).Refused {
		_, err := newReplica(Options{Manifests: []string{need.Shared(t, "real/"+file)}}).Load()
		for _, word := range words {
			if err == nil || !strings.Contains(err.Error(), word) {
				t.Errorf("%s: got %v, want an error with %q", file, err, word)
			}
		}
	}
}

func TestRealManifestsGiveTheirPlans(t *testing.T) {
	for _, c := range readExpectations(t).Cases {
		t.Run(c.Manifests+" "+c.Consumer, func(t *testing.T) {
			options := Options{Manifests: []string{need.Shared(t, "real/"+c.Manifests)}}
			if i := slices.Index(c.Flags, "--default-namespace"); i >= 0 {
				options.DefaultNamespace = c.Flags[i+1]
			}
			result, err := newReplica(options).Load()
			if err != nil {
				t.Fatal(err)
			}
			got := map[string]credentials{}
			for plan := range result.Policies.View(result.Catalog, "").Plans() {
				if plan.Offering.IsBundle() {
					continue
				}
				e, _ := plan.Offering.AppFor(catalog.Consumer{Name: c.Consumer}).Endpoint(plan.Name)
				found := credentials{URI: e.URI(), Authenticated: e.Authenticated}
				if e.TLS && e.InCluster() {
					found.CA = "/cdapp/certs/service-ca.crt"
				}
				got[plan.String()] = found
			}
			if diff := cmp.Diff(c.Plans, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRealManifestsAreNotTakenForTypos(t *testing.T) {
	for _, c := range readExpectations(t).Cases {
		result, err := newReplica(Options{Manifests: []string{need.Shared(t, "real/"+c.Manifests)}}).Load()
		must(t, err)
		for _, p := range result.Warnings {
			if strings.Contains(p.Message, "is ignored") {
				t.Errorf("got the warning %v, want none of a kind or field", p)
			}
		}
	}
}
