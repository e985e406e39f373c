package names_test

import (
	"testing"

	"github.com/depbroker/depbroker/internal/names"
)

func TestPatternsOverlapIfOneNameMatchesBoth(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"rbac", "rbac", true},
		{"rbac", "r*", true},
		{"rbac", "ledger", false},
		{"rbac", "rbac?", false},
		{"*", "*", true},
		{"team-*", "*-api", true},
		{"a?c", "?b?", true},
		{"team-*", "shop-*", false},
		{"??", "???*", false},
	} {
		if names.Overlap(c.a, c.b) != c.want || names.Overlap(c.b, c.a) != c.want {
			t.Errorf("Overlap(%q, %q) is not %t both ways round", c.a, c.b, c.want)
		}
	}
}
