package lifecycle_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
)

var cartBundle = instance.of(bundle).with(asCheckout)

func fromKubernetes(q request) request {
	q.Platform = osb.Kubernetes
	return q.in("shop").async()
}

func TestBundleWaitsInProvision(t *testing.T) {
	without := []catalog.App{checkout("rbac", "ledger"), app("rbac")}
	with := append([]catalog.App{app("ledger")}, without...)
	for name, firstToAsk := range map[string]func(*fixture){
		"progress": func(f *fixture) { f.expect(updated, progress, instance) },
		"repeat":   func(f *fixture) { f.expect(updated, provision, cartBundle) },
		"fetch":    func(f *fixture) { f.expect(updated, fetch, instance) },
		"bind":     func(f *fixture) { f.expect(created, bind, binding.of(bundle), "ledger-api") },
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, without...)
			f.expect(lifecycle.AsyncRequired, provision, cartBundle, "ledger")
			f.expect(lifecycle.NotFound, progress, instance)

			f.expect(waiting, provision, cartBundle.async())
			f.expect(waiting, provision, cartBundle.async())
			f.expect(lifecycle.Conflict, provision, cartBundle.async().with(`{"consumer":"checkout","dependencies":[]}`))
			f.expect(waiting, progress, instance, "ledger")
			f.expect(lifecycle.NotFound, fetch, instance)
			f.expect(lifecycle.InProgress, bind, binding.of(bundle))
			f.expect(lifecycle.InProgress, update, instance.of(bundle))

			f.load(with)
			firstToAsk(f)
			f.load(without) // the success is final
			f.expect(unchanged, progress, instance)
			f.expect(lifecycle.MissingDependencies, bind, successor.of(bundle), "ledger")
		})
	}
}

func TestPendingBundleCanBeDeleted(t *testing.T) {
	f := open(t, checkout("ledger"), app("rbac"))
	f.expect(waiting, provision, cartBundle.async())
	f.expect(deleted, deprovision, instance)
}

func TestWaitEndsForKubernetesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, checkout("legder"), app("ledger"))
		cart := shared.of(bundle).with(asCheckout)
		f.expect(waiting, provision, fromKubernetes(cart))
		f.expect(waiting, provision, cartBundle.async())

		time.Sleep(waitTimeout - time.Second)
		f.expect(waiting, provision, fromKubernetes(cart))
		f.expect(waiting, progress, shared)
		time.Sleep(time.Second)
		f.expect(waiting, progress, instance)
		failure := f.expect(failed, progress, shared, "legder", "10m")

		f.load([]catalog.App{checkout("ledger"), app("ledger")}) // too late
		f.equal(failure, f.expect(failed, progress, shared))
		f.expect(lifecycle.NotFound, fetch, shared, "failed", "legder")
		f.expect(lifecycle.Invalid, bind, sharedBinding.of(bundle), "failed", "legder")
		f.expect(lifecycle.Invalid, update, shared.of(bundle), "failed", "legder")

		f.expect(lifecycle.Conflict, provision, cart.async().in("lab"))
		f.expect(waiting, provision, fromKubernetes(cart).with(`{"consumer":"checkout","dependencies":["x"]}`))
		f.expect(waiting, progress, shared)
		time.Sleep(waitTimeout)
		f.expect(failed, progress, shared)
		f.expect(created, provision, cart) // in the namespace that it had
		f.expect(created, bind, sharedBinding.of(bundle), "ledger-api")
		f.expectRecords(2, 1)
	})
}

func TestUnreadablePolicyFailsNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, apps := open(t, checkout("ledger"), app("rbac")), []catalog.App{checkout("ledger"), app("ledger")}
		f.expect(waiting, provision, fromKubernetes(cartBundle))
		f.load(apps, filters.Policy{Name: "bad", Unreadable: true})
		time.Sleep(waitTimeout)
		f.expect(waiting, progress, instance)
		f.load(apps)
		f.expect(updated, progress, instance)
	})
}
