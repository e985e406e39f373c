package restarts

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

// A platform has no controller manager, so it makes each workload's pod itself.
type platform struct {
	*controllertest.Platform
	t *testing.T
}

// depend returns once the Dependency, which is named after its app, has its first Secret.
func (p platform) depend(namespace, app string, restart bool) {
	p.t.Helper()
	p.Must(cluster.ApplyYAML(p.t.Context(), p.API, fmt.Sprintf("{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {namespace: %s, name: %s}, spec: {restart: %t}}", namespace, app, restart)))
	p.Want("1", "-n "+namespace+" dependency "+app, "{.status.binding.revision}")
}

// workload makes one that takes the apps' Secrets as environment, and a running pod of it.
func (p platform) workload(kind, namespace, name, more string, apps ...string) *unstructured.Unstructured {
	p.t.Helper()
	var from []string
	for _, app := range apps {
		from = append(from, "{secretRef: {name: "+app+"-binding}}")
	}
	pod := fmt.Sprintf("{containers: [{name: c, image: web, envFrom: [%s]}]}", strings.Join(from, ", "))
	spec := fmt.Sprintf("selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[1]s}}, spec: %s}", name, pod)
	const object = "{apiVersion: apps/v1, kind: %s, metadata: {namespace: %s, name: %s, ownerReferences: [%s]}, spec: {%s, %s}}"
	owned := func(kind string, by client.Object) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, name: %s, uid: %q, controller: true}", kind, by.GetName(), by.GetUID())
	}
	w := &unstructured.Unstructured{}
	p.Create(w, object, kind, namespace, name, "", spec, more)
	owner := owned(kind, w)
	if kind == "Deployment" {
		set := &appsv1.ReplicaSet{}
		p.Create(set, object, "ReplicaSet", namespace, name, owner, spec, "")
		owner = owned("ReplicaSet", set)
	}
	running := &corev1.Pod{}
	p.Create(running, "{metadata: {namespace: %s, name: %s, labels: {pod-template-hash: a}, ownerReferences: [%s]}, spec: %s}", namespace, name, owner, pod)
	p.SetRunning(running, true)
	return w
}

// rolled says when a workload's template was last annotated, or gives the zero time.
func (p platform) rolled(w *unstructured.Unstructured) time.Time {
	p.t.Helper()
	p.Must(p.API.Get(p.t.Context(), client.ObjectKeyFromObject(w), w))
	annotations, _, _ := unstructured.NestedStringMap(w.Object, "spec", "template", "metadata", "annotations")
	return pods.MarkIn(annotations).At
}

func (p platform) awaitRoll(w *unstructured.Unstructured, after time.Time) (at time.Time) {
	p.t.Helper()
	harness.Eventually(p.t, w.GetName()+" to be rolled", func() bool {
		at = p.rolled(w)
		return at.After(after)
	})
	return at
}

// wantEdits counts by the generation, which each change to the spec raises.
func (p platform) wantEdits(want int64, workloads ...*unstructured.Unstructured) {
	p.t.Helper()
	for _, w := range workloads {
		if p.rolled(w); w.GetGeneration()-1 != want {
			p.t.Errorf("%s was changed %d times, want %d", w.GetName(), w.GetGeneration()-1, want)
		}
	}
}

func (p platform) patch(w *unstructured.Unstructured, format string, args ...any) {
	p.t.Helper()
	p.Must(p.API.Patch(p.t.Context(), w, client.RawPatch("application/merge-patch+json", fmt.Appendf(nil, format, args...))))
}

// The cases share an API server, which is slow to start.
func TestRestarts(t *testing.T) {
	shared := controllertest.Start(t)
	for name, test := range map[string]func(platform){
		"each kind rolls once":  eachKindRollsOnce,
		"namespaces take turns": namespacesTakeTurns,
		"a merged file rolls":   mergedFileRolls,
		"a move back rolls":     moveBackDoesNotRest,
		"leaders change":        leadersChange,
	} {
		t.Run(name, func(t *testing.T) { test(platform{shared.For(t), t}) })
	}
}

func moveBackDoesNotRest(p platform) {
	p.Run(dependencies.Controller(dependencies.Options{CountPods: true}), Controller(6000))
	p.Namespace("back")
	p.App("orders", 8000, "")
	p.depend("back", "orders", true)
	w := p.workload("Deployment", "back", "web", "", "orders")
	offer, err := peers.ReadOffer(strings.NewReader(`{"apiVersion": "depbroker.dev/v1", "kind": "AppList", "items": [{"apiVersion": "depbroker.dev/v1", "kind": "App",
		"metadata": {"name": "orders"}, "spec": {"routing": {"hostname": "orders.eu.example.com"}, "deployments": [{"name": "api", "hostname": "orders.eu.example.com", "public": {"tlsPort": 443}}]}}]}`))
	p.Must(err)
	p.Must(p.Broker.PeerNotes.SaveContact(p.t.Context(), "eu", peers.Contact{}, offer))
	const remote = `---
{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: eu}, spec: {import: {url: "https://depbroker.eu.example.com/peers/us", secretName: eu,
  apps: [orders], hostnames: ["*.eu.example.com"], serves: {orders: [%s]}}}}`
	p.Apply(fmt.Sprintf(remote, `"*"`))
	away := p.awaitRoll(w, time.Time{})
	p.Apply(fmt.Sprintf(remote, ""))
	if gap := p.awaitRoll(w, away).Sub(away); gap >= rest {
		p.t.Errorf("the move back was rolled %s after the move", gap)
	}
}

func mergedFileRolls(p platform) {
	p.Run(dependencies.Controller(dependencies.Options{CountPods: true}), Controller(6000))
	p.Namespace("merged")
	p.App("till", 8000, "")
	const input = `{apiVersion: v1, kind: Secret, metadata: {namespace: merged, name: clowder}, stringData: {cdappconfig.json: '{"database": %d}'}}`
	p.Must(cluster.ApplyYAML(p.t.Context(), p.API, fmt.Sprintf(input, 1)))
	p.Must(cluster.ApplyYAML(p.t.Context(), p.API, `{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {namespace: merged, name: config},
  spec: {app: dependency-bundle, consumer: web, dependencies: [till], mergeSecret: clowder, restart: true}}`))
	p.Want("1", "-n merged dependency config", "{.status.binding.revision}")
	w := p.workload("Deployment", "merged", "web", "", "config")
	p.Must(cluster.ApplyYAML(p.t.Context(), p.API, fmt.Sprintf(input, 2)))
	p.awaitRoll(w, time.Time{})
	p.Want("2 0/1 Restarting", "-n merged dependency config", `{.status.binding.revision} {.status.pods} {.status.conditions[?(@.type=="PodsCurrent")].reason}`)
	p.wantEdits(1, w)
}

func eachKindRollsOnce(p platform) {
	p.Run(dependencies.Controller(dependencies.Options{CountPods: true}), Controller(6000))
	p.Namespace("shop")
	for app, restart := range map[string]bool{"rbac": true, "stock": true, "quiet": false} {
		p.App(app, 8000, "")
		p.depend("shop", app, restart)
	}
	var rolling []*unstructured.Unstructured
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		rolling = append(rolling, p.workload(kind, "shop", strings.ToLower(kind), "", "rbac", "stock"))
	}
	paused := p.workload("Deployment", "shop", "paused", "paused: true", "rbac")
	unasked := p.workload("Deployment", "shop", "unasked", "", "quiet")
	tired, last := p.workload("Deployment", "shop", "tired", "", "rbac"), time.Now().Add(5*time.Second-rest).Truncate(time.Millisecond)
	p.patch(tired, `{"spec": {"template": {"metadata": {"annotations": {%q: %q}}}}}`, controller.HashAnnotation, pods.Mark{Hash: "old", Step: pods.Roll, At: last})
	p.wantEdits(0, rolling...)

	const app = "---\n{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: %s}, spec: {deployments: [{name: api, public: {port: 8001}}]}}\n"
	p.Apply(fmt.Sprintf(app+app+app, "quiet", "rbac", "stock"))
	for _, w := range rolling {
		p.awaitRoll(w, time.Time{})
	}
	if gap := p.awaitRoll(tired, last).Sub(last); gap < rest {
		p.t.Errorf("a workload was rolled again after %s", gap)
	}
	p.wantEdits(1, rolling...)
	p.wantEdits(0, paused, unasked)
	if !slices.ContainsFunc(rolling[0].GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == controller.FieldOwner }) {
		p.t.Errorf("the field managers are %v", rolling[0].GetManagedFields())
	}

	p.patch(paused, `{"spec": {"paused": false}}`)
	p.awaitRoll(paused, time.Time{})
}

func namespacesTakeTurns(p platform) {
	const perMinute = 120
	p.Run(dependencies.Controller(dependencies.Options{CountPods: true}), Controller(perMinute))
	p.App("ledger", 8000, "")
	var all []*unstructured.Unstructured
	for _, namespace := range []string{"large", "small"} {
		p.Namespace(namespace)
		p.depend(namespace, "ledger", true)
	}
	for i := range 7 {
		all = append(all, p.workload("StatefulSet", "large", fmt.Sprint("web-", i), "", "ledger"))
	}
	small := p.workload("StatefulSet", "small", "web", "", "ledger")
	changed := time.Now()
	p.App("ledger", 8001, "")

	var latest time.Time
	for _, w := range all {
		latest = slices.MaxFunc([]time.Time{latest, p.awaitRoll(w, time.Time{})}, time.Time.Compare)
	}
	if p.awaitRoll(small, time.Time{}).After(latest) {
		p.t.Error("the small namespace waited for all of the large one")
	}
	if least := together + time.Duration(len(all))*time.Minute/perMinute; latest.Sub(changed) < least {
		p.t.Errorf("all were rolled in %s, and the limit allows no less than %s", latest.Sub(changed), least)
	}
}

// Each leader does a part, as if it had been killed before the rest.
func leadersChange(p platform) {
	stop := p.Run(dependencies.Controller(dependencies.Options{CountPods: true}))
	p.Namespace("cart")
	for _, app := range []string{"tax", "prices"} {
		p.App(app, 8000, "")
		p.depend("cart", app, true)
	}
	both := p.workload("Deployment", "cart", "both", "", "tax", "prices")
	witness := p.workload("Deployment", "cart", "witness", "", "tax")
	p.App("tax", 8001, "")
	p.Want("2", "-n cart dependency tax", "{.status.binding.revision}")
	stop()
	p.App("prices", 8001, "")

	stop = p.Run(Controller(6000))
	p.awaitRoll(witness, time.Time{})
	stop()
	p.wantEdits(0, both) // its second Secret is yet to be written

	p.Run(dependencies.Controller(dependencies.Options{CountPods: true}), Controller(6000))
	p.awaitRoll(both, time.Time{})
	p.wantEdits(1, both, witness)
}
