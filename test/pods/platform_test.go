//go:build pods

package pods

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
	"github.com/depbroker/depbroker/test/node"
)

const (
	kubernetesPage   = "docs/kubernetes.md"
	storagePage      = "docs/storage.md"
	upgradingPage    = "docs/upgrading.md"
	otherWaysPage    = "docs/other-ways.md"
	dependenciesPage = "docs/dependencies.md"
	operationsPage   = "docs/operations.md"
	productionPage   = "docs/production.md"
	movingPage       = "docs/moving.md"

	providerHost = "rbac-service.platform.svc"
	// answer is what examples/consumer prints when it has reached the provider.
	answer = "200 OK: rbac at " + providerHost + ":8443"
)

// A platform is a node on which a reader has followed the docs' Install section.
type platform struct {
	*node.Node
	t testing.TB
}

func install(t *testing.T) platform {
	t.Helper()
	p := platform{node.Start(t), t}
	p.installChart()
	p.apply(kubernetesPage, "kind: App")
	p.Wait("platform", "apps.depbroker.dev/rbac", "condition=Ready")
	p.run(otherWaysPage, "create configmap depbroker-ca")
	return p
}

func (p platform) installChart() {
	p.t.Helper()
	p.Namespaces("platform", "team-a", "shop")
	p.Env = append(p.Env, "REGISTRY=library") // where a name with no registry is looked for
	p.run(kubernetesPage, "helm install")
}

// run runs the shell block that holds some words.
func (p platform) run(page, words string) {
	p.t.Helper()
	p.shell(markdown.Example(p.t, page, words))
}

// shell runs depbroker in the broker's pod, which has the URL, the key and the CA, unless it is given --service.
func (p platform) shell(script string) string {
	p.t.Helper()
	return p.Shell(`depbroker() { if [[ "$*" == *--service* ]]; then command depbroker "$@"; else kubectl -n platform exec deploy/depbroker -- depbroker "$@"; fi; }` + "\n" + script)
}

// apply applies the YAML block that holds some words, after replacing each old text by its new one.
func (p platform) apply(page, words string, oldnew ...string) {
	p.t.Helper()
	p.Apply(strings.NewReplacer(oldnew...).Replace(markdown.Example(p.t, page, words)))
}

// offer sets the public ports of rbac, and waits until the broker has seen them.
func (p platform) offer(ports string) {
	p.t.Helper()
	p.apply(kubernetesPage, "kind: App", "{port: 8000}", ports)
	generation := p.Kubectl("get", "-n", "platform", "apps.depbroker.dev/rbac", "-o", "jsonpath={.metadata.generation}")
	p.Wait("platform", "apps.depbroker.dev/rbac", `jsonpath={.status.conditions[?(@.type=="Ready")].observedGeneration}=`+generation)
}

// provide starts rbac with a certificate from a CA.
func (p platform) provide(ca harness.CA) {
	p.t.Helper()
	p.Image("provider:1", "./test/pods/provider", "provider")
	p.Apply(providerSecret(ca) + `
---
apiVersion: v1
kind: Service
metadata: {name: rbac-service, namespace: platform}
spec: {selector: {app: rbac}, ports: [{name: http, port: 8000}, {name: other, port: 9000}, {name: https, port: 8443}]}
---
apiVersion: v1
kind: Pod
metadata: {name: rbac, namespace: platform, labels: {app: rbac}}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: rbac
      image: provider:1
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: tls, mountPath: /tls}]
  volumes: [{name: tls, secret: {secretName: rbac-tls}}]
`)
}

func providerSecret(ca harness.CA) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: rbac-tls, namespace: platform}, stringData: {tls.pem: %q}}",
		ca.ServerPEM+ca.ServerKeyPEM)
}

// switchProvider gives the running rbac a certificate from another CA.
func (p platform) switchProvider(ca harness.CA) {
	p.t.Helper()
	p.Apply(providerSecret(ca))
	p.Await("the provider's new certificate", func() bool {
		// Any change to a pod makes the kubelet refresh its files.
		p.Kubectl("annotate", "-n", "platform", "pod/rbac", "--overwrite", "refresh="+rand.Text())
		return strings.HasPrefix(p.Kubectl("exec", "-n", "platform", "pod/rbac", "--", "cat", "/tls/tls.pem"), ca.ServerPEM)
	})
}

// startTLS gives the broker a bundle of CAs, and moves rbac to its TLS port.
func (p platform) startTLS(bundle string) {
	p.t.Helper()
	p.Write("ca.pem", bundle)
	p.run(kubernetesPage, "clusterCA.configMap=")
	p.offer("{tlsPort: 8443}")
	p.awaitService()
}

// awaitService waits until the Service leads to the broker, a moment after its pod is ready.
func (p platform) awaitService() {
	p.t.Helper()
	p.Await("the broker's Service", func() bool {
		return p.TryKubectl("exec", "-n", "platform", "deploy/depbroker", "--", "depbroker", "stale").Stdout != ""
	})
}

// trust makes the CAs in a file the broker's system CAs. That restarts it, unless its Deployment is paused.
func (p platform) trust(file string) {
	p.t.Helper()
	p.Kubectl("create", "configmap", "system", "-n", "platform", "--from-file=ca.crt="+file)
	p.Kubectl("patch", "-n", "platform", "deploy/depbroker", "-p", `spec:
  template:
    spec:
      volumes: [{name: system, configMap: {name: system}}]
      containers: [{name: depbroker, env: [{name: SSL_CERT_FILE, value: /system/ca.crt}], volumeMounts: [{name: system, mountPath: /system}]}]`)
}

func (p platform) stopBroker() {
	p.t.Helper()
	p.Kubectl("scale", "-n", "platform", "deploy/depbroker", "--replicas=0")
	p.Await("the broker to stop", func() bool {
		return p.Kubectl("get", "pods", "-n", "platform", "-l", "app.kubernetes.io/name=depbroker", "-o", "name") == ""
	})
}

func (p platform) addConsumerImage() {
	p.t.Helper()
	p.Image("checkout:1.0", "./examples/consumer", "consumer", "-every=50ms")
}

// boundURI returns what an app's container finds in its binding.
func (p platform) boundURI(object string) string {
	p.t.Helper()
	return p.Kubectl("exec", "-n", "team-a", object, "--", "cat", "/bindings/rbac/uri")
}

// assertAppWaits fails the test if the app of a namespace's one pod has ever started.
func (p platform) assertAppWaits(namespace string) {
	p.t.Helper()
	reason := p.Kubectl("get", "pods", "-n", namespace, "-o", "jsonpath={.items[*].status.containerStatuses[*].state.waiting.reason}")
	if reason != "PodInitializing" {
		p.t.Errorf("the app did not wait for its binding:\n%s", p.Kubectl("describe", "pods", "-n", namespace))
	}
}

func mentions(tb testing.TB, what, got string, wants ...string) {
	tb.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			tb.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}
