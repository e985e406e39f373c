package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/query"
)

// What a gateway does with a request.
const (
	notRouted  = "not routed"
	needsToken = "needs a token"
	needsNone  = "needs no token"
)

// below stands for any segment that no route names.
const below = "/…"

// opened lists the paths that need no token in app, but were not open on this side. It
// lists none unless the app's gateway asked for tokens on this side.
func (s Side) opened(app *catalog.App) (changes []Change) {
	if app == nil || app.Remote != nil || app.Routing == nil || app.Routing.Hostname == "" {
		return nil
	}
	o := s.snapshot.Catalog.Offering(app.Namespace, app.Name)
	if o == nil || o.Local == nil || o.Local.Routing == nil || o.Local.Routing.Unauthenticated {
		return nil
	}
	var paths []string
	for _, route := range slices.Concat(o.Local.Routing.Matches(), app.Routing.Matches()) {
		paths = append(paths, route.Path, strings.TrimSuffix(route.Path, "/")+below)
	}
	before, after := accessIn(o.Local.Routing), accessIn(app.Routing)
	for _, path := range union(paths) {
		if was := before(path); was != needsNone && after(path) == needsNone {
			changes = append(changes, Change{query.Change{Key: "gateway path " + path, From: was, To: needsNone}, true})
		}
	}
	return changes
}

// accessIn follows the Gateway API: an exact match wins, and then the longest prefix.
// Of two equal ones a gateway may take either, so the public one counts.
func accessIn(r *catalog.Routing) func(path string) string {
	matches, access := r.Matches(), map[catalog.Route]string{}
	for i, match := range matches {
		if access[match] = needsToken; r.Unauthenticated || i >= len(matches)-len(r.PublicRoutes) {
			access[match] = needsNone
		}
	}
	return func(path string) string {
		if found := access[catalog.Route{Path: path, Exact: true}]; found != "" {
			return found
		}
		for ; path != ""; path = path[:strings.LastIndexByte(path, '/')] {
			if found := access[catalog.Route{Path: path}]; found != "" {
				return found
			}
		}
		return cmp.Or(access[catalog.Route{Path: "/"}], notRouted)
	}
}
