package catalog

import (
	"fmt"
	"strings"
)

// Exposed finds each public route that also takes the requests for a path that needs a token.
// A gateway prefers the longer path, but it tells letter case apart and many servers don't:
// with /admin protected and / public, /ADMIN reaches the admin page. The problems have no Origin.
func (r *Routing) Exposed() (problems Problems) {
	if len(r.PublicRoutes) == 0 {
		return nil
	}
	all := r.Matches()
	first := len(all) - len(r.PublicRoutes)
	public := map[Route]int{}
	for i, match := range all[first:] {
		public[Route{Path: strings.ToLower(match.Path), Exact: match.Exact}] = i
	}
	for _, guarded := range all[:first] {
		for _, cover := range covers(guarded) {
			i, found := public[cover]
			if !found {
				continue
			}
			delete(public, cover)
			field, path := fmt.Sprintf("spec.routing.publicRoutes[%d].pathPrefix", i), all[first+i].Path
			if strings.EqualFold(path, guarded.Path) {
				problems.Addf(Origin{}, field, "%.100q also needs a token, by spec.routing.routes; leave it to one of the two lists", path)
			} else {
				problems.Addf(Origin{}, field, "%.100q covers %.100q, which needs a token, so a call to %.100q would get in without one; list the public paths themselves",
					path, guarded.Path, strings.ToUpper(guarded.Path))
			}
		}
	}
	return problems
}

// covers lists, in lower case, the matches that take every request of one.
func covers(match Route) []Route {
	path := strings.ToLower(match.Path)
	all := []Route{{Path: path, Exact: match.Exact}, {Path: path}, {Path: "/"}}
	for i, c := range path {
		if c == '/' && i > 0 {
			all = append(all, Route{Path: path[:i]})
		}
	}
	return all
}

// ExposedPaths is Exposed for the authenticated apps that check their own tokens, or leave
// that to a policy of the operator's. With EnforceAtGateway it is an error.
func (c *Catalog) ExposedPaths() (warnings Problems) {
	for _, o := range c.Offerings() {
		if app := o.Local; app != nil && app.Routing != nil && !app.Routing.Unauthenticated {
			for _, p := range app.Routing.Exposed() {
				p.Origin = app.Origin
				warnings = append(warnings, p)
			}
		}
	}
	return warnings
}
