//go:build pods

package pods

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/node"
)

const unawareDependencies = `
apiVersion: depbroker.dev/v1
kind: Dependency
metadata: {name: clients, namespace: default}
spec:
  app: dependency-bundle
  consumer: clients
  restart: true
  keys:
    KV_ADDR: "{kv:host}:{kv:port}"
    DATABASE_URL: "{sql:scheme}://depbroker@{sql:host}:{sql:port}/depbroker"
    WEB: "{web:uri}"
    OTHERS: "{stock:uri} {prices:uri}"
---
apiVersion: depbroker.dev/v1
kind: Dependency
metadata: {name: proxy, namespace: default}
spec:
  app: web
  restart: true
  keys:
    routes.yaml: |
      http:
        routers: {all: {rule: "PathPrefix(` + "`/`" + `)", service: web}}
        services: {web: {loadBalancer: {passHostHeader: false, servers: [{url: "{uri}"}]}}}
`

const unawareWorkload = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, namespace: default}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 0
      securityContext: {runAsUser: 0} # to read the machine's programs, whatever their modes
      containers:
        - name: app
          image: report:1.0
          command: [sh, -c, %q]
          envFrom: [%s]
          volumeMounts: [{name: config, mountPath: /config}%s]
      volumes: [{name: config, secret: {secretName: %[1]s-binding}}%[5]s]
`

// serversIn gives each server on the node a labelled Service, on the server's own port plus some offset.
func serversIn(namespace string, offset int, apps ...string) string {
	servers := map[string]struct {
		name string
		port int
	}{"kv": {"grpc", 12379}, "sql": {"postgresql", 5432}, "web": {"http", 8000}, "stock": {"http", 8000}, "prices": {"http", 8000}}
	var yaml strings.Builder
	for _, app := range apps {
		fmt.Fprintf(&yaml, `---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s, namespace: %[2]s, labels: {depbroker.dev/app: %[1]s}}, spec: {ports: [{name: %[3]s, port: %[4]d}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: %[1]s, namespace: %[2]s, labels: {kubernetes.io/service-name: %[1]s}},
  addressType: IPv4, ports: [{name: %[3]s, port: %[5]d}], endpoints: [{addresses: [%[6]s]}]}
`, app, namespace, servers[app].name, servers[app].port+offset, servers[app].port, node.IP)
	}
	return yaml.String()
}

// The programs are etcdctl, psql, wget and Traefik, which know nothing of depbroker.
func programsFollowByTheirOwnKeys(p platform) {
	p.t.Log("programs that know nothing of depbroker follow their dependencies to another namespace and port")
	p.Helm("upgrade", "depbroker", "charts/depbroker", "-n", "platform", "--reuse-values", "--set", "publishers={platform,team-a}")
	p.addEnvironmentImage()
	startPostgreSQL(p)
	p.Daemon(p.Build("./test/pods/provider"))
	kv := "http://" + node.IP + ":12379"
	p.Daemon(cluster.Program(p.t, "etcd"), "--data-dir=kv", "--listen-client-urls="+kv, "--advertise-client-urls="+kv, "--listen-peer-urls=http://127.0.0.1:12380")
	p.Apply(serversIn("platform", 0, "kv", "sql", "web", "stock", "prices") + "---" + unawareDependencies)
	p.Wait("default", "dependency/clients", "condition=Ready")
	p.Wait("default", "dependency/proxy", "condition=Ready")

	etcdctl, traefik := resolved(p.t, cluster.Program(p.t, "etcdctl")), resolved(p.t, cluster.Program(p.t, "traefik"))
	psql, _ := filepath.Glob("/usr/lib/postgresql/*/bin/psql") // startPostgreSQL has found its folder
	mounts, volumes := fromHost(etcdctl, traefik)
	clients := fmt.Sprintf(`while :; do %s --endpoints=$KV_ADDR endpoint health 2>&1; %s $DATABASE_URL -c '\conninfo'; wget -qO- $WEB; echo; sleep 1; done`, etcdctl, psql[0])
	proxy := traefik + ` --providers.file.filename=/config/routes.yaml --entrypoints.web.address=:80 --global.checknewversion=false &
		while :; do wget -qO- http://127.0.0.1; echo; sleep 1; done`
	p.Apply(fmt.Sprintf(unawareWorkload, "clients", clients, "{secretRef: {name: clients-binding}}", mounts, volumes) +
		fmt.Sprintf(unawareWorkload, "proxy", proxy, "", mounts, volumes))
	await := func(namespace string, offset int) {
		web := fmt.Sprintf("rbac at web.%s.svc:%d", namespace, 8000+offset)
		p.AwaitLog("default", "deploy/clients", fmt.Sprintf("kv.%s.svc:%d is healthy", namespace, 12379+offset))
		p.AwaitLog("default", "deploy/clients", "sql."+namespace+".svc")
		p.AwaitLog("default", "deploy/clients", fmt.Sprintf(`at port "%d"`, 5432+offset))
		p.AwaitLog("default", "deploy/clients", web)
		p.AwaitLog("default", "deploy/proxy", web)
	}
	await("platform", 0)

	p.Apply(serversIn("team-a", 1, "kv", "sql", "web"))
	p.Kubectl("label", "-n", "platform", "service/kv", "service/sql", "service/web", "depbroker.dev/app-")
	await("team-a", 1)
	p.Wait("default", "dependency/clients", "condition=PodsCurrent")
	p.wantRolls("default", map[string]int{"clients": 1, "proxy": 1})
}

func resolved(tb testing.TB, program string) string {
	tb.Helper()
	path, err := filepath.EvalSymlinks(program)
	must(tb, err)
	return path
}

func TestAppsThatWereNotWrittenForIt(t *testing.T) {
	t.Parallel()
	p := platform{node.Start(t), t}
	p.installChart()
	programsFollowByTheirOwnKeys(p)
}
