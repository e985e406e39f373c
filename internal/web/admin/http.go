package admin

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/respond"
)

const (
	prefix       = "/admin/v1"
	defaultLimit = 100
	maxLimit     = 1000
)

// routes holds the handlers of each path under the prefix.
type routes map[string]respond.Methods

func newRouter(all routes) http.Handler {
	router := http.NewServeMux()
	for path, handler := range all {
		router.Handle(prefix+path, handler)
	}
	router.Handle("/", respond.Fail(http.StatusNotFound, "no such path; %s/openapi.yaml lists them", prefix))

	// A browser that has signed in to the console sends its password with any
	// site's request.
	origins := http.NewCrossOriginProtection()
	origins.SetDenyHandler(respond.Fail(http.StatusForbidden, "a page of another origin may change nothing here"))
	guarded := origins.Handler(router)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		guarded.ServeHTTP(w, r)
	})
}

// An operation answers with a value to send as JSON.
type operation func(*http.Request) (any, error)

func (o operation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := o(r)
	switch refusal, refused := errors.AsType[*respond.Failure](err); {
	case err == nil:
		writeAnswer(w, answer)
	case refused:
		refusal.ServeHTTP(w, r)
	case errors.Is(err, query.ErrToken):
		respond.Fail(http.StatusBadRequest, "page_token: %v", err).ServeHTTP(w, r)
	case errors.Is(err, query.ErrDependenciesUnread):
		respond.Fail(http.StatusServiceUnavailable, "%v", err).ServeHTTP(w, r)
	default:
		unavailable(w, r, err)
	}
}

func unavailable(w http.ResponseWriter, r *http.Request, err error) {
	respond.Fail(http.StatusServiceUnavailable, "the broker's store is unavailable: %v", err).ServeHTTP(w, r)
}

func writeAnswer(w http.ResponseWriter, answer any) {
	w.Header().Set("Content-Type", "application/json")
	// This streams, since a graph has no pages and its JSON can have many MiB.
	_ = jsonv2.MarshalEncode(jsontext.NewEncoder(w, jsonv1.DefaultOptionsV1()), answer) // the client has gone
}

// pagingOf refuses other parameters: a script that misspelt page_token would
// read the first page for ever.
func pagingOf(r *http.Request) (query.Paging, error) {
	given, err := url.ParseQuery(r.URL.RawQuery)
	paging := query.Paging{Token: given.Get("page_token"), Limit: defaultLimit}
	if err != nil {
		return paging, respond.Fail(http.StatusBadRequest, "cannot read the query: %v", err)
	}
	for name, values := range given {
		if name != "limit" && name != "page_token" || len(values) > 1 {
			return paging, respond.Fail(http.StatusBadRequest, "the parameter %.64q is unknown or repeated; a list takes limit and page_token", name)
		}
	}
	if given.Has("limit") {
		if paging.Limit, err = strconv.Atoi(given.Get("limit")); err != nil || paging.Limit < 1 || paging.Limit > maxLimit {
			return paging, respond.Fail(http.StatusBadRequest, "limit must be a number from 1 to %d", maxLimit)
		}
	}
	return paging, nil
}
