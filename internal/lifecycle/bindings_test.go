package lifecycle_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/test/certstest"
)

func TestRotationGivesTodaysEndpoint(t *testing.T) {
	f := open(t, app("rbac"))
	f.expect(created, provision, instance.of("rbac/api"))
	f.expect(lifecycle.Invalid, bind, successor.after("b"), "predecessor_binding_id")
	f.expect(created, bind, binding.of("rbac/api"))

	f.load([]catalog.App{remote("rbac")})
	f.expect(created, bind, successor.after("b"), "rbac.eu.example")
	f.expect(deleted, unbind, binding)
	f.expect(unchanged, bind, successor.after("b"), "rbac.eu.example")
	f.expect(lifecycle.Conflict, bind, successor.after("other"))
}

func TestGoneBindingKeepsWhatABindLastDelivered(t *testing.T) {
	f := open(t, app("rbac"))
	f.bound("rbac/api")
	for _, step := range []struct {
		read   operation
		change outcome
		kept   string
	}{{fetchBinding, unchanged, "rbac-api.platform.svc"}, {bind, updated, "rbac.eu.example"}} {
		f.load([]catalog.App{remote("rbac")})
		f.expect(step.change, step.read, binding.of("rbac/api"), "rbac.eu.example")
		f.load(nil)
		f.expect(unchanged, fetchBinding, binding, step.kept, "rbac/api is no longer in")
	}
}

func TestBadParametersAreRefusedWithTheirCause(t *testing.T) {
	secure := app("secure")
	secure.Deployments[0].Public.TLSPort = 8443
	secure.Routing = &catalog.Routing{Hostname: "secure.example", Routes: []catalog.Route{{Path: "/api"}}, PublicRoutes: []catalog.Route{{Path: "/healthz"}}}
	f := open(t, secure, checkout())
	f.expect(lifecycle.Invalid, provision, instance.of(bundle), `"consumer" is required`)
	f.expect(lifecycle.Invalid, provision, instance.of(bundle).with(`{"consumer":"secure"}`), "caller's namespace")
	f.expect(lifecycle.Invalid, provision, instance.of(bundle).with(`{"consumer":"a","dependencies":["B"]}`), "dependencies")
	f.expect(lifecycle.Invalid, provision, instance.of("secure/api").with(`{"dependencies":[]}`), "unknown parameter")

	f.expect(created, provision, instance.of("secure/api"))
	for parameters, word := range map[string]string{
		`{"mountPath":"bindings/x"}`:  "absolute path",
		`{"mountPath":"/bindings/x"}`: "--ca-file",
		`{"format":"servicebinding"}`: "--ca-file",
		`{"format":"v1"}`:             "servicebinding",
		`{"route":"/apo"}`:            "/api, /healthz",
	} {
		f.expect(lifecycle.Invalid, bind, binding.of("secure/api").with(parameters), word)
	}
	f.expectRecords(1, 0)
}

func TestParametersBelongToTheBindingAndItsSuccessors(t *testing.T) {
	routed := app("rbac")
	routed.Routing = &catalog.Routing{Hostname: "rbac.example", Streaming: true, Routes: []catalog.Route{{Path: "/events", Port: 8081}}}
	f, b := open(t, routed), binding.of("rbac/api")
	f.expect(created, provision, instance.of("rbac/api"))
	f.expect(created, bind, b.with(`{"route":"/events","format":"v2"}`), "svc:8081/events")
	f.expect(unchanged, bind, b.with(`{"format":"v2","route":"/events"}`))
	f.expect(lifecycle.Conflict, bind, b)
	f.expect(lifecycle.Invalid, bind, successor.after("b").with(`{"format":"servicebinding"}`))
	f.expect(created, bind, successor.after("b"), "svc:8081/events")
	f.expect(unchanged, fetchBinding, successor, "Route:/events", "Format:v2")
}

func TestDeliverHandsOverAStaleBindingOnce(t *testing.T) {
	f := open(t, app("rbac"))
	f.expect(created, provision, shared.of("rbac/api").in("shop"))
	f.expect(created, bind, sharedBinding.of("rbac/api"))
	deliver := func(q request, fail error) (moves string) {
		err := f.rules.Deliver(t.Context(), f.withIDs(q), func(r lifecycle.Result) error {
			if !r.IsStale() {
				return nil
			}
			moves += r.Binding.Delivered.Endpoints[0].Host + " to " + r.Delivery.Endpoints[0].Host
			return fail
		})
		if !errors.Is(err, fail) {
			t.Errorf("got %v, want %v", err, fail)
		}
		return moves
	}
	q := sharedBinding.of("rbac").in("shop")
	f.equal("", deliver(q, nil))

	f.load([]catalog.App{remote("rbac")})
	f.equal("", deliver(q.in("lab"), nil)+deliver(q.of("another-brokers"), nil))
	f.equal("rbac-api.platform.svc to rbac.eu.example", deliver(q, errors.New("no such Secret")))
	f.equal("rbac-api.platform.svc to rbac.eu.example", deliver(q, nil))
	f.equal("", deliver(q, nil))

	f.load([]catalog.App{app("rbac")}, blacklist("shop", "rbac"))
	f.equal("", deliver(q, nil))
}

func TestBundleKeepsItsFileWhenADependencyGoes(t *testing.T) {
	f := open(t, checkout("ledger"), app("ledger"), app("rbac"))
	f.expect(created, provision, instance.of(bundle).with(asCheckout))
	delivered := f.expect(created, bind, binding.of(bundle), "ledger-api")
	f.load([]catalog.App{checkout("ledger"), app("rbac")})
	f.expect(unchanged, bind, binding.of(bundle), delivered)
}

// redeliver is an operation that gives a Result only for a stale binding.
var redeliver operation = func(r lifecycle.Rules, ctx context.Context, q lifecycle.Request) (handed lifecycle.Result, _ error) {
	err := r.Deliver(ctx, q, func(today lifecycle.Result) error {
		if today.IsStale() {
			handed = today
		}
		return nil
	})
	return handed, err
}

func TestBundleKeepsALostAppAndFollowsTheRest(t *testing.T) {
	oldCA, newCA := certstest.PEM(t, time.Now().Add(time.Hour)), certstest.PEM(t, time.Now().Add(time.Hour))
	cart, mounted := checkout("ledger", "rbac"), binding.of(bundle).in("shop").with(`{"mountPath":"/cdapp"}`)
	read := func(f *fixture, op operation) lifecycle.Result {
		f.Helper()
		result, err := op(f.rules, f.Context(), f.withIDs(mounted))
		f.must(err)
		return result
	}
	bound := func(t *testing.T, ca string, apps ...catalog.App) (*fixture, string) {
		t.Helper()
		f := open(t, append(apps, cart)...)
		f.rules.CA.PEM = ca
		f.expect(created, provision, instance.of(bundle).with(asCheckout))
		return f, string(read(f, bind).Delivery.Credentials)
	}
	// What a new consumer gets, from a catalog that lacks nothing.
	_, whileLost := bound(t, newCA, app("ledger"), appOn("rbac", 8001))
	_, onceBack := bound(t, newCA, appOn("ledger", 8002), appOn("rbac", 8001))

	for consumer, op := range map[string]operation{"repeat": bind, "fetch": fetchBinding, "redeliver": redeliver} {
		for loss, lose := range map[string]func(*fixture){
			"absent": func(f *fixture) { f.load([]catalog.App{cart, appOn("rbac", 8001)}) },
			"hidden": func(f *fixture) {
				f.load([]catalog.App{cart, appOn("rbac", 8001), appOn("ledger", 8002)}, blacklist("shop", "ledger"))
			},
		} {
			t.Run(consumer+"/"+loss, func(t *testing.T) {
				f, _ := bound(t, oldCA, app("ledger"), app("rbac"))
				lose(f)
				f.rules.CA.PEM = newCA
				before := read(f, fetchBinding)
				f.equal(true, before.IsStale())
				f.equal(whileLost, string(read(f, op).Delivery.Credentials))
				after := read(f, fetchBinding)
				f.equal(bindings.Missing{"ledger"}.Error(), after.Gone.Message)
				f.equal(consumer == "fetch", after.IsStale()) // a fetch is no delivery

				f.load([]catalog.App{cart, appOn("rbac", 8001), appOn("ledger", 8002)})
				f.equal(onceBack, string(read(f, op).Delivery.Credentials))
				f.equal(true, read(f, fetchBinding).Gone == nil)
			})
		}
	}
}
