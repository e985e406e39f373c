package query_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
)

func check(t *testing.T, err error, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(query.Dependency{})); diff != "" || err != nil {
		t.Fatalf("err = %v; (-want +got):\n%s", err, diff)
	}
}

func app(namespace, name string) catalog.App {
	return catalog.App{Name: name, Namespace: namespace, Deployments: []catalog.Deployment{{Name: "api", Hostname: name + "." + namespace, Public: &catalog.Ports{Port: 80}}}}
}

// changed is a platform whose bindings were all made before rbac began to move,
// dev got its own copy, and lab lost sight of it.
func changed(t *testing.T) query.Platform {
	t.Helper()
	records, err := boltstore.Open(t.TempDir(), store.Limits{Instances: 9, Bindings: 9, Bytes: 1 << 20})
	check(t, err, nil, nil)
	t.Cleanup(func() { check(t, records.Close(), nil, nil) })
	apps := []catalog.App{app("platform", "rbac"), app("shop", "checkout")}
	c, err := catalog.New(catalog.Config{Apps: apps})
	check(t, err, nil, nil)
	before := &lifecycle.Snapshot{Catalog: c}

	plan := func(namespace, consumer string) *store.Instance {
		return &store.Instance{Namespace: namespace, App: "rbac", Plan: "api", Parameters: store.InstanceParameters{Consumer: consumer}}
	}
	bundle := plan("shop", "checkout")
	bundle.App, bundle.Plan, bundle.Parameters.OptionalDependencies = catalog.BundleName, catalog.BundlePlan, []string{"rbac", "audit"}
	for i, in := range []*store.Instance{plan("shop", "checkout"), plan("shop", "cart"), plan("dev", ""), plan("lab", "x"), bundle} {
		for _, id := range []string{"a", "b"} {
			b := &store.Binding{}
			b.Delivered, err = before.Credentials(before.View(in.Namespace, ""), in, b.Parameters)
			ref := store.Ref{Key: store.Key{Base: in.Namespace, Instance: fmt.Sprint(i)}, Binding: id}
			check(t, errors.Join(err, records.Update(t.Context(), ref, func(store.State) (store.State, error) {
				return store.State{Instance: in, Binding: b}, nil
			})), nil, nil)
		}
	}

	remote, own := app("eu", "rbac"), app("dev", "rbac")
	remote.Remote, own.Scope = &catalog.Remote{Serves: []string{"checkout"}}, catalog.ScopeNamespace
	c, err = catalog.New(catalog.Config{Apps: append(apps, remote, own)})
	check(t, err, nil, nil)
	policies, err := filters.New(filters.Policy{Name: "p", Namespaces: []string{"lab"}, Blacklist: []filters.Entry{{Pattern: "rbac"}}})
	check(t, err, nil, nil)
	return query.Platform{Snapshot: &lifecycle.Snapshot{Catalog: c, Policies: policies}, Store: records}
}

func TestDependentsSayWhatServesThem(t *testing.T) {
	p := changed(t)
	page, err := p.Dependents(t.Context(), "rbac", query.Paging{Limit: 10})
	var got []string
	for _, d := range page.Items {
		got = append(got, fmt.Sprint(d.Namespace, "/", d.Name(), " ", d.Side, " ", d.Holds, " ", d.Bundle))
	}
	check(t, err, []string{
		"dev/(instance 2) private local false", "lab/x missing local false",
		"shop/checkout remote local false", "shop/cart local local false", "shop/checkout remote local true",
	}, got)

	uses, err := p.Uses(t.Context(), "")
	check(t, err, map[string]query.Use{"rbac": {Consumers: 4, Instances: 5}, "audit": {Consumers: 1, Instances: 1}}, uses)
}

func TestPagesMayEndAmongAnInstancesBindings(t *testing.T) {
	p := changed(t)
	var got []string
	for paging := (query.Paging{Limit: 3}); ; {
		page, err := p.Outdated(t.Context(), paging)
		check(t, err, nil, nil)
		for _, o := range page.Items {
			got = append(got, fmt.Sprint(o.InstanceID, o.BindingID, " ", o.State, " ", o.Changes, o.Reason))
		}
		if paging.Token = page.Next; page.Next == "" {
			break
		}
	}
	var want []string
	for _, line := range []string{
		"2%s stale [uri: http://rbac.platform:80 → http://rbac.dev:80]",
		`3%s gone []rbac/api is hidden: the blacklist entry "rbac" matches it (CatalogPolicy p)`,
		"0%s stale [authenticated: false → true uri: http://rbac.platform:80 → http://rbac.eu:80]",
		"4%s stale [rbac/api: http://rbac.platform:80 → http://rbac.eu:80 (authenticated)]",
	} {
		want = append(want, fmt.Sprintf(line, "a"), fmt.Sprintf(line, "b"))
	}
	check(t, nil, want, got)

	health, err := p.Health(t.Context())
	check(t, err, query.Health{Stale: 6, Gone: 2}, health)
	_, err = p.Outdated(t.Context(), query.Paging{Token: "x", Limit: 1})
	check(t, nil, true, errors.Is(err, query.ErrToken))
}

func TestGraphJoinsConsumersToTheirApps(t *testing.T) {
	g, err := changed(t).Graph(t.Context())
	check(t, err, query.Graph{
		Nodes: []query.Node{
			{ID: "audit", Name: "audit", Kind: query.MissingApp},
			{ID: "checkout", Name: "checkout", Namespace: "shop", Kind: query.LocalApp},
			{ID: "dev/", Namespace: "dev", Kind: query.Consumer},
			{ID: "dev/rbac", Name: "rbac", Namespace: "dev", Kind: query.PrivateApp},
			{ID: "lab/x", Name: "x", Namespace: "lab", Kind: query.Consumer},
			{ID: "rbac", Name: "rbac", Namespace: "platform", Kind: query.MovingApp},
			{ID: "shop/cart", Name: "cart", Namespace: "shop", Kind: query.Consumer},
		},
		Edges: []query.Edge{
			{From: "checkout", To: "audit", Side: query.Missing, Holds: query.None, Optional: true, Instances: 1},
			{From: "checkout", To: "rbac", Side: query.Remote, Holds: query.Local, Instances: 2},
			{From: "dev/", To: "dev/rbac", Side: query.Private, Holds: query.Local, Instances: 1},
			{From: "lab/x", To: "rbac", Side: query.Missing, Holds: query.Local, Instances: 1},
			{From: "shop/cart", To: "rbac", Side: query.Local, Holds: query.Local, Instances: 1},
		},
	}, g)
}

func TestAPackedGraphHasTheJSONOfAGraph(t *testing.T) {
	p := changed(t)
	whole, err1 := p.Graph(t.Context())
	packed, err2 := p.PackedGraph(t.Context())
	want, err3 := jsonv2.Marshal(whole)
	got, err4 := jsonv2.Marshal(packed)
	check(t, errors.Join(err1, err2, err3, err4), string(want), string(got))
}

func TestGoneBundleStillDependsOnWhatItWasGiven(t *testing.T) {
	p := changed(t)
	var err error
	p.Policies, err = filters.New(filters.Policy{Blacklist: []filters.Entry{{Pattern: catalog.BundleName}}})
	check(t, err, nil, nil)
	page, err := p.Dependents(t.Context(), "rbac", query.Paging{Limit: 10})
	bundle := page.Items[len(page.Items)-1]
	check(t, err, []any{5, true, query.Missing, query.Local}, []any{len(page.Items), bundle.Bundle, bundle.Side, bundle.Holds})
}

func TestUnreadablePolicyMakesNothingGone(t *testing.T) {
	p := changed(t)
	var err error
	p.Policies, err = filters.New(filters.Policy{Unreadable: true})
	check(t, err, nil, nil)
	health, err := p.Health(t.Context())
	check(t, err, query.Health{}, health)
}

// A sliver gives one instance or binding to a page.
type sliver struct{ store.Store }

func (s sliver) Page(ctx context.Context, from store.Position, _ int) ([]store.Record, *store.Position, error) {
	return s.Store.Page(ctx, from, 1)
}

func TestAnswersDoNotDependOnWhereTheStoresPagesEnd(t *testing.T) {
	answers := func(p query.Platform) []any {
		ctx, all := t.Context(), query.Paging{Limit: 100}
		dependents, err1 := p.Dependents(ctx, "rbac", all)
		instances, err2 := p.Instances(ctx, all)
		outdated, err3 := p.Outdated(ctx, all)
		usage, err4 := p.Uses(ctx, "")
		graph, err5 := p.Graph(ctx)
		health, err6 := p.Health(ctx)
		check(t, errors.Join(err1, err2, err3, err4, err5, err6), nil, nil)
		return []any{dependents, instances, outdated, usage, graph, health}
	}
	p := changed(t)
	want := answers(p)
	p.Store = sliver{p.Store}
	check(t, nil, want, answers(p))
}

func TestAnInstanceWithTooManyBindingsGoesOnOnTheNextPage(t *testing.T) {
	const count = 6000
	large := store.Record{Key: store.Key{Instance: "large"}, Value: &store.Instance{}}
	for i := range count {
		large.Bindings = append(large.Bindings, store.BindingRecord{ID: fmt.Sprint(i), Value: &store.Binding{
			Parameters: store.BindingParameters{MountPath: strings.Repeat("/", 1024)},
		}})
	}
	dir := t.TempDir()
	check(t, boltstore.Restore(dir, store.Dump{Records: func(yield func(store.Record, error) bool) { yield(large, nil) }}), nil, nil)
	records, err := boltstore.Open(dir, store.Limits{})
	check(t, err, nil, nil)
	defer records.Close()
	p := changed(t)
	p.Store = records

	first, err1 := p.Instances(t.Context(), query.Paging{Limit: 10})
	second, err2 := p.Instances(t.Context(), query.Paging{Limit: 10, Token: first.Next})
	check(t, errors.Join(err1, err2), []any{1, 1, ""}, []any{len(first.Items), len(second.Items), second.Next})
	check(t, nil, count, len(first.Items[0].Bindings)+len(second.Items[0].Bindings))
}
