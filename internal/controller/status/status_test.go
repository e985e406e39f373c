package status

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/test/controllertest"
)

func TestAppSaysWhatBecameOfIt(t *testing.T) {
	t.Parallel()
	const state = `{.status.conditions[?(@.type=="Ready")].reason} {.status.conditions[0].observedGeneration}`
	p := controllertest.Start(t)
	p.InstallLoose(cluster.ClowdApp)
	p.Run(Controllers()...)
	p.App("rbac", 8000, "scop: Granted")
	p.Want("Rejected 1", "app/rbac", state)
	p.App("rbac", 8000, "")
	p.Want("Accepted 2", "app/rbac", state)
	p.App("rbac", 8000, "scop: Granted")
	p.Want("ChangeRejected 3", "app/rbac", state)

	// Once it is exported, it names what it lacks, hidden or absent.
	const lacks = `{.status.conditions[?(@.type=="DependenciesMissing")].message}`
	const sentence = "The app is exported, and this namespace's catalog lacks its dependencies: %s. Ask the platform team to import or grant them."
	p.App("hidden", 8000, "scope: Granted")
	p.App("rbac", 8000, "routing: {hostname: rbac.example.com}, dependencies: [absent, hidden], optionalDependencies: [extra]")
	p.Want("Accepted 4", "app/rbac", state+lacks)
	p.Apply("---\n{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: us-east}, spec: {export: [rbac]}}")
	p.Want(fmt.Sprintf(sentence, "absent, extra (optional), hidden"), "app/rbac", lacks)
	p.App("hidden", 8000, "")
	p.Want(fmt.Sprintf(sentence, "absent, extra (optional)"), "app/rbac", lacks)
	p.Kubectl("delete", "peer/us-east")
	p.Want("Accepted 4", "app/rbac", state+lacks)

	// A ClowdApp's status is Clowder's, so it gets an Event.
	p.Apply(`---
{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: us-east}, spec: {export: [sources]}}
---
apiVersion: cloud.redhat.com/v1alpha1
kind: ClowdApp
metadata: {name: sources, annotations: {depbroker.dev/hostname: sources.example.com}}
spec: {envName: prod, optionalDependencies: [extra, hidden], deployments: [{name: api, webServices: {public: {enabled: true, apiPath: sources}}}]}`)
	const events = "events.events.k8s.io --field-selector=reason=DependenciesMissing"
	p.Want(fmt.Sprintf(sentence, "extra (optional)"), events, "{.items[*].note}")
	p.App("hidden", 8000, "scope: Granted")
	p.Want(fmt.Sprintf(sentence, "extra (optional), hidden (optional)"), events, "{.items[1:].note}")
}

func TestEditReachesNoOtherApp(t *testing.T) {
	t.Parallel()
	const generation = "{.status.conditions[0].observedGeneration}"
	p := controllertest.Start(t)
	c := controllerFor(cluster.App, controller.RepeatEvents)
	var reached sync.Map
	start := c.Start
	c.Start = func(env *controller.Env) controller.Reconciler {
		reconcile := start(env)
		return func(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
			reached.Store(key.Name, true)
			return reconcile(ctx, s, key)
		}
	}
	p.Run(c)
	p.App("other", 8000, "")
	p.Want("1", "app/other", generation)
	for i := range 3 {
		reached.Clear() // only the last edit counts, when the other's own write is long past
		p.App("edited", 8000+i, "")
		p.Want(strconv.Itoa(i+1), "app/edited", generation)
	}
	_, edited := reached.Load("edited")
	if _, other := reached.Load("other"); other || !edited {
		t.Errorf("looked at the edited app: %t; the other: %t", edited, other)
	}
}

func TestAppSaysWhenItsServiceIsMissing(t *testing.T) {
	t.Parallel()
	const reasons = `{.status.conditions[?(@.type=="Ready")].reason} {.status.conditions[?(@.type=="ServiceMissing")].reason}`
	p := controllertest.Start(t)
	p.Run(Controllers()...)
	p.App("rbac", 8000, "")
	p.Want("Accepted NoSuchService", "app/rbac", reasons)
	for _, step := range [][2]string{{"80", "Accepted NoSuchPort"}, {"8000", "Accepted "}} {
		p.Apply("---\n{apiVersion: v1, kind: Service, metadata: {name: rbac-api}, spec: {ports: [{port: " + step[0] + "}]}}")
		p.Want(step[1], "app/rbac", reasons)
	}
	p.Kubectl("delete", "service/rbac-api")
	p.Want("Accepted NoSuchService", "app/rbac", reasons)

	// A headless Service's name leads to its pods.
	for _, step := range [][2]string{
		{"port: 80, targetPort: 8000", "Accepted "},
		{"port: 8000, targetPort: 80", "Accepted NoSuchPort"},
		{"port: 80, targetPort: web", "Accepted "},
	} {
		p.Apply("---\n{apiVersion: v1, kind: Service, metadata: {name: rbac-api}, spec: {clusterIP: None, ports: [{" + step[0] + "}]}}")
		p.Want(step[1], "app/rbac", reasons)
	}
}

func TestEventComesBackAfterItHasExpired(t *testing.T) {
	t.Parallel()
	const events = "events.events.k8s.io --field-selector=reportingController=depbroker.dev/depbroker"
	p := controllertest.Start(t)
	p.Run(controllerFor(cluster.Service, 5*time.Second))
	p.Apply("---\n{apiVersion: v1, kind: Service, metadata: {name: dns, labels: {depbroker.dev/app: dns}}, spec: {ports: [{port: 53, protocol: UDP}]}}")
	p.Want("Rejected", events, "{.items[*].reason}")
	p.Kubectl("delete", "events", "--all", "--wait=false")
	p.Want("Rejected", events, "{.items[*].reason}")
}
