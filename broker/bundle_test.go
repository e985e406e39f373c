package broker_test

import (
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

const (
	bundle = "dependency-bundle/default"
	async  = "?accepts_incomplete=true"
)

func checkout(dependencies ...string) catalog.App {
	return catalog.App{Name: "checkout", Namespace: "shop", Dependencies: dependencies, OptionalDependencies: []string{"audit"}}
}

func TestBundleWaitsInProvision(t *testing.T) {
	without := []catalog.App{checkout("rbac", "ledger"), app("rbac")}
	with := append([]catalog.App{app("ledger")}, without...)
	for name, firstToAsk := range map[string]func(*fixture){
		"last_operation": func(f *fixture) { f.expect(200, "GET", instance+"/last_operation", "", "succeeded") },
		"repeat":         func(f *fixture) { f.expect(200, "PUT", instance, f.body(bundle, asCheckout)) },
		"fetch":          func(f *fixture) { f.expect(200, "GET", instance, "") },
		"bind":           func(f *fixture) { f.expect(201, "PUT", binding, f.body(bundle), "ledger-api") },
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, without...)
			f.expect(422, "PUT", instance, f.body(bundle, asCheckout), "AsyncRequired", "ledger")
			f.expect(404, "GET", instance+"/last_operation", "")

			f.expect(202, "PUT", instance+async, f.body(bundle, asCheckout))
			f.expect(202, "PUT", instance+async, f.body(bundle, asCheckout))
			f.expect(409, "PUT", instance+async, f.body(bundle, `"parameters":{"consumer":"checkout","dependencies":[]}`))
			f.expect(200, "GET", instance+"/last_operation", "", "in progress", "ledger")
			f.expect(404, "GET", instance, "")
			f.expect(422, "PUT", binding, f.body(bundle), "ConcurrencyError")
			f.expect(422, "PATCH", instance, f.body(bundle), "ConcurrencyError")

			f.load(with)
			firstToAsk(f)
			f.load(without) // the success is final
			f.expect(200, "GET", instance+"/last_operation", "", "succeeded")
			f.expect(400, "PUT", binding+"2", f.body(bundle), "ledger")
		})
	}
}

func TestPendingBundleCanBeDeleted(t *testing.T) {
	f := open(t, checkout("ledger"), app("rbac"))
	f.expect(202, "PUT", instance+async, f.body(bundle, asCheckout))
	f.expect(200, "DELETE", instance+anyIDs, "")
}

func TestBundleKeepsItsFileWhenADependencyGoes(t *testing.T) {
	f := open(t, checkout("ledger"), app("ledger"), app("rbac"))
	f.expect(201, "PUT", instance, f.body(bundle, asCheckout))
	delivered := f.expect(201, "PUT", binding, f.body(bundle), "ledger-api")
	f.load([]catalog.App{checkout("ledger"), app("rbac")})
	f.equal(delivered, f.expect(200, "PUT", binding, f.body(bundle)))
}

func TestBadParametersAreRefusedWithTheirCause(t *testing.T) {
	secure := app("secure")
	secure.Deployments[0].Public.TLSPort = 8443
	secure.Routing = &catalog.Routing{Hostname: "secure.example", Routes: []catalog.Route{{Path: "/api"}}, PublicRoutes: []catalog.Route{{Path: "/healthz"}}}
	f := open(t, secure, checkout())
	f.expect(400, "PUT", instance, f.body(bundle), `\"consumer\" is required`)
	f.expect(400, "PUT", instance, f.body(bundle, `"parameters":{"consumer":"secure"}`), "caller's namespace")
	f.expect(400, "PUT", instance, f.body(bundle, `"parameters":{"consumer":"a","dependencies":["B"]}`), "dependencies")
	f.expect(400, "PUT", instance, f.body("secure/api", `"parameters":{"dependencies":[]}`), "unknown parameter")

	f.expect(201, "PUT", instance, f.body("secure/api"))
	for parameters, word := range map[string]string{
		`"mountPath":"bindings/x"`:  "absolute path",
		`"mountPath":"/bindings/x"`: "--ca-file",
		`"format":"servicebinding"`: "--ca-file",
		`"format":"v1"`:             "servicebinding",
		`"route":"/apo"`:            "/api, /healthz",
	} {
		f.expect(400, "PUT", binding, f.body("secure/api", `"parameters":{`+parameters+"}"), word)
	}
	f.expectMetrics("depbroker_bindings 0")
}

func TestParametersBelongToTheBindingAndItsSuccessors(t *testing.T) {
	routed := app("rbac")
	routed.Routing = &catalog.Routing{Hostname: "rbac.example", Streaming: true, Routes: []catalog.Route{{Path: "/events", Port: 8081}}}
	f := open(t, routed)
	f.expect(200, "GET", shop+"/v2/catalog", "", `"metadata":{"streaming":true}`)
	f.expect(201, "PUT", instance, f.body("rbac/api"))
	f.expect(201, "PUT", binding, f.body("rbac/api", `"parameters":{"route":"/events","format":"v2"}`), "svc:8081/events")
	f.expect(200, "PUT", binding, f.body("rbac/api", `"parameters":{"format":"v2","route":"/events"}`))
	f.expect(409, "PUT", binding, f.body("rbac/api"))
	f.expect(400, "PUT", binding+"2", `{"predecessor_binding_id":"b","parameters":{"format":"servicebinding"}}`)
	f.expect(201, "PUT", binding+"2", `{"predecessor_binding_id":"b"}`, "svc:8081/events")
	f.expect(200, "GET", binding+"2", "", `"parameters":{"route":"/events","format":"v2"}`)
}

func TestNoBundleTellsHiddenFromAbsent(t *testing.T) {
	worker := catalog.App{Name: "worker", Namespace: "platform"}
	h2c := catalog.App{Name: "grpc", Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{H2CPort: 9800}}}}
	for _, secret := range []catalog.App{app("vault"), remote("vault"), worker, h2c} {
		replies := func(extra []catalog.App, policies ...filters.Policy) []string {
			f := open(t)
			f.load(append(extra, app("rbac"), checkout(secret.Name)), policies...)
			return []string{
				f.expect(422, "PUT", instance, f.body(bundle, asCheckout)),
				f.expect(202, "PUT", instance+async, f.body(bundle, asCheckout)),
				f.expect(200, "GET", instance+"/last_operation", "", secret.Name),
				f.expect(404, "GET", instance, ""),
				f.expect(422, "PUT", binding, f.body(bundle)),
				f.expect(400, "PUT", instance+"2", f.body(bundle, `"parameters":{"consumer":"`+secret.Name+`"}`)),
				f.expect(201, "PUT", instance+"2", f.body(bundle, `"parameters":{"consumer":"`+secret.Name+`","optionalDependencies":["rbac","`+secret.Name+`"]}`)),
				f.expect(201, "PUT", instance+"2/service_bindings/b", f.body(bundle), "rbac-api"),
				f.expect(400, "PATCH", instance+"2", f.body(bundle, asCheckout), secret.Name),
			}
		}
		granted, private := secret, secret
		granted.Scope, private.Scope = catalog.ScopeGranted, catalog.ScopeNamespace
		f, absent := fixture{T: t}, replies(nil)
		f.equal(absent, replies([]catalog.App{secret}, blacklist("shop", secret.Name)))
		f.equal(absent, replies([]catalog.App{secret}, filters.Policy{Whitelist: []filters.Entry{{Pattern: "rbac"}}}))
		f.equal(absent, replies([]catalog.App{granted}))
		f.equal(absent, replies([]catalog.App{private}))
	}
}
