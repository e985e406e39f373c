package broker

import (
	"cmp"
	"net/http"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/internal/web/respond"
)

// Mount adds OSB's routes to a site. It is for depbroker's own server; other programs call Open.
func Mount(site *web.Site) *web.Site {
	const (
		instance = "/v2/service_instances/{instance}"
		binding  = instance + "/service_bindings/{binding}"
	)
	for _, base := range []string{"/namespaces/{namespace}", ""} {
		route := func(method, path, name string, handle handler) {
			site.Handle(method, base+path, name, checked(site, handle))
		}
		route(http.MethodGet, "/v2/catalog", "catalog", listCatalog)
		route(http.MethodPut, instance, "provision", provision)
		route(http.MethodGet, instance, "fetch_instance", fetchInstance)
		route(http.MethodPatch, instance, "update", updateInstance)
		route(http.MethodDelete, instance, "deprovision", deprovision)
		route(http.MethodGet, instance+"/last_operation", "instance_last_operation", instanceOperation)
		route(http.MethodPut, binding, "bind", bind)
		route(http.MethodGet, binding, "fetch_binding", fetchBinding)
		route(http.MethodDelete, binding, "unbind", unbind)
		route(http.MethodGet, binding+"/last_operation", "binding_last_operation", bindingOperation)
	}
	return site
}

// authorize lets a user use its own base URL, and the admin any.
func authorize(user, base string) error {
	switch peer, isPeer := auth.PeerOf(user); {
	case base != "" && !names.IsLabel(base):
		return respond.Fail(http.StatusNotFound, "%.255q is not a namespace's name; %s", base, names.LabelRule)
	case user == auth.Admin, user == cmp.Or(base, auth.Cluster):
		return nil
	case isPeer:
		return respond.Fail(http.StatusForbidden, "the credentials of %s work only under /peers/%s", user, peer)
	case user == auth.Viewer:
		return respond.Fail(http.StatusForbidden, "the credentials of %s work only on the console and the admin API", user)
	case user == auth.Cluster:
		return respond.Fail(http.StatusForbidden, "the credentials of %s work only on the shared catalog, at /", user)
	default:
		return respond.Fail(http.StatusForbidden, "the credentials of %s work only under /namespaces/%[1]s", user)
	}
}
