// Package routes keeps in the cluster the gateway objects of each App, and of each
// ClowdApp and Service with a hostname. It says how that went in an App's conditions,
// and in the others' Events. It applies what the catalog has in service, so a route
// never serves a hostname that the catalog refused.
package routes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/serving"
)

const fieldManager = "depbroker-routes"

// gatewayObjects are all that an app can have.
var gatewayObjects = []struct {
	kind   *cluster.Kind
	suffix string
}{
	{cluster.SecurityPolicy, render.TokensSuffix},
	{cluster.Middleware, render.TokensSuffix},
	{cluster.HTTPRoute, render.RouteSuffix},
	{cluster.HTTPRoute, render.PublicRouteSuffix},
	{cluster.BackendTrafficPolicy, render.StreamingSuffix},
}

var madeKinds = []*cluster.Kind{cluster.SecurityPolicy, cluster.Middleware, cluster.HTTPRoute, cluster.BackendTrafficPolicy}

// Controller attaches routes to parent's Gateways. Its keys are apps' namespaces and names.
func Controller(parent render.Parent, notes *peers.Notes, board *serving.Board) controller.Controller {
	watches := []controller.Watch{{Kind: cluster.App, Affects: controller.Itself}, {Kind: cluster.ClowdApp}, {Kind: cluster.Service, Affects: labelled}}
	watches = append(watches, controller.GatewayWatches(parent.Namespace, allApps)...)
	for _, k := range madeKinds {
		watches = append(watches, controller.Watch{Kind: k, Affects: claimants})
	}
	watches = append(watches, controller.Watch{Kind: cluster.SecurityPolicy, Affects: func(ctx context.Context, env *controller.Env, change cluster.Change) []client.ObjectKey {
		if policy := read[seenPolicy](change.Object().(*unstructured.Unstructured)); policy.Namespace == parent.Namespace && policy.isForGateway() {
			return allApps(ctx, env) // their policies carry its rules
		}
		return nil
	}})
	var current atomic.Pointer[applier] // of this term as the leader
	return controller.Controller{
		Name: "routes", All: allApps, Watches: watches,
		// The first reconcile on a new snapshot queues the apps that differ in it. No app has this key.
		Outdated: func(context.Context, *controller.Env, *lifecycle.Rules) []client.ObjectKey {
			return []client.ObjectKey{{}}
		},
		Listen: func(ctx context.Context, env *controller.Env, add func(...client.ObjectKey)) {
			current.Load().requeue = add
			notes.WatchCallers(ctx, env.Peers, func(app *catalog.App) { add(client.ObjectKey{Namespace: app.Namespace, Name: app.Name}) })
		},
		Start: func(env *controller.Env) controller.Reconciler {
			current.Store(&applier{Env: env, parent: parent, board: board, sent: map[client.ObjectKey]sentEvents{}})
			return current.Load().reconcile
		},
	}
}

// allApps names every App, and the other apps that want objects or still have some.
func allApps(ctx context.Context, env *controller.Env) []client.ObjectKey {
	apps := env.Keys(ctx, cluster.App)
	for _, o := range env.Snapshot().Outcomes {
		if MayOwn(o.Kind) && o.App != nil && o.App.Routing != nil {
			apps = append(apps, client.ObjectKey{Namespace: o.Namespace, Name: o.App.Name})
		}
	}
	return append(apps, appsWithObjects(ctx, env, "")...)
}

// appsWithObjects names the ClowdApps' and Services' apps that have gateway objects in a namespace, or with "" in any.
func appsWithObjects(ctx context.Context, env *controller.Env, namespace string) (apps []client.ObjectKey) {
	for _, k := range madeKinds {
		for _, object := range env.Keys(ctx, k, client.HasLabels{cluster.ManagedLabel}, client.InNamespace(namespace)) {
			apps = append(apps, namesakes(object)...)
		}
	}
	return apps
}

// labelled names a Service's app. A change to its annotations may leave that app as it is in the snapshot.
func labelled(_ context.Context, _ *controller.Env, change cluster.Change) []client.ObjectKey {
	service := change.Object().(*cluster.Object)
	app, _ := written(service)
	if app == "" {
		return nil
	}
	return []client.ObjectKey{{Namespace: service.Namespace, Name: app}}
}

// namesakes names the apps that may want an object's name.
func namesakes(object client.ObjectKey) (apps []client.ObjectKey) {
	for _, made := range gatewayObjects {
		if app, found := strings.CutSuffix(object.Name, made.suffix); found {
			apps = append(apps, client.ObjectKey{Namespace: object.Namespace, Name: app})
		}
	}
	return apps
}

// claimants names the apps to reconcile when a gateway object changes: those that may want
// its name and, if it was deleted, those that want its hostnames. Requeuing only its owner
// would leave the others waiting for a name that is free.
func claimants(_ context.Context, env *controller.Env, change cluster.Change) []client.ObjectKey {
	object := change.Object().(*unstructured.Unstructured)
	apps := namesakes(client.ObjectKeyFromObject(object))
	if change.New == nil {
		freed := hostnamesOf(object)
		for _, o := range env.Snapshot().Outcomes {
			if o.App != nil && o.App.Routing != nil && slices.Contains(freed, o.App.Routing.Hostname) {
				apps = append(apps, client.ObjectKey{Namespace: o.Namespace, Name: o.App.Name})
			}
		}
	}
	return apps
}

type applier struct {
	*controller.Env
	parent  render.Parent
	board   *serving.Board
	requeue func(...client.ObjectKey)
	sent    map[client.ObjectKey]sentEvents

	gate                            gateProbe
	securitySchema, streamingSchema cluster.Schema

	// These are worked out once for each snapshot.
	of       *lifecycle.Rules
	claims   claims
	services map[client.ObjectKey][]string
}

func (a *applier) reconcile(ctx context.Context, s *lifecycle.Rules, app client.ObjectKey) (time.Duration, error) {
	if a.of != s {
		a.advance(ctx, s)
	}
	if app.Name == "" {
		return 0, nil
	}
	owners, err := a.owners(ctx, app)
	sent, again := sentEvents{}, time.Duration(0)
	if !slices.ContainsFunc(owners, func(o owner) bool { return o.fronts(s.Outcomes[string(o.GetUID())].App) }) {
		a.board.Fronts.Remove(app)
	}
	for _, o := range owners {
		soon, failure := a.reconcileOwner(ctx, s, o, sent)
		again, err = cmp.Or(again, soon), errors.Join(err, failure)
	}
	if err != nil {
		for e, at := range a.sent[app] { // these may still hold, and must not be sent again early
			if _, repeated := sent[e]; !repeated && time.Since(at) < controller.RepeatEvents {
				sent[e] = at
			}
		}
	}
	if a.sent[app] = sent; len(sent) == 0 {
		delete(a.sent, app)
	} else {
		again = cmp.Or(again, controller.RepeatEvents/2)
	}
	if err != nil {
		return 0, err
	}
	return again, nil
}

func (a *applier) reconcileOwner(ctx context.Context, s *lifecycle.Rules, o owner, sent sentEvents) (again time.Duration, _ error) {
	outcome, loaded := s.Outcomes[string(o.GetUID())]
	if o.Text == "" { // a Service without our label
		return 0, a.carryOut(ctx, o, &plan{})
	}
	if !loaded {
		return 0, nil // the next snapshot has it
	}
	parent, who := a.parent, peers.Callers{}
	outranked, err := a.outranked(ctx, o, outcome)
	if app := outcome.App; err == nil && app != nil && app.Routing != nil {
		if parent.Kind, err = a.GatewayKind(ctx, parent.Reference(app.Routing)); err == nil && app.Routing.EnforceAtGateway {
			who, err = a.callersOf(ctx, s, o, app)
		}
	}
	if err != nil {
		return 0, err
	}
	p := makePlan(o, outcome, who, parent, outranked)
	if err = a.carryOut(ctx, o, &p); apierrors.IsConflict(err) {
		return 0, err
	}
	if o.fronts(outcome.App) {
		err = errors.Join(err, a.postFront(ctx, o, outcome.App, parent, who, &p))
	}
	if !o.isApp() {
		a.warn(o, p.conditions, a.sent[o.key("")], sent)
	} else {
		err = errors.Join(err, a.KeepConditions(ctx, o.Object, fieldManager, p.conditions, routesApplied, policyRequired))
	}
	return p.again, err
}
