package catalog

import "testing"

func TestAPublicRouteMustNotCoverAProtectedPath(t *testing.T) {
	prefix, exact := func(path string) Route { return Route{Path: path} }, func(path string) Route { return Route{Path: path, Exact: true} }
	for _, c := range []struct {
		guarded, public Route
		exposed         bool
	}{
		{prefix("/admin"), prefix("/"), true},
		{prefix("/api/admin/"), prefix("/api/"), true},
		{prefix("/api/admin"), prefix("/API"), true},
		{exact("/admin"), prefix("/admin"), true},
		{exact("/admin"), exact("/Admin"), true},
		{prefix("/"), prefix("/"), true},
		{prefix("/"), prefix("/docs"), false},
		{prefix("/admin"), exact("/"), false},
		{prefix("/admin"), exact("/admin"), false},
		{prefix("/apiary"), prefix("/api"), false},
	} {
		routing := Routing{Routes: []Route{c.guarded}, PublicRoutes: []Route{exact("/health"), c.public}}
		got := routing.Exposed()
		if c.exposed != (len(got) == 1 && got[0].Field == "spec.routing.publicRoutes[1].pathPrefix") || !c.exposed && got != nil {
			t.Errorf("%+v beside the public %+v: got %v", c.guarded, c.public, got)
		}
	}
}
