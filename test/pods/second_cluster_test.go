//go:build pods

package pods

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
	"github.com/depbroker/depbroker/test/need"
	"github.com/depbroker/depbroker/test/node"
)

const euWestBroker = "https://" + node.IP + ":8005"

// euWest is a cluster with no pods. Its broker, its gate, its Traefik and its rbac are processes on the node.
type euWest struct {
	*node.SecondCluster
	gateway
	brokerCA harness.CA
}

func startEUWest(us platform) euWest {
	t := us.t
	t.Helper()
	const gate = "127.0.0.1:8010"
	eu := euWest{SecondCluster: us.SecondCluster(), brokerCA: harness.NewCA(t, "broker", node.IP)}
	eu.InstallCRDs(filepath.Join(cluster.Chart(), "crds"), need.Shared(t, "specs/crds/clowdapps.yaml"))
	eu.gateway = startTraefik(us, eu.Admin)
	eu.CreateNamespaces("platform", "shop")
	// With no controller and no kubelet, the Service needs its EndpointSlice written for it.
	eu.Apply(markdown.Example(t, movingPage, "kind: ClowdApp") + `
---
apiVersion: v1
kind: Service
metadata: {name: rbac-service, namespace: platform}
spec: {ports: [{name: http, port: 8000}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: rbac-service, namespace: platform, labels: {kubernetes.io/service-name: rbac-service}}
addressType: IPv4
ports: [{name: http, port: 8000}]
endpoints: [{addresses: [` + node.IP + `], conditions: {ready: true}}]
`)

	eu.Write("broker.pem", eu.brokerCA.ServerPEM+eu.brokerCA.ServerKeyPEM)
	eu.Write("broker-ca.pem", eu.brokerCA.PEM)
	eu.Binary = imageBinary()
	eu.Env = append(eu.Env, "DEPBROKER_URL="+euWestBroker, "DEPBROKER_CA_BUNDLE_FILE=broker-ca.pem", "DEPBROKER_DATA_DIR=data")
	us.daemonFor(eu.Admin, eu.Binary, "gate", "--listen="+gate)
	us.daemonFor(eu.Admin, eu.Binary, "serve", "--listen="+node.IP+":8005", "--data-dir=data", "--tls-cert-file=broker.pem", "--tls-key-file=broker.pem",
		"--kubernetes", "--publishers=platform", "--apply-routes", "--gate-url=http://"+gate)
	us.Daemon(us.Build("./test/pods/provider"))
	return eu
}

func imageBinary() string { return filepath.Join(need.Root(), "bin", "image", "depbroker") }

// daemonFor starts a program on the node, in a cluster's workspace and with its kubeconfig.
func (p platform) daemonFor(c *cluster.Admin, program string, args ...string) (kill func()) {
	p.t.Helper()
	return p.Daemon("env", append([]string{"--chdir=" + c.Dir, "KUBECONFIG=kubeconfig", program}, args...)...)
}

func (eu euWest) shell(script string) string {
	return eu.Must("bash", "-euo", "pipefail", "-c", fmt.Sprintf("depbroker() { %q \"$@\"; }\n%s", eu.Binary, script)).Stdout
}

// export applies the Peer for us-east, and waits until the gateway takes its tokens.
func (eu euWest) export(us platform) {
	us.t.Helper()
	var discovery struct{ Issuer string }
	must(us.t, json.Unmarshal([]byte(us.Kubectl("get", "--raw", "/.well-known/openid-configuration")), &discovery))
	eu.Apply(strings.NewReplacer(
		"issuer: https://oidc.us.example.com", "issuer: "+discovery.Issuer,
		"jwksURI: https://oidc.us.example.com/keys", fmt.Sprintf("jwks: %q", us.Kubectl("get", "--raw", "/openid/v1/jwks")),
	).Replace(markdown.Example(us.t, movingPage, "export: [rbac]")))
	eu.await(http.StatusOK, protectedURL, us.Token("shop", "default", rbacAudience))
}

func onlyGrantedPodsGetThrough(us platform, eu euWest, replicas []string) {
	us.t.Log("while rbac is open, a pod of any namespace gets through")
	began := time.Now()
	us.runCallers(eu, "team-a", "1")
	us.AwaitLog("team-a", "deploy/checkout", fromEUWest)

	us.t.Log("once eu-west makes it Granted, only the pods of the namespace that us-east grants it to do")
	us.Apply(shopsGrant)
	us.Wait("default", "catalogpolicy/shop", "condition=Ready")
	eu.Kubectl("annotate", "-n", "platform", "clowdapp/rbac", "depbroker.dev/scope=Granted")
	us.AwaitLog("team-a", "deploy/checkout", "403 Forbidden")
	us.wantCalls(replicas, began, fromEUWest)

	us.t.Log("and without the grant, they don't")
	us.Kubectl("delete", "catalogpolicy/shop")
	for _, pod := range replicas {
		us.AwaitLog("shop", pod, "403 Forbidden")
	}
}
