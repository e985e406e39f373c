package render

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/callers"
)

// GatewayObjects put one app on a gateway.
type GatewayObjects struct {
	// Routes has the app's HTTPRoute and then, if it has public routes, theirs.
	// They are apart so that an authentication policy can target the first alone.
	Routes    []*gatewayv1.HTTPRoute
	Streaming *BackendTrafficPolicy // nil unless the app streams on Envoy Gateway
	// Where the gateway checks tokens, it has one of these two.
	Policy     *SecurityPolicy
	Middleware *Middleware

	Warnings []string
}

// Check returns the object that has the gateway check tokens, or nil.
func (o GatewayObjects) Check() metav1.Object {
	switch {
	case o.Policy != nil:
		return o.Policy
	case o.Middleware != nil:
		return o.Middleware
	}
	return nil
}

// All lists the objects for printing, without the routes' empty status. The
// check is first, so that kubectl makes it before the route that it guards.
func (o GatewayObjects) All() (objects []any) {
	type withoutStatus struct {
		*gatewayv1.HTTPRoute
		Status *struct{} `json:"status,omitempty"`
	}
	if check := o.Check(); check != nil {
		objects = append(objects, check)
	}
	for _, route := range o.Routes {
		objects = append(objects, withoutStatus{HTTPRoute: route})
	}
	if o.Streaming != nil {
		objects = append(objects, o.Streaming)
	}
	return objects
}

// An object's name is its app's name with one of these suffixes.
const (
	RouteSuffix       = "-route"
	PublicRouteSuffix = "-public-route"
	StreamingSuffix   = "-streaming"
	TokensSuffix      = "-tokens"
)

// The most that the HTTPRoute CRD takes.
const (
	maxRules          = 16
	maxMatchesPerRule = 64
	maxMatches        = 128
)

const (
	routeKind       = "HTTPRoute"
	envoyAPIVersion = "gateway.envoyproxy.io/v1alpha1"
)

func routeTarget(name string) gatewayv1.LocalPolicyTargetReference {
	return gatewayv1.LocalPolicyTargetReference{Group: gatewayv1.GroupName, Kind: routeKind, Name: gatewayv1.ObjectName(name)}
}

// A Refusal says why an app can't be put on a gateway.
type Refusal struct {
	Origin catalog.Origin
	Reason string
}

func (r *Refusal) Error() string { return r.Origin.String() + ": " + r.Reason }

func refusef(app *catalog.App, format string, args ...any) error {
	return &Refusal{app.Origin, fmt.Sprintf(format, args...)}
}

// Gateway makes the objects that put app on one of parent's gateways. The allowed callers
// count only for an app whose tokens the gateway checks.
func Gateway(app *catalog.App, parent Parent, allowed ...callers.Issuer) (GatewayObjects, error) {
	onGateway, err := gatewayEndpoint(app)
	if err != nil {
		return GatewayObjects{}, err
	}
	if _, err := netip.ParseAddr(onGateway.Host); err == nil {
		return GatewayObjects{}, refusef(app, "the hostname %s is an IP address, which an HTTPRoute cannot match; give it a DNS name", onGateway.Host)
	}

	routes := app.Routing.Routes
	if len(routes) == 0 {
		routes = []catalog.Route{{Path: "/"}}
	}
	o := GatewayObjects{Warnings: warnings(onGateway)}
	if err := o.addRoute(onGateway, parent, app.Name+RouteSuffix, routes); err != nil {
		return GatewayObjects{}, err
	}
	if public := app.Routing.PublicRoutes; len(public) > 0 {
		if err := o.addRoute(onGateway, parent, app.Name+PublicRouteSuffix, public); err != nil {
			return GatewayObjects{}, err
		}
	}
	if app.Routing.EnforceAtGateway {
		if err := o.checkTokens(app, parent, allowed); err != nil {
			return GatewayObjects{}, err
		}
	}
	if app.Routing.Streaming && parent.Kind == Envoy {
		o.Streaming = streamingPolicy(app, o.Routes)
	}
	return o, nil
}

// gatewayEndpoint gives app's address on this cluster's gateway.
func gatewayEndpoint(app *catalog.App) (catalog.Endpoint, error) {
	switch {
	case app.Remote != nil:
		return catalog.Endpoint{}, refusef(app, "the app runs in another cluster; render it from that cluster's manifests")
	case app.Routing == nil:
		return catalog.Endpoint{}, refusef(app, "the app is on no gateway; it needs spec.routing or, as a ClowdApp or a Service, the annotation depbroker.dev/hostname")
	}
	e, ok := app.Endpoint(app.Routing.Deployment + string(catalog.Gateway))
	if !ok {
		return e, refusef(app, "this private copy repeats the hostname of its original; give it one of its own")
	}
	return e, nil
}

func warnings(onGateway catalog.Endpoint) (all []string) {
	app := onGateway.App
	if onGateway.Authenticated && !app.Routing.EnforceAtGateway {
		all = append(all, fmt.Sprintf("%s is authenticated, but none of these objects checks a token; unless the app does, attach the gateway's authentication policy to the HTTPRoute %[1]s-route", app.Name))
	}
	if app.Origin.Kind() == "NebariApp" {
		all = append(all, app.Name+" is a NebariApp, and Nebari's operator makes these routes too; apply them only where it does not run")
	}
	return all
}

func (o *GatewayObjects) addRoute(onGateway catalog.Endpoint, parent Parent, name string, routes []catalog.Route) error {
	app, d := onGateway.App, onGateway.Deployment
	if len(routes) > maxMatches {
		return refusef(app, "%s would have %d paths, and an HTTPRoute takes at most %d; cover several paths with one prefix", name, len(routes), maxMatches)
	}
	ports := cmp.Or(d.Public, &catalog.Ports{})
	// Rules are shared only when they must be: before Gateway API 1.2, a rule took 8 matches.
	perRule := 1
	if len(routes) > maxRules {
		perRule = maxMatchesPerRule
	}
	var rules []gatewayv1.HTTPRouteRule
	for _, route := range routes {
		port := cmp.Or(route.Port, ports.Port)
		switch port {
		case 0:
			return refusef(app, "the route %s has no port to go to; give the deployment %s a plain public.port, or the route a port", route.Path, d.Name)
		case ports.TLSPort, ports.H2CTLSPort:
			o.Warnings = append(o.Warnings, fmt.Sprintf("the route %s goes to the TLS port %d, but the gateway speaks plain HTTP to a Service that has no BackendTLSPolicy", route.Path, port))
		}
		rules = addMatch(rules, route, d.Service, gatewayv1.PortNumber(port), perRule)
	}
	if len(rules) > maxRules {
		return refusef(app, "%s would have %d rules, one or more for each port, and an HTTPRoute takes at most %d; route to fewer ports", name, len(rules), maxRules)
	}
	o.Routes = append(o.Routes, &gatewayv1.HTTPRoute{
		TypeMeta:   metav1.TypeMeta{APIVersion: gatewayv1.GroupVersion.String(), Kind: routeKind},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: app.Namespace},
		Spec: gatewayv1.HTTPRouteSpec{
			CommonRouteSpec: gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{parent.Reference(app.Routing)}},
			Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(onGateway.Host)},
			Rules:           rules,
		},
	})
	return nil
}

// addMatch puts a route in its port's rule, or in a new one if that is full. A
// gateway takes the longest match, whichever rule has it.
func addMatch(rules []gatewayv1.HTTPRouteRule, route catalog.Route, service string, port gatewayv1.PortNumber, perRule int) []gatewayv1.HTTPRouteRule {
	i := slices.IndexFunc(rules, func(r gatewayv1.HTTPRouteRule) bool {
		return *r.BackendRefs[0].Port == port && len(r.Matches) < perRule
	})
	if i < 0 {
		var backend gatewayv1.HTTPBackendRef
		backend.Name, backend.Port = gatewayv1.ObjectName(service), &port
		i, rules = len(rules), append(rules, gatewayv1.HTTPRouteRule{BackendRefs: []gatewayv1.HTTPBackendRef{backend}})
	}
	rules[i].Matches = append(rules[i].Matches, gatewayv1.HTTPRouteMatch{Path: &gatewayv1.HTTPPathMatch{Type: new(pathType(route)), Value: &route.Path}})
	return rules
}

func pathType(route catalog.Route) gatewayv1.PathMatchType {
	if route.Exact {
		return gatewayv1.PathMatchExact
	}
	return gatewayv1.PathMatchPathPrefix
}
