package routes

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/source"
)

// The types of the conditions that this package writes on an App.
const (
	routesApplied  = "RoutesApplied"
	policyRequired = "GatewayPolicyRequired"
)

const reasonApplied = "Applied"

func ours(o owner) []metav1.Condition {
	return controller.Conditions(o.Object, routesApplied, policyRequired)
}

// A plan says what becomes of one owner's objects and conditions.
type plan struct {
	apply render.GatewayObjects
	// Those of its objects that none of these keeps are deleted.
	keepRoute, keepPublicRoute, keepStreaming, keepTokens bool
	// enforce says that its first route may lead to the app only while tokens are checked there.
	enforce bool
	check   *cluster.Kind // that does so; nil if this gateway has none
	// unsure says that the broker may not know all of the app's callers yet.
	unsure bool

	closed bool // its check is not in force
	// These were written just now, so the cache has an earlier version.
	checkWritten, routeWritten bool
	again                      time.Duration // how soon to look again, for what no watch tells of

	conditions []metav1.Condition
}

func (p *plan) set(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message})
}

func (p *plan) fail(reason, message string) {
	p.set(routesApplied, metav1.ConditionFalse, reason, message)
}

// await takes back a success that the broker has not seen yet.
func (p *plan) await(message string) {
	if meta.IsStatusConditionTrue(p.conditions, routesApplied) {
		p.set(routesApplied, metav1.ConditionUnknown, "Pending", message)
	}
}

func (p *plan) closeRoutes() {
	p.apply.Routes, p.keepRoute, p.keepPublicRoute, p.keepStreaming = nil, false, false, false
}

// makePlan takes outranked to say that another app has a better right to the hostname.
func makePlan(o owner, outcome source.Outcome, who peers.Callers, parent render.Parent, outranked bool) (p plan) {
	app := outcome.App
	if app == nil {
		return planWithoutApp(o, outcome, outranked)
	}
	if app.Routing == nil || app.Remote != nil || app.Name != o.app {
		return p
	}
	if o.Kind == cluster.Service.Kind && o.GetName() != app.Routing.Deployment {
		if _, routing := written(o.Object); routing != nil && outcome.State == source.Current {
			p.fail("Conflict", "only one Service of an app can have a hostname, and the Service "+app.Routing.Deployment+" already does; remove depbroker.dev/hostname from one of them")
		}
		return p
	}
	front, hasHostname := app.Endpoint(app.Routing.Deployment + string(catalog.Gateway))
	if !hasHostname {
		p.fail("Conflict", "this private copy has the shared app's hostname, so no routes were created; give it another hostname")
		return p
	}
	if outranked {
		p.fail("Conflict", "another app uses this hostname, so no routes were created; change the hostname or, if both are in one namespace, the paths")
		return p
	}

	p.keepRoute, p.keepPublicRoute, p.keepStreaming = true, len(app.Routing.PublicRoutes) > 0, app.Routing.Streaming && (parent.Kind == render.Envoy || parent.Kind == render.Missing)
	objects, err := render.Gateway(app, parent, who.Allowed...)
	p.apply, p.enforce, p.unsure = objects, err == nil && app.Routing.EnforceAtGateway, who.Unsure
	if objects.Policy != nil {
		p.check, objects.Policy.Annotations = cluster.SecurityPolicy, who.Learned.Annotations()
	} else if objects.Middleware != nil {
		p.check = cluster.Middleware
	}
	inCluster := "the routes for " + front.Host + " are in the cluster"
	switch {
	case err != nil:
		reason := err.Error()
		if refusal, refused := errors.AsType[*render.Refusal](err); refused {
			reason = refusal.Reason // the condition is on the object, so it needn't name it
		}
		p.fail("Invalid", reason)
		if app.Routing.EnforceAtGateway {
			p.closeRoutes() // the old ones may let in more than it now wants
		}
	case p.enforce && parent.Kind == render.Missing:
		listener := parent.Reference(app.Routing)
		p.fail("NoGateway", fmt.Sprintf("the Gateway %s/%s or its class does not exist%s", *listener.Namespace, listener.Name, staysClosed))
		p.keepTokens = true // it may be back in a moment
	case p.enforce && parent.Kind == render.Other:
		p.fail("CannotCheck", "the Gateway is neither Envoy Gateway nor Traefik, and can't check tokens"+staysClosed+"; check them in the app, and remove enforceAtGateway")
	case p.enforce && p.check == nil:
		p.fail("NoGate", "Traefik needs the gate to check tokens"+staysClosed+"; ask the platform team to set the chart's gate.enabled")
	case p.enforce && who.Allowed == nil:
		p.set(routesApplied, metav1.ConditionTrue, "NoIssuer", inCluster+", but the app is exported to no Peer that has tokens and keys, so the gateway lets nobody in")
	case p.enforce && who.Nobody():
		p.set(routesApplied, metav1.ConditionTrue, "NoCallers", inCluster+", but the app is Granted or isolated, and no peer reports a namespace that uses it, so the gateway lets nobody in yet")
	default:
		p.set(routesApplied, metav1.ConditionTrue, reasonApplied, inCluster+"; the condition Serving says whether the gateway accepts them")
	}
	if front.Authenticated && !app.Routing.EnforceAtGateway {
		p.set(policyRequired, metav1.ConditionTrue, "Authenticated",
			"depbroker's routes check no token; the operator must attach the gateway's authentication policy to the HTTPRoute "+app.Name+render.RouteSuffix)
	}
	return p
}

// planWithoutApp is for an owner that has nothing in service. A typo, followed by
// the loss of the store and its last good version, must not take it off the gateway.
func planWithoutApp(o owner, outcome source.Outcome, outranked bool) (p plan) {
	if outcome.State == source.Skipped {
		return p
	}
	_, routing := written(o.Object)
	routed := routing != nil
	if outranked || outcome.Conflict {
		if routed {
			p.fail("Conflict", fmt.Sprintf("another app has this %s's name, hostname or route, so it has no routes", o.Kind))
		}
		return p
	}
	p.keepRoute, p.keepPublicRoute, p.keepStreaming, p.keepTokens = true, true, true, true
	if p.enforce = routed && routing.EnforceAtGateway; p.enforce && writtenRouting(routing).Exposed() != nil {
		p.keepPublicRoute = false // an earlier release took that, and the route may be as it asks
	}
	if p.conditions = ours(o); routed || len(p.conditions) > 0 {
		p.set(routesApplied, metav1.ConditionUnknown, "NoGoodVersion", "the App has errors, so any routes that it has stay as they are; see the condition Ready")
	}
	return p
}
