//go:build pods && isolation

package pods

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

const (
	isolationPage = "docs/isolation.md"

	publicPort, privatePort = 8000, 9000
)

// Run it with `make isolation`. The steps share a node, and each starts from where the last one ended.
func TestIsolation(t *testing.T) {
	p := install(t)
	cluster.Program(t, "ipset")
	p.Daemon(filepath.Join(need.Root(), "bin", "kube-router"), "--kubeconfig="+p.Kubeconfig, "--hostname-override=node",
		"--run-firewall", "--run-router=false", "--run-service-proxy=false", "--enable-cni=false", "--service-cluster-ip-range=10.96.0.0/16")
	p.Namespaces("monitoring", "lab")
	p.provide(harness.NewCA(t, "unused", providerHost))
	p.addConsumerImage()
	for _, namespace := range []string{"shop", "lab", "monitoring"} {
		p.Apply(fmt.Sprintf(callerPod, namespace))
	}
	startPostgreSQL(p)
	p.Write("values.yaml", "{dependencies: {enabled: true}, "+onPostgreSQL+"}")
	p.run(productionPage, "generic broker-db")
	p.run(isolationPage, "applyNetworkPolicies=true")
	p.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")

	strangersAreKeptOut(p)
	firstCallSucceeds(p)
	privateCopyOpensNothing(p)
	blacklistCutsOff(p)
	faultsCutOffNobody(p)
}

// callerPod makes one call, as soon as it has a binding, and then stays for kubectl exec.
const callerPod = `apiVersion: v1
kind: Pod
metadata: {name: caller, namespace: %s}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: caller
      image: busybox:1
      command: [sh, -c, 'until [ -e /b/uri ]; do sleep 0.01; done; echo "first call: $(timeout 2 wget -qO- $(cat /b/uri) 2>&1)"; sleep inf']
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: rbac, mountPath: /b}]
  volumes: [{name: rbac, secret: {secretName: rbac-binding, optional: true}}]
`

// reaches fails the test unless the call was really made.
func (p platform) reaches(namespace string, port int) bool {
	p.t.Helper()
	out := p.Kubectl("exec", "-n", namespace, "caller", "--", "sh", "-c", fmt.Sprintf("timeout 2 wget -qO- http://%s:%d 2>&1 || true", providerHost, port))
	reached := strings.HasPrefix(out, "rbac at")
	if !reached && !strings.Contains(out, "refused") && !strings.Contains(out, "Terminated") {
		p.t.Fatalf("a call from %s: %s", namespace, out)
	}
	return reached
}

func (p platform) wantReach(namespace string, port int, want bool) {
	p.t.Helper()
	if got := p.reaches(namespace, port); got != want {
		p.t.Errorf("%s reaches port %d: %t, want %t", namespace, port, got, want)
	}
}

func (p platform) awaitIsolated(reason string) {
	p.t.Helper()
	p.Wait("platform", "apps.depbroker.dev/rbac", `jsonpath={.status.conditions[?(@.type=="Isolated")].reason}=`+reason)
}

func strangersAreKeptOut(p platform) {
	p.t.Log("a pod with no Dependency reaches an app until that is isolated")
	p.Wait("platform", "pod/rbac", "condition=Ready")
	for _, namespace := range []string{"shop", "lab", "monitoring"} {
		p.Wait(namespace, "pod/caller", "condition=Ready")
		p.Await(namespace+" to reach rbac", func() bool { return p.reaches(namespace, publicPort) && p.reaches(namespace, privatePort) })
	}
	p.apply(isolationPage, "kind: App")
	p.awaitIsolated("Applied")
	p.Await("the policy to be enforced", func() bool { return !p.reaches("shop", publicPort) })
	p.wantReach("lab", publicPort, false)
	p.wantReach("monitoring", privatePort, true)
}

func firstCallSucceeds(p platform) {
	p.t.Log("with a Dependency its very first call succeeds, and the private port stays closed")
	p.Apply("{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac, namespace: shop}}")
	p.AwaitLog("shop", "pod/caller", "first call:")
	mentions(p.t, "the pod's log", p.Logs("shop", "pod/caller"), "first call: rbac at")
	p.wantReach("shop", privatePort, false)

	// The firewall learns a pod's address from its status, which the kubelet writes after the pod has started.
	p.apply(dependenciesPage, "image: checkout")
	for _, pod := range p.scaleCheckout("2") {
		p.AwaitLog("team-a", pod, "200 OK")
		before, _, _ := strings.Cut(p.Logs("team-a", pod), "200 OK")
		p.t.Logf("%s, which started with its Dependency, had %d calls fail first:\n%.300s", pod, strings.Count(before, "\n"), before)
	}
	mentions(p.t, "the rendered policy", p.shell("depbroker render network-policy rbac"), "- shop\n          - team-a\n")
}

func privateCopyOpensNothing(p platform) {
	p.t.Log("binding a private copy of the same name, and even the same address, opens nothing")
	p.Apply(`{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: rbac, namespace: lab},
  spec: {scope: Namespace, deployments: [{name: service, hostname: ` + providerHost + `, public: {port: 8000}}]}}`)
	p.Wait("lab", "apps.depbroker.dev/rbac", "condition=Ready")
	p.Apply("{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac, namespace: lab}}")
	p.AwaitLog("lab", "pod/caller", "first call:")
	p.wantReach("lab", publicPort, false)
}

func blacklistCutsOff(p platform) {
	p.t.Log("a blacklist cuts off a consumer")
	p.wantReach("shop", publicPort, true)
	began := time.Now()
	p.Apply("{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: shop}, spec: {namespaces: [shop], blacklist: [rbac]}}")
	p.Await("shop to be cut off", func() bool { return !p.reaches("shop", publicPort) })
	p.t.Logf("it did so within %.1f s of when kubectl apply began", time.Since(began).Seconds())
	p.wantReach("lab", publicPort, false) // the broker has by now read every binding again
}

func faultsCutOffNobody(p platform) {
	pod := p.scaleCheckout("2")[0]
	failures := func() int { return strings.Count(p.Logs("team-a", pod), "error:") }
	generation := func() string {
		return p.Kubectl("get", "-n", "platform", "networkpolicy/rbac-service-dependents", "-o", "jsonpath={.metadata.uid} {.metadata.generation}")
	}
	failed, policy := failures(), generation()
	check := func() {
		p.t.Helper()
		calls := func() int { return strings.Count(p.Logs("team-a", pod), "200 OK") }
		enough := calls() + 40
		p.Await("more calls", func() bool { return calls() >= enough || failures() > failed })
		if failures() > failed || generation() != policy {
			p.t.Fatalf("%d calls failed, and the policy %s is now %s", failures()-failed, policy, generation())
		}
		p.wantReach("shop", publicPort, false)
	}

	p.t.Log("a broken CatalogPolicy cuts off nobody")
	p.Kubectl("delete", "validatingwebhookconfigurations", "--all") // or else it would be refused
	p.Await("the broken policy to be taken", func() bool {
		p.Write("broken.yaml", "---\n{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: broken}, spec: {blaklist: [vault]}}")
		return p.TryKubectl("apply", "-f", "broken.yaml").Status == 0
	})
	p.awaitIsolated("CatalogUnavailable")
	check()
	p.Kubectl("delete", "catalogpolicy/broken")
	p.awaitIsolated("Applied")

	p.t.Log("nor does stopping the database")
	p.Daemon("sh", "-c", "kill -INT $(head -n 1 /run/postgres/postmaster.pid)") // only the node has that /run
	p.awaitIsolated("StoreUnavailable")
	check()

	p.t.Log("nor stopping the broker")
	p.stopBroker()
	check()
}
