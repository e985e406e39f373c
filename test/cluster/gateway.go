package cluster

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

// The controller names of the gateways that the broker knows.
const (
	EnvoyController   = "gateway.envoyproxy.io/gatewayclass-controller"
	TraefikController = "traefik.io/gateway-controller"
)

// InstallGatewayCRDs installs some of Gateway API's standard kinds, such as "httproutes".
func (a *Admin) InstallGatewayCRDs(plurals ...string) {
	module := harness.Unbuilt(a.tb).Must("go", "list", "-C", need.Root(), "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Stdout
	var files []string
	for _, plural := range plurals {
		files = append(files, filepath.Join(strings.TrimSpace(module), "config/crd/standard/gateway.networking.k8s.io_"+plural+".yaml"))
	}
	a.InstallCRDs(files...)
}

// ApplyGateway makes or changes a Gateway whose class belongs to a controller. No controller runs.
func (a *Admin) ApplyGateway(namespace, name, controller string) {
	class, _, _ := strings.Cut(controller, "/")
	a.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: %[3]s}, spec: {controllerName: %[4]s}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {namespace: %[1]s, name: %[2]s},
  spec: {gatewayClassName: %[3]s, listeners: [{name: http, port: 80, protocol: HTTP}]}}`, namespace, name, class, controller))
}
