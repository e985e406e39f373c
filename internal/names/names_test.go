package names_test

import (
	"path"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/names"
)

func TestNamesAreTakenOrRefused(t *testing.T) {
	long := strings.Repeat("a", 63)
	longest := strings.Join([]string{long, long, long, long[:61]}, ".")
	tests := []struct {
		name      string
		is        func(string) bool
		good, bad []string
	}{
		{
			name: "label", is: names.IsLabel,
			good: []string{"a", "7", "3scale", "a--b", long},
			bad:  []string{"", "-a", "a-", "Rbac", "a_b", "a.b", "a b", "a\n", "a*b", "aéb", long + "a"},
		},
		{
			name: "host", is: names.IsHost,
			good: []string{"localhost", "rbac.platform.svc", "RBAC.Example.com", "example.com.", "1.example.com", "10.0.0.1", "2001:db8::1", longest},
			bad: []string{
				"", ".", ".com", "a..b", "a.b..", "-a.com", "https://a.com", "a.com:443", "a.com/api", "user@a.com", "*.a.com", "a b.com",
				"10.0.0.256", "8080", "[::1]", "fe80::1%eth0", "\u212aube.com", long + "a.com", longest + "a",
			},
		},
		{
			name: "pattern", is: names.IsPattern,
			good: []string{"rbac", "*", "sre-*", "a?c"},
			bad:  []string{"", "Rbac", "a/b", "a,b", "a b", "[ab]", "a.*"},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			for _, s := range tt.good {
				if !tt.is(s) {
					t.Errorf("%q is refused", s)
				}
			}
			for _, s := range tt.bad {
				if tt.is(s) {
					t.Errorf("%q is taken", s)
				}
			}
		})
	}
}

// words lists every string of up to n letters, the empty one too.
func words(letters string, n int) []string {
	all := []string{""}
	for i := 0; len(all[i]) < n; i++ {
		for _, letter := range letters {
			all = append(all, all[i]+string(letter))
		}
	}
	return all
}

func TestMatchAgreesWithTheStandardLibrary(t *testing.T) {
	candidates := words("ab", 5)
	for _, pattern := range words("ab*?", 5) {
		for _, name := range candidates {
			want, err := path.Match(pattern, name)
			if got := names.Match(pattern, name); err != nil || got != want {
				t.Fatalf("Match(%q, %q) = %t, want %t (%v)", pattern, name, got, want, err)
			}
		}
	}
}

func TestMatchAnyNeedsOnePattern(t *testing.T) {
	patterns := []string{"payments", "sre-*"}
	for name, want := range map[string]bool{"payments": true, "sre-eu": true, "sre": false, "payments-dev": false} {
		if got := names.MatchAny(patterns, name); got != want {
			t.Errorf("MatchAny(%q, %q) = %t, want %t", patterns, name, got, want)
		}
	}
	if names.MatchAny(nil, "") {
		t.Error("an empty list matches")
	}
}
