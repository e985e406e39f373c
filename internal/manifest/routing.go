package manifest

import (
	"fmt"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

func isFalse(b *bool) bool { return b != nil && !*b }

func (d *decoder) isInternal(field, gateway string) bool {
	if gateway != "" && gateway != "public" && gateway != "internal" {
		d.failf(field, "must be public or internal, not %.100q", gateway)
	}
	return gateway == "internal"
}

// setRoutes reads the two lists, which App and NebariApp write alike. A public
// route is exact by default, so that it opens no more than it names.
func (d *decoder) setRoutes(into *catalog.Routing, routes, public []v1.Route) {
	into.Routes = d.routes("spec.routing.routes", routes, false)
	into.PublicRoutes = d.routes("spec.routing.publicRoutes", public, true)
}

func (d *decoder) routes(list string, routes []v1.Route, exact bool) (all []catalog.Route) {
	for i, r := range routes {
		route := catalog.Route{Path: r.PathPrefix, Exact: exact, Port: int(r.Port)}
		switch r.PathType {
		case "":
		case "PathPrefix", "Exact":
			route.Exact = r.PathType == "Exact"
		default:
			d.failf(fmt.Sprintf("%s[%d].pathType", list, i), "must be PathPrefix or Exact, not %.100q", r.PathType)
		}
		all = append(all, route)
	}
	return all
}
