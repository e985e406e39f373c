package routes

import (
	"testing"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/test/controllertest"
)

func TestRouteFollowsItsApp(t *testing.T) {
	t.Parallel()
	const routing, ports = "routing: {hostname: rbac.example.com, authenticated: false}", "{.items[*].spec.rules[0].backendRefs[0].port}"
	p := controllertest.Start(t)
	p.Run(Controller(render.DefaultParent(), p.Broker.PeerNotes, &serving.Board{}))
	p.App("rbac", 8000, routing)
	p.Want("CRDMissing", "app/rbac", "{.status.conditions[*].reason}")

	p.InstallLoose(cluster.HTTPRoute)
	p.Want("Applied", "app/rbac", "{.status.conditions[*].reason}")
	p.App("rbac", 8001, routing)
	p.Want("8001", "httproutes", ports)
	p.Kubectl("delete", "httproute/rbac-route", "--wait=false")
	p.Want("8001", "httproutes", ports)

	p.App("rbac", 8001, "")
	p.Want("", "httproutes", ports)
	p.Want("", "app/rbac", "{.status.conditions[*].reason}")
}
