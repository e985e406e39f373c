//go:build pods

package pods

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
	"github.com/depbroker/depbroker/test/node"
)

const (
	gatewayHost  = "rbac.eu.example.com"
	protectedURL = "https://" + gatewayHost + "/api/rbac/headers"
	rbacAudience = "depbroker.dev/apps/rbac"
)

const traefikSettings = `global: {checkNewVersion: false, sendAnonymousUsage: false}
log: {noColor: true}
entryPoints:
  http: {address: "` + node.IP + `:80"}
  https: {address: "` + node.IP + `:443"}
providers:
  providersThrottleDuration: 100ms
  kubernetesCRD: {}
  kubernetesGateway: {statusAddress: {ip: ` + node.IP + `}}
`

// The names are those that the broker looks for by default.
const traefikGateway = `apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: nebari-gateway, namespace: envoy-gateway-system}
spec:
  gatewayClassName: traefik
  listeners:
    - {name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}
    - {name: https, hostname: "*.eu.example.com", port: 443, protocol: HTTPS, allowedRoutes: {namespaces: {from: All}}, tls: {certificateRefs: [{name: public}]}}
---
apiVersion: v1
kind: Secret
metadata: {name: public, namespace: envoy-gateway-system}
type: kubernetes.io/tls
stringData: {tls.crt: %q, tls.key: %q}
`

// traefikCRDs have no schema. Traefik reads no Middleware until all of these kinds exist.
func traefikCRDs() string {
	var yaml strings.Builder
	for _, kind := range strings.Fields(`IngressRoute IngressRouteTCP IngressRouteUDP Middleware MiddlewareTCP
		ServersTransport ServersTransportTCP TLSOption TLSStore TraefikService`) {
		fmt.Fprintf(&yaml, `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.traefik.io}
spec:
  group: traefik.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, kind, strings.ToLower(kind)+"s")
	}
	return yaml.String()
}

// A gateway is a Traefik on the node's ports 80 and 443, with a certificate for *.eu.example.com.
type gateway struct {
	ca     harness.CA
	client *http.Client
	t      testing.TB
}

// startTraefik serves a cluster's routes. A node has room for one.
func startTraefik(p platform, c *cluster.Admin) gateway {
	t := p.t
	t.Helper()
	traefik := cluster.Program(t, "traefik")
	module := strings.TrimSpace(harness.Unbuilt(t).Must("go", "list", "-C", need.Root(), "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Stdout)
	c.Write("traefik-crds.yaml", traefikCRDs())
	crds := []string{"traefik-crds.yaml"}
	for _, kinds := range strings.Fields("gatewayclasses gateways httproutes grpcroutes tlsroutes referencegrants backendtlspolicies") {
		crds = append(crds, filepath.Join(module, "config/crd/standard/gateway.networking.k8s.io_"+kinds+".yaml"))
	}
	c.InstallCRDs(crds...)

	g := gateway{ca: harness.NewCA(t, "public", "*.eu.example.com"), t: t}
	c.CreateNamespaces("envoy-gateway-system")
	c.Apply(fmt.Sprintf(traefikGateway, g.ca.ServerPEM, g.ca.ServerKeyPEM))
	c.Write("traefik.yaml", traefikSettings)
	p.daemonFor(c, traefik, "--configFile=traefik.yaml")

	transport := harness.Trusting(t, g.ca.PEM)
	transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address) // a transport always gives one
		return p.Dial(ctx, net.JoinHostPort(node.IP, port))
	}
	t.Cleanup(transport.CloseIdleConnections)
	g.client = &http.Client{Transport: transport, Timeout: time.Minute}
	return g
}

// A reply has the status 0, and the error as its body, if the call failed. The
// provider only ever answers 200, so a call with another status did not reach it.
type reply struct {
	status int
	body   string
}

var claimHeaders = []string{"X-Depbroker-Issuer", "X-Depbroker-Subject"}

// call sends a token, unless that is "". It always forges the headers that say who is calling.
func (g gateway) call(url, token string) reply {
	request, err := http.NewRequestWithContext(g.t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return reply{body: err.Error()}
	}
	for _, header := range claimHeaders {
		request.Header.Set(header, "forged")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := g.client.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{response.StatusCode, string(body)}
}

// await calls until twenty replies in a row have a status, so that each replica of the
// gate has had its chance to differ. It returns the last body, and when that run began.
func (g gateway) await(status int, url, token string) (body string, since time.Time) {
	g.t.Helper()
	var last reply
	defer func() {
		if last.status != status {
			g.t.Logf("the last reply was %v", last)
		}
	}()
	node.Await(g.t, fmt.Sprint(status, " from ", url), func() bool {
		since = time.Now()
		for range 20 {
			if last = g.call(url, token); last.status != status {
				return false
			}
		}
		return true
	})
	return last.body, since
}

// keepCalling calls the protected path until stop is called, which fails the
// test if any call had a status that is not allowed.
func (g gateway) keepCalling(who string, token func() string, allowed ...int) (stop func()) {
	ctx, cancel := context.WithCancel(g.t.Context())
	var calling sync.WaitGroup
	calls, wrong := 0, map[reply]int{}
	calling.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); calls == 0 || ctx.Err() == nil; <-tick {
			calls++
			if got := g.call(protectedURL, token()); !slices.Contains(allowed, got.status) {
				wrong[got]++
			}
		}
	})
	return func() {
		g.t.Helper()
		cancel()
		calling.Wait()
		g.t.Logf("%s made %d calls", who, calls)
		for got, times := range wrong {
			g.t.Errorf("%s got %v %d times, want a status in %v", who, got, times, allowed)
		}
	}
}

func always(token string) func() string { return func() string { return token } }
