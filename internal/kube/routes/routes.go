// Package routes keeps each App's gateway objects in the cluster, and says in
// the App's conditions how that went. It applies what the catalog has in
// service, so a route never serves a hostname that the catalog refused.
package routes

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	events "sigs.k8s.io/controller-runtime/pkg/source"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/gateway"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/source"
)

const (
	fieldManager = "depbroker-routes"
	// catchUp is the pause that lets a mirror catch up with the cluster.
	catchUp = 200 * time.Millisecond
)

// An Applier applies the gateway objects of the Apps last published to it.
type Applier struct {
	parent gateway.Parent
	log    *slog.Logger

	loaded atomic.Pointer[load]
	wake   chan struct{} // every App needs another look
}

// A term is one manager's time as the leader. Each has mirrors of its own: the
// last one's are out of date, and its workers may not have ended yet.
type term struct {
	*Applier
	apps, routes, policies mirror
}

type load struct {
	apps map[types.NamespacedName]loadedApp
	// The gateway hostnames of the apps that are offered beyond their namespace.
	published map[string]bool
	broken    []types.NamespacedName // the Apps with no good version
}

type loadedApp struct {
	uid types.UID
	source.Outcome
}

// New returns an Applier that attaches routes to parent's Gateways.
func New(parent gateway.Parent, log *slog.Logger) *Applier {
	a := &Applier{parent: parent, log: log, wake: make(chan struct{}, 1)}
	a.Publish(nil)
	return a
}

// Setup adds the Applier to a manager, which runs it on the leader alone. It
// may be called again, for the next manager.
func (a *Applier) Setup(m manager.Manager) error {
	config := rest.CopyConfig(m.GetConfig())
	config.QPS, config.Burst = 50, 100
	client, err := dynamic.NewForConfigAndClient(config, m.GetHTTPClient())
	if err != nil {
		return err
	}
	t := &term{
		Applier:  a,
		apps:     mirror{client: client, resource: schema.GroupVersionResource{Group: v1.Group, Version: "v1", Resource: "apps"}},
		routes:   mirror{client: client, resource: schema.GroupVersionResource{Group: gatewayv1.GroupName, Version: "v1", Resource: "httproutes"}},
		policies: mirror{client: client, resource: schema.GroupVersionResource{Group: "gateway.envoyproxy.io", Version: "v1alpha1", Resource: "backendtrafficpolicies"}},
	}
	c, err := controller.New("routes", m, controller.Options{
		Reconciler:            reconcile.Func(t.reconcile),
		ReconciliationTimeout: time.Minute,
		RateLimiter:           workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](catchUp, 30*time.Second),
	})
	if err != nil {
		return err
	}
	return c.Watch(events.Func(t.watch))
}

// Publish hands over what a load made of the cluster's objects. It never blocks.
func (a *Applier) Publish(outcomes map[*source.Object]source.Outcome) {
	loaded := load{apps: map[types.NamespacedName]loadedApp{}, published: map[string]bool{}}
	for o, outcome := range outcomes {
		if o.Kind == "App" {
			key := types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
			loaded.apps[key] = loadedApp{types.UID(o.UID), outcome}
			if outcome.State == source.Nothing {
				loaded.broken = append(loaded.broken, key)
			}
		}
		if app := outcome.App; app != nil && app.Routing != nil && app.Routing.Hostname != "" && app.Remote == nil && app.Scope != catalog.ScopeNamespace {
			loaded.published[names.Host(app.Routing.Hostname)] = true
		}
	}
	a.loaded.Store(&loaded)
	a.reviewAll()
}

func (a *Applier) reviewAll() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

func (t *term) watch(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	review := func(app types.NamespacedName) { queue.Add(reconcile.Request{NamespacedName: app}) }
	// By name and not by owner, so that an App learns when a name becomes free.
	reviewClaimants := func(object types.NamespacedName) {
		for _, suffix := range []string{gateway.RouteSuffix, gateway.PublicRouteSuffix, gateway.StreamingSuffix} {
			if app, found := strings.CutSuffix(object.Name, suffix); found {
				review(types.NamespacedName{Namespace: object.Namespace, Name: app})
			}
		}
	}
	t.apps.start(ctx, review, t.reviewAll)
	t.routes.start(ctx, func(route types.NamespacedName) {
		if reviewClaimants(route); t.routes.get(route) == nil {
			t.reviewAll() // its hostname may be free now
		}
	}, t.reviewAll)
	t.policies.start(ctx, reviewClaimants, t.reviewAll)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-t.wake:
				for app := range t.loaded.Load().apps {
					review(app)
				}
			}
		}
	}()
	return nil
}

func (t *term) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	latest := t.loaded.Load()
	loaded, found := latest.apps[request.NamespacedName]
	if !found {
		return reconcile.Result{}, nil // a deleted App's objects are the garbage collector's
	}
	if !t.apps.synced() || !t.routes.synced() || !t.policies.synced() {
		return reconcile.Result{RequeueAfter: catchUp}, nil
	}
	app := t.apps.get(request.NamespacedName)
	if app == nil || app.GetUID() != loaded.uid || app.GetDeletionTimestamp() != nil {
		return reconcile.Result{}, nil
	}

	p := makePlan(app, loaded.Outcome, t.parent, t.outranked(latest, app, loaded.App))
	err := t.carryOut(ctx, app, &p)
	if !apierrors.IsConflict(err) {
		err = errors.Join(err, t.report(ctx, app, p))
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: catchUp}, nil
	}
	return reconcile.Result{}, err
}
