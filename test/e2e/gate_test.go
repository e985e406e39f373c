//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

// No broker runs here. The test writes the rules, and the gate has the chart's rights.
func TestGateFollowsItsRulesThroughAnOutageAndARestore(t *testing.T) {
	c := cluster.Start(t, cluster.Current)
	w := &watched{Cluster: c, t: t, release: c.Install("platform", gateOn)}
	var deployment appsv1.Deployment
	c.Get(&deployment, "deployment", gateName, "-n", "platform")
	pod := deployment.Spec.Template.Spec
	checkPodIsRestricted(t, c, w.release, pod)
	checkBrokerMayWriteOnlyTheGatesRules(w)

	c.CreateNamespaces("shop", "bank")
	tokens := map[string]string{}
	for _, namespace := range []string{"shop", "bank"} {
		c.Kubectl("create", "serviceaccount", "web", "-n", namespace)
		tokens[namespace] = c.Token(namespace, "web", callers.Audience("rbac"))
	}
	api, keys := c.Client(), c.Kubectl("get", "--raw", "/openid/v1/jwks")
	rules := func(in, admitted string) client.Object {
		issuer := callers.Issuer{Name: c.URL, Keys: keys, Namespaces: []string{admitted}}
		return callers.Rules{Namespace: "auth", App: "rbac", Issuers: callers.Allowed{issuer}}.ConfigMap(in)
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	workspace, args := w.release.As(pod.ServiceAccountName), slices.Concat(pod.Containers[0].Args, []string{"--listen=127.0.0.1:0"})
	status := func(gate *harness.Broker, namespace string) int {
		proxy := gate.Anonymous()
		proxy.Header.Set("Authorization", "Bearer "+tokens[namespace])
		return proxy.Do(http.MethodGet, "/check/auth/rbac", nil).Status
	}
	want := func(what string, gate *harness.Broker, shop, bank int) {
		t.Helper()
		w.await(what, func() (any, bool) {
			got := [2]int{status(gate, "shop"), status(gate, "bank")}
			return got, got == [2]int{shop, bank}
		})
	}

	must(api.Create(t.Context(), rules("platform", "shop")))
	must(api.Create(t.Context(), rules("bank", "bank")))
	first := workspace.StartBroker(args...)
	want("the rules of the gate's namespace", first, 200, 403)
	other := harness.New(t)
	other.Env = append(other.Env, "KUBECONFIG="+c.Kubeconfig)
	elsewhere := other.StartBroker(append(args, "--namespace=bank")...)
	want("the rules of --namespace", elsewhere, 403, 200)
	elsewhere.Stop()

	goBack := c.Checkpoint()
	must(api.Update(t.Context(), rules("platform", "bank")))
	want("changed rules", first, 403, 200)

	c.StopAPIServer()
	first.Await("the outage to be seen", func() bool { return strings.Contains(first.Logs(), "the cluster cannot be read") })
	second := workspace.StartBroker(args...)
	want("the last rules in an outage", first, 403, 200)
	want("a new gate to have none", second, 503, 503)
	c.StartAPIServer()
	want("the new gate to get them", second, 403, 200)

	goBack()
	want("the restored rules", first, 200, 403)
	c.Kubectl("label", "configmap", callers.RulesName("rbac"), "-n", "platform", callers.RulesLabel+"-")
	want("rules without their label to be dropped", first, 401, 401)
	if logs := first.Logs(); strings.Contains(logs, tokens["shop"]) {
		t.Errorf("a token is in the log:\n%s", logs)
	}
}
