package filters_test

import (
	"slices"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

func TestBundleIsListedWhereverAnAppIs(t *testing.T) {
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{
		{Name: "rbac", Namespace: "platform", Labels: map[string]string{"tier": "core"}, Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{Port: 80}}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	hide := func(e filters.Entry) []filters.Policy { return []filters.Policy{{Blacklist: []filters.Entry{e}}} }
	grant := func(pattern string) filters.Policy {
		return filters.Policy{Namespaces: []string{"shop"}, Grant: []filters.Entry{{Pattern: pattern}}}
	}
	byName := filters.Entry{Pattern: "dependency-bundle"}
	for name, test := range map[string]struct {
		policies []filters.Policy
		listed   bool
	}{
		"no policy":                {nil, true},
		"a whitelist without it":   {[]filters.Policy{{Whitelist: []filters.Entry{{Pattern: "rbac"}}}}, true},
		"a whitelist of it alone":  {[]filters.Policy{{Whitelist: []filters.Entry{byName}}}, false},
		"no app left":              {hide(filters.Entry{Pattern: "rbac"}), false},
		"a glob":                   {hide(filters.Entry{Pattern: "dep*"}), true},
		"a label that it lacks":    {hide(filters.Entry{Labels: "tier!=core"}), true},
		"its name":                 {hide(byName), false},
		"its name and plan":        {hide(filters.Entry{Pattern: "dependency-bundle/default"}), false},
		"its name, as restriction": {hide(filters.Entry{ServiceClass: []string{"spec.externalName=dependency-bundle"}}), false},
		"granted back by a glob":   {append(hide(byName), grant("*")), false},
		"granted back by its name": {append(hide(byName), grant("dependency-bundle")), true},
	} {
		policies, err := filters.New(test.policies...)
		if err != nil {
			t.Fatal(err)
		}
		plans := slices.Collect(policies.View(c, "shop").Plans())
		if got := slices.ContainsFunc(plans, func(p catalog.Plan) bool { return p.Offering.IsBundle() }); got != test.listed {
			t.Errorf("%s: listed = %t, want %t", name, got, test.listed)
		}
	}
}
