package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/names"
)

// Routing puts one of an app's deployments on a gateway, under one hostname.
type Routing struct {
	Hostname   string
	Deployment string // may be left out where the app has only one
	Internal   bool   // on the internal gateway, not the public one

	NoTLS           bool
	Unauthenticated bool
	Streaming       bool // the gateway must not time out long responses
	// EnforceAtGateway asks for a policy that lets in only the tokens of other clusters that get the app.
	EnforceAtGateway bool

	Routes       []Route
	PublicRoutes []Route // need no token
}

// A Route is a path that the gateway forwards.
type Route struct {
	Path  string
	Exact bool // the path alone, not what is under it
	Port  int  // of the deployment's Service; default its plain public port
}

func (a *App) gatewayEndpoint(d *Deployment) Endpoint {
	e := Endpoint{
		Plan: d.Name + string(Gateway), Kind: Gateway, App: a, Deployment: d,
		Host: a.Routing.Hostname, Port: 443, TLS: true, Authenticated: !a.Routing.Unauthenticated,
	}
	if a.Routing.NoTLS {
		e.Port, e.TLS = 80, false
	}
	return e
}

// Route narrows e to the route of its app that has a path. Where a route and a
// public route share a path, the one that needs a token counts.
func (e Endpoint) Route(path string) (Endpoint, error) {
	routing := e.App.Routing
	if routing == nil || routing.Deployment != e.Deployment.Name || e.Kind == Private || len(routing.Routes)+len(routing.PublicRoutes) == 0 {
		return Endpoint{}, fmt.Errorf("unknown route %.255q: %s/%s has no routes", path, e.App.Name, e.Plan)
	}
	var paths []string
	listed := map[string]bool{}
	for i, route := range slices.Concat(routing.Routes, routing.PublicRoutes) {
		if route.Path != path {
			if !listed[route.Path] {
				paths, listed[route.Path] = append(paths, route.Path), true
			}
			continue
		}
		e.Path = path
		if e.Kind == Gateway {
			e.Authenticated = e.Authenticated && i < len(routing.Routes)
		} else if route.Port != 0 {
			e.Port, e.TLS = route.Port, route.Port == e.Ports.TLSPort
		}
		return e, nil
	}
	return Endpoint{}, fmt.Errorf("unknown route %.255q: the routes of %s are %s", path, e.App.Name, strings.Join(paths, ", "))
}

func (v *validator) routing() {
	r := v.app.Routing
	if r == nil {
		return
	}
	if r.Hostname == "" {
		v.addf("spec.routing.hostname", "is required")
	} else {
		v.host("spec.routing.hostname", r.Hostname)
	}
	if r.EnforceAtGateway && r.Unauthenticated {
		v.addf("spec.routing.enforceAtGateway", "asks the gateway to check tokens, but authenticated: false tells callers to send none; remove one of the two")
	}

	var deployments []string
	for _, d := range v.app.Deployments {
		deployments = append(deployments, d.Name)
	}
	switch name := v.app.routedDeployment(); {
	case deployments == nil:
		v.addf("spec.routing", "needs a Service behind it; add one to spec.deployments")
	case name == "":
		v.addf("spec.routing.deployment", "is required, because an app's routes lead to one Service; choose from %s", strings.Join(deployments, ", "))
	case !slices.Contains(deployments, name):
		v.addf("spec.routing.deployment", "there is no deployment %q, only %s%s", name, strings.Join(deployments, ", "), names.Hint(name, deployments))
	default:
		at := slices.Index(deployments, name)
		v.under(deploymentField(at), func() { v.planName(name, Gateway) })
		if public := v.app.Deployments[at].Public; !public.OnHTTP() {
			v.addf("spec.routing.hostname", "a gateway carries only http and grpc, and the protocol of %s is %.63q", name, public.Protocol)
		}
	}
	v.routes("spec.routing.routes", r.Routes)
	v.routes("spec.routing.publicRoutes", r.PublicRoutes)
	if r.EnforceAtGateway {
		for _, e := range r.Exposed() {
			v.addf(e.Field, "%s", e.Message)
		}
	}
}

func (a *App) routedDeployment() string {
	if a.Routing.Deployment == "" && len(a.Deployments) == 1 {
		return a.Deployments[0].Name
	}
	return a.Routing.Deployment
}

// These are an HTTPRoute's rules for a path, so that every route can be served.
var (
	pathBytes   = regexp.MustCompile(`^/(?:[-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2})*$`)
	pathEscapes = regexp.MustCompile(`//|/\.\.?(/|$)|%2[fF]`)
)

const maxPath = 1024

func (v *validator) routes(list string, routes []Route) {
	ports := map[Route]int{}
	for i, route := range routes {
		field := fmt.Sprintf("%s[%d]", list, i)
		if len(route.Path) > maxPath || !pathBytes.MatchString(route.Path) || pathEscapes.MatchString(route.Path) {
			v.addf(field+".pathPrefix", "%.100q is not a path that a gateway can match; start with /, and leave out spaces, ?, #, // and dot segments", route.Path)
		}
		v.port(field+".port", route.Port)
		match := Route{Path: route.Path, Exact: route.Exact}
		if port, repeated := ports[match]; repeated && port != route.Port {
			v.addf(field+".pathPrefix", "%.100q is already routed to another port; remove one of the two", route.Path)
		}
		ports[match] = route.Port
	}
}

// Matches lists the requests that r takes on its hostname, public ones too, as routes
// with no port. Two that a gateway cannot tell apart are equal.
func (r *Routing) Matches() (all []Route) {
	if len(r.Routes) == 0 {
		all = append(all, Route{Path: "/"})
	}
	for _, route := range slices.Concat(r.Routes, r.PublicRoutes) {
		if !route.Exact && route.Path != "/" {
			route.Path = strings.TrimSuffix(route.Path, "/") // a gateway ignores it in a prefix
		}
		all = append(all, Route{Path: route.Path, Exact: route.Exact})
	}
	return all
}

// claimHostnames reports two namespaces on one hostname, and two apps on one of its
// routes. A Namespace-scope copy of a published app may repeat that app's hostname,
// but then has no gateway plan.
func (c *Catalog) claimHostnames(apps []*App) (problems Problems) {
	sites := map[string]*site{}
	for _, app := range apps {
		host := hostnameOf(app)
		if host == "" {
			continue
		}
		original := c.slots[slot{"", app.Name}]
		if app.Scope == ScopeNamespace && original != nil && (hostnameOf(original.Local) == host || hostnameOf(original.Remote) == host) {
			app.Routing.Hostname = ""
			continue
		}
		if sites[host] == nil {
			sites[host] = &site{routes: map[Route]*App{}}
		}
		problems = append(problems, sites[host].join(app)...)
	}
	return problems
}

// A site is the apps on one hostname.
type site struct {
	// apps holds only the first three. That is enough to find a second namespace, because only
	// the local and the remote App of a move may be in different ones.
	apps   []*App
	routes map[Route]*App
}

func (s *site) join(app *App) Problems {
	const field = "spec.routing.hostname"
	host, matches := app.Routing.Hostname, app.Routing.Matches()
	for _, other := range s.apps {
		if other.Namespace != app.Namespace && slotOf(other) != slotOf(app) {
			return Problems{conflict(app, other, field, "%q is already the hostname of %s; only apps of one namespace may share a hostname, so give this one its own", host, other.Origin)}
		}
	}
	for _, match := range matches {
		if other := s.routes[match]; other != nil && slotOf(other) != slotOf(app) {
			return Problems{conflict(app, other, field, "%q is already the hostname of %s, which has the route %.100q too; give this one other routes, or its own hostname", host, other.Origin, match.Path)}
		}
	}
	if len(s.apps) < 3 {
		s.apps = append(s.apps, app)
	}
	for _, match := range matches {
		s.routes[match] = app
	}
	return nil
}

func hostnameOf(a *App) string {
	if a == nil || a.Routing == nil {
		return ""
	}
	return a.Routing.Hostname
}
