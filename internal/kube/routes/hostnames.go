package routes

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/gateway"
	"github.com/depbroker/depbroker/internal/names"
)

// outranked settles what the catalog cannot see: an App with no good version
// keeps its routes, so their hostname is not free. It yields to a published app,
// but a private app yields to it, or any namespace could wait for a typo.
func (t *term) outranked(latest *load, object *unstructured.Unstructured, app *catalog.App) bool {
	if app == nil {
		written, _, _ := unstructured.NestedString(object.Object, "spec", "routing", "hostname")
		return slices.ContainsFunc(append(t.appliedHostnames(object), names.Host(written)), func(host string) bool { return latest.published[host] })
	}
	if app.Scope != catalog.ScopeNamespace || app.Routing == nil {
		return false
	}
	return slices.ContainsFunc(latest.broken, func(key types.NamespacedName) bool {
		holder := t.apps.get(key)
		return holder != nil && slices.Contains(t.appliedHostnames(holder), names.Host(app.Routing.Hostname))
	})
}

// appliedHostnames returns those of an App's routes in the cluster.
func (t *term) appliedHostnames(app *unstructured.Unstructured) (all []string) {
	for _, suffix := range []string{gateway.RouteSuffix, gateway.PublicRouteSuffix} {
		live := t.routes.get(types.NamespacedName{Namespace: app.GetNamespace(), Name: app.GetName() + suffix})
		if live != nil && metav1.IsControlledBy(live, app) {
			hostnames, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "hostnames")
			all = append(all, hostnames...)
		}
	}
	return all
}
