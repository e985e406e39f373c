package web_test

import (
	"testing"

	"github.com/depbroker/depbroker/catalog"
)

func TestMetricsCountStaleAndGoneBindings(t *testing.T) {
	f := open(t, app("rbac"), app("vault"))
	for id, plan := range map[string]string{"1": "rbac/api", "2": "vault/api", "3": "vault/api.private"} {
		f.Expect(201, "PUT", instance+id, f.Body(plan))
		f.Expect(201, "PUT", instance+id+"/service_bindings/b", f.Body(plan))
	}
	f.Load([]catalog.App{remote("rbac")})
	f.ExpectMetrics("depbroker_stale_bindings 1", "depbroker_gone_bindings 2")
}

func TestReadyMetricWaitsForACatalog(t *testing.T) {
	f := open(t)
	f.ExpectMetrics("depbroker_ready 0")
	f.Load([]catalog.App{app("rbac")})
	f.ExpectMetrics("depbroker_ready 1")
}
