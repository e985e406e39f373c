package web_test

import (
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/serving"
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

func TestMetricsCountWaitingConsumersAndFailedTargets(t *testing.T) {
	f := open(t, app("rbac"))
	bind := func(id string) {
		f.Expect(201, "PUT", instance+id, f.Body("rbac/api"))
		f.Expect(201, "PUT", instance+id+"/service_bindings/b", f.Body("rbac/api"))
	}
	bind("holds-local")
	f.Load([]catalog.App{app("rbac"), remote("rbac", "*")})
	next := *f.Broker.Current.Load().Snapshot
	next.Targets = map[string]serving.Target{"rbac": {Reached: serving.Down(serving.Unreachable, "nothing answers")}}
	if err := f.Broker.Publish(t.Context(), next); err != nil {
		t.Fatal(err)
	}
	f.ExpectMetrics(`depbroker_move_waiting_consumers{reason="TargetUnreachable"} 1`, `depbroker_move_waiting_consumers{reason="NoToken"} 0`, "depbroker_move_targets_down 0")
	bind("holds-remote")
	f.ExpectMetrics("depbroker_move_targets_down 1")
}
