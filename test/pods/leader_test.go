//go:build pods

package pods

import (
	"path/filepath"
	"strings"

	"github.com/depbroker/depbroker/test/need"
	"github.com/depbroker/depbroker/test/node"
)

func killedLeaderLosesNoRoll(p platform) {
	startPostgreSQL(p)
	// The leader rolls one Deployment and must then wait a minute, so it is sure to die between the two.
	p.Write("values.yaml", "{dependencies: {enabled: true}, restartsPerMinute: 1, backup: {existingClaim: backups, keep: 1}, "+onPostgreSQL+"}")
	p.run(productionPage, "generic broker-db")
	p.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
	p.t.Log("the new, empty store is filled from the Dependency, and that rolls nothing")
	p.Await("the Dependency's records", func() bool {
		return strings.Contains(p.shell("depbroker dependents ledger || true"), "Dependency ledger")
	})
	p.Wait("shop", "dependency/ledger", "jsonpath={.status.pods}=2/2")
	p.wantRolls("shop", map[string]int{"first": 0, "second": 0})

	p.t.Log("the leader is killed between two rolls, and each Deployment rolls once")
	p.offerAt(9000, "ledger")
	rolled := func() int {
		rolls := p.rolls("shop")
		return rolls["first"] + rolls["second"]
	}
	p.Await("the first roll", func() bool { return rolled() > 0 })
	holder := p.Kubectl("get", "-n", "platform", "lease/depbroker", "-o", "jsonpath={.spec.holderIdentity}")
	leader, _, _ := strings.Cut(holder, "_")
	p.Kill("platform", leader)
	if got := rolled(); got != 1 {
		p.t.Fatalf("the leader died after %d rolls, want 1", got)
	}
	p.awaitEnvironment("first", 9000, "ledger")
	p.awaitEnvironment("second", 9000, "ledger")
	p.wantRolls("shop", map[string]int{"first": 1, "second": 1})
}

const onPostgreSQL = "replicas: 3, database: {existingSecret: broker-db}"

// startPostgreSQL runs one on the node, as the docs' db.platform.svc.
func startPostgreSQL(p platform) {
	p.t.Helper()
	// Debian keeps the server's programs off PATH.
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb, err := filepath.EvalSymlinks(need.Program(p.t, append([]string{"initdb"}, debian...)...))
	must(p.t, err)
	bin := filepath.Dir(initdb)
	p.Daemon("sh", "-ec", `install -d -o nobody /run/postgres; cd /run/postgres
run="setpriv --reuid=nobody --regid=nogroup --clear-groups"
$run "$0/initdb" -D . --no-sync --no-locale --encoding=UTF8 --username=depbroker
echo 'host all all samenet trust' >pg_hba.conf
echo 'CREATE DATABASE depbroker' | $run "$0/postgres" --single -D . postgres
exec $run "$0/postgres" -D . -k '' -h `+node.IP, bin)
	p.Apply(`
apiVersion: v1
kind: Service
metadata: {name: db, namespace: platform}
spec: {ports: [{port: 5432}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: db, namespace: platform, labels: {kubernetes.io/service-name: db}}
addressType: IPv4
ports: [{name: "", port: 5432}]
endpoints: [{addresses: [` + node.IP + `]}]
`)
	p.Env = append(p.Env, "PASSWORD=unused")
	p.Await("PostgreSQL", func() bool { return p.Exec(filepath.Join(bin, "pg_isready"), "-h", node.IP).Status == 0 })
}
