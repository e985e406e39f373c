package filters_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

// app returns an app with the plans named.
func app(namespace, name string, scope catalog.Scope, plans ...string) catalog.App {
	a := catalog.App{Name: name, Namespace: namespace, Scope: scope, Origin: catalog.Origin{File: namespace + ".yaml", Line: 1}}
	for _, plan := range plans {
		d := catalog.Deployment{Name: plan, Public: &catalog.Ports{Port: 80}}
		if deployment, private := strings.CutSuffix(plan, ".private"); private {
			d = catalog.Deployment{Name: deployment, Private: d.Public}
		}
		a.Deployments = append(a.Deployments, d)
	}
	return a
}

func platform(t *testing.T) *catalog.Catalog {
	t.Helper()
	rbac := app("platform", "rbac", catalog.ScopeCluster, "api", "db.private")
	rbac.Labels = map[string]string{"tier": "core", "team": "iam"}
	search := app("platform", "search", catalog.ScopeCluster, "api")
	search.Labels, search.Paid = map[string]string{"tier": "beta"}, true
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{
		rbac, search,
		app("platform", "cron", catalog.ScopeCluster),
		app("platform", "vault", catalog.ScopeGranted, "admin", "api"),
		app("ann", "rbac", catalog.ScopeNamespace, "dev"),
	}})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// entries is never nil, so with no patterns it is an empty whitelist.
func entries(patterns ...string) []filters.Entry {
	list := []filters.Entry{}
	for _, pattern := range patterns {
		list = append(list, filters.Entry{Pattern: pattern})
	}
	return list
}

func parse(t interface{ Fatal(...any) }, policies ...filters.Policy) filters.Policies {
	parsed, err := filters.New(policies...)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func listing(v filters.View) string {
	var all []string
	for p := range v.Plans() {
		if p.Offering.IsBundle() {
			continue // it has rules, and tests, of its own
		}
		all = append(all, p.String())
	}
	return strings.Join(all, " ")
}

func TestPoliciesShapeACatalog(t *testing.T) {
	type policies = []filters.Policy
	const shared = "rbac/api rbac/db.private search/api"
	sre, all := []string{"sre"}, []string{"*"}
	tests := []struct {
		name, namespace string
		policies        policies
		want            string
	}{
		{"no policy", "sre", nil, shared},
		{"cluster-wide blacklist", "sre", policies{{Blacklist: entries("*/*.private")}}, "rbac/api search/api"},
		{"whitelists intersect", "sre", policies{{Whitelist: entries("*/api")}, {Namespaces: sre, Whitelist: entries("rbac")}}, "rbac/api"},
		{"empty whitelist", "sre", policies{{Namespaces: sre, Whitelist: entries()}}, ""},
		{"empty blacklist", "sre", policies{{Blacklist: entries()}}, shared},
		{"a whitelist is no grant", "sre", policies{{Namespaces: sre, Whitelist: entries("vault")}}, ""},
		{"another's policy", "shop", policies{{Namespaces: sre, Blacklist: entries("rbac"), Grant: entries("vault")}}, shared},
		{"namespaces are folded patterns", "sre-eu", policies{{Namespaces: []string{"shop", " SRE-* "}, Blacklist: entries("rbac")}}, "search/api"},
		{"the shared catalog is no namespace", "", policies{{Namespaces: all, Blacklist: entries("rbac"), Grant: entries("vault")}}, shared},
		{"grant beats a whitelist", "sre", policies{{Namespaces: sre, Whitelist: entries(), Grant: entries("vault/api")}}, "vault/api"},
		{"grant beats a cluster-wide blacklist", "sre", policies{{Blacklist: entries("*")}, {Namespaces: sre, Grant: entries("search")}}, "search/api"},
		{"own blacklist beats a grant", "sre", policies{{Namespaces: sre, Grant: entries("vault")}, {Namespaces: all, Blacklist: entries("vault/admin")}}, shared + " vault/api"},
		{"no grant reaches a private app", "sre", policies{{Namespaces: sre, Grant: entries("rbac")}}, shared},
		{"a private copy replaces the original", "ann", nil, "rbac/dev search/api"},
		{"no grant brings the original back", "ann", policies{{Namespaces: all, Grant: entries("rbac")}}, "rbac/dev search/api"},
		{"own apps pass whitelists and cluster-wide blacklists", "ann", policies{{Blacklist: entries("*")}, {Namespaces: all, Whitelist: entries()}}, "rbac/dev"},
		{"a blacklisted copy still hides the original", "ann", policies{{Namespaces: all, Blacklist: entries("rbac/dev")}}, "search/api"},
	}
	c := platform(t)
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := listing(parse(t, tt.policies...).View(c, tt.namespace)); got != tt.want {
				t.Errorf("plans = %q, want %q", got, tt.want)
			}
		})
	}
}

func TestDecisionGivesItsReason(t *testing.T) {
	c := platform(t)
	policies := parse(t, filters.Policy{
		Name: "sre", Namespaces: []string{"sre"}, Origin: catalog.Origin{File: "policy.yaml", Line: 2},
		Whitelist: []filters.Entry{{Labels: "tier=core", Line: 6}},
		Grant:     []filters.Entry{{Pattern: "vault", Line: 8}},
		Blacklist: []filters.Entry{{Pattern: "audit", Line: 10}, {Pattern: "vault/admin", Line: 11}},
	})
	tests := []struct {
		namespace, owner, plan string
		allowed                bool
		words                  []string
	}{
		{"shop", "", "rbac/api", true, []string{"Cluster", "platform.yaml:1: App rbac"}},
		{"shop", "", "vault/api", false, []string{"Granted", "platform.yaml:1: App vault"}},
		{"shop", "ann", "rbac/dev", false, []string{"Namespace", "ann.yaml:1"}},
		{"ann", "ann", "rbac/dev", true, []string{"own app", "ann.yaml:1"}},
		{"ann", "", "rbac/api", false, []string{"own copy", "ann.yaml:1"}},
		{"sre", "", "rbac/api", true, []string{"whitelist", "tier=core", "policy.yaml:6: CatalogPolicy sre"}},
		{"sre", "", "search/api", false, []string{"whitelist", "policy.yaml:2: CatalogPolicy sre"}},
		{"sre", "", "vault/api", true, []string{"grant", `"vault"`, "policy.yaml:8: CatalogPolicy sre"}},
		{"sre", "", "vault/admin", false, []string{"blacklist", `"vault/admin"`, "policy.yaml:11: CatalogPolicy sre"}},
	}
	for _, tt := range tests {
		t.Run(tt.plan+" for "+tt.namespace, func(t *testing.T) {
			name, planName, _ := strings.Cut(tt.plan, "/")
			plan, _ := c.Offering(tt.owner, name).Plan(planName)
			d := policies.View(c, tt.namespace).Decide(plan)
			if d.Allowed() != tt.allowed || !says(d.Reason(), tt.words...) {
				t.Errorf("allowed = %t because %s; want %t, with %q", d.Allowed(), d.Reason(), tt.allowed, tt.words)
			}
		})
	}
}

func says(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func TestZeroValuesAreSafe(t *testing.T) {
	if d := (filters.Decision{}); d.Allowed() || d.Reason() == "" {
		t.Errorf("the zero Decision: allowed = %t, reason %q", d.Allowed(), d.Reason())
	}
	if got := listing(filters.Policies{}.View(platform(t), "sre")); got != "rbac/api rbac/db.private search/api" {
		t.Errorf("the zero Policies list %q, want the Cluster-scope apps", got)
	}
}

func TestAppWithNoEndpointsIsJudgedByWholeAppEntries(t *testing.T) {
	c := platform(t)
	tests := []struct {
		entry   filters.Entry
		matches bool
	}{
		{filters.Entry{Pattern: "cron"}, true},
		{filters.Entry{Pattern: "cron/*"}, true},
		{filters.Entry{Labels: "!tier"}, true},
		{filters.Entry{ServiceClass: []string{"spec.externalName=cron"}}, true},
		{filters.Entry{Pattern: "rbac"}, false},
		{filters.Entry{Pattern: "cron/api"}, false},
		{filters.Entry{Pattern: "*/*.private"}, false},
		{filters.Entry{ServicePlan: []string{"spec.externalName!=api"}}, false},
	}
	for _, tt := range tests {
		list := []filters.Entry{tt.entry}
		whitelisted := parse(t, filters.Policy{Whitelist: list}).View(c, "sre").DecideApp(c.Offering("", "cron"))
		blacklisted := parse(t, filters.Policy{Blacklist: list}).View(c, "sre").DecideApp(c.Offering("", "cron"))
		if diff := cmp.Diff([]bool{tt.matches, !tt.matches}, []bool{whitelisted.Allowed(), blacklisted.Allowed()}); diff != "" {
			t.Errorf("%s: allowed by a whitelist, by a blacklist (-want +got):\n%s", tt.entry, diff)
		}
	}
}

func TestNamespacesUnderTheSameRulesShareAKey(t *testing.T) {
	c := platform(t)
	policies := parse(t, filters.Policy{Blacklist: entries("search")}, filters.Policy{Namespaces: []string{"sre-*"}, Grant: entries("vault")})
	for _, pair := range [][2]string{{"", "shop"}, {"shop", "mail"}, {"sre-eu", "sre-us"}} {
		if a, b := policies.View(c, pair[0]).Key(), policies.View(c, pair[1]).Key(); a != b {
			t.Errorf("%q have the keys %q and %q, so their catalog is encoded twice", pair, a, b)
		}
	}
}
