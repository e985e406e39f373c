// Package web has what all of the broker's HTTP routes share: signing in, errors as
// statuses, the request log and the metrics. It also has every route but OSB's, which
// package broker adds.
package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/admin"
	"github.com/depbroker/depbroker/internal/web/console"
	"github.com/depbroker/depbroker/internal/web/respond"
)

// Options are what a Site knows beyond its broker. All may be left out.
type Options struct {
	// JudgesApps says that a controller finds out whether each exported app is serving.
	JudgesApps bool
	// ReviewToken lets callers sign in with a bearer token. It returns the namespace
	// that a token belongs to, auth.Admin or auth.Viewer for an operator's, "" for a bad token, and an error when it cannot tell.
	ReviewToken func(ctx context.Context, token string) (namespace string, err error)
	Cluster     query.Cluster
	Webhook     http.Handler
	CAFile      string // has the CA behind the broker's own certificate
	// Stopping ends a peer's wait for a change, so that it doesn't hold up the server's stop.
	Stopping <-chan struct{}
}

// A Site is an http.Handler for one broker.
type Site struct {
	broker     *core.Broker
	options    Options
	index      *query.Index
	metrics    *metrics
	unfinished unfinished

	mux   http.ServeMux
	paths map[string]respond.Methods
}

// New returns a Site with every route but OSB's.
func New(b *core.Broker, options Options) *Site {
	s := &Site{broker: b, options: options, index: query.NewIndex(), paths: map[string]respond.Methods{}}
	s.unfinished.byUser = map[string][]generation{}
	s.metrics = newMetrics(snapshotCollector{b}, recordCollector{b.Store}, &healthCollector{platform: s.platform}, importCollector{s.platform})

	s.Handle(http.MethodGet, "/peers/{peer}/v1/exports", "peer_exports", s.exports)
	s.Handle(http.MethodPut, "/peers/{peer}/v1/dependents", "peer_dependents", s.takeDependents)
	s.mux.Handle("/admin/", s.route("admin", s.forAdmin(admin.New(s.platform, s.revoke, s.issue), http.StatusForbidden)))
	// After a 403, a browser would never ask for another password.
	pages := s.route("console", forBrowsers(s.forAdmin(console.New(s.platform), http.StatusUnauthorized)))
	s.mux.Handle("/console", pages)
	s.mux.Handle("/console/", pages)
	if options.Webhook != nil {
		s.mux.Handle("/admission", respond.Methods{http.MethodPost: options.Webhook})
	}
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		s.add(method, "/healthz", http.HandlerFunc(healthy))
		s.add(method, "/readyz", http.HandlerFunc(s.ready))
	}
	s.add(http.MethodGet, "/metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))

	unknown := s.route("unknown", func(*Request) (Reply, error) { return Reply{}, errNoRoute })
	s.mux.Handle("/", unknown)
	s.mux.Handle("/admin", unknown) // or else it is redirected
	return s
}

// Handle adds a route. Its name is in the log and the metrics.
func (s *Site) Handle(method, path, name string, handle Handler) {
	s.add(method, path, s.route(name, handle))
}

func (s *Site) add(method, path string, handler http.Handler) {
	if methods := s.paths[path]; methods != nil {
		methods[method] = handler
		return
	}
	methods := respond.Methods{method: handler}
	refuse := s.route("unknown", func(r *Request) (Reply, error) { return Reply{}, methods.Refuse(r.Writer) })
	s.paths[path] = methods
	s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { cmp.Or(methods[r.Method], refuse).ServeHTTP(w, r) })
}

// ServeHTTP implements http.Handler.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routed := *r
	routed.URL = &url.URL{Path: routingPath(r.URL), RawQuery: r.URL.RawQuery}
	if routed.RequestURI == "*" {
		routed.RequestURI = "/*" // a ServeMux refuses the first itself, with no JSON
	}
	s.mux.ServeHTTP(w, &routed)
}

// PeerDoor serves the peers' routes, and no other.
func (s *Site) PeerDoor() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(routingPath(r.URL), "/peers/") {
			s.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
}

// routingPath gives a path that a ServeMux doesn't redirect, since OSB clients don't
// follow. It stays percent-encoded, so that an id may hold a slash. It has no empty
// segments, and its dots are encoded, since ".." is an id like any other.
func routingPath(u *url.URL) string {
	path := u.RawPath
	if path == "" {
		path = u.EscapedPath()
	}
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	for i, segment := range segments {
		if segment == "." || segment == ".." {
			segments[i] = strings.Repeat("%2E", len(segment))
		}
	}
	return "/" + strings.Join(segments, "/")
}

func (s *Site) platform() query.Platform {
	return query.Platform{Snapshot: s.broker.Current.Load().Snapshot, Store: s.broker.Store, Index: s.index, Cluster: s.options.Cluster, PeerNotes: s.broker.PeerNotes}
}

func healthy(w http.ResponseWriter, _ *http.Request) {
	respond.JSON(w, http.StatusOK, struct {
		Status string `json:"status"`
	}{"ok"})
}

func (s *Site) ready(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.broker.Rules() == nil:
		ErrNotReady.ServeHTTP(w, r)
	case s.broker.Store.Check() != nil: // only this probe fails, since a restart would lose the last copy of a deleted store
		errStoreLost.ServeHTTP(w, r)
	default:
		healthy(w, r)
	}
}
