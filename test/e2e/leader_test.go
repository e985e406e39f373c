//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

// On the oldest API server, which also shows that it takes the chart.
func TestEveryReplicaServesAndOneWrites(t *testing.T) {
	w, database := &watched{Cluster: cluster.Start(t, cluster.Old), t: t}, pgtest.Start(t)
	w.InstallLooseCRD("servicecatalog.k8s.io/v1beta1", "ServiceInstance", "Namespaced")
	w.InstallLooseCRD("servicecatalog.k8s.io/v1beta1", "ServiceBinding", "Namespaced")
	w.InstallLooseCRD("gateway.networking.k8s.io/v1", "HTTPRoute", "Namespaced")
	release := w.Install("platform", threeReplicas+"refreshSecrets: true\napplyRoutes: true")
	w.Kubectl("create", "secret", "generic", "db", "-n", "platform", "--from-literal=uri="+database.NewDatabase())
	replica := release.Replica()
	replica.Serve().Stop() // a pod's first start needs the API server, for its key
	first, startSecond := release.Serve(), replica.Prepare()
	w.serve(first)
	w.app("platform", "rbac", 8000, "")
	w.wantPlans("default", "rbac/api")
	w.bindAsServiceCatalog("rbac/api")
	w.wantMoveWritten(8001)

	// The first replica loses the Lease, and the second loses the database before
	// it has a catalog. No object changes, so nothing prompts either to try again.
	w.StopAPIServer()
	second := startSecond()
	database.Crash()
	w.wantLog("writing to the cluster stopped")
	w.wantProbe(http.StatusOK)
	w.StartAPIServer()
	second.Await("its catalog to wait", func() bool { return strings.Contains(second.Logs(), "the catalog waits for the store") })
	database.Resume()
	second.AwaitReady()
	first.Await("a second term", func() bool { return terms(first) == 2 })
	w.wantMoveWritten(8002)

	w.serve(second)
	w.wantURI("default", "rbac/api", "http://rbac-api.platform.svc:8002")
	if terms(second) > 0 {
		t.Error("both replicas lead")
	}
	holder := []string{"get", "lease/depbroker", "-n", "platform", "-o=jsonpath={.spec.holderIdentity}"}
	before := w.Kubectl(holder...)
	first.Stop()
	if w.Kubectl(holder...) == before {
		t.Error("the Lease was not released")
	}
	w.wantMoveWritten(8003)
}

func terms(b *harness.Broker) int {
	return strings.Count(b.Logs(), "refreshing service-catalog's Secrets")
}

// bindAsServiceCatalog leaves a binding, and its objects named "b", in the
// namespace default.
func (w *watched) bindAsServiceCatalog(name string) {
	w.t.Helper()
	plan := w.client("default").Plan(name)
	w.client("default").Depend("b", plan, "")
	const object = "{apiVersion: servicecatalog.k8s.io/v1beta1, kind: %s, metadata: {name: b}, spec: {externalID: b, %s: {name: %q}}}\n"
	w.apply(fmt.Sprintf(object+"---\n"+object, "ServiceInstance", "serviceClassRef", plan.ServiceID, "ServiceBinding", "instanceRef", "b"))
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: b, ownerReferences: [
		{apiVersion: servicecatalog.k8s.io/v1beta1, kind: ServiceBinding, name: b, uid: %s, controller: true}]}}`,
		w.Kubectl("get", "servicebinding/b", "-o=jsonpath={.metadata.uid}")))
}

// wantMoveWritten moves rbac to a port, and waits for each kind of write that follows.
func (w *watched) wantMoveWritten(port int) {
	w.t.Helper()
	w.app("platform", "rbac", port, "routing: {hostname: rbac.example.com}")
	w.wantReady("platform", "app/rbac", "True Accepted", "")
	want := fmt.Sprintf("%d http://rbac-api.platform.svc:%[1]d", port)
	w.await("a route and a Secret with "+want, func() (any, bool) {
		route := w.Kubectl("get", "httproutes", "-n", "platform", "-o=jsonpath={.items[*].spec.rules[0].backendRefs[0].port}")
		got := route + " " + w.Secret("default", "b")["uri"]
		return got, got == want
	})
}
