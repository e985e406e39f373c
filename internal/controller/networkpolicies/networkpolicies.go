// Package networkpolicies keeps a NetworkPolicy for each Service of an app that asks
// to be isolated, and says in the App's condition how that went.
//
// A rule that is wrongly missing cuts off a consumer. So whenever some binding may
// be unknown, policies only grow, and none is made.
package networkpolicies

import (
	"context"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

const (
	// shortestRest is the least time between two reads of the bindings.
	shortestRest = 100 * time.Millisecond
	// retry is for what no watch tells of, such as the end of someone else's policy.
	retry = 5 * time.Second
)

// A bundle touches many apps, so the controller looks at all of them at once. One
// key says that the cluster or the catalog has changed, and the other that the store has.
var changed, written = client.ObjectKey{Name: "changed"}, client.ObjectKey{Name: "written"}

// Controller takes the Services from the cluster, whatever network has. unrecorded may be nil.
func Controller(network isolation.Network, unrecorded query.Unrecorded) controller.Controller {
	c := controller.Controller{
		Name: "network-policies",
		All:  func(context.Context, *controller.Env) []client.ObjectKey { return []client.ObjectKey{changed} },
		Listen: func(ctx context.Context, env *controller.Env, add func(...client.ObjectKey)) {
			env.Feed.Subscribe(ctx, func(store.News) { add(written) })
		},
		Watches: []controller.Watch{
			{Kind: cluster.App}, {Kind: cluster.Service, Affects: ifIsolated},
			{Kind: cluster.NetworkPolicy, Affects: func(context.Context, *controller.Env, cluster.Change) []client.ObjectKey {
				return []client.ObjectKey{changed}
			}},
		},
		Start: func(env *controller.Env) controller.Reconciler {
			return (&keeper{Env: env, network: network, index: index{unrecorded: unrecorded}}).reconcile
		},
	}
	if unrecorded != nil {
		c.Watches = append(c.Watches, controller.Watch{Kind: cluster.Dependency}, controller.Watch{Kind: cluster.Secret})
	}
	return c
}

func ifIsolated(_ context.Context, env *controller.Env, change cluster.Change) []client.ObjectKey {
	rules := env.Snapshot()
	if rules == nil || change.Old != nil && change.New != nil && reflect.DeepEqual(cluster.ServiceOf(change.Old), cluster.ServiceOf(change.New)) {
		return nil
	}
	for _, o := range rules.Catalog.Offerings() {
		if app := o.Local; app != nil && app.Isolate && app.Namespace == change.Object().GetNamespace() {
			return []client.ObjectKey{changed}
		}
	}
	return nil
}

// Callers is the Watch for a broker that may read pods. It has the condition Isolated follow
// the pods that have an isolated app's address written in.
var Callers = controller.Watch{Kind: cluster.Pod, Affects: func(_ context.Context, env *controller.Env, change cluster.Change) []client.ObjectKey {
	rules, calls := env.Snapshot(), cluster.ChangedCalls(change)
	if rules != nil && calls != nil && slices.ContainsFunc(rules.Catalog.Offerings(), func(o *catalog.Offering) bool {
		return o.Local != nil && o.Local.Isolate && slices.Contains(calls, o.Local.Namespace)
	}) {
		return []client.ObjectKey{changed}
	}
	return nil
}}

// isolated lists the apps that ask for it, by each of their Services.
func isolated(c *catalog.Catalog) map[isolation.Ref][]*catalog.App {
	apps := map[isolation.Ref][]*catalog.App{}
	for _, o := range c.Offerings() {
		if o.Local != nil && o.Local.Isolate {
			for _, ref := range isolation.Services(o.Local) {
				apps[ref] = append(apps[ref], o.Local)
			}
		}
	}
	return apps
}

type keeper struct {
	*controller.Env
	network isolation.Network

	snapshot *lifecycle.Rules
	apps     map[isolation.Ref][]*catalog.App // of that snapshot
	index    index
	rested   time.Time      // when the bindings may be read again
	due      time.Time      // of the next try at what failed, or zero
	tries    map[string]int // in this pass, by namespace

	faults  map[isolation.Ref]isolation.Fault // as last logged
	cleared *lifecycle.Rules                  // the last in which Apps that don't ask for isolation lost their condition
}

func (k *keeper) reconcile(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
	news := key == changed || k.snapshot != s || !k.due.IsZero() && time.Now().After(k.due)
	if rest := time.Until(k.rested); rest > 0 && !news {
		return rest, nil
	}
	if k.snapshot != s {
		k.snapshot, k.apps = s, isolated(s.Catalog)
	}
	if news || len(k.apps) > 0 {
		began := time.Now()
		news = k.index.refresh(ctx, s, len(k.apps) > 0) || news
		// However fast bindings change, reading them takes at most a third of the time.
		k.rested = time.Now().Add(max(shortestRest, min(2*time.Since(began), retry)))
	}
	if news {
		k.due = time.Time{}
		k.report(ctx, s, k.keepAll(ctx, s))
	}
	if k.index.err != nil || k.index.missed {
		k.tryAgain(nil)
	}
	if k.due.IsZero() {
		return 0, nil
	}
	return max(time.Until(k.due), shortestRest), nil
}

// tryAgain is not left to the queue, whose growing pauses would delay every new rule.
func (k *keeper) tryAgain(err error) {
	at := time.Now()
	if !apierrors.IsConflict(err) { // or else the cache is just behind
		at = at.Add(retry)
	}
	if k.due.IsZero() || at.Before(k.due) {
		k.due = at
	}
}
