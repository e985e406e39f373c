package lifecycle_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

// expectAsIfAbsent hides an app from the namespace shop in each way that there is. The
// replies must be those that it gets when there is no such app.
func expectAsIfAbsent(t *testing.T, secret catalog.App, replies func([]catalog.App, ...filters.Policy) []string) {
	t.Helper()
	granted, private := secret, secret
	granted.Scope, private.Scope = catalog.ScopeGranted, catalog.ScopeNamespace
	f, absent := fixture{T: t}, replies(nil)
	f.equal(absent, replies([]catalog.App{secret}, blacklist("shop", secret.Name)))
	f.equal(absent, replies([]catalog.App{secret}, filters.Policy{Whitelist: []filters.Entry{{Pattern: "rbac"}}}))
	f.equal(absent, replies([]catalog.App{granted}))
	f.equal(absent, replies([]catalog.App{private}))
}

func TestHiddenPlanLooksUnknown(t *testing.T) {
	expectAsIfAbsent(t, remote("vault"), func(extra []catalog.App, policies ...filters.Policy) []string {
		f, vault := open(t, app("rbac"), app("vault")), instance.of("vault/api")
		f.bound("vault/api")
		f.load(append(extra, app("rbac")), policies...)
		return []string{
			f.listing(),
			f.expect(lifecycle.NotInCatalog, provision, second.of("vault/api")),
			f.expect(lifecycle.NotInCatalog, provision, second.of("vault/api").with(`{"x":1}`)),
			f.expect(lifecycle.NotInCatalog, update, instance.of("vault/api.private")),
			f.expect(lifecycle.NotInCatalog, update, vault.with(asCheckout)),
			f.expect(lifecycle.NotInCatalog, bind, successor.of("vault/api")),
			f.expect(lifecycle.NotInCatalog, bind, successor.after("b")),

			// What succeeded once goes on working, and tells nothing new.
			f.expect(unchanged, provision, vault),
			f.expect(unchanged, update, vault),
			f.expect(unchanged, fetch, instance),
			f.expect(unchanged, bind, binding.of("vault/api"), "vault-api.platform.svc"),
			f.expect(unchanged, fetchBinding, binding, "vault-api.platform.svc"),
			f.expect(deleted, unbind, binding),
			f.expect(deleted, deprovision, instance),
		}
	})
}

func TestNoBundleTellsHiddenFromAbsent(t *testing.T) {
	worker := catalog.App{Name: "worker", Namespace: "platform"}
	h2c := catalog.App{Name: "grpc", Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{H2CPort: 9800}}}}
	for _, secret := range []catalog.App{app("vault"), remote("vault"), worker, h2c} {
		expectAsIfAbsent(t, secret, func(extra []catalog.App, policies ...filters.Policy) []string {
			f, other := open(t), second.of(bundle)
			f.load(append(extra, app("rbac"), checkout(secret.Name)), policies...)
			return []string{
				f.expect(lifecycle.AsyncRequired, provision, cartBundle),
				f.expect(waiting, provision, cartBundle.async()),
				f.expect(waiting, progress, instance, secret.Name),
				f.expect(lifecycle.NotFound, fetch, instance),
				f.expect(lifecycle.InProgress, bind, binding.of(bundle)),
				f.expect(lifecycle.Invalid, provision, other.with(`{"consumer":"`+secret.Name+`"}`)),
				f.expect(created, provision, other.with(`{"consumer":"`+secret.Name+`","optionalDependencies":["rbac","`+secret.Name+`"]}`)),
				f.expect(created, bind, other.binding("b"), "rbac-api"),
				f.expect(lifecycle.MissingDependencies, update, other.with(asCheckout), secret.Name),
			}
		})
	}
}

func TestNamesInPlaceOfIDsAreRefusedAlike(t *testing.T) {
	f, byName := open(t, app("rbac")), instance
	byName.ServiceID, byName.PlanID = "vault", "api"
	absent := f.expect(lifecycle.NotInCatalog, provision, byName)
	f.load([]catalog.App{app("rbac"), app("vault")}, blacklist("shop", "vault"))
	f.equal(absent, f.expect(lifecycle.NotInCatalog, provision, byName))
	f.load([]catalog.App{app("vault")})
	f.equal(absent, f.expect(lifecycle.NotInCatalog, provision, byName))
}

// world is a random platform of the apps a, b and c.
func world(random *rand.Rand) (apps []catalog.App, policies []filters.Policy) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for _, name := range []string{"a", "b", "c"} {
		a := app(name)
		a.Scope, a.Namespace = catalog.Scope(pick("Cluster", "Cluster", "Granted", "Namespace")), pick("shop", "lab")
		apps = append(apps, a)
	}
	for range random.IntN(4) {
		entries := []filters.Entry{{Pattern: pick("a", "b", "c", "*") + pick("", "/api", "/*.private")}}
		policy := filters.Policy{Namespaces: []string{pick("shop", "lab", "*")}}
		switch random.IntN(3) {
		case 0:
			policy.Whitelist = entries
		case 1:
			policy.Blacklist = entries
		default:
			policy.Grant = entries
		}
		if policy.Grant == nil && random.IntN(2) == 0 {
			policy.Namespaces = nil
		}
		policies = append(policies, policy)
	}
	return apps, policies
}

// visible is a platform in which all that the namespace shop cannot see does
// not exist.
func (f *fixture) visible(apps []catalog.App, policies []filters.Policy) (left []catalog.App) {
	parsed, err := filters.New(policies...)
	f.must(err)
	var plans []string
	for p := range parsed.View(f.rules.Catalog, "shop").Plans() {
		plans = append(plans, p.String())
	}
	for _, declared := range apps {
		a := app(declared.Name)
		a.Namespace = declared.Namespace
		d := &a.Deployments[0]
		if !slices.Contains(plans, a.Name+"/api") {
			d.Public = nil
		}
		if !slices.Contains(plans, a.Name+"/api.private") {
			d.Private = nil
		}
		if d.Public != nil || d.Private != nil {
			left = append(left, a)
		}
	}
	return left
}

// probe tries every plan in every way that a filter guards, and cleans up.
func (f *fixture) probe() []string {
	replies := []string{f.listing()}
	send := func(op operation, q request) {
		got, told := f.run(op, q)
		replies = append(replies, fmt.Sprintln(q.app, q.plan, got, told))
	}
	for _, name := range []string{"a", "b", "c"} {
		for _, plans := range [][2]string{{"/api", "/api.private"}, {"/api.private", "/api"}} {
			send(provision, instance.of(name+plans[0]))
			send(bind, binding.of(name+plans[0]))
			send(update, instance.of(name+plans[1]))
			send(deprovision, instance)
		}
		send(provision, instance.of(bundle).async().with(`{"consumer":"z","optionalDependencies":["a","b","c"],"dependencies":["`+name+`"]}`))
		send(progress, instance)
		send(bind, binding.of(bundle))
		send(deprovision, instance)
	}
	return replies
}

func TestNoPlatformTellsHiddenFromAbsent(t *testing.T) {
	f, random := open(t), rand.New(rand.NewPCG(1, 1))
	for round := range 60 {
		apps, policies := world(random)
		f.load(apps, policies...)
		hidden := f.probe()
		f.load(f.visible(apps, policies))
		if f.equal(f.probe(), hidden); t.Failed() {
			t.Fatalf("round %d: %+v under %+v", round, apps, policies)
		}
	}
}
