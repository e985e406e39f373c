package routes

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/serving"
)

// gatePeriod is how often to look whether the gate still answers.
const gatePeriod = 10 * time.Second

// postFront says on the board whether calls get through the gateway, now that p is carried out.
func (a *applier) postFront(ctx context.Context, o owner, app *catalog.App, parent render.Parent, who peers.Callers, p *plan) error {
	listener, key := parent.Reference(app.Routing), o.key("")
	applied := cmp.Or(meta.FindStatusCondition(p.conditions, routesApplied), &metav1.Condition{})
	health := serving.Up("each Service has a ready endpoint, and the gateway has accepted the routes")
	if parent.Kind == render.Missing {
		health = serving.Down(serving.NoGateway, fmt.Sprintf("the Gateway %s/%s or its class does not exist", *listener.Namespace, listener.Name))
	}
	suffixes := []string{render.RouteSuffix}
	if len(app.Routing.PublicRoutes) > 0 {
		suffixes = append(suffixes, render.PublicRouteSuffix)
	}
	for _, suffix := range suffixes {
		live, err := a.GetUnstructured(ctx, cluster.HTTPRoute, o.key(suffix))
		switch {
		case err != nil:
			return err
		case o.owns(live) && !p.routeWritten:
			health = health.And(verdictOn(read[gatewayv1.HTTPRoute](live), listener, p.closed))
		case applied.Status == metav1.ConditionFalse && !p.routeWritten:
			health = health.And(serving.Down(serving.RouteRefused, applied.Message))
		default:
			health = health.And(serving.Unknown(serving.Pending, "the gateway has not seen the routes yet"))
		}
	}
	front := serving.Front{UsesGate: p.check == cluster.Middleware, Allowed: who.Allowed}
	switch {
	case p.closed:
		health = health.And(serving.Down(serving.TokensNotChecked, applied.Message))
	case front.UsesGate:
		if p.again = gatePeriod; a.gate.check(ctx, parent.GateURL) != nil {
			health, p.again = health.And(serving.Down(serving.TokensNotChecked, "the gate does not answer, so the gateway refuses every call that needs a token")), probePause
		}
	}
	if last, _ := a.board.Fronts.Get(key); applied.Status != metav1.ConditionTrue {
		front.Allowed = last.Allowed // a newer policy is not in force yet
	}
	front.Health = health
	a.board.Fronts.Post(key, front)
	return nil
}

// verdictOn reads a route's status. A gateway may refuse a closed route for that alone, which then says nothing new.
func verdictOn(route *gatewayv1.HTTPRoute, listener gatewayv1.ParentReference, closed bool) serving.Health {
	health := serving.Unknown(serving.Pending, "the gateway has not reported a status for the HTTPRoute "+route.Name)
	for _, parent := range route.Status.Parents {
		if !isFrom(parent.ParentRef, listener) {
			continue
		}
		for _, c := range parent.Conditions {
			accepted := c.Type == string(gatewayv1.RouteConditionAccepted)
			switch {
			case c.ObservedGeneration < route.Generation:
			case c.Status == metav1.ConditionFalse && (accepted || !closed && c.Type == string(gatewayv1.RouteConditionResolvedRefs)):
				return serving.Down(serving.RouteRefused, fmt.Sprintf("the gateway refuses the HTTPRoute %s: %s %.500s", route.Name, c.Reason, c.Message))
			case c.Status == metav1.ConditionTrue && accepted:
				health = serving.Up("")
			}
		}
	}
	return health
}

// isFrom reports whether a status is about a listener, or about its whole Gateway.
func isFrom(from, listener gatewayv1.ParentReference) bool {
	return from.Name == listener.Name && reflect.DeepEqual(from.Namespace, listener.Namespace) && (from.SectionName == nil || reflect.DeepEqual(from.SectionName, listener.SectionName))
}
