//go:build pods

package pods

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
	"github.com/depbroker/depbroker/test/node"
)

// One pod serves all of these apps, each under a hostname of its own.
const gatewayApps = `apiVersion: depbroker.dev/v1
kind: App
metadata: {name: chat, namespace: platform}
spec:
  deployments: [{name: api, service: rbac-service, public: {port: 8000}}]
  routing:
    hostname: chat.eu.example.com
    streaming: true
    routes: [{pathPrefix: /api}, {pathPrefix: /headers, port: 9000}, {pathPrefix: /events}]
    publicRoutes: [{pathPrefix: /healthz}]
---
apiVersion: depbroker.dev/v1
kind: App
metadata: {name: wiki, namespace: platform}
spec:
  deployments: [{name: api, service: rbac-service, public: {port: 8000}}]
  routing: {hostname: wiki.eu.example.com, tls: false}
---
apiVersion: depbroker.dev/v1
kind: App
metadata: {name: rbac, namespace: platform}
spec:
  scope: Granted
  deployments: [{name: service, public: {port: 8000}}]
  routing:
    hostname: ` + gatewayHost + `
    enforceAtGateway: true
    routes: [{pathPrefix: /api/rbac}]
    publicRoutes: [{pathPrefix: /headers}, {pathPrefix: /docs, pathType: PathPrefix}]
`

const publicURL = "https://" + gatewayHost + "/headers"

// An exporter is a node with the chart, Traefik and the apps above.
type exporter struct {
	platform
	gateway gateway
}

// The node is eu-west, so that the gate runs as the chart has it. The steps
// share it, and each starts from where the last one ended.
func TestGateway(t *testing.T) {
	t.Parallel()
	eu := exporter{platform: platform{node.Start(t), t}}
	// Traefik ignores these policies, so the broker must not rely on one just because it can be made.
	eu.InstallCRDs(need.Shared(t, "specs/crds/securitypolicies.yaml"))
	eu.gateway = startTraefik(eu.platform, eu.Admin)
	eu.Namespaces("platform")
	eu.Helm("install", "depbroker", "charts/depbroker", "-n", "platform", "--set", "applyRoutes=true")
	eu.provide(harness.NewCA(t, "unused", providerHost))
	us := startUSEast(eu.platform)
	eu.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
	eu.Await("the webhook", func() bool {
		eu.Write("apps.yaml", gatewayApps)
		return eu.TryKubectl("apply", "-f", "apps.yaml").Status == 0
	})

	awaitStream := nebarisRoutesWork(eu)
	anAppSaysWhyItsRouteIsNotServed(eu)
	withNoGateOnlyPublicRoutesAnswer(eu, us)

	eu.enableGate(us)
	us.importFrom(eu)
	anotherGatewayGetsNoProtectedRoute(eu)
	awaitStream()
	onlyAGrantedNamespacesTokenGetsThrough(eu, us)
	takingTheGrantAwayCutsCalls(eu, us)
	tokensAreCheckedWithNoBroker(eu, us)
	aMissingMiddlewareClosesTheRoute(eu, us)
	noCallFailsWhileTheKeysRotate(eu, us)
	aStoppedGateClosesTheRoute(eu, us)
}

func (eu exporter) awaitRoutes(app, reason string) {
	eu.t.Helper()
	eu.awaitCondition(app, "RoutesApplied", reason)
}

// awaitCondition takes a status and a reason, and returns them with the message.
func (eu exporter) awaitCondition(app, kind, reason string) (got string) {
	eu.t.Helper()
	defer func() {
		if !strings.HasPrefix(got, reason+":") {
			eu.t.Logf("%s is %s", kind, got)
		}
	}()
	eu.Await(app+"'s "+kind+" to be "+reason, func() bool {
		got = eu.Kubectl("get", "-n", "platform", "apps.depbroker.dev/"+app, "-o",
			`jsonpath={range .status.conditions[?(@.type=="`+kind+`")]}{.status} {.reason}: {.message}{end}`)
		return strings.HasPrefix(got, reason+":")
	})
	return got
}

// wantStatus makes one call, and returns its body.
func (eu exporter) wantStatus(what, url, token string, status int) string {
	eu.t.Helper()
	got := eu.gateway.call(url, token)
	if got.status != status {
		eu.t.Errorf("%s got %v, want %d", what, got, status)
	}
	return got.body
}

// nebarisRoutesWork leaves a stream open, so that the next steps need not wait for it.
func nebarisRoutesWork(eu exporter) (awaitStream func()) {
	t := eu.t
	t.Log("Traefik serves a route's own port, a public route, and TLS or plain HTTP, as each app asks")
	const chat = "https://chat.eu.example.com"
	for url, want := range map[string]string{
		chat + "/api/rbac/headers":     ":8000\n",
		chat + "/headers":              ":9000\n",
		chat + "/healthz":              "rbac at chat.eu.example.com",
		"http://wiki.eu.example.com/a": "rbac at wiki.eu.example.com",
	} {
		body, _ := eu.gateway.await(http.StatusOK, url, "")
		mentions(t, "the answer from "+url, body, want)
	}
	for _, url := range []string{chat + "/", chat + "/healthz/more", "http://chat.eu.example.com/api", "https://wiki.eu.example.com/a"} {
		eu.wantStatus(url, url, "", http.StatusNotFound)
	}

	eu.awaitRoutes("chat", "True Applied")
	eu.awaitCondition("chat", "Serving", "True Serving")
	if failing := eu.Kubectl("get", "-n", "platform", "apps.depbroker.dev/chat", "-o", `jsonpath={.status.conditions[?(@.status=="False")]}`); failing != "" {
		t.Errorf("an app that streams has the condition %s", failing)
	}
	stream := make(chan reply, 1)
	go func() { stream <- eu.gateway.call(chat+"/events", "") }()
	return func() {
		t.Log("a stream of 20 s arrives whole")
		if got := <-stream; got.status != http.StatusOK || strings.Count(got.body, "data:") != 20 {
			t.Errorf("the stream was %v", got)
		}
	}
}

// closed has the statuses that Traefik gives for a route that is missing or leads nowhere.
var closed = []int{http.StatusNotFound, http.StatusInternalServerError, http.StatusServiceUnavailable}

// refused adds the gate's own answer to a call with no token.
var refused = append([]int{http.StatusUnauthorized}, closed...)

func (eu exporter) wantClosed(url string, tokens ...string) {
	eu.t.Helper()
	for _, token := range append(tokens, "") {
		if got := eu.gateway.call(url, token); !slices.Contains(closed, got.status) {
			eu.t.Errorf("%s gave %v, want a status in %v", url, got, closed)
		}
	}
}

func withNoGateOnlyPublicRoutesAnswer(eu exporter, us *usEast) {
	eu.t.Log("without the gate, no call reaches a protected path, though Envoy Gateway's CRD is there")
	eu.awaitRoutes("rbac", "False NoGate")
	eu.awaitCondition("rbac", "Serving", "False TokensNotChecked")
	eu.gateway.await(http.StatusOK, publicURL, "")
	eu.wantClosed(protectedURL, us.token("shop", rbacAudience))
}

const uncheckedApp = `apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: other}
spec: {controllerName: example.com/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: nebari-internal-gateway, namespace: envoy-gateway-system}
spec: {gatewayClassName: other, listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]}
---
apiVersion: depbroker.dev/v1
kind: App
metadata: {name: ledger, namespace: platform}
spec:
  deployments: [{name: api, service: rbac-service, public: {port: 8000}}]
  routing:
    hostname: ledger.eu.example.com
    gateway: internal
    tls: false
    enforceAtGateway: true
    routes: [{pathPrefix: /api}]
    publicRoutes: [{pathPrefix: /healthz}]
`

func anotherGatewayGetsNoProtectedRoute(eu exporter) {
	eu.t.Log("on a gateway that checks nothing, no call reaches a protected path")
	eu.Apply(uncheckedApp)
	eu.awaitRoutes("ledger", "False CannotCheck")
	// No controller has that class. Traefik plays its part, on a copy of each route without its filters.
	var routes gatewayv1.HTTPRouteList
	eu.Get(&routes, "httproutes", "-n", "platform")
	// The public route is copied last, so once that answers, Traefik has read the other too.
	slices.SortFunc(routes.Items, func(a, b gatewayv1.HTTPRoute) int { return len(a.Name) - len(b.Name) })
	for _, route := range routes.Items {
		if route.Spec.ParentRefs[0].Name != "nebari-internal-gateway" {
			continue
		}
		route.Spec.ParentRefs[0].Name = "nebari-gateway"
		for i := range route.Spec.Rules {
			route.Spec.Rules[i].Filters = nil
		}
		spec, err := json.Marshal(route.Spec)
		must(eu.t, err)
		eu.Apply(fmt.Sprintf("{apiVersion: %s, kind: HTTPRoute, metadata: {name: %s-copy, namespace: platform, labels: {copy: ledger}}, spec: %s}",
			route.APIVersion, route.Name, spec))
	}
	eu.gateway.await(http.StatusOK, "http://ledger.eu.example.com/healthz", "")
	eu.wantClosed("http://ledger.eu.example.com/api")
	eu.Kubectl("delete", "httproutes", "-n", "platform", "-l", "copy=ledger")
}

// enableGate also makes the CA of us-east's API server, which publishes the keys, one of the broker's system CAs.
func (eu exporter) enableGate(us *usEast) {
	eu.t.Log("while the gate starts, no call without a token gets in")
	defer eu.gateway.keepCalling("a caller with no token", always(""), refused...)()
	// While it is paused, the Deployment takes both edits as one.
	eu.Kubectl("rollout", "pause", "-n", "platform", "deploy/depbroker")
	eu.trust(filepath.Join(us.Dir, "ca.crt"))
	eu.Helm("upgrade", "depbroker", "charts/depbroker", "-n", "platform", "--reuse-values", "--set", "gate.enabled=true")
	eu.Kubectl("rollout", "resume", "-n", "platform", "deploy/depbroker")
	eu.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
	eu.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker-gate")
	eu.awaitRoutes("rbac", "True NoIssuer")
	eu.gateway.await(http.StatusUnauthorized, protectedURL, "")
}

func onlyAGrantedNamespacesTokenGetsThrough(eu exporter, us *usEast) {
	t := eu.t
	t.Log("a granted namespace's token gets through, and the app learns who is calling")
	granted := us.token("shop", rbacAudience)
	seen, _ := eu.gateway.await(http.StatusOK, protectedURL, granted)
	eu.awaitRoutes("rbac", "True Applied")
	eu.awaitCondition("rbac", "Serving", "True Serving")
	mentions(t, "what rbac saw", seen, "X-Depbroker-Issuer: "+us.URL, "X-Depbroker-Subject: system:serviceaccount:shop:default")
	public := eu.wantStatus("the public route", publicURL, "", http.StatusOK)
	if strings.Contains(seen+public, "forged") {
		t.Errorf("a forged header reached rbac:\n%s\n%s", seen, public)
	}

	t.Log("and no other does")
	eu.Kubectl("create", "namespace", "shop")
	eu.Wait("shop", "serviceaccount/default", "create")
	eu.wantStatus("a token that has yet to expire", protectedURL, us.signAgain(granted, "ca", time.Hour), http.StatusOK)
	for what, token := range map[string]string{
		"no token":                       "",
		"a token for another app":        us.token("shop", "depbroker.dev/apps/vault"),
		"a token from an unknown issuer": eu.Token("shop", "default", rbacAudience),
		"a token with an unknown key":    us.signAgain(granted, "next", time.Hour),
		"an expired token":               us.signAgain(granted, "ca", -10*time.Minute),
	} {
		eu.wantStatus(what, protectedURL, token, http.StatusUnauthorized)
	}
	eu.wantStatus("a token in the query", protectedURL+"?access_token="+granted, "", http.StatusUnauthorized)
	for _, path := range []string{"/docs/../api/rbac/headers", "/docs/%2e%2e/api/rbac/headers"} {
		eu.wantStatus("a protected path by way of a public one", "https://"+gatewayHost+path, "", http.StatusUnauthorized)
	}
	eu.wantStatus("a token of an ungranted namespace", protectedURL, us.token("team-a", rbacAudience), http.StatusForbidden)
}

func takingTheGrantAwayCutsCalls(eu exporter, us *usEast) {
	eu.t.Log("taking the grant away in us-east cuts calls, and giving it back lets them in")
	granted := us.token("shop", rbacAudience)
	began := time.Now()
	us.Kubectl("delete", "catalogpolicy/shop")
	_, cut := eu.gateway.await(http.StatusForbidden, protectedURL, granted)
	eu.t.Logf("calls were cut %.1f s after kubectl delete began", cut.Sub(began).Seconds())
	eu.awaitRoutes("rbac", "True NoCallers")
	us.Apply(shopsGrant)
	eu.gateway.await(http.StatusOK, protectedURL, granted)
}

func tokensAreCheckedWithNoBroker(eu exporter, us *usEast) {
	eu.t.Log("with both brokers stopped and each of the gate's replicas restarted in turn, no call fails and no stranger gets in")
	granted, ungranted := us.token("shop", rbacAudience), us.token("team-a", rbacAudience)
	defer eu.gateway.keepCalling("the granted namespace", always(granted), http.StatusOK)()
	defer eu.gateway.keepCalling("an ungranted namespace", always(ungranted), http.StatusForbidden)()
	defer eu.gateway.keepCalling("a caller with no token", always(""), http.StatusUnauthorized)()
	us.killBroker()
	eu.stopBroker()
	// Once both have been replaced, every answer comes from a gate that started with no broker.
	replicas := eu.gateReplicas()
	if len(replicas) != 2 {
		eu.t.Fatalf("the gate's pods are %q, want two", replicas)
	}
	for _, pod := range replicas {
		eu.Kubectl("delete", "-n", "platform", "pod", pod)
		eu.Await("a new replica of the gate", func() bool {
			now := eu.gateReplicas()
			return len(now) == 2 && !slices.Contains(now, pod)
		})
	}
}

// gateReplicas names the ready pods behind the gate's Service.
func (eu exporter) gateReplicas() []string {
	eu.t.Helper()
	return strings.Fields(eu.Kubectl("get", "endpointslices", "-n", "platform", "-l", "kubernetes.io/service-name=depbroker-gate",
		"-o", "jsonpath={.items[*].endpoints[?(@.conditions.ready==true)].targetRef.name}"))
}

func aMissingMiddlewareClosesTheRoute(eu exporter, us *usEast) {
	eu.t.Log("while the Middleware is missing, no call reaches a protected path")
	granted := us.token("shop", rbacAudience)
	defer eu.gateway.keepCalling("a caller with no token", always(""), refused...)()
	eu.Kubectl("delete", "-n", "platform", "middleware/rbac-tokens")
	eu.Await("Traefik to miss it", func() bool { return eu.gateway.call(protectedURL, granted).status != http.StatusOK })
	eu.wantClosed(protectedURL, granted)

	eu.t.Log("the broker puts it back, and still admits the namespace, though us-east's broker is silent")
	eu.Kubectl("scale", "-n", "platform", "deploy/depbroker", "--replicas=1")
	eu.gateway.await(http.StatusOK, protectedURL, granted)
}

func noCallFailsWhileTheKeysRotate(eu exporter, us *usEast) {
	t := eu.t
	old := us.token("shop", rbacAudience)
	var mounted atomic.Pointer[string]
	mounted.Store(&old)
	defer eu.gateway.keepCalling("the granted namespace", func() string { return *mounted.Load() }, http.StatusOK)()

	t.Log("us-east publishes a new key, and the gate learns it")
	us.UseKeys("ca", "next")
	published := time.Now()
	_, learnt := eu.gateway.await(http.StatusOK, protectedURL, us.signAgain(old, "next", time.Hour))
	t.Logf("that took %.1f s", learnt.Sub(published).Seconds())

	t.Log("us-east signs with the new key, and the old tokens still work")
	us.UseKeys("next", "ca")
	mounted.Store(new(us.token("shop", rbacAudience)))
	eu.wantStatus("a token with the old key", protectedURL, old, http.StatusOK)

	t.Log("us-east drops the old key, and so does the gate")
	us.UseKeys("next")
	eu.gateway.await(http.StatusUnauthorized, protectedURL, old)
}

func aStoppedGateClosesTheRoute(eu exporter, us *usEast) {
	eu.t.Log("with the gate scaled to zero, no call reaches a protected path")
	granted := us.token("shop", rbacAudience)
	defer eu.gateway.keepCalling("a caller with no token", always(""), refused...)()
	eu.Kubectl("scale", "-n", "platform", "deploy/depbroker-gate", "--replicas=0")
	eu.gateway.await(http.StatusInternalServerError, protectedURL, granted)
	eu.wantStatus("the public route", publicURL, "", http.StatusOK)
	eu.awaitCondition("rbac", "Serving", "False TokensNotChecked")

	eu.t.Log("an app that comes to Traefik now stays closed and says why, until the gate is back")
	const ledger = "http://ledger.eu.example.com/api"
	eu.Apply(strings.Replace(uncheckedApp, "gateway: internal", "gateway: public", 1))
	eu.awaitRoutes("ledger", "False GateAway")
	eu.wantClosed(ledger)
	eu.Kubectl("scale", "-n", "platform", "deploy/depbroker-gate", "--replicas=1")
	eu.awaitRoutes("ledger", "True NoIssuer")
	eu.gateway.await(http.StatusUnauthorized, ledger, "")
	eu.gateway.await(http.StatusOK, protectedURL, granted)
}
