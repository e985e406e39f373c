package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
)

// The annotations that stand for routing on a ClowdApp or a labelled Service.
const (
	HostnameAnnotation   = annotationPrefix + "hostname"
	enforceAnnotation    = annotationPrefix + "enforce-at-gateway"
	deploymentAnnotation = annotationPrefix + "deployment"
)

var routingAnnotations = []string{HostnameAnnotation, deploymentAnnotation, enforceAnnotation}

// isAddressAnnotation reports whether a field is an annotation that says where an app is, and not who may use it.
func isAddressAnnotation(field string) bool {
	return field == annotationField(PortsAnnotation) || slices.ContainsFunc(routingAnnotations, func(key string) bool { return field == annotationField(key) })
}

// annotatedFields renames App's fields for a kind that has annotations in their place.
func annotatedFields(others ...string) *strings.Replacer {
	return strings.NewReplacer(append(others,
		"spec.scope", annotationField(scopeAnnotation),
		"spec.routing.hostname", annotationField(HostnameAnnotation),
	)...)
}

// annotatedRouting gives nil for an object with no hostname.
func (a *App) annotatedRouting(all annotations) *catalog.Routing {
	hostname, routed := all[HostnameAnnotation]
	r := &catalog.Routing{Hostname: hostname, Deployment: all[deploymentAnnotation]}
	if value, set := all[enforceAnnotation]; set {
		r.EnforceAtGateway = a.flag(enforceAnnotation, value)
	}
	for _, key := range routingAnnotations {
		switch value, set := all[key]; {
		case !set:
		case value == "":
			a.failf(annotationField(key), "is empty; fill it in, or remove the annotation")
		case !routed && (key != enforceAnnotation || r.EnforceAtGateway):
			a.failf(annotationField(key), "needs the annotation %s on the same object, which puts the app on a gateway", HostnameAnnotation)
		}
	}
	if !routed {
		return nil
	}
	return r
}

// MayEnforce reports whether the annotation enforce-at-gateway is true, or is no boolean.
func MayEnforce(all map[string]string) bool {
	value, set := all[enforceAnnotation]
	on, ok := parseBool(value)
	return set && (on || !ok)
}

// refuseRouting is for the kinds that have a hostname in their spec.
func (a *App) refuseRouting(all annotations, kind, instead string) {
	for _, key := range routingAnnotations {
		if _, set := all[key]; set {
			a.failf(annotationField(key), "has no meaning on a %s; remove it, and %s", kind, instead)
		}
	}
}

// routeAPIPaths completes a ClowdApp's routing, once its deployments are known. Only
// those with a public side count, so that a worker needs no annotation to rule it out.
func (a *App) routeAPIPaths(r catalog.Routing, deployments []catalog.Deployment) (_ *catalog.Routing, problems catalog.Problems) {
	var public []string
	for _, d := range deployments {
		if d.Public != nil {
			public = append(public, d.Name)
		}
	}
	if r.Deployment == "" && len(public) == 1 {
		r.Deployment = public[0]
	}
	switch field, choices := annotationField(deploymentAnnotation), strings.Join(public, ", "); {
	case public == nil:
		problems.Addf(a.Origin, annotationField(HostnameAnnotation), "the gateway has nothing to lead to; set webServices.public.enabled on a deployment")
	case r.Deployment == "":
		problems.Addf(a.Origin, field, "is required, because an app's routes lead to one Service; choose from %s", choices)
	case !slices.Contains(public, r.Deployment):
		problems.Addf(a.Origin, field, "no deployment %.100q has a public web service, only %s%s", r.Deployment, choices, names.Hint(r.Deployment, public))
	}
	if problems != nil {
		return nil, problems
	}

	at := slices.IndexFunc(deployments, func(d catalog.Deployment) bool { return d.Public != nil && d.Name == r.Deployment })
	for _, path := range deployments[at].Public.APIPaths {
		r.Routes = append(r.Routes, catalog.Route{Path: path})
	}
	for _, p := range (catalog.App{Routing: &r}).Validate() {
		if within(p.Field, "spec.routing.routes") {
			problems.Addf(a.Origin, fmt.Sprintf("spec.deployments[%d].webServices.public", at), "%s makes a route of each API path, but %s", HostnameAnnotation, p.Message)
		}
	}
	if problems != nil {
		return nil, problems
	}
	return &r, nil
}
