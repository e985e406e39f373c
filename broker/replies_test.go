package broker_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/test/brokertest"
)

const localRBAC = `{"credentials":{"uri":"http://rbac-api.platform.svc:8000","authenticated":false},"endpoints":[{"host":"rbac-api.platform.svc","ports":["8000"]}]}`

func TestEachOutcomeHasItsStatusAndBody(t *testing.T) {
	f := open(t, app("rbac"), app("audit"))
	rbac := f.Body("rbac/api")
	f.Expect(404, "GET", instance, "")
	f.Expect(404, "GET", instance+"/last_operation", "")
	f.Expect(400, "PUT", binding, rbac, "provision it first")
	f.Expect(400, "PATCH", instance, rbac, "provision it first")

	f.Expect(201, "PUT", instance, rbac)
	for _, same := range []string{`"parameters":null`, `"parameters":{ }`, `"maintenance_info":{}`, `"Plan_ID":7`, in("shop")} {
		f.Expect(200, "PUT", instance, f.Body("rbac/api", same))
	}
	f.Expect(409, "PUT", instance, f.Body("audit/api"))
	f.Expect(200, "GET", instance, "", f.Catalog.PlanID("rbac", "api"), f.Catalog.OfferingID("rbac"))
	f.Expect(200, "GET", instance+"/last_operation?operation=their-own", "", `"succeeded"`)

	f.Expect(404, "GET", binding, "")
	f.Expect(404, "GET", binding+"/last_operation", "")
	f.Expect(400, "PUT", binding, f.Body("rbac/api", `"parameters":{"colour":1}`), "colour")
	f.Equal(localRBAC, f.Expect(201, "PUT", binding, rbac))
	f.Equal(localRBAC, f.Expect(200, "PUT", binding, rbac))
	f.Equal(localRBAC, f.Expect(200, "GET", binding, ""))
	f.Expect(200, "GET", binding+"/last_operation", "", `"succeeded"`)
	f.Expect(409, "PUT", binding, f.Body("rbac/api.private"))
	f.ExpectMetrics("depbroker_instances 1", "depbroker_bindings 1", `depbroker_requests_total{operation="bind",status="201"} 1`)

	f.Equal("{}", f.Expect(200, "DELETE", binding+anyIDs, ""))
	f.Equal("{}", f.Expect(410, "DELETE", binding+anyIDs, ""))
	f.Expect(201, "PUT", binding, rbac)
	f.Equal("{}", f.Expect(200, "DELETE", instance+anyIDs, ""))
	f.Equal("{}", f.Expect(410, "DELETE", instance+anyIDs, ""))
	f.Equal("{}", f.Expect(410, "DELETE", binding+anyIDs, ""))
}

func TestBodyReachesTheRules(t *testing.T) {
	routed := app("rbac")
	routed.Routing = &catalog.Routing{Hostname: "rbac.example", Streaming: true, Routes: []catalog.Route{{Path: "/events", Port: 8081}}}
	f := open(t, routed)
	f.Expect(200, "GET", shop+"/v2/catalog", "", `"metadata":{"streaming":true}`)

	const version = `"maintenance_info":{"version":"1.0.0"}`
	f.Expect(422, "PUT", instance, f.Body("rbac/api", version), "MaintenanceInfoConflict", "1.0.0")
	f.Expect(201, "PUT", instance, f.Body("rbac/api.private", `"maintenance_info":{}`))
	f.Expect(422, "PATCH", instance, f.Body("rbac/api", version), "MaintenanceInfoConflict")
	f.Expect(200, "PATCH", instance, f.Body("rbac/api", asCheckout))
	for _, none := range []string{`"parameters":{}`, `"parameters":null`, `"context":{}`} {
		f.Expect(200, "PATCH", instance, fmt.Sprintf(`{"service_id":%q,%s}`, f.Catalog.OfferingID("rbac"), none))
	}
	f.Expect(200, "GET", instance, "", asCheckout, f.Catalog.PlanID("rbac", "api"))

	const parameters = `"parameters":{"route":"/events","format":"v2"}`
	f.Expect(201, "PUT", binding, f.Body("rbac/api", parameters), "svc:8081/events")
	f.Expect(201, "PUT", binding+"2", `{"predecessor_binding_id":"b"}`, "svc:8081/events")
	f.Expect(200, "GET", binding+"2", "", parameters)

	f.Expect(201, "PUT", shared, f.Body("rbac/api", in("shop")))
	f.Expect(409, "PUT", shared, f.Body("rbac/api", in("other")))
	f.ExpectMetrics("depbroker_instances 2", "depbroker_bindings 2")
	f.Expect(200, "DELETE", instance+anyIDs, "")
	f.ExpectMetrics("depbroker_instances 1", "depbroker_bindings 0")
}

func TestBundleThatWaitsIsAnAsynchronousProvision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, checkout("ledger"), app("rbac"))
		f.Expect(422, "PUT", instance, f.Body(bundle, asCheckout), "AsyncRequired", "ledger")
		f.Expect(202, "PUT", instance+async, f.Body(bundle, asCheckout))
		f.Expect(202, "PUT", instance+async, f.Body(bundle, asCheckout))
		f.Expect(200, "GET", instance+"/last_operation", "", "in progress", "ledger")
		f.Expect(404, "GET", instance, "")
		f.Expect(422, "PUT", binding, f.Body(bundle), "ConcurrencyError")
		f.Expect(422, "PATCH", instance, f.Body(bundle), "ConcurrencyError")

		f.Expect(202, "PUT", shared+async, f.Body(bundle, asCheckout, `"context":{"platform":"kubernetes","namespace":"shop"}`))
		time.Sleep(core.DefaultWaitTimeout - time.Second)
		f.Expect(200, "GET", shared+"/last_operation", "", "in progress")
		time.Sleep(time.Second)
		f.Expect(200, "GET", shared+"/last_operation", "", `"failed"`, "ledger", "10m")

		f.Load([]catalog.App{checkout("ledger"), app("ledger")})
		f.Expect(200, "GET", instance+"/last_operation", "", "succeeded")
		f.Load([]catalog.App{checkout("ledger"), app("rbac")})
		f.Expect(400, "PUT", binding, f.Body(bundle), "ledger")
	})
}

func TestHeaderSaysWhyABindingIsGone(t *testing.T) {
	for plan, want := range map[string]string{
		"ledger/api": "ledger/api is no longer in this catalog; ask the platform team for access, or delete the instance",
		bundle:       bindings.Missing{"ledger"}.Error(),
	} {
		whole := []catalog.App{checkout("ledger"), app("rbac"), app("ledger")}
		f := open(t, whole...)
		header := func() string { return f.Send(f.Request("GET", binding, "")).Header().Get("Depbroker-Gone") }
		f.Expect(201, "PUT", instance, f.Body(plan, asCheckout))
		delivered := f.Expect(201, "PUT", binding, f.Body(plan), "ledger-api")
		f.Load(whole[:2])
		f.Equal(delivered, f.Expect(200, "PUT", binding, f.Body(plan)))
		f.Equal(want, header())
		f.Load(whole)
		f.Equal("", header())
	}
}

func TestNoHeaderOrBodyTellsHiddenFromAbsent(t *testing.T) {
	replies := func(extra []catalog.App, policies ...filters.Policy) (all []string) {
		f := open(t, app("rbac"), app("vault"))
		f.Expect(201, "PUT", instance, f.Body("vault/api"))
		f.Expect(201, "PUT", binding, f.Body("vault/api"))
		f.Load(append(extra, app("rbac"), checkout("vault")), policies...)
		for _, c := range []struct {
			status             int
			method, path, body string
		}{
			{200, "GET", shop + "/v2/catalog", ""},
			{400, "PUT", instance + "2", f.Body("vault/api")},
			{400, "PUT", instance + "2", `{"service_id":"vault","plan_id":"api","context":{}}`},
			{400, "PATCH", instance, f.Body("vault/api.private")},
			{400, "PUT", binding + "2", f.Body("vault/api")},
			{200, "GET", instance, ""},
			{200, "PUT", binding, f.Body("vault/api")},
			{200, "GET", binding, ""},
			{200, "DELETE", instance + anyIDs, ""},
			{422, "PUT", instance, f.Body(bundle, asCheckout)},
			{202, "PUT", instance + async, f.Body(bundle, asCheckout)},
			{200, "GET", instance + "/last_operation", ""},
			{422, "PUT", binding, f.Body(bundle)},
		} {
			w := f.Send(f.Request(c.method, c.path, c.body))
			if w.Code != c.status {
				t.Errorf("%+v: got %d %s", c, w.Code, w.Body)
			}
			all = append(all, fmt.Sprintln(c, w.Header(), w.Body))
		}
		return all
	}
	granted, private := remote("vault"), remote("vault")
	granted.Scope, private.Scope = catalog.ScopeGranted, catalog.ScopeNamespace
	f, absent := brokertest.Fixture{T: t}, replies(nil)
	f.Equal(absent, replies([]catalog.App{remote("vault")}, blacklist("shop", "vault")))
	f.Equal(absent, replies([]catalog.App{remote("vault")}, filters.Policy{Whitelist: []filters.Entry{{Pattern: "rbac"}}}))
	f.Equal(absent, replies([]catalog.App{granted}))
	f.Equal(absent, replies([]catalog.App{private}))
}

func TestEndpointsAreLeftOutForKubernetesBefore215(t *testing.T) {
	for _, c := range []struct {
		version, provision, bind, identity string
		want                               bool
	}{
		{"2.14", "kubernetes", "kubernetes", "", false},
		{"2.9", "kubernetes", "", "", false},
		{"2.14", "", "", "kubernetes e30=", false},
		{"2.15", "kubernetes", "kubernetes", "", true},
		{"2.100", "kubernetes", "kubernetes", "", true},
		{"2.14", "cloudfoundry", "cloudfoundry", "", true},
		{"2.14", "", "", "", true},
	} {
		f := open(t, app("rbac"))
		from := func(platform string) string { return f.Body("rbac/api", `"context":{"platform":"`+platform+`"}`) }
		f.Expect(201, "PUT", instance, from(c.provision))
		for _, step := range [][2]string{{"PUT", from(c.bind)}, {"PUT", from(c.bind)}, {"GET", ""}} {
			r := f.Request(step[0], binding, step[1])
			r.Header.Set("X-Broker-API-Version", c.version)
			r.Header.Set("X-Broker-API-Originating-Identity", c.identity)
			if got := f.Send(r).Body.String(); !strings.Contains(got, "uri") || strings.Contains(got, "endpoints") != c.want {
				t.Errorf("%+v: %s gave %s", c, step[0], got)
			}
		}
	}
}

func TestUnreadablePolicyGives503WhereItMayApply(t *testing.T) {
	f := open(t, app("rbac"))
	f.Expect(201, "PUT", instance, f.Body("rbac/api"))
	f.Expect(201, "PUT", binding, f.Body("rbac/api"))
	f.Load([]catalog.App{remote("rbac")}, filters.Policy{Name: "bad", Namespaces: []string{"sh*"}, Unreadable: true})

	f.Expect(200, "GET", "/v2/catalog", "", "rbac")
	f.Expect(200, "GET", "/namespaces/lab/v2/catalog", "", "rbac")
	f.Expect(503, "GET", shop+"/v2/catalog", "")
	f.Equal(f.Expect(503, "PUT", instance+"2", f.Body("no/such")), f.Expect(503, "PUT", instance+"2", f.Body("rbac/api")))
	f.Expect(503, "PUT", shared, f.Body("rbac/api", in("shop")))
	f.Expect(503, "PUT", binding+"2", f.Body("rbac/api"))
	f.Equal(localRBAC, f.Expect(200, "PUT", binding, f.Body("rbac/api")))
	f.Expect(200, "DELETE", instance+anyIDs, "")

	f.Load([]catalog.App{app("rbac")}, filters.Policy{Name: "bad", Unreadable: true})
	f.Expect(503, "GET", "/v2/catalog", "")
	f.Expect(503, "GET", "/namespaces/lab/v2/catalog", "")
}

func TestCallersLeaveTheRecordsOfADependencyAlone(t *testing.T) {
	f := open(t, app("rbac"))
	declared := lifecycle.Declaration{Namespace: "shop", Name: "access", DependencySpec: v1.DependencySpec{App: "rbac", Consumer: "checkout"}}
	_, err := f.Broker.Rules().Declare(t.Context(), declared, nil)
	f.Must(err)
	in := shop + "/v2/service_instances/" + declared.Ref().Instance
	b := in + "/service_bindings/" + declared.Ref().Binding
	before := f.AsAdmin("/instances")

	const refusal = "belongs to the Dependency access"
	f.Expect(400, "PUT", b, f.Body("rbac/api"), refusal)
	f.Expect(400, "DELETE", b+anyIDs, "", refusal)
	f.Expect(400, "DELETE", in+anyIDs, "", refusal)

	server := httptest.NewServer(f.Broker)
	defer server.Close()
	c, err := client.New(client.Config{URL: server.URL, Namespace: "shop", Username: "shop", Password: f.Broker.Password("shop")})
	f.Must(err)
	removed, err := c.Unbind(client.Dependency{App: "rbac", Consumer: "checkout"})
	f.Must(err)
	f.Equal(false, removed)

	f.Equal(before, f.AsAdmin("/instances"))
	f.Expect(200, "GET", in, "")
	f.Expect(200, "GET", b, "", "rbac-api")
}
