package broker

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/web/admin"
	"github.com/depbroker/depbroker/internal/web/console"
)

func (b *Broker) routes() *mux.Router {
	const (
		instance = "/v2/service_instances/{instance}"
		binding  = instance + "/service_bindings/{binding}"
	)
	router := mux.NewRouter().SkipClean(true)
	for _, base := range []string{"/namespaces/{namespace}", ""} {
		route := func(method, path, name string, handle handler) {
			p := pattern(strings.Split(base+path, "/")[1:])
			router.MatcherFunc(is(method)).MatcherFunc(p.matches).Handler(b.route(name, b.osb(p, handle)))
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
	router.MatcherFunc(is(http.MethodGet)).Path("/peers/{peer}/v1/exports").Handler(b.route("peer_exports", b.exports))
	router.MatcherFunc(is(http.MethodPut)).Path("/peers/{peer}/v1/dependents").Handler(b.route("peer_dependents", b.takeDependents))
	router.PathPrefix("/admin/").Handler(b.route("admin", b.forAdmin(admin.New(b.platform, b.revoke), http.StatusForbidden)))
	// After a 403, a browser would never ask for another password.
	router.Path("/console{page:(?:/.*)?}").Handler(b.route("console", forBrowsers(b.forAdmin(console.New(b.platform), http.StatusUnauthorized))))
	router.Path("/healthz").Methods(http.MethodGet, http.MethodHead).HandlerFunc(healthy)
	router.Path("/readyz").Methods(http.MethodGet, http.MethodHead).HandlerFunc(b.ready)
	router.Path("/metrics").Methods(http.MethodGet).Handler(promhttp.HandlerFor(b.metrics.registry, promhttp.HandlerOpts{}))

	router.NotFoundHandler = b.route("unknown", b.noRoute)
	router.MethodNotAllowedHandler = router.NotFoundHandler
	return router
}

// is spares a route's pattern for other methods. mux's own Methods tries it
// anyway, to tell 405 from 404, which noRoute does.
func is(method string) mux.MatcherFunc {
	return func(r *http.Request, _ *mux.RouteMatch) bool { return r.Method == method }
}

// A pattern is the segments of an OSB route's path. mux's own are regular expressions,
// which are slow on ids.
type pattern []string

func (p pattern) matches(r *http.Request, _ *mux.RouteMatch) bool {
	_, found := p.parse(r.URL.Path)
	return found
}

// parse returns the names in a path, still percent-encoded.
func (p pattern) parse(path string) (ref store.Ref, found bool) {
	path, more := strings.CutPrefix(path, "/")
	if !more {
		return ref, false
	}
	for _, want := range p {
		var segment string
		switch segment, path, more = strings.Cut(path, "/"); {
		case segment == "":
			return ref, false
		case want == "{namespace}":
			ref.Base = segment
		case want == "{instance}":
			ref.Instance = segment
		case want == "{binding}":
			ref.Binding = segment
		case want != segment:
			return ref, false
		}
	}
	return ref, !more
}

// ServeHTTP implements http.Handler.
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routed := *r
	routed.URL = &url.URL{Path: routingPath(r.URL), RawQuery: r.URL.RawQuery}
	b.router.ServeHTTP(w, &routed)
}

// routingPath is the path still percent-encoded, so that an id may hold a slash,
// and without empty segments, since clients that join a URL's parts carelessly
// do not follow redirects. Dots stay: ".." is an id like any other.
func routingPath(u *url.URL) string {
	path := u.RawPath
	if path == "" {
		path = u.EscapedPath()
	}
	for strings.Contains(path, "//") {
		path = strings.ReplaceAll(path, "//", "/")
	}
	return strings.TrimSuffix(path, "/")
}

func (b *Broker) noRoute(r *request) (reply, error) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodPost, http.MethodDelete} {
		var match mux.RouteMatch
		if b.router.Match(&http.Request{Method: method, URL: r.URL}, &match) && match.MatchErr == nil {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		return reply{}, errNoRoute
	}
	list := strings.Join(allowed, ", ")
	r.writer.Header().Set("Allow", list)
	return reply{}, fail(http.StatusMethodNotAllowed, "this path takes only %s", list)
}

type health struct {
	Status string `json:"status"`
}

func healthy(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, health{"ok"})
}

func (b *Broker) ready(w http.ResponseWriter, r *http.Request) {
	if lifecycle.Current(b) == nil {
		errNotReady.write(w)
		return
	}
	// Only this probe fails: a restart would lose the last copy of a deleted store.
	if b.Check() != nil {
		errStoreLost.write(w)
		return
	}
	healthy(w, r)
}
