//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

func TestEveryReplicaAndEveryRestartGivesTheSameAnswers(t *testing.T) {
	w := &watched{Cluster: cluster.Start(t, cluster.Current), t: t}
	w.CreateNamespaces("old", "core", "shop")
	w.InstallLooseCRD("gateway.networking.k8s.io/v1", "HTTPRoute", "Namespaced")
	release := w.Install("platform", threeReplicas+"publishers: [old, core]\napplyRoutes: true")
	w.Kubectl("create", "secret", "generic", "db", "-n", "platform", "--from-literal=uri="+pgtest.Start(t).NewDatabase())
	first := release.Serve()
	w.serve(first)

	const service = "{apiVersion: v1, kind: Service, metadata: {name: api, namespace: old, labels: {depbroker.dev/app: %s}}, spec: {ports: [{port: 80}]}}"
	w.apply(fmt.Sprintf(service, "legacy"))
	w.app("old", "chat", 8000, "routing: {hostname: chat.example.com}")
	nextSecond(t)
	w.app("core", "rbac", 8000, "routing: {hostname: rbac.example.com}")
	w.app("core", "audit", 8000, "")
	w.app("core", "vault", 8200, "")
	w.policy("hide", "blacklist: [vault]")
	w.wantReady("", "catalogpolicy/hide", "True Accepted", "in force") // the plans are the same before vault is read
	plans := []string{"audit/api", "chat/api", "chat/api.gateway", "legacy/api", "rbac/api", "rbac/api.gateway"}
	w.wantPlans("shop", plans...)
	w.client("shop").Depend("b", w.client("shop").Plan("rbac/api"), "")

	t.Log("Older objects claim a name and a hostname in service, and an App and a policy break.")
	w.apply(fmt.Sprintf(service, "rbac"))
	w.app("old", "chat", 8000, "routing: {hostname: rbac.example.com}")
	w.app("core", "audit", 8001, "scop: Granted")
	w.policy("hide", "blaklist: [vault]")
	check := func(b *harness.Broker) {
		t.Helper()
		w.serve(b)
		for _, problem := range []string{`\"rbac\" is already taken`, "is already the hostname of namespace core", `field \"scop\"`, `field \"blaklist\"`} {
			w.wantLog(problem)
		}
		w.wantPlans("shop", plans...)
		w.wantURI("shop", "audit/api", "http://audit-api.core.svc:8000")
		w.wantURI("shop", "chat/api.gateway", "https://chat.example.com:443")
		if got := w.client("shop").FetchBinding("b", "b")["uri"]; got != "http://rbac-api.core.svc:8000" {
			t.Errorf("the binding leads to %s", got)
		}
	}
	check(first)
	second := release.Replica().Serve()
	check(second)
	first.Stop()
	second.Stop()
	check(release.Serve())

	w.app("core", "rbac", 8001, "routing: {hostname: rbac.example.com}") // once this is written, the new broker leads
	w.wantReady("core", "app/rbac", "True Accepted", "in service")
	w.wantReady("old", "app/chat", "False ChangeRejected", "already the hostname")
	w.wantReady("core", "app/audit", "False ChangeRejected", `did you mean "scope"`)
	w.wantReady("", "catalogpolicy/hide", "False ChangeRejected", `did you mean "blacklist"`)
	w.await("each route at its first hostname", func() (any, bool) {
		got := w.Kubectl("get", "httproutes", "-A", "-o=jsonpath={range .items[*]}{.metadata.name} {.spec.hostnames[0]} {.spec.rules[0].backendRefs[0].port},{end}")
		return got, got == "rbac-route rbac.example.com 8001,chat-route chat.example.com 8000,"
	})

	t.Log("Deleting the holder hands both over.")
	w.Kubectl("delete", "app/rbac", "-n", "core")
	w.wantURI("shop", "rbac/api", "http://api.old.svc:80")
	w.wantURI("shop", "chat/api.gateway", "https://rbac.example.com:443")

	w.boundsANamespace()
}

func (w *watched) boundsANamespace() {
	w.t.Log("An App with 5,000 deployments is refused, unless it is a publisher's, and a blacklist follows.")
	deployments := make([]string, 5000)
	for i := range deployments {
		deployments[i] = fmt.Sprintf("{name: d%d, public: {port: 80}}", i)
	}
	for _, namespace := range []string{"shop", "core"} {
		w.Write("large.yaml", fmt.Sprintf("---\n{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: large}, spec: {deployments: [%s]}}", strings.Join(deployments, ", ")))
		w.Kubectl("create", "-f", "large.yaml", "-n", namespace)
	}
	w.wantReady("shop", "app/large", "False Rejected", "the namespace is over its limit of 2 MiB of manifests, or 10000 fields")
	w.wantReady("core", "app/large", "True Accepted", "in service")
	w.policy("hide", "blacklist: [vault, large, chat]")
	w.wantPlans("shop", "audit/api", "rbac/api")
}
