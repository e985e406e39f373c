package serving

import (
	"testing"

	"github.com/depbroker/depbroker/catalog"
)

func TestTheCheckAsksForAPathThatNeedsAToken(t *testing.T) {
	for want, routing := range map[string]catalog.Routing{
		"/":                    {PublicRoutes: []catalog.Route{{Path: "/health", Exact: true}}},
		"/api/":                {Routes: []catalog.Route{{Path: "/api/"}}},
		"/depbroker-check":     {PublicRoutes: []catalog.Route{{Path: "/", Exact: true}}},
		"/api/depbroker-check": {Routes: []catalog.Route{{Path: "/api/"}}, PublicRoutes: []catalog.Route{{Path: "/api", Exact: true}}},
	} {
		routing.Hostname, routing.Deployment = "h", "api"
		app := &catalog.App{Routing: &routing, Remote: &catalog.Remote{}, Deployments: []catalog.Deployment{{Name: "api", Hostname: "h", Public: &catalog.Ports{TLSPort: 443}}}}
		if got := CheckOf(app, true); got.Protected != "https://h:443"+want || len(got.URLs) != 1 {
			t.Errorf("got %+v, want the one path %s", got, want)
		}
	}
}

func TestATargetIsNotServingBeforeItHasBeenTried(t *testing.T) {
	target := Target{Export: &Export{Health: Up("")}, Reached: Unknown(Pending, "")}
	if got := target.Health(); got.Reason != Pending {
		t.Errorf("got %+v", got)
	}
	if unjudged := (&Export{Health: Unknown(Pending, ""), Enforced: true}); !unjudged.Refuses("shop") {
		t.Error("a gateway that its broker has not looked at counts as admitting")
	}
}
