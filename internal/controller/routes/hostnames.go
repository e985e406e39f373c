package routes

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/source"
)

// A claim is what an app takes of a hostname.
type claim struct {
	namespace, hostname string
	matches             []catalog.Route
}

func claimOf(app *catalog.App) claim {
	return claim{app.Namespace, app.Routing.Hostname, app.Routing.Matches()}
}

// excludes is the catalog's rule: a hostname is one namespace's, and a route one app's.
func (c claim) excludes(other claim) bool {
	return c.hostname == other.hostname &&
		(c.namespace != other.namespace || slices.ContainsFunc(c.matches, func(m catalog.Route) bool { return slices.Contains(other.matches, m) }))
}

// claims are those of one snapshot.
type claims struct {
	published map[string][]claim // of the apps that are offered beyond their namespace, by hostname
	broken    []source.Meta      // the owners with no good version
}

func claimsOf(s *lifecycle.Rules) claims {
	c := claims{published: map[string][]claim{}}
	for _, o := range s.Outcomes {
		if MayOwn(o.Kind) && o.State == source.Nothing {
			c.broken = append(c.broken, o.Meta)
		}
		if app := o.App; app != nil && app.Routing != nil && app.Routing.Hostname != "" && app.Remote == nil && app.Scope != catalog.ScopeNamespace {
			c.published[app.Routing.Hostname] = append(c.published[app.Routing.Hostname], claimOf(app))
		}
	}
	return c
}

// outranked reports whether another App has a better right to this one's hostname or routes.
// An App with no good version is not in the catalog, but its HTTPRoutes stay. A published
// app may take their hostname. A private app may not, or any namespace could take a
// hostname as soon as its owner made a typo.
func (a *applier) outranked(ctx context.Context, o owner, outcome source.Outcome) (bool, error) {
	app := outcome.App
	if app == nil {
		own, err := a.appliedClaims(ctx, outcome.Meta)
		if _, routing := written(o.Object); routing != nil {
			asked := claim{namespace: outcome.Namespace, hostname: names.Host(routing.Hostname)}
			if own == nil { // the typo may be in its routes, so they count only while none is applied
				asked.matches = writtenRouting(routing).Matches()
			}
			own = append(own, asked)
		}
		return slices.ContainsFunc(own, func(c claim) bool { return slices.ContainsFunc(a.claims.published[c.hostname], c.excludes) }), err
	}
	if app.Scope != catalog.ScopeNamespace || app.Routing == nil {
		return false, nil
	}
	for _, holder := range a.claims.broken {
		if held, err := a.appliedClaims(ctx, holder); err != nil || slices.ContainsFunc(held, claimOf(app).excludes) {
			return true, err
		}
	}
	return false, nil
}

// appliedClaims returns those of an owner's routes in the cluster.
func (a *applier) appliedClaims(ctx context.Context, app source.Meta) (all []claim, _ error) {
	if app.Kind == cluster.Service.Kind {
		service, err := a.Get(ctx, cluster.Service, client.ObjectKey{Namespace: app.Namespace, Name: app.Name})
		if service == nil {
			return nil, err
		}
		app.Name, _ = written(service)
	}
	for _, suffix := range []string{render.RouteSuffix, render.PublicRouteSuffix} {
		live, err := a.GetUnstructured(ctx, cluster.HTTPRoute, client.ObjectKey{Namespace: app.Namespace, Name: app.Name + suffix})
		if err != nil {
			return nil, err
		}
		if live == nil || !metav1.IsControlledBy(live, &metav1.ObjectMeta{UID: types.UID(app.UID)}) {
			continue
		}
		route := read[gatewayv1.HTTPRoute](live)
		for _, hostname := range route.Spec.Hostnames {
			all = append(all, claim{app.Namespace, string(hostname), matchesOf(route)})
		}
	}
	return all, nil
}

func matchesOf(route *gatewayv1.HTTPRoute) []catalog.Route {
	var routing catalog.Routing
	for _, rule := range route.Spec.Rules {
		for _, match := range rule.Matches {
			// The API server fills in a path, with its type and value.
			routing.Routes = append(routing.Routes, catalog.Route{Path: *match.Path.Value, Exact: *match.Path.Type == gatewayv1.PathMatchExact})
		}
	}
	return routing.Matches()
}

func writtenRouting(asked *v1.Routing) *catalog.Routing {
	var routing catalog.Routing
	for _, route := range asked.Routes {
		routing.Routes = append(routing.Routes, catalog.Route{Path: route.PathPrefix, Exact: route.PathType == "Exact"})
	}
	for _, route := range asked.PublicRoutes {
		routing.PublicRoutes = append(routing.PublicRoutes, catalog.Route{Path: route.PathPrefix, Exact: route.PathType != "PathPrefix"})
	}
	return &routing
}

func hostnamesOf(route *unstructured.Unstructured) []string {
	hostnames, _, _ := unstructured.NestedStringSlice(route.Object, "spec", "hostnames")
	return hostnames
}
