//go:build pods

package pods

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/markdown"
	"github.com/depbroker/depbroker/test/node"
)

const adoptPage = "docs/adopt.md"

const plainServer = `---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{name: http, port: %[2]d, targetPort: 8000}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec: {containers: [{name: server, image: "provider:1", readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1}}]}
`

// A caller leaves a mark on the node for each call, so that those of a pod that has gone still count.
const plainCaller = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsUser: 0}
      initContainers: [{name: wait, image: "report:1.0", command: [sh, -c, "until nc stock 80 </dev/null; do sleep 1; done"]}]
      containers:
        - name: app
          image: report:1.0
          command: [sh, -c, 'trap exit TERM; while :; do echo %[1]s $(timeout 2 wget -qO- %[2]s || echo failed) >>/calls/log; sleep 0.1; done']
          %[3]s
          volumeMounts: [{name: calls, mountPath: /calls}]
      volumes: [{name: calls, hostPath: {path: %[4]s}}]
`

func TestAdoptAPlatform(t *testing.T) {
	t.Parallel()
	p := platform{node.Start(t), t}
	p.CreateNamespaces("shop", "data")
	p.Wait("data", "serviceaccount/default", "create")
	p.Image("provider:1", "./test/pods/provider", "provider")
	p.addEnvironmentImage()
	p.Write("calls/log", "")
	marks := filepath.Join(p.Dir, "calls")
	p.Write("base/kustomization.yaml", "resources: [servers.yaml, callers.yaml]")
	p.Write("base/servers.yaml", fmt.Sprintf(plainServer, "cart", 8000)+fmt.Sprintf(plainServer, "stock", 80))
	p.Write("base/callers.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {CART_HOST: cart, CART_PORT: '8000'}}\n"+
		fmt.Sprintf(plainCaller, "frontend", "$CART_URL", `env: [{name: CART_URL, value: "http://cart:8000"}]`, marks)+
		fmt.Sprintf(plainCaller, "checkout", "http://$CART_HOST:$CART_PORT", "envFrom: [{configMapRef: {name: settings}}]", marks))
	p.Kubectl("apply", "-n", "shop", "-f", "base/servers.yaml")
	p.Apply(fmt.Sprintf(plainServer, "cart", 9000), "-n", "data")
	p.Env = append(p.Env, "REGISTRY=library")
	p.run(adoptPage, "helm install")
	p.Wait("shop", "pod/cart", "condition=Ready")
	p.Wait("data", "pod/cart", "condition=Ready")
	p.Kubectl("apply", "-n", "shop", "-k", "base")
	awaitCalls := func(address string) {
		for _, caller := range []string{"frontend", "checkout"} {
			p.Await(caller+" to call "+address, func() bool { return strings.Contains(p.Shell("tail -20 calls/log"), caller+" rbac at "+address+"\n") })
		}
	}
	awaitCalls("cart:8000")

	mentions(t, "the table", p.Shell(markdown.Example(t, adoptPage, "--default-namespace shop\n")), "Found 4 calls in 2 workloads. The broker can supply 4.")
	mentions(t, "the cluster's table", p.Shell("depbroker adopt --kubernetes --namespace shop"), "Found 4 calls in 2 workloads. The broker can supply 4.")
	p.Shell(markdown.Example(t, adoptPage, "--to adopted"))
	awaitCalls("cart.shop.svc:8000")
	mentions(t, "the graph", p.shell("depbroker graph"), `"shop/frontend" -> "cart"`, `"shop/checkout" -> "cart"`, `"shop/checkout" -> "stock"`)
	mentions(t, "a second run", p.Shell("depbroker adopt --kubernetes --namespace shop"), "Found 0 calls")

	p.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: old}, spec: {containers: [{name: app, image: "report:1.0", env: [{name: A, value: "stock.shop:80"}]}]}}`, "-n", "data")
	p.Await("a warning of the hard-coded caller", func() bool {
		return strings.Contains(p.shell("depbroker render network-policy stock 2>&1"), "pods in data hard-code the address of stock")
	})

	p.Kubectl("label", "-n", "data", "service/cart", "depbroker.dev/app=cart")
	p.run(adoptPage, "kubectl label")
	awaitCalls("cart.data.svc:9000")
	if calls := p.Shell("cat calls/log"); strings.Contains(calls, "failed") {
		t.Errorf("%d of %d calls failed", strings.Count(calls, "failed"), strings.Count(calls, "\n"))
	}
}
