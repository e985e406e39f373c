package routes

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/render"
)

// checks are the kinds by which a gateway checks tokens.
var checks = []*cluster.Kind{cluster.SecurityPolicy, cluster.Middleware}

const staysClosed = ", so requests to paths that need a token fail"

// callersOf also goes by what the SecurityPolicy in the cluster has kept.
func (a *applier) callersOf(ctx context.Context, s *lifecycle.Rules, o owner, app *catalog.App) (peers.Callers, error) {
	var kept callers.Learned
	live, err := a.GetUnstructured(ctx, cluster.SecurityPolicy, o.key(render.TokensSuffix))
	if o.owns(live) {
		kept = callers.LearnedIn(live.GetAnnotations())
	}
	return s.Peers.Callers(app, s.PeerNotes, kept), err
}

// guard applies the object that checks tokens, and closes p's first route unless that is in force.
// It reports whether the route that is in the cluster now is checked too.
func (a *applier) guard(ctx context.Context, o owner, p *plan) (liveIsChecked bool, _ error) {
	route, err := a.GetUnstructured(ctx, cluster.HTTPRoute, o.key(render.RouteSuffix))
	if err == nil {
		liveIsChecked, err = a.isChecked(ctx, o, route)
	}
	if p.apply.Routes == nil { // it has no good version, so its objects stay as they are
		if err == nil && !liveIsChecked {
			p.fail("NoGoodVersion", fmt.Sprintf("this %s has errors and no token check is in force, so it gets no routes", o.Kind))
			p.closeRoutes()
		}
		return liveIsChecked, err
	}
	inForce := false
	if err == nil && p.check != nil {
		inForce, err = a.applyCheck(ctx, o, p, route, liveIsChecked)
	}
	if refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err); err != nil && !refused && liveIsChecked {
		p.apply.Routes = nil // the earlier check holds until another try gets through
		return true, err
	}
	if p.closed = !inForce; p.closed {
		render.Close(p.apply.Routes[0])
	}
	return liveIsChecked && inForce, err
}

// isChecked reports whether a route in the cluster is o's, and has its tokens checked by its own Gateway.
func (a *applier) isChecked(ctx context.Context, o owner, live *unstructured.Unstructured) (bool, error) {
	route := read[gatewayv1.HTTPRoute](live)
	if !o.owns(live) || len(route.Spec.ParentRefs) != 1 || route.Spec.ParentRefs[0].Namespace == nil {
		return false, nil
	}
	listener := route.Spec.ParentRefs[0]
	kind, err := a.GatewayKind(ctx, listener)
	if kind != render.Envoy {
		return kind == render.Traefik && render.AsksGate(route, o.app), err
	}
	policy, err := a.GetUnstructured(ctx, cluster.SecurityPolicy, o.key(render.TokensSuffix))
	return o.owns(policy) && policy.GetDeletionTimestamp() == nil && accepts(listener, policy, &plan{}), err
}

// applyCheck reports whether p's SecurityPolicy or Middleware is in force. If not, it says why in p.
func (a *applier) applyCheck(ctx context.Context, o owner, p *plan, route *unstructured.Unstructured, routeIsChecked bool) (inForce bool, _ error) {
	public, publicErr := a.GetUnstructured(ctx, cluster.HTTPRoute, o.key(render.PublicRouteSuffix))
	live, err := a.GetUnstructured(ctx, p.check, o.key(render.TokensSuffix))
	if err = errors.Join(err, publicErr); err != nil {
		return false, err
	}
	listener, wanted := p.apply.Routes[0].Spec.ParentRefs[0], p.apply.Check()
	o.deleteAfter(wanted, route)
	o.deleteAfter(p.apply.Routes[0], public)
	switch {
	case !o.owns(live) && !a.mayHave(cluster.HTTPRoute, o, route, o.app+render.RouteSuffix, p):
		return false, nil // a policy targets its route by name, so it would also apply to someone else's
	case live != nil && live.GetDeletionTimestamp() != nil:
		p.fail("ApplyFailed", "the "+p.check.Kind+" "+live.GetName()+" is being deleted"+staysClosed)
		return false, nil
	case p.check == cluster.SecurityPolicy && p.unsure && routeIsChecked && o.owns(live):
		p.await("the SecurityPolicy is not updated, because a Peer has errors or its issuer's keys have not been fetched")
		return accepts(listener, live, p), nil
	case p.check == cluster.SecurityPolicy:
		if fits, err := a.fitPolicy(ctx, listener, p); !fits {
			return false, err
		}
	}
	if done, err := a.apply(ctx, p.check, o, wanted, p); !done {
		return false, err
	}
	if p.check == cluster.SecurityPolicy {
		return accepts(listener, live, p), nil
	}
	if routeIsChecked && !p.checkWritten && render.IsOpen(read[gatewayv1.HTTPRoute](route)) {
		return true, nil
	}
	if away := a.gate.check(ctx, a.parent.GateURL); away != nil {
		p.fail("GateAway", fmt.Sprintf("the gate at %s %v%s", a.parent.GateURL, away, staysClosed))
		p.again = probePause
		return false, nil
	}
	return true, nil
}

// deleteAfter makes first a second owner of wanted. When o goes, the garbage collector
// then deletes first before wanted, where it would take them in any order.
func (o owner) deleteAfter(wanted metav1.Object, first *unstructured.Unstructured) {
	if o.owns(first) {
		wanted.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: first.GetAPIVersion(), Kind: first.GetKind(), Name: first.GetName(), UID: first.GetUID()}})
	}
}

// unguard deletes a check that is no longer wanted, once its route is gone or is as the app now wants it.
func (a *applier) unguard(ctx context.Context, check *cluster.Kind, o owner, routeApplied bool) error {
	live, err := a.GetUnstructured(ctx, check, o.key(render.TokensSuffix))
	if !o.owns(live) {
		return err
	}
	if !routeApplied {
		route := cluster.HTTPRoute.New() // the cache may lack one that was just made
		if err := a.Client.Get(ctx, o.key(render.RouteSuffix), route); o.owns(route) || err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return a.remove(ctx, check, o, render.TokensSuffix)
}
