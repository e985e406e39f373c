package lifecycle

import (
	"errors"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/store"
)

type twoApps struct {
	rbac, other catalog.App
	policy      filters.Policy
	caPath      string
}

func snapshotAfter(t *testing.T, edit func(*twoApps)) *Snapshot {
	app := func(name string) catalog.App {
		return catalog.App{Name: name, Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{TLSPort: 8443}}}}
	}
	p := twoApps{app("rbac"), app("other"), filters.Policy{Namespaces: []string{"shop"}}, "/ca.crt"}
	edit(&p)
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{p.rbac, p.other}})
	policies, errPolicies := filters.New(p.policy)
	if err := errors.Join(err, errPolicies); err != nil {
		t.Fatal(err)
	}
	s := &Snapshot{Catalog: c, Policies: policies}
	s.CA.Path = p.caPath
	return s
}

func TestAnswerHoldsUntilAnEditReachesIt(t *testing.T) {
	for _, spec := range []v1.DependencySpec{{App: "rbac"}, {App: catalog.BundleName, Consumer: "cart", Dependencies: []string{"rbac"}}} {
		in, binding, err := snapshotAfter(t, func(*twoApps) {}).Resolve(Declaration{Namespace: "shop", Name: "d", DependencySpec: spec})
		if err != nil {
			t.Fatal(err)
		}
		a := Granted("shop", Result{State: store.State{Instance: in, Binding: binding}, Delivery: binding.Delivered})
		for name, tt := range map[string]struct {
			edit  func(*twoApps)
			holds bool
		}{
			"another app's port":   {func(p *twoApps) { p.other.Deployments[0].Public.TLSPort++ }, true},
			"another app hidden":   {func(p *twoApps) { p.policy.Blacklist = []filters.Entry{{Pattern: "other"}} }, true},
			"its port":             {func(p *twoApps) { p.rbac.Deployments[0].Public.TLSPort++ }, false},
			"hidden":               {func(p *twoApps) { p.policy.Blacklist = []filters.Entry{{Pattern: "rbac"}} }, false},
			"renamed":              {func(p *twoApps) { p.rbac.Name = "access" }, false},
			"the CA's path":        {func(p *twoApps) { p.caPath = "/other.crt" }, false},
			"an unreadable policy": {func(p *twoApps) { p.policy.Unreadable = true }, false},
		} {
			if got := a(snapshotAfter(t, tt.edit), nil); got != tt.holds {
				t.Errorf("%s, %s: holds is %t", spec.App, name, got)
			}
		}
	}
}

func TestRefusalHoldsUntilItsMessageWouldChange(t *testing.T) {
	for _, spec := range []v1.DependencySpec{{App: "rbacs1"}, {App: catalog.BundleName, Consumer: "cart", Keys: map[string]string{"A": "{rbacs1:uri}"}}} {
		checkRefusal(t, Declaration{Namespace: "shop", Name: "d", DependencySpec: spec})
	}
}

func checkRefusal(t *testing.T, d Declaration) {
	_, _, err := snapshotAfter(t, func(*twoApps) {}).Resolve(d)
	refusal, _ := errors.AsType[*Error](err)
	if want := `this namespace's catalog has no app "rbacs1"; did you mean "rbac"?`; refusal == nil || !strings.HasSuffix(refusal.Message, want) {
		t.Fatalf("got %v, want %s", err, want)
	}
	a := d.Answer(Result{Gone: refusal})
	for name, tt := range map[string]struct {
		edit  func(*twoApps)
		added []string
		holds bool
	}{
		"a port":                   {func(p *twoApps) { p.rbac.Deployments[0].Public.TLSPort++ }, nil, true},
		"a new app":                {func(p *twoApps) { p.other.Name = "ledger" }, []string{"ledger"}, true},
		"a nearer app":             {func(p *twoApps) { p.other.Name = "rbacs" }, []string{"rbacs"}, false},
		"the app itself":           {func(p *twoApps) { p.other.Name = "rbacs1" }, nil, false},
		"the suggested app hidden": {func(p *twoApps) { p.policy.Blacklist = []filters.Entry{{Pattern: "rbac"}} }, nil, false},
		"an unreadable policy":     {func(p *twoApps) { p.policy.Unreadable = true }, nil, false},
	} {
		if got := a(snapshotAfter(t, tt.edit), tt.added); got != tt.holds {
			t.Errorf("%s, %s: holds is %t", d.App, name, got)
		}
	}
}
