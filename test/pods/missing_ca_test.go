//go:build pods

package pods

import (
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func TestMissingCAIsReportedAndTheBrokerServes(t *testing.T) {
	t.Parallel()
	p := install(t)
	const app = "apps.depbroker.dev/rbac"
	metrics := func() string {
		return p.TryKubectl("get", "--raw", "/api/v1/namespaces/platform/services/https:depbroker:https/proxy/metrics").Stdout
	}
	p.addConsumerImage()

	t.Log("with default values, the App and its consumers are told of the chart's value")
	p.offer("{tlsPort: 8443}")
	p.Wait("platform", app, "condition=CAMissing")
	p.apply(otherWaysPage, initContainerPod)
	p.AwaitLog("team-a", "pod/checkout", "clusterCA.configMap")
	p.Kubectl("delete", "-n", "team-a", "pod/checkout", "--wait=false")

	ca := harness.NewCA(t, "cluster")
	p.Kubectl("create", "configmap", "cluster-ca", "-n", "platform", "--from-literal=ca.crt="+ca.PEM)
	for _, typo := range []struct{ values, logged string }{
		{"clusterCA.configMap=clutser-ca", `\"clutser-ca\" not found`},
		{"clusterCA.configMap=cluster-ca,clusterCA.key=ca.pem", "the ConfigMap platform/cluster-ca has no key ca.pem"},
	} {
		t.Log("the broker serves, and reports, with", typo.values)
		p.Helm("upgrade", "depbroker", "charts/depbroker", "-n", "platform", "--reuse-values", "--set", typo.values, "--wait")
		p.awaitService()
		// The API server's proxy finds the new pod apart from kube-proxy, and may be later.
		p.Await("a failed reload", func() bool { return strings.Contains(metrics(), "\ndepbroker_reload_success 0\n") })
		mentions(t, "the log", p.Logs("platform", "deploy/depbroker"), typo.logged)
		mentions(t, "a binding that needs no CA", p.shell("depbroker bind rbac"), providerHost)
		mentions(t, "one that does", p.shell("depbroker bind rbac --mount-path /rbac 2>&1 || true"), "clusterCA.configMap")
		p.Wait("platform", app, "condition=CAMissing")
	}

	t.Log("it picks the CA up when it appears")
	p.Shell(`kubectl -n platform get configmap cluster-ca -o yaml | sed 's/ca\.crt:/ca.pem:/' | kubectl replace -f -`)
	p.Await("a good reload", func() bool { return strings.Contains(metrics(), "\ndepbroker_reload_success 1\n") })
	p.Await("CAMissing to clear", func() bool {
		return p.Kubectl("get", "-n", "platform", app, "-o", `jsonpath={.status.conditions[?(@.type=="CAMissing")].status}`) != "True"
	})
	mentions(t, "the binding", p.shell("depbroker bind rbac --mount-path /rbac"), "BEGIN CERTIFICATE")
}
