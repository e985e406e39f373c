package routes

import (
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/render"
	apiserver "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/need"
)

func TestEnvoyAdmitsOnlyTheNamespacesThatDependOnAGrantedApp(t *testing.T) {
	t.Parallel()
	policyCRD := need.Shared(t, "specs/crds/securitypolicies.yaml")
	g := startGatewayTest(t)
	g.InstallCRDs(policyCRD)
	g.gatewayIs(apiserver.EnvoyController)
	g.report("us")
	g.Apply(peer("us", inlineKeys))
	g.App("rbac", 8000, "scope: Granted, "+enforced)
	g.run("")
	const rules = "{.spec.authorization.defaultAction} {.spec.authorization.rules[*].principal.clientCIDRs[*]} {.spec.authorization.rules[*].cel}"
	const namespaceIn = "metadata.filter_metadata['envoy.filters.http.jwt_authn']['issuer-1']['kubernetes.io']['namespace'] in "
	g.accept("Deny  ", rules)
	g.wantRoutes("NoCallers", open)

	t.Log("The policy follows the peer's report, and the status waits for the Gateway.")
	g.report("us",
		peers.Dependent{App: "rbac", Namespace: "shop", Bindings: 1}, peers.Dependent{App: "rbac", Namespace: "revoked", Bindings: 1, Denied: true},
		peers.Dependent{App: "rbac", Namespace: "unbound"}, peers.Dependent{App: "other", Namespace: "web", Bindings: 1})
	g.wantRoutes("Pending", open)
	g.accept("Deny  "+namespaceIn+"['shop']", rules)
	g.wantRoutes("Applied", open)
	g.Apply(peer("us", inlineKeys+", namespaces: [batch]"))
	g.accept("Deny  "+namespaceIn+"['batch','shop']", rules)

	t.Log("The route keeps the Gateway's allow-list.")
	g.Apply(`{apiVersion: gateway.envoyproxy.io/v1alpha1, kind: SecurityPolicy, metadata: {name: office, namespace: envoy-gateway-system}, spec: {
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: nebari-gateway}],
  authorization: {rules: [{action: Allow, principal: {clientCIDRs: [10.0.0.0/8]}}]}}}`)
	g.judge(render.EnvoyNamespace, "office", "Accepted")
	g.accept("Deny 10.0.0.0/8 "+namespaceIn+"['batch','shop']", rules)
	g.wantRoutes("Applied", open) // so what the API server adds is no cause for another write
	g.App("rbac", 8000, enforced)
	g.accept("Deny 10.0.0.0/8 ", rules)
	g.Kubectl("delete", "securitypolicy/office", "-n", render.EnvoyNamespace)
	g.accept("Allow  ", rules)
	g.wantRoutes("Applied", open)

	t.Log("An Envoy Gateway with no CEL still serves an open app, but no isolated one.")
	const rule = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/authorization/properties/rules/items"
	g.Kubectl("patch", "crd/securitypolicies.gateway.envoyproxy.io", "--type=json", "-p",
		`[{"op": "remove", "path": "`+rule+`/x-kubernetes-validations"}, {"op": "remove", "path": "`+rule+`/properties/cel"}]`)
	g.App("rbac", 8000, "isolate: true, "+enforced)
	g.wantRoutes("GatewayTooOld", closed)
	if message := g.Kubectl("get", "app/rbac", "-o=jsonpath={.status.conditions[*].message}"); !strings.Contains(message, "1.9 or later") {
		t.Errorf("the App says %q, and not which version it needs", message)
	}
	g.App("rbac", 8000, enforced)
	g.wantRoutes("Applied", open)
}
