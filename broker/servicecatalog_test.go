package broker_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/core"
)

const fromKubernetes = `"context":{"platform":"kubernetes","namespace":"shop"}`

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
		from := func(platform string) string { return f.body("rbac/api", `"context":{"platform":"`+platform+`"}`) }
		f.expect(201, "PUT", instance, from(c.provision))
		for _, step := range [][2]string{{"PUT", from(c.bind)}, {"PUT", from(c.bind)}, {"GET", ""}} {
			r := f.request(step[0], binding, step[1])
			r.Header.Set("X-Broker-API-Version", c.version)
			r.Header.Set("X-Broker-API-Originating-Identity", c.identity)
			if got := f.send(r).Body.String(); !strings.Contains(got, "uri") || strings.Contains(got, "endpoints") != c.want {
				t.Errorf("%+v: %s gave %s", c, step[0], got)
			}
		}
	}
}

func TestWaitEndsForKubernetesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, checkout("legder"), app("ledger"))
		provision := f.body(bundle, asCheckout, fromKubernetes)
		f.expect(202, "PUT", shared+async, provision)
		f.expect(202, "PUT", instance+async, f.body(bundle, asCheckout))

		time.Sleep(core.DefaultWaitTimeout - time.Second)
		f.expect(202, "PUT", shared+async, provision)
		f.expect(200, "GET", shared+"/last_operation", "", "in progress")
		time.Sleep(time.Second)
		f.expect(200, "GET", instance+"/last_operation", "", "in progress")
		failure := f.expect(200, "GET", shared+"/last_operation", "", `"failed"`, "legder", "10m")

		f.load([]catalog.App{checkout("ledger"), app("ledger")}) // too late
		f.equal(failure, f.expect(200, "GET", shared+"/last_operation", ""))
		f.expect(404, "GET", shared, "", "failed", "legder")
		f.expect(400, "PUT", shared+"/service_bindings/b", f.body(bundle), "failed", "legder")
		f.expect(400, "PATCH", shared, f.body(bundle), "failed", "legder")

		f.expect(409, "PUT", shared+async, f.body(bundle, asCheckout, in("lab")))
		f.expect(202, "PUT", shared+async, f.body(bundle, `"parameters":{"consumer":"checkout","dependencies":["x"]}`, fromKubernetes))
		f.expect(200, "GET", shared+"/last_operation", "", "in progress")
		time.Sleep(core.DefaultWaitTimeout)
		f.expect(200, "GET", shared+"/last_operation", "", `"failed"`)
		f.expect(201, "PUT", shared, f.body(bundle, asCheckout)) // in the namespace that it had
		f.expect(201, "PUT", shared+"/service_bindings/b", f.body(bundle), "ledger-api")
		f.expectMetrics("depbroker_instances 2")
	})
}

func TestUnreadablePolicyFailsNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, apps := open(t, checkout("ledger"), app("rbac")), []catalog.App{checkout("ledger"), app("ledger")}
		f.expect(202, "PUT", instance+async, f.body(bundle, asCheckout, fromKubernetes))
		f.load(apps, filters.Policy{Name: "bad", Unreadable: true})
		time.Sleep(core.DefaultWaitTimeout)
		f.expect(200, "GET", instance+"/last_operation", "", "in progress")
		f.load(apps)
		f.expect(200, "GET", instance+"/last_operation", "", "succeeded")
	})
}

func TestMaintenanceVersionIsRefused(t *testing.T) {
	const version = `"maintenance_info":{"version":"1.0.0"}`
	f := open(t, app("rbac"))
	f.expect(422, "PUT", instance, f.body("rbac/api", version), "MaintenanceInfoConflict", "1.0.0")
	f.expect(400, "PUT", instance, f.body("no/such", version))
	f.expect(201, "PUT", instance, f.body("rbac/api", `"maintenance_info":{}`))
	f.expect(422, "PATCH", instance, f.body("rbac/api", version), "MaintenanceInfoConflict")
	f.expect(422, "PATCH", instance, f.body("rbac/api.private", version), "MaintenanceInfoConflict")
	f.expect(200, "GET", instance, "", f.catalog.PlanID("rbac", "api"))
}

func TestReadyMetricWaitsForACatalog(t *testing.T) {
	f := open(t)
	f.expectMetrics("depbroker_ready 0")
	f.load([]catalog.App{app("rbac")})
	f.expectMetrics("depbroker_ready 1")
}
