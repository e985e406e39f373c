package render

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/callers"
)

const (
	traefikGroup   = "traefik.io"
	middlewareKind = "Middleware"
)

// A Middleware is the little that we set of Traefik's kind.
type Middleware struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ForwardAuth struct {
			Address             string   `json:"address"`
			AuthRequestHeaders  []string `json:"authRequestHeaders"`
			AuthResponseHeaders []string `json:"authResponseHeaders"`
			// Traefik removes each header of the caller's that this matches.
			AuthResponseHeadersRegex string `json:"authResponseHeadersRegex"`
		} `json:"forwardAuth"`
	} `json:"spec"`
}

// CheckURL is where a gate answers for an app.
func CheckURL(gate, namespace, app string) string {
	return strings.TrimRight(gate, "/") + "/check/" + namespace + "/" + app
}

// askGate makes the Middleware that asks the gate, and puts it on every rule of route.
func askGate(app *catalog.App, route *gatewayv1.HTTPRoute, gate string) *Middleware {
	m := &Middleware{
		TypeMeta:   metav1.TypeMeta{APIVersion: traefikGroup + "/v1alpha1", Kind: middlewareKind},
		ObjectMeta: metav1.ObjectMeta{Name: app.Name + TokensSuffix, Namespace: app.Namespace},
	}
	name := app.Name
	if app.Scope == catalog.ScopeNamespace {
		name += ".private" // it is exported to nobody, and must not get the rules of its original
	}
	ask := &m.Spec.ForwardAuth
	ask.Address, ask.AuthRequestHeaders = CheckURL(gate, app.Namespace, name), []string{"Authorization"}
	ask.AuthResponseHeaders, ask.AuthResponseHeadersRegex = []string{callers.IssuerHeader, callers.SubjectHeader}, "(?i)^x[-_]depbroker[-_]"
	for i := range route.Spec.Rules {
		route.Spec.Rules[i].Filters = []gatewayv1.HTTPRouteFilter{gateFilter(app.Name)}
	}
	return m
}

func gateFilter(app string) gatewayv1.HTTPRouteFilter {
	return gatewayv1.HTTPRouteFilter{
		Type:         gatewayv1.HTTPRouteFilterExtensionRef,
		ExtensionRef: &gatewayv1.LocalObjectReference{Group: traefikGroup, Kind: middlewareKind, Name: gatewayv1.ObjectName(app + TokensSuffix)},
	}
}

// AsksGate reports whether every rule of a route has an app's Middleware.
func AsksGate(route *gatewayv1.HTTPRoute, app string) bool {
	return !slices.ContainsFunc(route.Spec.Rules, func(rule gatewayv1.HTTPRouteRule) bool {
		return len(rule.Filters) == 0 || !reflect.DeepEqual(rule.Filters[0], gateFilter(app))
	})
}
