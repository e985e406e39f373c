package lifecycle_test

import (
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/store"
)

func TestOnlyAConsumerThatHoldsTheLocalAppWaits(t *testing.T) {
	local := catalog.App{Name: "rbac", Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{Port: 80}}}}
	remote := catalog.App{
		Name: "rbac", Namespace: "eu", Remote: &catalog.Remote{Serves: []string{"shop/*"}},
		Deployments: []catalog.Deployment{{Name: "api", Hostname: "rbac.example.com", Public: &catalog.Ports{TLSPort: 443}}},
	}
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{local, remote}})
	if err != nil {
		t.Fatal(err)
	}
	says := func(h serving.Health, admits ...string) *serving.Export {
		return &serving.Export{Health: h, Admits: admits}
	}
	up, down, pending := serving.Up(""), serving.Down(serving.NoEndpoints, ""), serving.Unknown(serving.Pending, "")
	for name, test := range map[string]struct {
		target serving.Target
		reason string
	}{
		"nothing is known":               {serving.Target{}, ""},
		"the exporter can't see":         {serving.Target{Export: says(serving.Unknown(serving.Unseen, ""))}, ""},
		"all is well":                    {serving.Target{Export: says(up, "shop"), Reached: up}, ""},
		"no ready pod":                   {serving.Target{Export: says(down), Reached: up}, serving.TargetNotServing},
		"the exporter has yet to look":   {serving.Target{Export: says(pending)}, serving.TargetNotServing},
		"unreachable":                    {serving.Target{Reached: down}, serving.TargetUnreachable},
		"not yet tried":                  {serving.Target{Reached: pending}, serving.TargetUnreachable},
		"unchecked":                      {serving.Target{Export: says(down), Reached: down, Unchecked: true}, ""},
		"unchecked, and not admitted":    {serving.Target{Export: says(up, "web"), Unchecked: true}, serving.NotAdmitted},
		"admitted with all others":       {serving.Target{Export: says(up, "*")}, ""},
		"a pod with no token":            {serving.Target{Tokenless: serving.Dependencies{{Namespace: "shop", Name: "rbac"}: true}}, serving.NoToken},
		"another's pod with no token":    {serving.Target{Tokenless: serving.Dependencies{{Namespace: "web", Name: "rbac"}: true}}, ""},
		"the pods have yet to be listed": {serving.Target{PodsUnread: true}, serving.NoToken},
	} {
		s := &lifecycle.Snapshot{Catalog: c, Targets: map[string]serving.Target{"rbac": test.target}}
		choose := func(namespace string, held ...store.Given) lifecycle.Choice {
			return s.Choose(s.View(namespace, namespace), "rbac", catalog.Consumer{Namespace: namespace, Dependency: "rbac"}, held)
		}
		moved := store.Given{App: "rbac", Side: store.Remote}
		if got := choose("shop", store.Given{App: "rbac", Side: store.Local}); got.Wait.Reason != test.reason || (got.App.Remote == nil) != (test.reason != "") {
			t.Errorf("%s: a consumer of the local app gets the one in %s, and %+v; want the reason %q", name, got.App.Namespace, got.Wait, test.reason)
		}
		if choose("shop", moved).App.Remote == nil || choose("shop").App.Remote == nil {
			t.Errorf("%s: a consumer that has moved, or is new, gets the local app", name)
		}
		if back := choose("web", moved); back.App.Remote != nil || back.Wait.Reason != "" {
			t.Errorf("%s: a move back waits", name)
		}
	}
}
