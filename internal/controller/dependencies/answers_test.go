package dependencies

import (
	"errors"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

func TestAnswerHoldsUntilAnEditReachesIt(t *testing.T) {
	type platform struct {
		rbac, other catalog.App
		policy      filters.Policy
		caPath      string
	}
	snapshotAfter := func(edit func(*platform)) *lifecycle.Rules {
		app := func(name string) catalog.App {
			return catalog.App{Name: name, Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{TLSPort: 8443}}}}
		}
		p := platform{app("rbac"), app("other"), filters.Policy{Namespaces: []string{"shop"}}, "/ca.crt"}
		edit(&p)
		c, err := catalog.New(catalog.Config{Apps: []catalog.App{p.rbac, p.other}})
		policies, errPolicies := filters.New(p.policy)
		if err := errors.Join(err, errPolicies); err != nil {
			t.Fatal(err)
		}
		s := &lifecycle.Snapshot{Catalog: c, Policies: policies}
		s.CA.Path = p.caPath
		return &lifecycle.Rules{Snapshot: s}
	}
	for _, spec := range []v1.DependencySpec{{App: "rbac"}, {App: catalog.BundleName, Consumer: "cart", Dependencies: []string{"rbac"}}} {
		in, binding, err := snapshotAfter(func(*platform) {}).Resolve(lifecycle.Declaration{Namespace: "shop", Name: "d", DependencySpec: spec})
		if err != nil {
			t.Fatal(err)
		}
		a := answerIn(lifecycle.Result{State: store.State{Instance: in, Binding: binding}, Delivery: binding.Delivered})
		for name, tt := range map[string]struct {
			edit  func(*platform)
			holds bool
		}{
			"another app's port":   {func(p *platform) { p.other.Deployments[0].Public.TLSPort++ }, true},
			"another app hidden":   {func(p *platform) { p.policy.Blacklist = []filters.Entry{{Pattern: "other"}} }, true},
			"its port":             {func(p *platform) { p.rbac.Deployments[0].Public.TLSPort++ }, false},
			"hidden":               {func(p *platform) { p.policy.Blacklist = []filters.Entry{{Pattern: "rbac"}} }, false},
			"renamed":              {func(p *platform) { p.rbac.Name = "access" }, false},
			"the CA's path":        {func(p *platform) { p.caPath = "/other.crt" }, false},
			"an unreadable policy": {func(p *platform) { p.policy.Unreadable = true }, false},
		} {
			if got := a.holdsIn(snapshotAfter(tt.edit)); got != tt.holds {
				t.Errorf("%s, %s: holds is %t", spec.App, name, got)
			}
		}
	}
}
