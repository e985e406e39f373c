//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/need"
)

// BenchmarkRefresh1000Secrets times an App's edit until the last Secret has
// followed it. It makes the objects that service-catalog would, since that has no
// part in a refresh.
func BenchmarkRefresh1000Secrets(b *testing.B) {
	const (
		secrets = 1000
		object  = "---\n{apiVersion: %s, kind: %s, metadata: {namespace: platform, name: %s}, %s}\n"
		svcat   = "servicecatalog.k8s.io/v1beta1"
	)
	c := cluster.Start(b, cluster.Old)
	c.InstallCRDs(need.Shared(b, "specs/service-catalog/crds-v1beta1"))
	release := c.Install("platform", "refreshSecrets: true")
	listenOn := func(port int) {
		c.Apply(fmt.Sprintf(object, "depbroker.dev/v1", "App", "rbac", fmt.Sprintf("spec: {deployments: [{name: api, public: {port: %d}}]}", port)))
	}
	listenOn(8000)
	broker := release.Serve()
	client := broker.Client("platform")
	plan := client.Plan("rbac/api")

	var objects strings.Builder
	client.Provision("i", plan, nil).Want(http.StatusCreated)
	fmt.Fprintf(&objects, object, svcat, "ServiceInstance", "i", "spec: {externalID: i, serviceClassRef: {name: "+plan.ServiceID+"}}")
	for i := range secrets {
		name := fmt.Sprint("b", i)
		client.Bind("i", name, plan, nil).Want(http.StatusCreated)
		fmt.Fprintf(&objects, object, svcat, "ServiceBinding", name, "spec: {instanceRef: {name: i}, externalID: "+name+"}")
	}
	c.Apply(objects.String(), "--server-side")
	objects.Reset()
	for line := range strings.Lines(c.Kubectl("get", "servicebindings", "-n", "platform", "-o", `jsonpath={range .items[*]}{.metadata.name} {.metadata.uid}{"\n"}{end}`)) {
		name, uid, _ := strings.Cut(strings.TrimSpace(line), " ")
		owner := fmt.Sprintf(", ownerReferences: [{apiVersion: %s, kind: ServiceBinding, name: %s, uid: %s, controller: true}]", svcat, name, uid)
		fmt.Fprintf(&objects, object, "v1", "Secret", name+owner, "type: Opaque")
	}
	c.Apply(objects.String(), "--server-side")

	for edits := 1; b.Loop(); edits++ {
		listenOn(8000 + edits)
		broker.Await("every Secret to follow", func() bool {
			time.Sleep(50 * time.Millisecond) // reading the log is not free
			return strings.Count(broker.Logs(), "refreshed a Secret") >= edits*secrets
		})
		if got, want := c.Secret("platform", "b999")["uri"], fmt.Sprint("http://rbac-api.platform.svc:", 8000+edits); got != want {
			b.Fatalf("the Secret has %s, want %s", got, want)
		}
	}
	used := broker.BusyUntilIdle()
	c.Apply(fmt.Sprintf(object, "depbroker.dev/v1", "App", "unused", "spec: {}"))
	b.ReportMetric((broker.BusyUntilIdle() - used).Seconds(), "cpu-s/unrelated-edit")
}
