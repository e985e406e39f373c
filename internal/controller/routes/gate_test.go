package routes

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/depbroker/depbroker/internal/cluster"
	apiserver "github.com/depbroker/depbroker/test/cluster"
)

func TestARouteIsClosedUnlessItsGatewayChecksTokens(t *testing.T) {
	t.Parallel()
	g := startGatewayTest(t)
	g.InstallLoose(cluster.SecurityPolicy) // Envoy Gateway's CRD says nothing of whose the Gateway is
	g.Apply(peer("us", inlineKeys))
	g.App("rbac", 8000, "routing: {hostname: rbac.example.com, enforceAtGateway: true, streaming: true, publicRoutes: [{pathPrefix: /health}]}")

	stop := g.run("")
	g.wantRoutes("NoGateway", closed)
	g.gatewayIs("example.com/gateway")
	g.wantRoutes("CannotCheck", closed)
	g.gatewayIs(apiserver.TraefikController)
	g.wantRoutes("NoGate", closed)
	stop()

	t.Log("A server that says yes to everyone is no gate.")
	var answer atomic.Int64
	answer.Store(http.StatusOK)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(answer.Load())) }))
	t.Cleanup(gate.Close)
	stop = g.run(gate.URL)
	g.wantRoutes("CRDMissing", closed)
	g.InstallLoose(cluster.Middleware)
	g.wantRoutes("GateAway", closed)
	answer.Store(http.StatusUnauthorized)
	g.wantRoutes("Applied", open)
	g.Want("rbac-tokens", "httproute/rbac-route", "{.spec.rules[*].filters[*].extensionRef.name}")
	g.Want("", "securitypolicies", allNames)

	t.Log("The Middleware is put back.")
	g.Kubectl("patch", "middleware/rbac-tokens", "--type=merge", "-p", `{"spec": {"forwardAuth": {"address": "http://elsewhere"}}}`)
	g.Want(gate.URL+"/check/default/rbac", "middleware/rbac-tokens", "{.spec.forwardAuth.address}")
	g.wantRoutes("Applied", open)

	t.Log("Traefik refuses calls while the gate is away, so a new leader closes nothing.")
	stop()
	answer.Store(http.StatusServiceUnavailable)
	g.run(gate.URL)
	g.Kubectl("delete", "peer/us")
	g.wantRoutes("NoIssuer", open)

	t.Log("The Gateway becomes another's.")
	g.gatewayIs("example.com/gateway")
	g.wantRoutes("CannotCheck", closed)
	g.Want("", "middlewares", allNames)
}
