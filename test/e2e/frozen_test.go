//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/pgtest"
)

func TestLeaderThatWakesAfterItsLeaseWritesNothing(t *testing.T) {
	const dependencies = 20
	w, database := &watched{Cluster: cluster.Start(t, cluster.Current), t: t}, pgtest.Start(t)
	release, url := w.Install("platform", threeReplicas+"dependencies: {enabled: true}"), database.NewDatabase()
	w.Kubectl("create", "secret", "generic", "db", "-n", "platform", "--from-literal=uri="+url)
	first := release.Serve()
	w.serve(first)
	var objects strings.Builder
	for i := range dependencies {
		fmt.Fprintf(&objects, "{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: d%d}, spec: {app: rbac}}\n---\n", i)
	}
	move := func(port int) {
		w.app("platform", "rbac", port, "")
		w.await(fmt.Sprint("every Dependency to have the port ", port), func() (any, bool) {
			got := w.Kubectl("get", "dependencies", "-o=jsonpath={.items[*].status.uri}")
			return got, strings.Count(got, fmt.Sprint(":", port)) == dependencies
		})
	}
	written := func() (versions string) {
		var secrets corev1.SecretList
		w.Get(&secrets, "secrets")
		for _, secret := range secrets.Items {
			versions += secret.ResourceVersion + " "
		}
		return versions + w.Kubectl("get", "lease/depbroker", "-n", "platform", "-o=jsonpath={.spec.holderIdentity} {.spec.leaseTransitions}") +
			" " + database.Value(url, "SELECT md5(string_agg(body, '' ORDER BY instance)) FROM depbroker_bindings")
	}
	w.apply(objects.String())
	move(8000)
	release.Replica().Serve()

	wake := first.Freeze()
	move(8001)
	move(8002)
	before := written()
	wake()
	w.wantLog("writing to the cluster stopped")
	if after := written(); after != before {
		t.Errorf("the versions of the Secrets, the Lease's holder and the bindings went from\n%s to\n%s", before, after)
	}
}
