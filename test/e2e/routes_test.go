//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

// A routesTest is a cluster in which the broker applies routes, for Apps in the
// namespace platform unless they say otherwise.
type routesTest struct {
	*cluster.Cluster
	t        *testing.T
	kinds    string // those whose CRDs are installed
	auditLog string
}

const (
	routesApplied = "RoutesApplied=True/Applied"
	everyFeature  = "authenticated: false, streaming: true, publicRoutes: [{pathPrefix: /health}]"
)

func startRoutesTest(t *testing.T) *routesTest {
	dir := t.TempDir()
	r, policy := &routesTest{t: t, kinds: "apps", auditLog: filepath.Join(dir, "log")}, filepath.Join(dir, "policy")
	if err := os.WriteFile(policy, []byte(`apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["system:serviceaccount:platform:depbroker"], verbs: [patch, delete]}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	r.Cluster = cluster.Start(t, cluster.Current, "--audit-policy-file="+policy, "--audit-log-path="+r.auditLog)
	return r
}

func routedApp(metadata, hostname, routing string) string {
	return fmt.Sprintf(`---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {%s},
  spec: {deployments: [{name: api, public: {port: 8000}}], routing: {hostname: %q, %s}}}
`, metadata, hostname, routing)
}

func (r *routesTest) apply(name, routing string) {
	r.Apply(routedApp("name: "+name, name+".example.com", routing), "-n", "platform")
}

// await waits until an App has exactly these conditions, Ready, Serving and ServiceMissing apart, and these objects.
func (r *routesTest) await(namespace, app string, want ...string) {
	r.t.Helper()
	slices.Sort(want)
	var last []string
	harness.Eventually(r.t, fmt.Sprint(app, " to have ", want), func() bool {
		got := r.state(namespace, app)
		if !slices.Equal(got, last) {
			r.t.Log(app, "has", got)
		}
		last = got
		return slices.Equal(got, want)
	})
}

func (r *routesTest) state(namespace, app string) (state []string) {
	var list struct {
		Items []struct {
			Kind     string
			Metadata metav1.ObjectMeta
			Status   struct{ Conditions []metav1.Condition }
		}
	}
	r.Get(&list, r.kinds, "-n", namespace)
	for _, item := range list.Items {
		if owner := metav1.GetControllerOf(&item.Metadata); owner != nil && owner.Kind == "App" && owner.Name == app {
			state = append(state, item.Metadata.Name)
		}
		for _, c := range item.Status.Conditions {
			if item.Kind == "App" && item.Metadata.Name == app && c.Type != "Ready" && c.Type != "ServiceMissing" && c.Type != "Serving" {
				state = append(state, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
			}
		}
	}
	slices.Sort(state)
	return state
}

func (r *routesTest) awaitField(object, path, want string) {
	r.t.Helper()
	harness.Eventually(r.t, object+" to have "+path+" = "+want, func() bool {
		got := r.TryKubectl("get", object, "-n", "platform", "-o", "jsonpath={"+path+"}")
		return got.Status == 0 && got.Stdout == want
	})
}

// requests lists the route controller's requests to change an App or its objects.
func (r *routesTest) requests(app string) (lines []string) {
	log, err := os.ReadFile(r.auditLog)
	if err != nil {
		r.t.Fatal(err)
	}
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, `"name":"`+app+`-`) || strings.Contains(line, "/"+app+"/status?fieldManager=depbroker-routes") {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestApplyRoutes(t *testing.T) {
	policyCRD := need.Shared(t, "specs/crds/backendtrafficpolicies.yaml")
	r := startRoutesTest(t)
	release := r.Install("platform", "{applyRoutes: true, gateway: {name: edge}}")
	r.apply("chat", everyFeature)
	b := release.Serve()

	t.Log("The CRDs come later than the broker.")
	r.await("platform", "chat", "RoutesApplied=False/CRDMissing")
	r.InstallGatewayCRDs("httproutes", "gateways", "gatewayclasses")
	r.ApplyGateway("envoy-gateway-system", "edge", cluster.EnvoyController)
	r.kinds += ",httproutes"
	r.await("platform", "chat", "RoutesApplied=False/CRDMissing", "chat-route", "chat-public-route")
	r.InstallCRDs(policyCRD)
	r.kinds += ",backendtrafficpolicies"
	r.await("platform", "chat", routesApplied, "chat-route", "chat-public-route", "chat-streaming")
	r.awaitField("httproute/chat-route", ".spec.parentRefs[*].name", "edge")
	r.awaitField("app/chat", `.status.conditions[?(@.type=="Ready")].status`, "True")

	r.repairs()
	r.othersObjects()
	r.neighbours()
	r.tokens()

	t.Log("Objects go with their settings, and so does the warning.")
	r.apply("chat", "publicRoutes: [{pathPrefix: /health}]")
	r.await("platform", "chat", routesApplied, "GatewayPolicyRequired=True/Authenticated", "chat-route", "chat-public-route")
	r.Kubectl("patch", "app/chat", "-n", "platform", "--type=merge", "-p", `{"spec": {"routing": null}}`)
	r.await("platform", "chat")

	t.Log("A restart on an empty store catches up, spares a broken App, and writes nothing else.")
	for _, name := range []string{"loser", "ousted", "steady", "typo", "quiet"} {
		r.apply(name, everyFeature)
		r.await("platform", name, routesApplied, name+"-route", name+"-public-route", name+"-streaming")
	}
	b.Stop()
	release.LoseStore()
	writes := len(r.requests("steady"))
	r.apply("quiet", "authenticated: false")
	r.apply("typo", "authenticated: false, streming: true")
	r.Apply(routedApp("name: loser", "after.example.com", everyFeature)+routedApp("name: chat", "after.example.com", "authenticated: false"), "-n", "platform")
	r.Apply(routedApp("name: ousted", "ousted.example.com", "streming: true")+routedApp("name: heir", "ousted.example.com", "authenticated: false"), "-n", "platform")
	r.Apply(routedApp("name: lurker", "typo.example.com", "authenticated: false"), "-n", "shop")
	r.Apply(routedApp("name: store-api", "store.example.com", "authenticated: false, rotes: [{pathPrefix: /0}]"), "-n", "platform")
	release.Serve()
	r.await("platform", "store-api", "RoutesApplied=Unknown/NoGoodVersion", "store-api-route")
	r.await("shop", "lurker", "RoutesApplied=False/Conflict")
	r.await("platform", "ousted", "RoutesApplied=False/Conflict")
	r.await("platform", "quiet", routesApplied, "quiet-route")
	r.await("platform", "typo", "RoutesApplied=Unknown/NoGoodVersion", "typo-route", "typo-public-route", "typo-streaming")
	r.await("platform", "loser", "RoutesApplied=False/Conflict")
	r.await("platform", "chat", routesApplied, "chat-route")
	if now := len(r.requests("steady")); writes == 0 || now != writes {
		t.Errorf("an App that did not change had %d writes before the restart, and %d after", writes, now)
	}

	t.Log("A public route closes even when the rest cannot be applied.")
	r.Apply(routedApp("name: steady", "192.0.2.1", "authenticated: false, streaming: true"), "-n", "platform")
	r.await("platform", "steady", "RoutesApplied=False/Invalid", "steady-route", "steady-streaming")

	t.Log("A CRD can go again.")
	r.Kubectl("delete", "-f", policyCRD)
	r.kinds = "apps,httproutes"
	r.await("platform", "mail", "RoutesApplied=False/CRDMissing", "mail-route")
}

func (r *routesTest) repairs() {
	r.t.Log("Edits and deletions are repaired.")
	r.Kubectl("patch", "httproute/chat-route", "-n", "platform", "--type=json", "-p", `[{"op": "add", "path": "/spec/rules/0/timeouts", "value": {"request": "1s"}}]`)
	r.Kubectl("patch", "backendtrafficpolicy/chat-streaming", "-n", "platform", "--type=merge", "-p", `{"spec": {"timeout": {"http": {"requestTimeout": "1s"}}}}`)
	r.Kubectl("delete", "httproute/chat-public-route", "-n", "platform")
	r.awaitField("httproute/chat-route", ".spec.rules[0].timeouts", "")
	r.awaitField("backendtrafficpolicy/chat-streaming", ".spec.timeout.http.requestTimeout", "0s")
	r.awaitField("httproute/chat-public-route", ".spec.rules[*].matches[*].path.value", "/health")
}

func (r *routesTest) tokens() {
	r.t.Log("The chart's rights are enough for a Service's objects, and the policy is made first and deleted last.")
	r.InstallCRDs(need.Shared(r.t, "specs/crds/securitypolicies.yaml"))
	r.Apply(`{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: us}, spec: {export: [wiki], tokens: {issuer: us,
  jwks: '{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}'}}}
---
{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}, metadata: {name: web, namespace: platform, labels: {depbroker.dev/app: wiki},
  annotations: {depbroker.dev/hostname: wiki.example.com, depbroker.dev/enforce-at-gateway: "true"}}}`)
	r.awaitField("securitypolicy/wiki-tokens", ".metadata.ownerReferences[*].kind", "Service HTTPRoute")
	r.awaitField("securitypolicy/wiki-tokens", ".spec.jwt.providers[*].issuer", "us")
	r.Kubectl("label", "service/web", "-n", "platform", "depbroker.dev/app-")
	r.awaitField("securitypolicies", ".items[*].metadata.name", "")

	var written []string
	harness.Eventually(r.t, "the policy's deletion in the audit log", func() bool {
		written = r.requests("wiki")
		return strings.Contains(written[len(written)-1], `"verb":"delete"`) && strings.Contains(written[len(written)-1], "wiki-tokens")
	})
	if !strings.Contains(written[0], "wiki-tokens") || r.TryKubectl("get", "httproute/wiki-route", "-n", "platform").Status == 0 {
		r.t.Errorf("the route came before its policy, or outlasted it:\n%s", written)
	}
}

func (r *routesTest) neighbours() {
	r.t.Log("Apps of one namespace share a hostname, one with all the routes that the CRD takes.")
	var routes []string
	for i := range 128 {
		routes = append(routes, fmt.Sprintf("{pathPrefix: /%d}", i))
	}
	r.apply("store", everyFeature)
	r.Apply(routedApp("name: store-api", "store.example.com", "authenticated: false, routes: ["+strings.Join(routes, ", ")+"]"), "-n", "platform")
	r.await("platform", "store-api", routesApplied, "store-api-route")
	r.await("platform", "store", routesApplied, "store-route", "store-public-route", "store-streaming")
	r.awaitField("backendtrafficpolicy/store-streaming", ".spec.mergeType", "StrategicMerge")

	r.t.Log("An App whose route has the name of another's does not replace it.")
	r.apply("store-public", "authenticated: false")
	r.await("platform", "store-public", "RoutesApplied=False/Conflict")
	r.awaitField("httproute/store-public-route", ".spec.hostnames[*]", "store.example.com")
}

func (r *routesTest) othersObjects() {
	r.t.Log("Another's object is neither taken over nor deleted.")
	for _, name := range []string{"mail-route", "mail-public-route"} {
		r.Apply(`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: `+name+`}, spec: {hostnames: [mine.example.com]}}`, "-n", "platform")
	}
	r.apply("mail", "authenticated: false, streaming: true")
	r.await("platform", "mail", "RoutesApplied=False/NotOwned")
	r.Kubectl("delete", "httproute/mail-route", "-n", "platform")
	r.await("platform", "mail", routesApplied, "mail-route", "mail-streaming")
	r.awaitField("httproute/mail-public-route", ".spec.hostnames[*]", "mine.example.com")

	r.t.Log("Another namespace gets no route for a hostname in use, and a remote App none at all.")
	r.CreateNamespaces("shop")
	r.Apply(`{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: far},
  spec: {remote: {}, routing: {hostname: far.example.com}, deployments: [{name: api, hostname: far.example.com, public: {tlsPort: 443}}]}}`, "-n", "shop")
	r.Apply(routedApp("name: chat", "chat.example.com", "")+routedApp("name: rival", "chat.example.com", ""), "-n", "shop")
	r.await("shop", "chat", "RoutesApplied=False/Conflict")
	r.await("shop", "rival", "RoutesApplied=False/Conflict")
	r.await("shop", "far")
}
