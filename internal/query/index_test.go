//go:build unix

package query_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/internal/store/pgstore"
	"github.com/depbroker/depbroker/test/pgtest"
	"github.com/depbroker/depbroker/test/storetest"
)

// A churn is a platform under random writes and reloads.
type churn struct {
	*world
	replicas []store.Store
}

var (
	churnApps       = []string{"a", "b", "c", "d", "e"}
	churnNamespaces = []string{"shop", "lab", "platform"}
)

func (c churn) someApps() (apps []string) {
	for range c.IntN(3) {
		apps = append(apps, pick(c.world, churnApps...))
	}
	return apps
}

func (c churn) reload() {
	var apps []catalog.App
	for i, name := range churnApps {
		local, remote, own := app(churnNamespaces[i%2*2], name), app("platform", name), app("lab", name)
		local.Dependencies, local.OptionalDependencies, own.Dependencies = c.someApps(), c.someApps(), c.someApps()
		remote.Deployments[0].Hostname, remote.Remote = name+".example.com", &catalog.Remote{Serves: pick(c.world, nil, []string{"*"})}
		remote.Dependencies, own.Scope = c.someApps(), catalog.ScopeNamespace
		apps = append(apps, pick(c.world, [][]catalog.App{nil, {remote}, {local}, {local}, {local, remote}, {local, own}}...)...)
	}
	today, err1 := catalog.New(catalog.Config{Apps: apps})
	policies, err2 := filters.New(filters.Policy{Name: "p", Namespaces: []string{"shop"}, Blacklist: []filters.Entry{{Pattern: pick(c.world, churnApps...)}}})
	check(c.T, errors.Join(err1, err2), nil, nil)
	c.rules.Snapshot = &lifecycle.Snapshot{Catalog: today, Policies: policies}
}

func (c churn) request() lifecycle.Request {
	q := lifecycle.Request{Namespace: pick(c.world, churnNamespaces...)}
	q.Key = store.Key{Base: pick(c.world, q.Namespace, q.Namespace, ""), Instance: fmt.Sprint(c.IntN(5))}
	return q
}

// bind may be refused at any step.
func (c churn) bind() {
	q, consumer := c.request(), pick(c.world, churnApps...)
	app, plan := pick(c.world, churnApps...), "api"
	if q.Parameters = fmt.Appendf(nil, `{"consumer":%q}`, consumer); c.IntN(2) == 0 {
		if c.IntN(2) == 0 {
			q.Parameters = fmt.Appendf(nil, `{"consumer":%q,"optionalDependencies":[%q]}`, consumer, app)
		}
		app, plan = catalog.BundleName, catalog.BundlePlan
	}
	q.ServiceID, q.PlanID, q.AcceptsIncomplete = c.rules.Catalog.OfferingID(app), c.rules.Catalog.PlanID(app, plan), true
	_, _ = c.rules.Provision(c.Context(), q)
	_, _ = c.rules.Update(c.Context(), q)
	q.Binding, q.Parameters = pick(c.world, "x", "y"), nil
	_, _ = c.rules.Bind(c.Context(), q)
}

func (c churn) remove() {
	q := c.request()
	q.Binding = "x"
	_, err := pick(c.world, c.rules.Deprovision, c.rules.Unbind)(c.Context(), q)
	check(c.T, err, nil, nil)
}

// declare edits a Dependency, whose pods may lag.
func (c churn) declare() {
	d := lifecycle.Declaration{Namespace: pick(c.world, churnNamespaces...), Name: "d"}
	d.DependencySpec = pick(c.world, v1.DependencySpec{App: pick(c.world, churnApps...)}, v1.DependencySpec{App: catalog.BundleName, OptionalDependencies: c.someApps()})
	d.Consumer = pick(c.world, churnApps...)
	if result, err := c.rules.Declare(c.Context(), d, nil); err == nil {
		check(c.T, c.rules.Arrived(c.Context(), d, result.Delivery.Fingerprint(), c.IntN(3) == 0), nil, nil)
	}
}

// answersOf has all that an Index bears on.
func answersOf(t *testing.T, p query.Platform, app string) []any {
	t.Helper()
	ctx, all := t.Context(), query.Paging{Limit: 1000}
	first, err1 := p.MarkedDependents(ctx, app, query.Paging{Limit: 2})
	rest, err2 := p.Dependents(ctx, app, query.Paging{Limit: 1000, Token: first.Next})
	unbound, err3 := p.Unbound(ctx, app, all)
	impact, err4 := p.Impact(ctx, app, all)
	ownImpact, err5 := p.Impact(ctx, "lab/"+app, all)
	moves, err6 := p.Moves(ctx, all)
	health, err7 := p.Health(ctx)
	move, err8 := p.Move(ctx, app, all)
	if errors.Is(err8, query.ErrNotMoving) {
		err8 = nil
	}
	check(t, errors.Join(err1, err2, err3, err4, err5, err6, err7, err8), nil, nil)
	return []any{first, rest, unbound, impact, ownImpact, moves, health, move}
}

// A flaky store fails after some pages.
type flaky struct {
	store.Store
	pages *int
}

func (f flaky) Page(ctx context.Context, from store.Position, _ int) ([]store.Record, *store.Position, error) {
	if *f.pages--; *f.pages < 0 {
		return nil, nil, errors.New("away")
	}
	return f.Store.Page(ctx, from, 2)
}

func (c churn) run(seed uint64, steps int) {
	c.rules.Log = slog.New(slog.DiscardHandler)
	c.reload()
	index := query.NewIndex()
	for step := range steps {
		for range 1 + c.IntN(4) {
			c.rules.Store = pick(c.world, c.replicas...)
			pick(c.world, c.bind, c.bind, c.bind, c.bind, c.declare, c.declare, c.remove, c.reload)()
		}
		app := pick(c.world, churnApps...)
		p := query.Platform{Snapshot: c.rules.Snapshot, Store: c.replicas[0]}
		want := answersOf(c.T, p, app)
		if p.Index = index; c.IntN(4) == 0 {
			broken := p
			broken.Store = flaky{p.Store, new(c.IntN(4))}
			_, _ = broken.Uses(c.Context(), app) // either may end half way
			_, _ = broken.Health(c.Context())
		}
		if diff := cmp.Diff(want, answersOf(c.T, p, app), cmp.AllowUnexported(query.Dependency{})); diff != "" {
			c.Fatalf("seed %d, step %d, about %s (-a full scan +the index):\n%s", seed, step, app, diff)
		}
		fresh := p
		fresh.Index = query.NewIndex()
		if diff := cmp.Diff(query.IndexContents(c.T, fresh), query.IndexContents(c.T, p)); diff != "" {
			c.Fatalf("seed %d, step %d (-a fresh index +the one kept):\n%s", seed, step, diff)
		}
	}
}

func TestIndexEqualsAFreshStart(t *testing.T) {
	t.Run("bbolt", func(t *testing.T) {
		for seed := range *seeds / 4 {
			w := newWorld(t, seed)
			churn{w, []store.Store{w.rules.Store}}.run(seed, 60)
		}
	})
	t.Run("two replicas on PostgreSQL", func(t *testing.T) {
		server := pgtest.Start(t)
		for seed := range max(1, *seeds/12) {
			c, url := churn{world: &world{T: t, Rand: rand.New(rand.NewPCG(seed, 1))}}, server.NewDatabase()
			for range 2 {
				s, err := pgstore.Open(t.Context(), url, storetest.Roomy)
				check(t, err, nil, nil)
				t.Cleanup(func() { check(t, s.Close(), nil, nil) })
				c.replicas = append(c.replicas, s)
			}
			c.run(seed, 40)
		}
	})
}

// A counting store counts the instances that its pages give.
type counting struct {
	store.Store
	pager store.Pager
	read  *int
}

func (c counting) Only(keys []store.Key) store.Pager {
	return counting{pager: c.Store.Only(keys), read: c.read}
}

func (c counting) Page(ctx context.Context, from store.Position, limit int) ([]store.Record, *store.Position, error) {
	page, next, err := c.pager.Page(ctx, from, limit)
	*c.read += len(page)
	return page, next, err
}

func TestQuestionsReadNoBindingsToOtherApps(t *testing.T) {
	snapshot := changed(t).Snapshot
	huge := &store.Instance{Namespace: "lab", App: catalog.BundleName, Plan: catalog.BundlePlan}
	for i := range 2000 { // more than the index has room for
		huge.Parameters.OptionalDependencies = append(huge.Parameters.OptionalDependencies, fmt.Sprint("app-", i))
	}
	huge.Parameters.Dependencies = []string{"rbac"}
	reads := func(others int) (read int) {
		dir := t.TempDir()
		check(t, boltstore.Restore(dir, store.Dump{Records: func(yield func(store.Record, error) bool) {
			yield(store.Record{Key: store.Key{Base: "lab", Instance: "huge"}, Value: huge}, nil)
			for i := range others + 1 {
				in := &store.Instance{Namespace: "shop", App: "other", Plan: "api"}
				if i == 0 {
					in.App = "rbac"
				}
				yield(store.Record{Key: store.Key{Base: "shop", Instance: fmt.Sprint(i)}, Value: in}, nil)
			}
		}}), nil, nil)
		records, err := boltstore.Open(dir, store.Limits{})
		check(t, err, nil, nil)
		defer records.Close()
		p := query.Platform{Snapshot: snapshot, Store: counting{records, records, &read}}
		want := answersOf(t, p, "rbac")
		p.Index = query.NewIndex()
		check(t, nil, want, answersOf(t, p, "rbac"))
		read = 0
		answersOf(t, p, "rbac")
		return read
	}
	check(t, nil, reads(10), reads(100))
}
