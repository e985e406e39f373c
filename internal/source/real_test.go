package source

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/need"
)

func TestRealManifestsGiveTheirPlans(t *testing.T) {
	type credentials struct {
		URI           string
		CA            string `json:"ca_certificate"`
		Authenticated bool
	}
	var expected struct {
		Cases []struct {
			Manifests, Consumer string
			Plans               map[string]credentials
		}
	}
	data, err := os.ReadFile(need.Shared(t, "real/expected.json"))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &expected); err != nil {
		t.Fatal(err)
	}
	ran := 0
	for _, c := range expected.Cases {
		if !strings.HasPrefix(c.Manifests, "clowd") {
			continue
		}
		ran++
		t.Run(c.Manifests+" "+c.Consumer, func(t *testing.T) {
			result, err := NewLoader(Options{Manifests: []string{need.Shared(t, "real/"+c.Manifests)}}).Load()
			if err != nil {
				t.Fatal(err)
			}
			got := map[string]credentials{}
			for plan := range result.Policies.View(result.Catalog, "").Plans() {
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
	if ran == 0 {
		t.Error("expected.json has no Clowder cases")
	}
}
