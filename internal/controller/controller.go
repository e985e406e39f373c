// Package controller runs the controllers in the folders below it, which carry
// the broker's answers back into the cluster. They all have one shape: a
// Controller says what to watch, and its Reconciler brings one object in line
// with the current Snapshot.
package controller

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/store"
)

// A Controller looks at each object of one kind when that object changes, when
// one that it watches does, and when a new Snapshot may affect it.
type Controller struct {
	Name string
	For  *cluster.Kind
	// All names all that there is to look at, for a Controller that is For no one kind.
	All func(context.Context, *Env) []client.ObjectKey
	// Outdated names the objects for which a new Snapshot may decide otherwise than the
	// one that they last saw. Without it, that is all of them.
	Outdated func(context.Context, *Env, *lifecycle.Rules) []client.ObjectKey
	Watches  []Watch
	Parallel int // how many objects at once; default 1
	// Listen is for news that no cached kind brings. It is called at the start of
	// each term, before any Reconciler, and must not block.
	Listen func(ctx context.Context, env *Env, add func(...client.ObjectKey))
	// Start is called at the start of each term as the leader. So nothing that a
	// Reconciler remembers is older than another leader's writes.
	Start func(*Env) Reconciler
}

// A Watch says which of a Controller's objects a change to another kind affects.
// With no Affects, the Controller only reads that kind.
type Watch struct {
	Kind    *cluster.Kind
	Affects func(context.Context, *Env, cluster.Change) []client.ObjectKey
}

// A Reconciler is called only once there is a Snapshot, and the cache knows all
// of its Controller's kinds. The object may be gone. It returns how soon the object
// needs another look, or 0 if not before something changes.
type Reconciler func(context.Context, *lifecycle.Rules, client.ObjectKey) (time.Duration, error)

// An Env is what controllers work with.
type Env struct {
	*cluster.Cluster
	Feed    *store.Feed
	Release string // tells this broker from others in its namespace
	current *broadcast.Value[lifecycle.Rules]
}

// NewEnv returns one whose controllers follow the snapshot in service.
func NewEnv(c *cluster.Cluster, feed *store.Feed, current *broadcast.Value[lifecycle.Rules]) *Env {
	return &Env{Cluster: c, Feed: feed, current: current}
}

// Snapshot returns the one in service, or nil until that has a catalog.
func (e *Env) Snapshot() *lifecycle.Rules { return e.current.Load().IfReady() }

// Peers returns those in service.
func (e *Env) Peers() peers.Set {
	if s := e.Snapshot(); s != nil {
		return s.Peers
	}
	return nil
}

// Kinds lists what the cache must hold for c.
func (c Controller) Kinds() (kinds []*cluster.Kind) {
	for _, w := range c.watches() {
		kinds = append(kinds, w.Kind)
	}
	return kinds
}

func (c Controller) watches() []Watch {
	if c.For == nil {
		return c.Watches
	}
	return append(slices.Clip(c.Watches), Watch{c.For, Itself})
}

// Run runs controllers until ctx ends.
func (e *Env) Run(ctx context.Context, controllers []Controller) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range controllers {
		reconciler, kinds := c.Start(e), c.Kinds()
		group.Go(func() error {
			return e.Work(ctx, cluster.Worker{
				Name: c.Name, Parallel: c.Parallel,
				Watch: func(ctx context.Context, add func(...client.ObjectKey)) { e.watch(ctx, c, add) },
				Reconcile: func(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
					s := e.Snapshot()
					if s == nil || slices.ContainsFunc(kinds, func(k *cluster.Kind) bool { return e.State(k) == cluster.Unread }) {
						return 0, nil // when that changes, every object is added again
					}
					again, err := reconciler(ctx, s, key)
					if err == nil && c.Outdated != nil && e.Snapshot() != s {
						again = time.Nanosecond // A new snapshot arrived during this reconcile, so run it again.
					}
					return again, err
				},
			})
		})
	}
	return group.Wait()
}

func (e *Env) watch(ctx context.Context, c Controller, add func(...client.ObjectKey)) {
	if c.All == nil {
		c.All = func(ctx context.Context, e *Env) []client.ObjectKey { return e.Keys(ctx, c.For) }
	}
	if c.Listen != nil {
		c.Listen(ctx, e, add)
	}
	addAll := func() {
		if e.Snapshot() != nil { // the first one adds them
			add(c.All(ctx, e)...)
		}
	}
	for _, w := range c.watches() {
		e.Subscribe(ctx, w.Kind, func(change cluster.Change) {
			if change.Object() == nil {
				addAll()
			} else if w.Affects != nil {
				add(w.Affects(ctx, e, change)...)
			}
		})
	}
	e.Feed.Subscribe(ctx, func(news store.News) {
		if news.StartOver { // the cluster knows better than a store that has gone back in time
			e.Contain(addAll)
		}
	})
	go e.followSnapshots(ctx, c, add, addAll)
}

// followSnapshots adds all objects at the first Snapshot, and then the Outdated ones.
func (e *Env) followSnapshots(ctx context.Context, c Controller, add func(...client.ObjectKey), addAll func()) {
	published := broadcast.NewSignal()
	e.current.Wake(ctx, published)
	for begun := false; ctx.Err() == nil; published.Wait(ctx, 0) {
		s, added := e.Snapshot(), false
		if begun && c.Outdated != nil {
			e.Contain(func() {
				add(c.Outdated(ctx, e, s)...)
				added = true
			})
		}
		if !added { // also after a panic, which must not leave the other objects as they are
			e.Contain(addAll)
		}
		begun = s != nil
	}
}

// None is Outdated for a Controller whose work only the cluster's objects start.
func None(context.Context, *Env, *lifecycle.Rules) []client.ObjectKey { return nil }

// Itself is the Watch of a Controller on the kind that it is for.
func Itself(_ context.Context, _ *Env, change cluster.Change) []client.ObjectKey {
	return []client.ObjectKey{client.ObjectKeyFromObject(change.Object())}
}

// GatewayWatches have all looked at when a Gateway of a namespace, or a class, may have become another's.
func GatewayWatches(namespace string, all func(context.Context, *Env) []client.ObjectKey) []Watch {
	affects := func(ctx context.Context, env *Env, change cluster.Change) []client.ObjectKey {
		statusOnly := change.Old != nil && change.New != nil && change.Old.GetUID() == change.New.GetUID() && change.Old.GetGeneration() == change.New.GetGeneration()
		if in := change.Object().GetNamespace(); statusOnly || in != "" && in != namespace {
			return nil
		}
		return all(ctx, env)
	}
	return []Watch{{cluster.Gateway, affects}, {cluster.GatewayClass, affects}}
}

// Keys names objects in the cache.
func (e *Env) Keys(ctx context.Context, k *cluster.Kind, options ...client.ListOption) []client.ObjectKey {
	objects, _ := e.List(ctx, k, options...) // it fails only as the kind's State changes, which adds all again
	keys := make([]client.ObjectKey, len(objects))
	for i := range objects {
		keys[i] = client.ObjectKeyFromObject(objects[i])
	}
	return keys
}
