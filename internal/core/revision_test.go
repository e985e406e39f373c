package core_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/test/brokertest"
	"github.com/depbroker/depbroker/test/catalogtest"
)

var (
	open      = brokertest.NewFixture
	app       = catalogtest.App
	remote    = catalogtest.Remote
	blacklist = catalogtest.Blacklist
)

func TestRevisionChangesOnlyWithTheAnswers(t *testing.T) {
	type manifests struct {
		apps     []catalog.App
		policies []filters.Policy
	}
	f := open(t)
	revision := func(edit func(*manifests)) string {
		m := manifests{
			[]catalog.App{app("rbac"), remote("rbac"), app("vault")},
			[]filters.Policy{blacklist("shop", "vault"), {Name: "all", Blacklist: []filters.Entry{{Pattern: "a"}, {Pattern: "b"}}}},
		}
		edit(&m)
		f.Load(m.apps, m.policies...)
		f.ExpectMetrics(fmt.Sprintf("depbroker_catalog_info{revision=%q} 1", f.Broker.Rules().Revision))
		return f.Broker.Rules().Revision
	}
	first, elsewhere := revision(func(*manifests) {}), catalog.Origin{File: "other.yaml", Line: 7}
	for _, c := range []struct {
		name    string
		changes bool
		edit    func(*manifests)
	}{
		{"the order of apps", false, func(m *manifests) { slices.Reverse(m.apps) }},
		{"the order of policies", false, func(m *manifests) { slices.Reverse(m.policies) }},
		{"the order of entries", false, func(m *manifests) { slices.Reverse(m.policies[1].Blacklist) }},
		{"files and lines", false, func(m *manifests) {
			m.apps[0].Origin, m.policies[0].Origin, m.policies[0].Blacklist[0].Line = elsewhere, elsewhere, 9
		}},
		{"a default written out", false, func(m *manifests) { m.apps[2].Scope = catalog.ScopeCluster }},
		{"a port", true, func(m *manifests) { m.apps[0].Deployments[0].Public.Port++ }},
		{"who has moved", true, func(m *manifests) { m.apps[1].Remote.Serves = []string{"cart"} }},
		{"an app less", true, func(m *manifests) { m.apps = m.apps[:2] }},
		{"an entry", true, func(m *manifests) { m.policies[0].Blacklist[0].Pattern = "rbac" }},
		{"a policy's namespace", true, func(m *manifests) { m.policies[0].Namespaces[0] = "sre" }},
		{"an empty whitelist", true, func(m *manifests) { m.policies[0].Whitelist = []filters.Entry{} }},
		{"an unreadable policy", true, func(m *manifests) { m.policies[0].Unreadable = true }},
	} {
		if got := revision(c.edit) != first; got != c.changes {
			t.Errorf("%s: changed is %t, want %t", c.name, got, c.changes)
		}
	}
	f.Equal(1, strings.Count(f.Send(f.Request(http.MethodGet, "/metrics", "")).Body.String(), "depbroker_catalog_info{"))
}

func TestRevisionFollowsTheLabelsThatSelectorsRead(t *testing.T) {
	f := open(t)
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{app("rbac")}})
	f.Equal(nil, err)
	revision := func(selected string, labels map[string]string) string {
		p := blacklist("sre", "rbac")
		p.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": selected}}
		policies, err := filters.New(p)
		f.Equal(nil, err)
		f.Equal(nil, f.Broker.Update(c, policies.WithNamespaces(filters.Namespaces{Labels: map[string]map[string]string{"shop": labels}})))
		return f.Broker.Rules().Revision
	}
	first := revision("a", map[string]string{"team": "a"})
	f.Equal(first, revision("a", map[string]string{"team": "a", "other": "x"}))
	if first == revision("a", map[string]string{"team": "b"}) || first == revision("b", map[string]string{"team": "a"}) {
		t.Error("another label, or another selector, has the same revision")
	}
}
