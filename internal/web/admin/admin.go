// Package admin serves the admin API, under /admin/v1, as openapi.yaml describes
// it. Package web checks that the caller is the admin, and package query works
// out the answers.
package admin

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"time"

	strictjson "sigs.k8s.io/json"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/respond"
)

//go:embed openapi.yaml
var openAPI []byte

const maxBodyBytes = 4 << 10

type api struct {
	platform func() query.Platform
	revoke   forUser[time.Time]
	issue    forUser[Login]
}

type forUser[T any] func(ctx context.Context, user string) (T, error)

// A Login is a new password, and the CA behind the broker's certificate if it has one.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password"`
	CA       string `json:"ca_certificate,omitempty"`
}

// New returns the API's handler. It expects paths that are still percent-encoded.
func New(platform func() query.Platform, revoke forUser[time.Time], issue forUser[Login]) http.Handler {
	return newRouter(api{platform, revoke, issue}.routes())
}

// IsRead reports whether a request, to the API or the console, is one that the
// viewer may make.
func IsRead(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.URL.Path != "/admin/v1/backup"
}

func (a api) routes() routes {
	return routes{
		"/apps":                  {http.MethodGet: list(a, query.Platform.Apps)},
		"/apps/{app}/dependents": {http.MethodGet: ofApp(a, query.Platform.Dependents)},
		"/apps/{app}/unbound":    {http.MethodGet: ofApp(a, query.Platform.Unbound)},
		"/apps/{app}/refused":    {http.MethodGet: ofApp(a, query.Platform.Refusals)},
		"/apps/{app}/impact":     {http.MethodGet: ofApp(a, query.Platform.Impact)},
		"/apps/{app}/move":       {http.MethodGet: ofApp(a, query.Platform.Move)},
		"/apps/{app}/isolation":  {http.MethodGet: operation(a.isolation)},
		"/moves":                 {http.MethodGet: list(a, query.Platform.Moves)},
		"/peers":                 {http.MethodGet: list(a, query.Platform.PeerStatuses)},
		"/peers/offers":          {http.MethodGet: list(a, query.Platform.Offers)},
		"/peers/dependents":      {http.MethodGet: list(a, query.Platform.PeerDependents)},
		"/instances":             {http.MethodGet: list(a, query.Platform.Instances)},
		"/graph":                 {http.MethodGet: operation(a.graph)},
		"/stale":                 {http.MethodGet: list(a, query.Platform.Outdated)},
		"/status":                {http.MethodGet: operation(a.status)},
		"/revocations":           {http.MethodGet: list(a, query.Platform.Revocations), http.MethodPost: operation(a.addRevocation)},
		"/passwords":             {http.MethodPost: operation(a.addPassword)},
		"/backup":                {http.MethodGet: http.HandlerFunc(a.backup)},
		"/openapi.yaml":          {http.MethodGet: http.HandlerFunc(serveOpenAPI)},
	}
}

func list[T any](a api, query func(query.Platform, context.Context, query.Paging) (query.Page[T], error)) operation {
	return func(r *http.Request) (any, error) {
		paging, err := pagingOf(r)
		if err != nil {
			return nil, err
		}
		return query(a.platform(), r.Context(), paging)
	}
}

// ofApp is list, for a query about the app in the path.
func ofApp[T any](a api, ask func(query.Platform, context.Context, string, query.Paging) (T, error)) operation {
	return func(r *http.Request) (any, error) {
		paging, err := pagingOf(r)
		if err != nil {
			return nil, err
		}
		app, err := url.PathUnescape(r.PathValue("app"))
		if err != nil || !names.IsLabel(app) {
			return nil, respond.Fail(http.StatusBadRequest, "%.255q is not an app's name; %s", app, names.LabelRule)
		}
		if app == catalog.BundleName {
			return nil, respond.Fail(http.StatusBadRequest, "%s is not an app; a bundle is among the dependents of each app that it holds", app)
		}
		p := a.platform()
		if paging.Token == "" {
			if err := checkKnown(r.Context(), p, app); err != nil {
				return nil, err
			}
		}
		answer, err := ask(p, r.Context(), app, paging)
		if errors.Is(err, query.ErrNotMoving) {
			return nil, respond.Fail(http.StatusNotFound, "%v", err)
		}
		return answer, err
	}
}

// checkKnown refuses a mistyped name, whose empty list would say that the app is
// safe to remove.
func checkKnown(ctx context.Context, p query.Platform, app string) error {
	if p.Knows(app) {
		return nil
	}
	if page, err := p.Dependents(ctx, app, query.Paging{Limit: 1}); err != nil || len(page.Items) > 0 {
		return err
	}
	if page, err := p.Refusals(ctx, app, query.Paging{Limit: 1}); err != nil || len(page.Items) > 0 {
		return err
	}
	var known []string
	for _, o := range p.Catalog.Offerings() {
		known = append(known, o.Name)
	}
	return respond.Fail(http.StatusNotFound, "no manifest declares the app %q, and nothing depends on it%s", app, names.Hint(app, known))
}

func (a api) isolation(r *http.Request) (any, error) {
	p := a.platform()
	app, err := query.FindApp(p.Catalog, r.URL.Query().Get("namespace"), lifecycle.Clip(r.PathValue("app"), lifecycle.MaxIDBytes))
	if err != nil {
		return nil, respond.Fail(http.StatusNotFound, "%v", err)
	}
	if app.Remote != nil {
		return nil, respond.Fail(http.StatusNotFound, "%s runs in another cluster; ask that cluster's broker", app.Name)
	}
	answer, err := p.Isolation(r.Context(), app)
	if errors.Is(err, query.ErrUnknownGrants) {
		return nil, respond.Fail(http.StatusServiceUnavailable, "%v", err)
	}
	return answer, err
}

func (a api) graph(r *http.Request) (any, error) {
	return a.platform().PackedGraph(r.Context())
}

func (a api) status(r *http.Request) (any, error) {
	return a.platform().Status(r.Context())
}

func (a api) addRevocation(r *http.Request) (any, error) {
	user, err := readUser(r)
	if err != nil {
		return nil, err
	}
	cutoff, err := a.revoke(r.Context(), user)
	return query.Revocation{User: user, Cutoff: cutoff}, err
}

func (a api) addPassword(r *http.Request) (any, error) {
	user, err := readUser(r)
	if err != nil {
		return nil, err
	}
	return a.issue(r.Context(), user)
}

func readUser(r *http.Request) (string, error) {
	var body struct {
		User string `json:"user"`
	}
	if err := readJSON(r, &body); err != nil {
		return "", err
	}
	_, isPeer := auth.PeerOf(body.User)
	if !isPeer && body.User != auth.Admin && body.User != auth.Viewer && body.User != auth.Cluster && !names.IsLabel(body.User) {
		return "", respond.Fail(http.StatusBadRequest, "user must be %s, %s, %s, %s or a namespace's name; %s", auth.Admin, auth.Viewer, auth.Cluster, auth.Peer("NAME"), names.LabelRule)
	}
	return body.User, nil
}

// readJSON insists on the content type, which another site's form cannot send.
func readJSON(r *http.Request, body any) error {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return respond.Fail(http.StatusUnsupportedMediaType, "send the body with Content-Type: application/json")
	}
	text, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	if len(text) > maxBodyBytes {
		return respond.Fail(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBodyBytes)
	}
	var faults []error
	if err == nil {
		faults, err = strictjson.UnmarshalStrict(text, body)
	}
	if len(faults) > 0 {
		err = faults[0]
	}
	if err != nil {
		return respond.Fail(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	return nil
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI) // the client has gone
}
