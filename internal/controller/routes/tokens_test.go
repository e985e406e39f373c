package routes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/callers"
	apiserver "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/need"
)

const action = "{.spec.authorization.defaultAction}"

func TestGatewayObjectsOnRealCRDs(t *testing.T) {
	t.Parallel()
	policyCRD, clowderCRD := need.Shared(t, "specs/crds/securitypolicies.yaml"), need.Shared(t, "specs/crds/clowdapps.yaml")
	g := startGatewayTest(t)
	g.InstallCRDs(clowderCRD)
	g.gatewayIs(apiserver.EnvoyController)
	stop := g.run("")

	t.Log("An open route closes until its policy is made and accepted.")
	g.App("rbac", 8000, strings.Replace(enforced, "true", "false", 1))
	g.wantRoutes("Applied Authenticated", open)
	g.App("rbac", 8000, enforced)
	g.wantRoutes("CRDMissing", closed)
	g.InstallCRDs(policyCRD)
	g.wantRoutes("PolicyNotAccepted", closed)
	g.accept("Deny", action)
	g.wantRoutes("NoIssuer", open)

	t.Log("It closes again if an older policy wins.")
	g.judge("default", "rbac-tokens", "Conflicted")
	g.wantRoutes("PolicyNotAccepted", closed)
	g.accept("Deny", action)

	g.shapes()
	g.failures()

	t.Log("With no good version, the routes stay only as long as the policy does.")
	stop()
	g.App("rbac", 8000, enforced+", scop: Granted")
	g.run("")
	g.wantRoutes("NoGoodVersion", open)
	g.Kubectl("delete", "securitypolicy/rbac-tokens")
	g.wantRoutes("NoGoodVersion", "")
	g.App("rbac", 8000, enforced)
	g.accept("Allow", action)
	g.wantRoutes("Applied", open)

	g.turningOff()
	g.annotated()
}

func (g gatewayTest) shapes() {
	g.t.Log("The policy follows the Peers, and has their keys inline.")
	const shape = action + "|{.spec.jwt.providers[*].remoteJWKS.uri}|{.spec.jwt.providers[*].localJWKS.type}"
	g.Want("Deny||", "securitypolicy/rbac-tokens", shape)
	g.Want("App HTTPRoute", "securitypolicy/rbac-tokens", "{.metadata.ownerReferences[*].kind}")
	g.Want("rbac rbac-public-route", "httproute/rbac-route", "{.metadata.ownerReferences[*].name}")
	g.Want("X-Depbroker-Issuer X-Depbroker-Subject", "httproutes", "{.items[*].spec.rules[*].filters[*].requestHeaderModifier.remove[:2]}")
	g.Apply(peer("us", inlineKeys))
	g.Want("Allow||Inline", "securitypolicy/rbac-tokens", shape)
	g.Kubectl("delete", "peer/us")
	g.Want("Deny||", "securitypolicy/rbac-tokens", shape)
	g.Apply(peer("us", `jwksURI: "https://keys.example.com"`))
	g.Must(g.Broker.PeerNotes.SaveKeys(g.t.Context(), "us", callers.Keys{Issuer: "us", Set: "{}"}))

	g.t.Log("A Gateway that is silent closes nothing.")
	g.Want("Allow||Inline", "securitypolicy/rbac-tokens", shape)
	g.wantRoutes("Pending", open)
	g.accept("Allow", action)
	g.wantRoutes("Applied", open)
}

func (g gatewayTest) failures() {
	g.t.Log("An edit that opens the policy is undone. If the API server refuses that, the routes close.")
	g.Kubectl("patch", "securitypolicy/rbac-tokens", "--type=merge", "-p", `{"spec": {"jwt": {"optional": true}}}`)
	g.Want("false", "securitypolicy/rbac-tokens", "{.spec.jwt.optional}")
	g.Kubectl("patch", "securitypolicy/rbac-tokens", "--type=merge", "-p", `{"spec": {"jwt": {"optional": null, "failOpen": true}}}`)
	g.wantRoutes("ApplyFailed", closed)

	g.t.Log("Another's policy does not count.")
	g.Kubectl("patch", "securitypolicy/rbac-tokens", "--type=merge", "-p", `{"metadata": {"ownerReferences": null}}`)
	g.wantRoutes("NotOwned", closed)
	g.Kubectl("delete", "securitypolicy/rbac-tokens")
	g.accept("Allow", action)
	g.wantRoutes("Applied", open)

	g.t.Log("Another app's route gets no policy.")
	g.App("rbac-public", 8000, "routing: {hostname: other.example.com, enforceAtGateway: true}")
	g.Want("Conflict", "app/rbac-public", "{.status.conditions[*].reason}")
	g.Want("rbac-tokens", "securitypolicies", allNames)
	g.Kubectl("delete", "app/rbac-public")

	g.t.Log("With too many issuers, the routes close.")
	var many string
	for i := range 16 {
		many += peer(fmt.Sprint("peer-", i), inlineKeys)
	}
	g.Apply(many)
	g.wantRoutes("Invalid", "")
	g.Kubectl("delete", "peer/us")
	g.accept("peer-9", "{.spec.jwt.providers[15].issuer}")
	g.wantRoutes("Applied", open)
}

func (g gatewayTest) turningOff() {
	g.t.Log("The policy outlasts its route, but not the App's wish for it.")
	g.Kubectl("patch", "httproute/rbac-route", "--type=merge", "-p", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	g.App("rbac", 8000, "")
	g.wantRoutes("", "rbac-route:rbac-api ")
	g.Want("rbac-tokens", "securitypolicies", allNames)
	g.Kubectl("patch", "httproute/rbac-route", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	g.Want("", "securitypolicies,httproutes", allNames)

	g.App("rbac", 8000, enforced)
	g.accept("Allow", action)
	g.wantRoutes("Applied", open)
	g.App("rbac", 8000, "routing: {hostname: rbac.example.com}")
	g.Want("rbac-route", "securitypolicies,httproutes", allNames)
	g.App("rbac", 8000, "")
	g.wantRoutes("", "")
}

func (g gatewayTest) annotated() {
	const owners = `{range .items[*]}{.metadata.name}:{.metadata.ownerReferences[0].name} {end}`
	wantEvent := func(object, reason string) {
		g.t.Helper()
		g.Want("Warning", "events --field-selector=involvedObject.name="+object+",reason="+reason, "{.items[0].type}")
	}
	g.t.Log("A ClowdApp has its objects while it has the annotation.")
	g.Apply(`{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdApp, spec: {envName: e, deployments: [{name: api, web: true, podSpec: {image: i}}]},
  metadata: {name: sources, annotations: {depbroker.dev/hostname: sources.example.com, depbroker.dev/enforce-at-gateway: "true"}}}`)
	g.Want("sources-tokens:sources sources-route:sources ", "securitypolicies,httproutes", owners)
	wantEvent("sources", "PolicyNotAccepted")
	g.judge("default", "sources-tokens", "Accepted")
	wantEvent("sources", "NoIssuer")
	g.Kubectl("annotate", "clowdapp/sources", "depbroker.dev/hostname-", "depbroker.dev/enforce-at-gateway-")
	g.Want("", "securitypolicies,httproutes", allNames)

	g.t.Log("A Service's objects are named for its app, and follow the annotation and the label.")
	for _, name := range []string{"a", "b"} {
		g.Apply(`{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]},
  metadata: {name: ` + name + `, labels: {depbroker.dev/app: wiki}, annotations: {depbroker.dev/hostname: wiki.example.com}}}`)
	}
	g.Want("wiki-route:a ", "httproutes", owners)
	wantEvent("a", "Authenticated")
	wantEvent("b", "Conflict")
	g.Kubectl("annotate", "service/a", "depbroker.dev/hostname-")
	g.Want("wiki-route:b ", "httproutes", owners)
	g.Kubectl("label", "service/b", "--overwrite", "depbroker.dev/app=docs")
	g.Want("docs-route:b ", "httproutes", owners)

	g.t.Log("A route that another controller made for the Service is not ours.")
	g.Apply(`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, spec: {}, metadata: {name: docs-public-route,
  ownerReferences: [{apiVersion: v1, kind: Service, name: b, controller: true, uid: ` + g.Kubectl("get", "service/b", "-o=jsonpath={.metadata.uid}") + `}]}}`)
	g.Kubectl("label", "service/b", "depbroker.dev/app-")
	g.Want("docs-public-route:b ", "httproutes", owners)
}
