package test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/need"
	"github.com/depbroker/depbroker/test/harness"
)

// realFolders are those of ../shared/real whose kinds depbroker reads.
var realFolders = []string{"clowdapps", "clowder-tests"}

func TestRealManifestsGiveTheExpectedCredentials(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(need.Shared(t, "real/expected.json"))
	must(t, "read the cases", err)
	var expected struct {
		Cases []struct {
			Manifests, Consumer string
			Flags               []string
			Plans               map[string]harness.Credentials
		}
	}
	must(t, "read the cases", json.Unmarshal(text, &expected))

	cases := map[string]int{}
	for _, tt := range expected.Cases {
		folder, _, _ := strings.Cut(tt.Manifests, "/")
		if !slices.Contains(realFolders, folder) {
			continue
		}
		cases[folder]++
		t.Run(strings.TrimSpace(tt.Manifests+" "+tt.Consumer), func(t *testing.T) {
			t.Parallel()
			b := harness.New(t).Serve(append([]string{"--manifests", need.Shared(t, "real/"+tt.Manifests)}, tt.Flags...)...)
			for _, c := range []*harness.Client{b.Client(""), b.Client("team-a")} {
				got := map[string]harness.Credentials{}
				for name, plan := range c.Plans() {
					got[name] = c.Depend(plan.PlanID, plan, tt.Consumer)
				}
				same(t, "plans for "+c.Username, tt.Plans, got)
			}
		})
	}
	if len(cases) != len(realFolders) {
		t.Errorf("cases by folder: %v, want some for each of %q", cases, realFolders)
	}
}

func TestBindPrintsARealAppsEndpoint(t *testing.T) {
	t.Parallel()
	b := harness.New(t).Serve("--manifests", need.Shared(t, "real/clowdapps"))
	target := []string{"sources-api/svc", "--url", b.URL, "--namespace", "team-a", "--data-dir", harness.DataDir}
	want := harness.Credentials{"uri": "http://sources-api-svc.jumpstart.svc:8000", "authenticated": false}
	for range 2 {
		var got harness.Credentials
		must(t, "read the output", json.Unmarshal([]byte(b.Run(append([]string{"bind"}, target...)...).Stdout), &got))
		same(t, "credentials", want, got)
	}
	b.Run(append([]string{"unbind"}, target...)...)
}
