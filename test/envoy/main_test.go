//go:build envoy

// Package envoy gives what depbroker renders to Envoy Gateway's own translator, and
// checks the statuses and the xDS that come out. Run it with `make envoy`.
//
// Envoy itself does not run. The tests follow a request through the xDS as Envoy's
// documentation describes, with the tokens of a real API server and with cel-go.
package envoy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The paths of the app chat.
const (
	protectedPath = "/api/messages"
	publicPath    = "/health"
)

// These lines of an App's spec say who may use it.
const (
	open     = "scope: Cluster"
	granted  = "scope: Granted"
	isolated = "isolate: true"
)

// chat returns the manifest of the app under test, with any more lines for its routing.
func chat(access string, routing ...string) string {
	return fmt.Sprintf(`---
apiVersion: depbroker.dev/v1
kind: App
metadata: {name: chat, namespace: ai}
spec:
  %s
  deployments: [{name: api, public: {port: 8000}}]
  routing:
    hostname: chat.example.com
    enforceAtGateway: true
    routes: [{pathPrefix: /api}]
    publicRoutes: [{pathPrefix: /health}]
    %s
`, access, strings.Join(routing, "\n    "))
}

// peer returns the manifest of a Peer to which chat is exported.
func peer(name string, from issuer, namespaces ...string) string {
	list, _ := json.Marshal(append([]string{}, namespaces...)) // Strings always encode.
	return fmt.Sprintf(`---
apiVersion: depbroker.dev/v1
kind: Peer
metadata: {name: %s}
spec:
  export: [chat]
  tokens: {issuer: %q, jwks: %q, namespaces: %s}
`, name, from.name, from.keys, list)
}

// rendered returns what `depbroker render gateway` prints for chat.
func rendered(t *testing.T, manifests ...string) string {
	t.Helper()
	egctl(t) // A test that will be skipped need not build depbroker.
	w := harness.New(t)
	w.Write("manifests.yaml", strings.Join(manifests, ""))
	return w.Run("render", "gateway", "chat", "--manifests", "manifests.yaml").Stdout
}

func egctl(t *testing.T) string {
	t.Helper()
	// Another egctl on PATH may be of another version, so only the pinned one will do.
	path := filepath.Join(need.Root(), "bin", "egctl")
	if _, err := os.Stat(path); err != nil {
		need.Absent(t, "needs bin/egctl, which `make envoy` builds")
	}
	return path
}

const controllerName = "gateway.envoyproxy.io/gatewayclass-controller"

// platform is what a cluster has before the app's routes are applied.
const platform = `---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: envoy}
spec: {controllerName: ` + controllerName + `}
---
apiVersion: v1
kind: Namespace
metadata: {name: envoy-gateway-system}
---
apiVersion: v1
kind: Secret
metadata: {name: certificate, namespace: envoy-gateway-system}
type: kubernetes.io/tls
data: {tls.crt: %s, tls.key: %s}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: nebari-gateway, namespace: envoy-gateway-system}
spec:
  gatewayClassName: envoy
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      tls: {certificateRefs: [{name: certificate}]}
      allowedRoutes: {namespaces: {from: All}}
---
apiVersion: v1
kind: Namespace
metadata: {name: ai}
---
apiVersion: v1
kind: Service
metadata: {name: chat-api, namespace: ai}
spec: {clusterIP: 10.96.0.10, ports: [{name: public, port: 8000, protocol: TCP}]}
`
