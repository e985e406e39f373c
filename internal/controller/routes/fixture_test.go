package routes

import (
	"fmt"
	"testing"

	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/test/controllertest"
)

const (
	enforced   = "routing: {hostname: rbac.example.com, enforceAtGateway: true, publicRoutes: [{pathPrefix: /health}]}"
	allNames   = "{.items[*].metadata.name}"
	inlineKeys = `jwks: '{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}'`

	// Each route of rbac, and the Service that it leads to.
	open   = "rbac-public-route:rbac-api rbac-route:rbac-api "
	closed = "rbac-public-route:rbac-api rbac-route: "
)

// A gatewayTest has Gateway API's real CRDs, and no gateway's controller.
type gatewayTest struct {
	*controllertest.Platform
	t *testing.T
}

func startGatewayTest(t *testing.T) gatewayTest {
	g := gatewayTest{controllertest.Start(t), t}
	g.InstallGatewayCRDs("httproutes", "gateways", "gatewayclasses")
	return g
}

func (g gatewayTest) run(gate string) (stop func()) {
	parent := render.DefaultParent()
	parent.GateURL = gate
	return g.Run(Controller(parent, g.Broker.PeerNotes, &serving.Board{}))
}

func (g gatewayTest) gatewayIs(controller string) {
	g.ApplyGateway(render.EnvoyNamespace, render.DefaultParent().Name, controller)
}

func (g gatewayTest) wantRoutes(reason, routes string) {
	g.t.Helper()
	g.Want(reason, "app/rbac", "{.status.conditions[*].reason}")
	g.Want(routes, "httproutes", "{range .items[*]}{.metadata.name}:{.spec.rules[*].backendRefs[*].name} {end}")
}

// judge gives a SecurityPolicy the status that Envoy Gateway would, for the version that is there now.
func (g gatewayTest) judge(namespace, name, reason string) {
	g.t.Helper()
	status, policy := "False", "securitypolicy/"+name
	if reason == "Accepted" {
		status = "True"
	}
	g.Want(name, policy+" -n "+namespace, "{.metadata.name}")
	g.Kubectl("patch", policy, "-n", namespace, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status": {"ancestors": [{
		"ancestorRef": {"namespace": %q, "name": %q}, "controllerName": "example.com/test",
		"conditions": [{"type": "Accepted", "status": %q, "reason": %q, "message": "", "lastTransitionTime": "2027-01-01T00:00:00Z", "observedGeneration": %s}]}]}}`,
		render.EnvoyNamespace, render.DefaultParent().Name, status, reason, g.Kubectl("get", policy, "-n", namespace, "-o=jsonpath={.metadata.generation}")))
}

// accept waits until rbac's policy has a value at a JSONPath, and accepts that version.
func (g gatewayTest) accept(want, path string) {
	g.t.Helper()
	g.Want(want, "securitypolicy/rbac-tokens", path)
	g.judge("default", "rbac-tokens", "Accepted")
}

func (g gatewayTest) report(peer string, items ...peers.Dependent) {
	g.Must(g.Broker.PeerNotes.SaveReport(g.t.Context(), peer, items))
}

func peer(name, tokens string) string {
	return fmt.Sprintf("---\n{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: %s}, spec: {export: [rbac], tokens: {issuer: %[1]s, %s}}}\n", name, tokens)
}
