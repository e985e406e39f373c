package lifecycle_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/catalogtest"
)

func snapshotOf(t *testing.T, apps []catalog.App, policies ...filters.Policy) *lifecycle.Snapshot {
	t.Helper()
	c, err := catalog.New(catalog.Config{Apps: apps})
	parsed, policyErr := filters.New(policies...)
	if err = errors.Join(err, policyErr); err != nil {
		t.Fatal(err)
	}
	return &lifecycle.Snapshot{Catalog: c, Policies: parsed}
}

// followKeys gives what a Dependency with keys gets, and what its team is told.
func followKeys(s *lifecycle.Snapshot, app string, keys map[string]string, last store.Delivery) (store.Delivery, string) {
	in, b, err := s.Resolve(lifecycle.Declaration{Namespace: "shop", Name: "d", DependencySpec: v1.DependencySpec{App: app, Consumer: "web", Keys: keys}})
	today := b.Delivered
	if last.Credentials != nil {
		today, err = s.Follow(s.View("shop", "shop"), in, b.Parameters, last)
	}
	if refusal, refused := errors.AsType[*lifecycle.Error](err); refused {
		return today, fmt.Sprint(refusal.Kind, refusal.Field, refusal.Message, refusal.Missing)
	}
	return today, ""
}

func withPlans(name string, port int, plans ...string) catalog.App {
	app := catalog.App{Name: name, Namespace: "platform"}
	for _, plan := range plans {
		app.Deployments = append(app.Deployments, catalog.Deployment{Name: plan, Public: &catalog.Ports{Port: port}})
	}
	return app
}

func TestAHiddenAppInKeysReadsAsAnAbsentOne(t *testing.T) {
	apps, plans := []string{"cart", "carts", "card", "till"}, []string{"a", "b"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		all, left, hide := []catalog.App{withPlans("other", 1, "a")}, []catalog.App{withPlans("other", 1, "a")}, catalogtest.Blacklist("shop", "none")
		keys := map[string]string{}
		for i, app := range apps {
			kept := slices.DeleteFunc(slices.Clone(plans), func(plan string) bool {
				hidden := random.IntN(3) == 0
				if hidden {
					hide.Blacklist = append(hide.Blacklist, filters.Entry{Pattern: app + "/" + plan})
				}
				return hidden
			})
			if all = append(all, withPlans(app, 2, plans...)); len(kept) > 0 {
				left = append(left, withPlans(app, 2, kept...))
			}
			keys[fmt.Sprint("K", i/2)] += "{" + apps[random.IntN(len(apps))] + []string{"", "/a", "/b"}[random.IntN(3)] + ":uri}"
		}
		var earlier []catalog.App
		for _, app := range apps {
			earlier = append(earlier, withPlans(app, 1, plans[:1+random.IntN(2)]...))
		}
		bound, _ := followKeys(snapshotOf(t, earlier), catalog.BundleName, keys, store.Delivery{})
		for _, last := range []store.Delivery{{}, bound} {
			hidden, toldHidden := followKeys(snapshotOf(t, all, hide), catalog.BundleName, keys, last)
			absent, toldAbsent := followKeys(snapshotOf(t, left), catalog.BundleName, keys, last)
			if diff := cmp.Diff([]any{absent, toldAbsent}, []any{hidden, toldHidden}); diff != "" {
				t.Fatalf("seed %d, -absent +hidden:\n%s", seed, diff)
			}
		}
	}
}

func TestABundlesKeysFollowEachByItself(t *testing.T) {
	keys := map[string]string{"CART": "{cart:host}:{cart:port}", "TILL": "{till/a:port}", "BOTH": "{cart:port},{till/a:port}"}
	var last store.Delivery
	for _, step := range []struct {
		name    string
		apps    []catalog.App
		want    string
		refused bool
	}{
		{"bound", []catalog.App{withPlans("cart", 1, "b"), withPlans("till", 1, "a")}, `{"BOTH":"1,1","CART":"cart-b.platform.svc:1","TILL":"1"}`, false},
		{"cart gains a plan", []catalog.App{withPlans("cart", 2, "a", "b"), withPlans("till", 1, "a")}, `{"BOTH":"2,1","CART":"cart-b.platform.svc:2","TILL":"1"}`, false},
		{"cart loses the chosen one", []catalog.App{withPlans("cart", 2, "a"), withPlans("till", 1, "a")}, `{"BOTH":"2,1","CART":"cart-a.platform.svc:2","TILL":"1"}`, false},
		{"till goes", []catalog.App{withPlans("cart", 3, "a")}, `{"BOTH":"2,1","CART":"cart-a.platform.svc:3","TILL":"1"}`, true},
		{"till is back", []catalog.App{withPlans("cart", 3, "a"), withPlans("till", 4, "a")}, `{"BOTH":"3,4","CART":"cart-a.platform.svc:3","TILL":"4"}`, false},
	} {
		today, told := followKeys(snapshotOf(t, step.apps), catalog.BundleName, keys, last)
		if string(today.Credentials) != step.want || (told != "") != step.refused || len(today.Apps) != 2 {
			t.Fatalf("%s: got %s of %v, and %q", step.name, today.Credentials, today.Apps, told)
		}
		last = today
	}
}

func TestKeysThatCannotSayTLSKeepTheLocalApp(t *testing.T) {
	before := snapshotOf(t, []catalog.App{catalogtest.App("cart")})
	after := snapshotOf(t, []catalog.App{catalogtest.App("cart"), catalogtest.Remote("cart", "*")})
	for _, c := range []struct {
		app, template string
		want          store.Side
	}{
		{"cart", "{host}:{port}", store.Local},
		{"cart", "http://{host}:{port}", store.Local},
		{"cart", "{host}:{port} {tls}", store.Remote},
		{"cart", "{uri}", store.Remote},
		{catalog.BundleName, "{cart:host}", store.Local},
		{catalog.BundleName, "{cart:scheme}://{cart:host}", store.Remote},
	} {
		keys := map[string]string{"A": c.template}
		last, _ := followKeys(before, c.app, keys, store.Delivery{})
		if today, told := followKeys(after, c.app, keys, last); told != "" || today.Apps[0].Side != c.want {
			t.Errorf("%s: got %v and %q, want %s", c.template, today.Apps, told, c.want)
		}
	}
}
