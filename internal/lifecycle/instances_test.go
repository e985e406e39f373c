package lifecycle_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

func TestRepeatChangesNothingAndAnotherRequestConflicts(t *testing.T) {
	f := open(t, app("rbac"), app("audit"))
	rbac, b := instance.of("rbac/api"), binding.of("rbac/api")
	f.expect(lifecycle.NotFound, fetch, instance)
	f.expect(lifecycle.NotFound, progress, instance)
	f.expect(lifecycle.Invalid, bind, b, "provision it first")
	f.expect(lifecycle.Invalid, update, rbac, "provision it first")

	f.expect(created, provision, rbac)
	for _, same := range []request{rbac, rbac.with("null"), rbac.with("{ }"), rbac.in("shop")} {
		f.expect(unchanged, provision, same)
	}
	for _, other := range []request{rbac.of("rbac/api.private"), rbac.of("audit/api"), rbac.of("no/such"), rbac.with(asCheckout), rbac.with(`{"x":1}`)} {
		f.expect(lifecycle.Conflict, provision, other)
	}
	f.expect(unchanged, fetch, instance, "rbac/api ")
	f.expect(unchanged, progress, instance)

	f.expect(lifecycle.NotFound, fetchBinding, binding)
	f.expect(lifecycle.Invalid, bind, b.of("audit/api"), "rbac/api")
	f.expect(lifecycle.Invalid, bind, b.with(`{"colour":1}`), "colour")
	first := f.expect(created, bind, b, "http://rbac-api.platform.svc:8000")
	f.equal(first, f.expect(unchanged, bind, b))
	f.equal(first, f.expect(unchanged, fetchBinding, binding))
	f.expect(lifecycle.Conflict, bind, b.of("rbac/api.private"))
	f.expectRecords(1, 1)

	f.expect(deleted, unbind, binding)
	f.expect(unchanged, unbind, binding)
	f.expect(created, bind, b)
	f.expect(deleted, deprovision, instance)
	f.expect(unchanged, deprovision, instance)
	f.expect(unchanged, unbind, binding)

	f.expect(created, provision, instance.of("audit/api"))
	f.expect(lifecycle.NotFound, fetchBinding, binding)
}

func TestBindingsFollowAnUpdate(t *testing.T) {
	f := open(t, app("rbac"), remote("rbac", "checkout"), app("audit"))
	f.bound("rbac/api")

	f.expect(updated, update, instance.of("rbac/api.private"))
	f.expect(unchanged, fetchBinding, binding, ":10000")
	f.expect(lifecycle.Conflict, provision, instance.of("rbac/api"))
	f.expect(unchanged, provision, instance.of("rbac/api.private"))
	samePlan := instance.of("rbac")
	f.expect(lifecycle.Invalid, update, samePlan.with(asCheckout), `can use are ["api"]`)

	f.expect(updated, update, instance.of("rbac/api").with(asCheckout))
	for _, none := range []string{"{}", "null", ""} {
		f.expect(unchanged, update, samePlan.with(none))
	}
	f.expect(lifecycle.Invalid, update, instance.of("audit/api"), "cannot change its offering")
	foreignPlan := samePlan
	foreignPlan.PlanID = f.rules.Catalog.PlanID("audit", "api")
	f.expect(lifecycle.NotInCatalog, update, foreignPlan)
	f.expect(lifecycle.Invalid, update, samePlan.with(`{"consumer":7}`), "consumer")
	f.expect(unchanged, fetch, instance, "Consumer:checkout")
	f.expect(unchanged, fetchBinding, binding, "https://rbac.eu.example:443")
}

func TestInstancesFollowAPrivateCopyAndBack(t *testing.T) {
	f := open(t, app("rbac"))
	own := app("rbac")
	own.Namespace, own.Scope = "shop", catalog.ScopeNamespace
	f.bound("rbac/api")
	f.expect(created, provision, shared.of("rbac/api").in("shop"))

	f.load([]catalog.App{app("rbac"), own})
	f.expect(unchanged, fetchBinding, binding, "rbac-api.shop.svc")
	f.expect(created, bind, sharedBinding.of("rbac/api").in("shop"), "rbac-api.platform.svc")
	f.load([]catalog.App{app("rbac")})
	f.expect(unchanged, fetchBinding, binding, "rbac-api.platform.svc")
}

func TestSharedURLHoldsAnInstanceToItsNamespace(t *testing.T) {
	f := open(t)
	vault := app("vault")
	vault.Scope = catalog.ScopeGranted
	apps, rbac := []catalog.App{app("rbac"), vault}, shared.of("rbac/api")
	f.load(apps, blacklist("lab", "rbac"), filters.Policy{Namespaces: []string{"shop"}, Grant: []filters.Entry{{Pattern: "vault"}}})

	f.expect(lifecycle.NotInCatalog, provision, rbac.in("lab"))
	f.expect(lifecycle.NotInCatalog, provision, shared.of("vault/api").in("shop"))
	f.expect(created, provision, rbac.in("shop"))
	f.expect(created, provision, instance.of("vault/api").in("shop")) // the same id, under another URL
	f.expect(lifecycle.Conflict, provision, rbac.in("other"))
	f.expect(lifecycle.Invalid, update, rbac.in("other"))
	f.expect(lifecycle.Invalid, bind, rbac.binding("b").in("other"))

	f.load(apps, blacklist("shop", "rbac"))
	f.expect(lifecycle.NotInCatalog, bind, rbac.binding("b")) // naming no namespace escapes no list
}

func TestRacingRequestsCreateOnce(t *testing.T) {
	f := open(t, app("rbac"))
	race := func(op operation, q request) {
		outcomes, counts := make([]outcome, 32), map[outcome]int{}
		var racers sync.WaitGroup
		for i := range outcomes {
			racers.Go(func() { outcomes[i], _ = f.run(op, q.of("rbac/api")) })
		}
		racers.Wait()
		for _, o := range outcomes {
			counts[o]++
		}
		f.equal(map[outcome]int{created: 1, unchanged: 31}, counts)
	}
	race(provision, instance)
	race(bind, binding)

	var racers sync.WaitGroup
	for i := range 32 {
		racers.Go(func() { f.run(bind, instance.binding("b"+strings.Repeat("x", i)).of("rbac/api")) })
		if i == 16 {
			racers.Go(func() { f.expect(deleted, deprovision, instance) })
		}
	}
	racers.Wait()
	f.expectRecords(0, 0)
}

func TestMaintenanceVersionIsRefused(t *testing.T) {
	f := open(t, app("rbac"))
	versioned := instance
	versioned.MaintenanceVersion = "1.0.0"
	f.expect(lifecycle.MaintenanceConflict, provision, versioned.of("rbac/api"), "1.0.0")
	f.expect(lifecycle.NotInCatalog, provision, versioned.of("no/such"))
	f.expect(created, provision, instance.of("rbac/api"))
	f.expect(lifecycle.MaintenanceConflict, update, versioned.of("rbac/api"))
	f.expect(lifecycle.MaintenanceConflict, update, versioned.of("rbac/api.private"))
	f.expect(unchanged, fetch, instance, "rbac/api ")
}

func TestUnreadablePolicyStopsOnlyWhatIsNew(t *testing.T) {
	f := open(t, app("rbac"))
	f.bound("rbac/api")
	delivered := f.expect(unchanged, fetchBinding, binding)
	f.load([]catalog.App{remote("rbac")}, filters.Policy{Name: "bad", Namespaces: []string{"sh*"}, Unreadable: true})

	f.equal(f.expect(lifecycle.Unavailable, provision, second.of("no/such")), f.expect(lifecycle.Unavailable, provision, second.of("rbac/api")))
	f.expect(lifecycle.Unavailable, provision, shared.of("rbac/api").in("shop"))
	f.expect(lifecycle.Unavailable, bind, successor.of("rbac/api"))
	f.expect(unchanged, bind, binding.of("rbac/api"), delivered)
	f.expect(deleted, deprovision, instance)
}

var declared = lifecycle.Declaration{Namespace: "shop", Name: "access", DependencySpec: v1.DependencySpec{App: "rbac", Consumer: "checkout"}}

func TestRecordsOfADependencyAreReadOnly(t *testing.T) {
	f := open(t, app("rbac"))
	_, err := f.rules.Declare(t.Context(), declared, nil)
	f.must(err)
	b := request{Request: lifecycle.Request{Ref: declared.Ref()}}.of("rbac/api")
	in := b.binding("")
	stored := func() store.State {
		state, err := f.rules.Store.Get(t.Context(), declared.Ref())
		f.must(err)
		return state
	}
	before := stored()

	const refusal = "belongs to the Dependency access"
	f.expect(lifecycle.Invalid, provision, in.with(asCheckout), refusal)
	f.expect(lifecycle.Invalid, update, in.of("rbac/api.private"), refusal)
	f.expect(lifecycle.Invalid, bind, b, refusal)
	f.expect(lifecycle.Invalid, bind, b.binding("b2"), refusal)
	f.expect(lifecycle.Invalid, unbind, b, refusal)
	f.expect(lifecycle.Invalid, deprovision, in, refusal)

	f.equal(before, stored())
	f.expectRecords(1, 1)
	f.expect(unchanged, fetch, in)
	f.expect(unchanged, fetchBinding, b, "rbac-api")
}
