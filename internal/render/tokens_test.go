package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/callers"
)

func TestIssuersBecomeProviders(t *testing.T) {
	issuer := func(name, keys int) callers.Issuer {
		return callers.Issuer{Name: fmt.Sprint("https://", name), Keys: fmt.Sprint(keys), Namespaces: []string{callers.Anywhere}}
	}
	var many callers.Allowed
	for i := range maxProviders + 1 {
		many = append(many, issuer(i, i))
	}
	for name, c := range map[string]struct {
		issuers   callers.Allowed
		providers int
		problem   string
	}{
		"none":                     {nil, 0, "lets nobody in"},
		"two Peers for a cluster":  {callers.Allowed{}.With(issuer(1, 1)).With(issuer(1, 1)), 1, ""},
		"two clusters, one issuer": {callers.Allowed{}.With(issuer(1, 1)).With(issuer(1, 2)), 2, "two Peers have the issuer https://1"},
		"the most":                 {many[1:], maxProviders, ""},
		"too many":                 {many, 0, "17 issuers, and a SecurityPolicy takes at most 16"},
	} {
		t.Run(name, func(t *testing.T) {
			app := chat()
			app.Routing.EnforceAtGateway = true
			objects, err := Gateway(inCatalog(t, app), DefaultParent(), c.issuers...)
			got := strings.Join(objects.Warnings, "\n")
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, c.problem) || c.problem == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.problem)
			}
			text, err := YAML(objects.All()...)
			must(t, err)
			if strings.Count(string(text), " issuer: ") != c.providers {
				t.Errorf("want %d providers, got\n%s", c.providers, text)
			}
		})
	}
}
