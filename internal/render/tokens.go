package render

import (
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/callers"
)

// checkTokens adds the object that has the gateway check the tokens on app's first
// route. Where the gateway has no way to do that, the route is closed.
func (o *GatewayObjects) checkTokens(app *catalog.App, parent Parent, allowed callers.Allowed) (err error) {
	switch {
	case parent.Kind == Envoy:
		o.Policy, err = tokenPolicy(app, allowed)
		o.Warnings = append(o.Warnings, policyWarnings(app, allowed)...)
	case parent.Kind == Traefik && parent.GateURL != "":
		o.Middleware = askGate(app, o.Routes[0], parent.GateURL)
	default:
		Close(o.Routes[0])
	}
	for _, public := range o.Routes[1:] {
		stripClaims(public)
	}
	return err
}

// Close makes a route lead nowhere. It keeps its paths, so that their requests don't
// fall to another route, and so that a gateway gives its policy a status.
func Close(route *gatewayv1.HTTPRoute) {
	for i := range route.Spec.Rules {
		route.Spec.Rules[i].BackendRefs = nil
	}
}

// IsOpen reports whether a route leads to some Service.
func IsOpen(route *gatewayv1.HTTPRoute) bool {
	return slices.ContainsFunc(route.Spec.Rules, func(rule gatewayv1.HTTPRouteRule) bool { return len(rule.BackendRefs) > 0 })
}

// stripClaims keeps a caller from sending the two headers on a route that checks no
// token. The checked route must not have this filter: there the check replaces the
// caller's headers, and a filter that ran later would remove the true ones.
func stripClaims(route *gatewayv1.HTTPRoute) {
	var headers []string
	// Many servers read an underscore in a header's name as a hyphen.
	for _, spelling := range []string{"X-Depbroker-", "X-Depbroker_", "X_Depbroker-", "X_Depbroker_"} {
		for _, header := range []string{callers.IssuerHeader, callers.SubjectHeader} {
			headers = append(headers, spelling+header[len(spelling):])
		}
	}
	for i := range route.Spec.Rules {
		route.Spec.Rules[i].Filters = []gatewayv1.HTTPRouteFilter{{
			Type:                  gatewayv1.HTTPRouteFilterRequestHeaderModifier,
			RequestHeaderModifier: &gatewayv1.HTTPHeaderFilter{Remove: headers},
		}}
	}
}
