package query_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/storetest"
)

var whole = query.Paging{Limit: 1000}

// A peered runs rbac, imports it from eu, and exports it to us.
type peered struct {
	*testing.T
	query.Platform
	local, imported catalog.App
	policies        []filters.Policy
	labels          map[string]map[string]string
}

func newPeered(t *testing.T, serves ...string) *peered {
	records, err := boltstore.Open(t.TempDir(), storetest.Roomy)
	check(t, err, nil, nil)
	t.Cleanup(func() { check(t, records.Close(), nil, nil) })
	p := &peered{T: t, local: app("platform", "rbac"), imported: app("eu", "rbac")}
	p.local.Scope, p.local.Routing = catalog.ScopeCluster, &catalog.Routing{Hostname: "rbac.example.com"}
	p.imported.Scope, p.imported.Remote = catalog.ScopeCluster, &catalog.Remote{Cluster: "eu", Serves: serves}
	p.Store = records
	p.PeerNotes, err = peers.OpenNotes(t.Context(), records)
	check(t, err, nil, nil)
	check(t, p.PeerNotes.SaveReport(t.Context(), "us", nil), nil, nil)
	p.load()
	return p
}

func (p *peered) load() {
	served, own := p.imported, app("dev", "rbac")
	served.Scope, own.Scope = p.local.Scope, catalog.ScopeNamespace
	c, errCatalog := catalog.New(catalog.Config{Apps: []catalog.App{p.local, served, own, app("shop", "checkout")}})
	policies, err := filters.New(p.policies...)
	check(p.T, errors.Join(errCatalog, err), nil, nil)
	p.Snapshot = &lifecycle.Snapshot{Catalog: c, Policies: policies.WithNamespaces(filters.Namespaces{Labels: p.labels})}
	p.Peers, _ = peers.NewSet(c, []*peers.Peer{
		{Name: "eu", Imported: map[string]*catalog.App{"rbac": new(p.imported)}},
		{Name: "us", Export: []filters.Entry{{Pattern: "rbac"}}},
	})
}

// depend stores an instance, with a binding if it can have one today.
func (p *peered) depend(namespace, id, consumer, app string) {
	state := store.State{Instance: &store.Instance{Namespace: namespace, Owner: id, App: app, Plan: "api", Parameters: store.InstanceParameters{Consumer: consumer}}}
	ref := store.Ref{Key: store.Key{Base: namespace, Instance: id}}
	if delivered, err := p.Credentials(p.View(namespace, ""), state.Instance, store.BindingParameters{}); err == nil {
		state.Binding, ref.Binding = &store.Binding{Delivered: delivered}, id
	}
	check(p.T, p.Store.Update(p.Context(), ref, func(store.State) (store.State, error) { return state, nil }), nil, nil)
}

func (p *peered) move() query.MoveDetail {
	move, err := p.Move(p.Context(), "rbac", whole)
	check(p.T, err, nil, nil)
	return move
}

func TestAPeerIsToldOnlyOfThoseThatUseItsApps(t *testing.T) {
	p := newPeered(t, "checkout", "back", "probe")
	p.policies = []filters.Policy{{Namespaces: []string{"lab"}, Blacklist: []filters.Entry{{Pattern: "rbac"}}}}
	p.load()
	for i, d := range [][3]string{
		{"shop", "checkout", "rbac"}, {"shop", "checkout", "rbac"}, {"web", "back", "rbac"},
		{"stays", "cart", "rbac"}, {"dev", "checkout", "rbac"}, {"lab", "probe", "rbac"}, {"other", "checkout", "checkout"},
	} {
		p.depend(d[0], fmt.Sprint(i), d[1], d[2])
	}
	// The local address changes too, so that the one in "stays" is no app's.
	p.imported.Remote, p.local.Deployments[0].Hostname = &catalog.Remote{Serves: []string{"checkout", "probe"}}, "elsewhere.example.com"
	p.load()
	served, err := p.served(t)
	check(t, err, map[string][]peers.Dependent{"eu": {
		{App: "rbac", Namespace: "shop", Consumer: "checkout", Plan: "api", Bindings: 2, Holds: "remote"},
		{App: "rbac", Namespace: "web", Consumer: "back", Plan: "api", Bindings: 1, Holds: "remote"},
	}}, served)
}

func TestAReportSaysWhichConsumersTheCatalogNoLongerAllows(t *testing.T) {
	p := newPeered(t, "*")
	for _, namespace := range []string{"shop", "web"} {
		p.depend(namespace, "a", "checkout", "rbac")
	}
	p.policies = []filters.Policy{{Namespaces: []string{"web"}, Blacklist: []filters.Entry{{Pattern: "rbac"}}}}
	p.load()
	served, err := p.served(t)
	check(t, err, []peers.Dependent{
		{App: "rbac", Namespace: "shop", Consumer: "checkout", Plan: "api", Bindings: 1, Holds: "remote"},
		{App: "rbac", Namespace: "web", Consumer: "checkout", Plan: "api", Bindings: 1, Holds: "remote", Denied: true},
	}, served["eu"])
}

func TestAnUnreadablePolicyChangesNoReport(t *testing.T) {
	p := newPeered(t, "*")
	p.depend("shop", "a", "checkout", "rbac")
	var served query.Served
	before, err := served.From(t.Context(), p.Platform, "eu")
	check(t, err, false, before[0].Denied)
	p.policies = []filters.Policy{{Namespaces: []string{"*"}, Unreadable: true}}
	p.load()
	after, err := served.From(t.Context(), p.Platform, "eu")
	check(t, err, before, after)
	if _, err := p.served(t); err == nil {
		t.Error("a broker that has just started reports, though it can't know who is denied")
	}
}

func TestAPeerThatHasNotReportedHoldsTheVerdict(t *testing.T) {
	p := newPeered(t, "*")
	check(t, nil, true, p.move().CanGo)
	check(t, p.PeerNotes.Delete(t.Context(), p.PeerNotes.Leftovers(nil)), nil, nil)
	check(t, nil, false, p.move().CanGo)
}

func TestOneNamespaceCannotFillAReport(t *testing.T) {
	p := newPeered(t, "*")
	for i := range 110 {
		p.depend("busy", fmt.Sprint(i), fmt.Sprint("c", i), "rbac")
	}
	p.depend("shop", "a", "Not a label", "rbac")
	served, err := p.served(t)
	check(t, err, nil, nil)
	body, _ := json.Marshal(peers.Dependents{Items: served["eu"]})
	read, err := peers.ReadDependents(bytes.NewReader(body))
	check(t, err, 102, len(read))
	check(t, nil, []peers.Dependent{
		{App: "rbac", Namespace: "busy", Bindings: 10, Holds: "remote"},
		{App: "rbac", Namespace: "shop", Plan: "api", Bindings: 1, Holds: "remote"},
	}, []peers.Dependent{read[0], read[101]})
}

func TestAPeersConsumersAreApartFromOursOfTheSameName(t *testing.T) {
	p := newPeered(t, "*")
	p.depend("shop", "a", "checkout", "rbac")
	check(t, nil, true, p.move().CanGo)
	check(t, p.PeerNotes.SaveReport(t.Context(), "us", []peers.Dependent{
		{App: "rbac", Namespace: "web", Consumer: "site", Bindings: 1, Holds: "local"},
		{App: "rbac", Namespace: "shop", Consumer: "checkout", Plan: "api", Bindings: 2, Holds: "remote"},
		{App: "checkout", Namespace: "not", Consumer: "exported", Holds: "none"},
	}), nil, nil)

	var got []string
	for paging := (query.Paging{Limit: 1}); ; {
		page, err := p.MarkedDependents(t.Context(), "rbac", paging)
		check(t, err, 1, len(page.Items))
		got = append(got, fmt.Sprint(page.Items[0].Place(), "/", page.Items[0].Name(), " ", page.Items[0].Holds))
		if paging.Token = page.Next; page.Next == "" {
			break
		}
	}
	check(t, nil, []string{"shop/checkout remote", "shop@us/checkout local", "web@us/site remote"}, got)

	hits, err := p.Impact(t.Context(), "rbac", whole)
	got = nil
	for _, h := range hits.Items {
		got = append(got, h.ID+" "+h.Peer)
	}
	check(t, err, []string{"checkout ", "shop/checkout@us us", "web/site@us us"}, got)
	uses, err := p.Uses(t.Context(), "")
	check(t, err, map[string]query.Use{"rbac": {Consumers: 3, Instances: 3}}, uses)
	move := p.move()
	check(t, nil, []any{false, 100, true}, []any{move.CanGo, move.Percent(), strings.Contains(move.Verdict, "the peer us has 2 consumers of it")})
}

func TestTheLocalAppStaysWhileItsScopeOrLabelsHideIt(t *testing.T) {
	core, rbac := []filters.Entry{{Labels: "tier=core"}}, []filters.Entry{{Pattern: "rbac"}}
	sre := &metav1.LabelSelector{MatchLabels: map[string]string{"team": "sre"}}
	tier := map[string]string{"tier": "core"}
	for name, c := range map[string]struct {
		edit   func(*peered)
		policy filters.Policy
		want   string
	}{
		"scope":             {func(p *peered) { p.local.Scope = catalog.ScopeGranted }, filters.Policy{Namespaces: []string{"shop"}, Grant: rbac}, "show it to: the shared catalog, namespaces that no policy names."},
		"blacklist":         {func(p *peered) { p.local.Labels = tier }, filters.Policy{Namespaces: []string{"lab-*"}, Blacklist: core}, "show it to: namespaces that match lab-*."},
		"whitelist":         {func(p *peered) { p.imported.Labels = tier }, filters.Policy{Namespaces: []string{"lab"}, Whitelist: core}, "show it to: lab."},
		"labels of no rule": {func(p *peered) { p.local.Labels = tier }, filters.Policy{Namespaces: []string{"lab"}, Blacklist: rbac}, "can go"},
		"grant by selector": {func(p *peered) {
			p.local.Scope, p.imported.Scope, p.imported.Labels = catalog.ScopeGranted, catalog.ScopeGranted, tier
		}, filters.Policy{NamespaceSelector: sre, Grant: core}, "show it to: ops."},
		"unreadable policy": {func(p *peered) { p.local.Labels = tier }, filters.Policy{Namespaces: []string{"lab"}, Unreadable: true}, "no telling"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPeered(t, "*")
			p.policies, p.labels = []filters.Policy{c.policy}, map[string]map[string]string{"ops": {"team": "sre"}, "shop": {}}
			c.edit(p)
			p.load()
			if move := p.move(); !strings.Contains(move.Verdict, c.want) || move.CanGo != (c.want == "can go") {
				t.Errorf("want %q, got %t: %s", c.want, move.CanGo, move.Verdict)
			}
		})
	}
}

func TestTheLocalAppStaysWhileItsImportIsNotCurrent(t *testing.T) {
	p := newPeered(t, "*")
	check(t, nil, true, p.move().CanGo)
	p.Peers.Get("eu").HeldBack = map[string]bool{"rbac": true}
	check(t, nil, false, p.move().CanGo)
	p.load()
	err := p.PeerNotes.SaveContact(t.Context(), "eu", peers.Contact{Reason: peers.Refused}, nil)
	check(t, err, false, p.move().CanGo)
}

func TestAConsumerThatWouldLoseTheAppIsStuck(t *testing.T) {
	p := newPeered(t, "*")
	p.imported.Scope = catalog.ScopeGranted
	p.policies = []filters.Policy{{Namespaces: []string{"shop"}, Grant: []filters.Entry{{Pattern: "rbac"}}}}
	p.load()
	p.depend("shop", "a", "checkout", "rbac")
	p.depend("web", "a", "site", "rbac")
	move := p.move()
	check(t, nil, []any{false, "site", query.Stuck, query.Followed}, []any{move.CanGo, move.Items[0].Consumer, move.Items[0].Step, move.Items[1].Step})
	if got := move.Items[0].Reason + fmt.Sprint(move.Warnings); !strings.Contains(got, "deleted, rbac/api is hidden: its scope is Granted") || !strings.Contains(got, "whole cluster") {
		t.Error(got)
	}
}

func TestPodsWithoutATokenAreListedAndHoldNothingBack(t *testing.T) {
	p := newPeered(t, "*")
	p.Tokenless = func(_ context.Context, namespace, dependency, audience string) ([]string, error) {
		return []string{namespace + " " + dependency + " " + audience}, nil
	}
	p.depend("shop", "a", "checkout", "rbac")
	move := p.move()
	check(t, nil, []any{true, 1, []string{"shop a depbroker.dev/apps/rbac"}}, []any{move.CanGo, len(move.Warnings), move.Items[0].PodsWithoutToken})

	p.imported.Deployments[0].Public.Authenticated = new(false)
	p.load()
	check(t, nil, "", p.move().Items[0].PodsNote())
}

// served has an entry for each Peer that serves some consumer.
func (p *peered) served(t *testing.T) (map[string][]peers.Dependent, error) {
	var served query.Served
	all := map[string][]peers.Dependent{}
	for _, peer := range p.Peers {
		if some, err := served.From(t.Context(), p.Platform, peer.Name); err != nil {
			return nil, err
		} else if some != nil {
			all[peer.Name] = some
		}
	}
	return all, nil
}
