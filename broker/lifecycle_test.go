package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

const (
	asCheckout = `"parameters":{"consumer":"checkout"}`
	localRBAC  = `{"credentials":{"uri":"http://rbac-api.platform.svc:8000","authenticated":false},"endpoints":[{"host":"rbac-api.platform.svc","ports":["8000"]}]}`
)

func in(namespace string) string { return fmt.Sprintf(`"context":{"namespace":%q}`, namespace) }

func TestLifecycle(t *testing.T) {
	f := open(t, app("rbac"), app("audit"))
	rbac := f.body("rbac/api")
	f.expect(404, "GET", instance, "")
	f.expect(404, "GET", instance+"/last_operation", "")
	f.expect(400, "PUT", binding, rbac, "provision it first")
	f.expect(400, "PATCH", instance, rbac, "provision it first")

	f.expect(201, "PUT", instance, rbac)
	for _, same := range []string{`"parameters":null`, `"parameters":{ }`, `"maintenance_info":{}`, `"Plan_ID":7`, in("shop")} {
		f.expect(200, "PUT", instance, f.body("rbac/api", same))
	}
	for _, other := range []string{f.body("rbac/api.private"), f.body("audit/api"), f.body("no/such"), f.body("rbac/api", asCheckout), f.body("rbac/api", `"parameters":{"x":1}`)} {
		f.expect(409, "PUT", instance, other)
	}
	f.expect(200, "GET", instance, "", f.catalog.PlanID("rbac", "api"), f.catalog.OfferingID("rbac"))
	f.expect(200, "GET", instance+"/last_operation?operation=their-own", "", `"succeeded"`)

	f.expect(404, "GET", binding, "")
	f.expect(404, "GET", binding+"/last_operation", "")
	f.expect(400, "PUT", binding, f.body("audit/api"), "rbac/api")
	f.expect(400, "PUT", binding, f.body("rbac/api", `"parameters":{"colour":1}`), "colour")
	f.equal(localRBAC, f.expect(201, "PUT", binding, rbac))
	f.equal(localRBAC, f.expect(200, "PUT", binding, rbac))
	f.equal(localRBAC, f.expect(200, "GET", binding, ""))
	f.expect(200, "GET", binding+"/last_operation", "", `"succeeded"`)
	f.expect(409, "PUT", binding, f.body("rbac/api.private"))
	f.expectMetrics("depbroker_instances 1", "depbroker_bindings 1", `depbroker_requests_total{operation="bind",status="201"} 1`)

	f.equal("{}", f.expect(200, "DELETE", binding+anyIDs, ""))
	f.equal("{}", f.expect(410, "DELETE", binding+anyIDs, ""))
	f.expect(201, "PUT", binding, rbac)
	f.equal("{}", f.expect(200, "DELETE", instance+anyIDs, ""))
	f.equal("{}", f.expect(410, "DELETE", instance+anyIDs, ""))
	f.equal("{}", f.expect(410, "DELETE", binding+anyIDs, ""))

	f.expect(201, "PUT", instance, f.body("audit/api"))
	f.expect(404, "GET", binding, "")
}

func TestBindingsFollowAnUpdate(t *testing.T) {
	f := open(t, app("rbac"), remote("rbac", "checkout"), app("audit"))
	update := func(fields string) string {
		return fmt.Sprintf(`{"service_id":%q,%s}`, f.catalog.OfferingID("rbac"), fields)
	}
	f.expect(201, "PUT", instance, f.body("rbac/api"))
	f.expect(201, "PUT", binding, f.body("rbac/api"))

	f.expect(200, "PATCH", instance, f.body("rbac/api.private"))
	f.expect(200, "GET", binding, "", ":10000")
	f.expect(409, "PUT", instance, f.body("rbac/api"))
	f.expect(200, "PUT", instance, f.body("rbac/api.private"))
	f.expect(400, "PATCH", instance, update(asCheckout), `can use are [\"api\"]`)

	f.expect(200, "PATCH", instance, f.body("rbac/api", asCheckout))
	for _, none := range []string{`"parameters":{}`, `"parameters":null`, `"context":{}`} {
		f.expect(200, "PATCH", instance, update(none))
	}
	f.expect(400, "PATCH", instance, f.body("audit/api"), "cannot change its offering")
	f.expect(400, "PATCH", instance, update(fmt.Sprintf(`"plan_id":%q`, f.catalog.PlanID("audit", "api"))))
	f.expect(400, "PATCH", instance, update(`"parameters":{"consumer":7}`), "consumer")
	f.expect(200, "GET", instance, "", asCheckout)
	f.expect(200, "GET", binding, "", "https://rbac.eu.example:443")
}

func TestRotationGivesTodaysEndpoint(t *testing.T) {
	f := open(t, app("rbac"))
	const rotate = `{"predecessor_binding_id":"b"}`
	f.expect(201, "PUT", instance, f.body("rbac/api"))
	f.expect(400, "PUT", binding+"2", rotate, "predecessor_binding_id")
	f.expect(201, "PUT", binding, f.body("rbac/api"))

	f.load([]catalog.App{remote("rbac")})
	f.expect(201, "PUT", binding+"2", rotate, "rbac.eu.example")
	f.expect(200, "DELETE", binding+anyIDs, "")
	f.expect(200, "PUT", binding+"2", rotate, "rbac.eu.example")
	f.expect(409, "PUT", binding+"2", `{"predecessor_binding_id":"other"}`)
}

func TestHiddenPlanLooksUnknown(t *testing.T) {
	replies := func(apps []catalog.App, policies ...filters.Policy) []string {
		f := open(t, app("rbac"), app("vault"))
		f.expect(201, "PUT", instance, f.body("vault/api"))
		f.expect(201, "PUT", binding, f.body("vault/api"))
		f.load(apps, policies...)
		return []string{
			f.expect(200, "GET", shop+"/v2/catalog", ""),
			f.expect(400, "PUT", instance+"2", f.body("vault/api")),
			f.expect(400, "PUT", instance+"2", f.body("vault/api", `"parameters":{"x":1}`)),
			f.expect(400, "PATCH", instance, f.body("vault/api.private")),
			f.expect(400, "PATCH", instance, f.body("vault/api", asCheckout)),
			f.expect(400, "PUT", binding+"2", f.body("vault/api")),
			f.expect(400, "PUT", binding+"2", `{"predecessor_binding_id":"b"}`),

			// What succeeded once goes on working, and tells nothing new.
			f.expect(200, "PUT", instance, f.body("vault/api")),
			f.expect(200, "PATCH", instance, f.body("vault/api")),
			f.expect(200, "GET", instance, ""),
			f.expect(200, "PUT", binding, f.body("vault/api"), "vault-api.platform.svc"),
			f.expect(200, "GET", binding, "", "vault-api.platform.svc"),
			f.expect(200, "DELETE", binding+anyIDs, ""),
			f.expect(200, "DELETE", instance+anyIDs, ""),
		}
	}
	granted, private := remote("vault"), remote("vault")
	granted.Scope, private.Scope = catalog.ScopeGranted, catalog.ScopeNamespace
	absent := replies([]catalog.App{app("rbac")})
	f := fixture{T: t}
	f.equal(absent, replies([]catalog.App{app("rbac"), remote("vault")}, blacklist("shop", "vault")))
	f.equal(absent, replies([]catalog.App{app("rbac"), remote("vault")}, filters.Policy{Whitelist: []filters.Entry{{Pattern: "rbac"}}}))
	f.equal(absent, replies([]catalog.App{app("rbac"), granted}))
	f.equal(absent, replies([]catalog.App{app("rbac"), private}))
}

func TestGoneBindingKeepsWhatAPutLastDelivered(t *testing.T) {
	f := open(t, app("rbac"))
	f.expect(201, "PUT", instance, f.body("rbac/api"))
	f.expect(201, "PUT", binding, f.body("rbac/api"))
	for _, step := range []struct{ method, want string }{{"GET", "rbac-api.platform.svc"}, {"PUT", "rbac.eu.example"}} {
		f.load([]catalog.App{remote("rbac")})
		f.expect(200, step.method, binding, f.body("rbac/api"), "rbac.eu.example")
		f.load(nil)
		f.expect(200, "GET", binding, "", step.want)
		f.equal(true, strings.HasPrefix(f.send(f.request("GET", binding, "")).Header().Get("Depbroker-Gone"), "rbac/api is no longer in"))
	}
}

func TestInstancesFollowAPrivateCopyAndBack(t *testing.T) {
	f := open(t, app("rbac"))
	own := app("rbac")
	own.Namespace, own.Scope = "shop", catalog.ScopeNamespace
	f.expect(201, "PUT", instance, f.body("rbac/api"))
	f.expect(201, "PUT", binding, f.body("rbac/api"))
	f.expect(201, "PUT", shared, f.body("rbac/api", in("shop")))

	f.load([]catalog.App{app("rbac"), own})
	f.expect(200, "GET", binding, "", "rbac-api.shop.svc")
	f.expect(201, "PUT", shared+"/service_bindings/b", f.body("rbac/api", in("shop")), "rbac-api.platform.svc")
	f.load([]catalog.App{app("rbac")})
	f.expect(200, "GET", binding, "", "rbac-api.platform.svc")
}

func TestSharedURLHoldsAnInstanceToItsNamespace(t *testing.T) {
	f := open(t)
	vault := app("vault")
	vault.Scope = catalog.ScopeGranted
	apps := []catalog.App{app("rbac"), vault}
	f.load(apps, blacklist("lab", "rbac"), filters.Policy{Namespaces: []string{"shop"}, Grant: []filters.Entry{{Pattern: "vault"}}})

	f.expect(400, "PUT", shared, f.body("rbac/api", in("lab")))
	f.expect(400, "PUT", shared, f.body("vault/api", in("shop")))
	f.expect(201, "PUT", shared, f.body("rbac/api", in("shop")))
	f.expect(201, "PUT", instance, f.body("vault/api", in("shop"))) // the same id, under another URL
	f.expect(409, "PUT", shared, f.body("rbac/api", in("other")))
	f.expect(400, "PATCH", shared, f.body("rbac/api", in("other")))
	f.expect(400, "PUT", shared+"/service_bindings/b", f.body("rbac/api", in("other")))

	f.load(apps, blacklist("shop", "rbac"))
	f.expect(400, "PUT", shared+"/service_bindings/b", f.body("rbac/api")) // naming no namespace escapes no list
}

func TestRacingRequestsCreateOnce(t *testing.T) {
	f := open(t, app("rbac"))
	for _, path := range []string{instance, binding} {
		statuses := make([]int, 32)
		var racers sync.WaitGroup
		for i := range statuses {
			racers.Go(func() { statuses[i] = f.send(f.request("PUT", path, f.body("rbac/api"))).Code })
		}
		racers.Wait()
		slices.Sort(statuses)
		f.equal(append(slices.Repeat([]int{200}, 31), 201), statuses)
	}

	var racers sync.WaitGroup
	for i := range 32 {
		racers.Go(func() { f.send(f.request("PUT", binding+strings.Repeat("x", i), f.body("rbac/api"))) })
		if i == 16 {
			racers.Go(func() { f.expect(200, "DELETE", instance+anyIDs, "") })
		}
	}
	racers.Wait()
	f.expectMetrics("depbroker_instances 0", "depbroker_bindings 0")
}
