package restarts

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

// Each case has a namespace and an app of its name.
func TestPodsThatAreBehind(t *testing.T) {
	shared := controllertest.Start(t)
	for name, test := range map[string]func(platform, string){
		"slow-write":    slowWrite,
		"applied-again": appliedAgain,
		"optional":      optionalSecret,
		"initializing":  initializing,
		"partition":     partition,
		"current":       currentPodsAreNotRolled,
		"other-broker":  anotherBrokerRollsNothing,
	} {
		t.Run(name, func(t *testing.T) {
			shared.Namespace(name)
			test(platform{shared.For(t), t}, name)
		})
	}
}

func (p platform) runBroker() (stop func()) {
	return p.Run(dependencies.Controller(dependencies.Options{CountPods: true}), Controller(6000))
}

func (p platform) wantPods(name, want string) {
	p.t.Helper()
	p.Want(want, "-n "+name+" dependency "+name, `{.status.pods} {.status.conditions[?(@.type=="PodsCurrent")].reason}`)
}

// awaitSecond waits until the clock has passed so many whole seconds, which is all that a pod's times have.
func (p platform) awaitSecond(seconds int64) {
	from := time.Now().Unix()
	harness.Eventually(p.t, "a later second", func() bool { return time.Now().Unix() >= from+seconds })
}

// statefulSet makes one, and pods of it that have not started.
func (p platform) statefulSet(namespace, more, pod string, replicas int) (w *unstructured.Unstructured, all []*corev1.Pod) {
	p.t.Helper()
	w = &unstructured.Unstructured{}
	p.Create(w, "{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: %s, name: db}, spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: %s}, %s}}", namespace, pod, more)
	for i := range replicas {
		all = append(all, &corev1.Pod{})
		p.Create(all[i], "{metadata: {namespace: %s, name: db-%d, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: %q, controller: true}]}, spec: %s}", namespace, i, w.GetUID(), pod)
	}
	return w, all
}

func container(app string, optional bool) string {
	return fmt.Sprintf("{name: c, image: web, envFrom: [{secretRef: {name: %s-binding, optional: %t}}]}", app, optional)
}

// holdWrites installs a webhook that holds each update of a namespace's Secrets until release is called.
func (p platform) holdWrites(namespace string) (holding *atomic.Bool, release func()) {
	var probed atomic.Bool
	holding, released := &atomic.Bool{}, make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		probed.Store(true)
		if !*review.Request.DryRun {
			holding.Store(true)
			<-released
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review)
	}))
	release = sync.OnceFunc(func() { close(released) })
	p.t.Cleanup(server.Close)
	p.t.Cleanup(release)
	ca, _ := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	p.Create(&registrationv1.ValidatingWebhookConfiguration{}, `{metadata: {name: slow}, webhooks: [{name: slow.example.com, sideEffects: None, admissionReviewVersions: [v1],
  timeoutSeconds: 30, failurePolicy: Ignore, clientConfig: {url: %q, caBundle: %s}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}},
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [UPDATE]}]}]}`, server.URL, ca, namespace)
	harness.Eventually(p.t, "the webhook to be called", func() bool {
		p.Must(p.API.Update(p.t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: namespace + "-binding"}}, client.DryRunAll))
		return probed.Load()
	})
	return holding, release
}

func slowWrite(p platform, name string) {
	p.runBroker()
	p.App(name, 8000, "")
	p.depend(name, name, true)
	holding, release := p.holdWrites(name)
	p.App(name, 8001, "")
	harness.Eventually(p.t, "the broker to send the new values", holding.Load)
	p.awaitSecond(1)
	w := p.workload("Deployment", name, "web", "", name)
	release()
	p.wantPods(name, "0/1 Restarting")
	p.awaitRoll(w, time.Time{})
	p.wantEdits(1, w)
}

// wantOneRoll also has the pod fail a readiness probe, which must not make it current.
func (p platform) wantOneRoll(name string, w *unstructured.Unstructured, pod *corev1.Pod) {
	p.t.Helper()
	p.wantPods(name, "0/1 Restarting")
	p.SetRunning(pod, false)
	p.SetRunning(pod, true)
	p.awaitRoll(w, time.Time{})
	p.wantPods(name, "0/1 Restarting")
	p.wantEdits(1, w)
}

func appliedAgain(p platform, name string) {
	p.runBroker()
	p.App(name, 8000, "")
	p.depend(name, name, true)
	w, all := p.statefulSet(name, "", "{containers: ["+container(name, false)+"]}", 1)
	p.SetRunning(all[0], true)
	p.wantPods(name, "1/1 Current")
	p.Kubectl("delete", "-n", name, "dependency/"+name)
	p.awaitSecond(1)
	p.Kubectl("delete", "-n", name, "secret/"+name+"-binding") // as the garbage collector would
	p.App(name, 8001, "")
	harness.Eventually(p.t, "the new port", func() bool { return p.Broker.Rules().Catalog.Offering("", name).Local.Endpoints()[0].Port == 8001 })
	p.depend(name, name, true)
	p.wantOneRoll(name, w, all[0])
}

func optionalSecret(p platform, name string) {
	p.runBroker()
	p.Must(cluster.ApplyYAML(p.t.Context(), p.API, "{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {namespace: optional, name: optional}, spec: {restart: true}}"))
	w, all := p.statefulSet(name, "", "{containers: ["+container(name, true)+"]}", 1)
	p.SetRunning(all[0], true)
	p.App(name, 8000, "")
	p.wantOneRoll(name, w, all[0])
}

func initializing(p platform, name string) {
	p.runBroker()
	p.App(name, 8000, "")
	p.depend(name, name, true)
	w, all := p.statefulSet(name, "", "{containers: [{name: main, image: web}], initContainers: ["+container(name, false)+"]}", 2)
	p.SetInitializing(all[0])
	p.wantPods(name, "1/1 Current")
	p.App(name, 8001, "")
	p.wantPods(name, "0/1 Restarting")
	p.awaitRoll(w, time.Time{})

	p.SetRunning(all[0], true) // it keeps what its init container read
	p.SetInitializing(all[1])  // made before the change, and started after it
	p.wantPods(name, "1/2 Restarting")
}

func partition(p platform, name string) {
	p.runBroker()
	p.App(name, 8000, "")
	p.depend(name, name, true)
	_, all := p.statefulSet(name, "updateStrategy: {rollingUpdate: {partition: 2}}", "{containers: ["+container(name, false)+"]}", 3)
	for _, pod := range all {
		p.SetRunning(pod, true)
	}
	p.App(name, 8001, "")
	p.wantPods(name, "0/3 RestartNeeded")
	p.Want(`db-0, db-1: held back by the partition 2 of the StatefulSet db; lower spec.updateStrategy.rollingUpdate.partition, or delete them
db-2: wait for their workload's rollout; resume it if it is paused, or delete the pods if it uses OnDelete`,
		"-n partition dependency partition", `{.status.conditions[?(@.type=="PodsCurrent")].message}`)
}

// rollWitness changes another app, and waits for its roll. Any roll that was due has been done by then.
func (p platform) rollWitness(namespace string) {
	p.t.Helper()
	app := namespace + "-witness"
	p.App(app, 8000, "")
	p.depend(namespace, app, true)
	w := p.workload("Deployment", namespace, "witness", "", app)
	p.App(app, 8001, "")
	p.awaitRoll(w, time.Time{})
}

func currentPodsAreNotRolled(p platform, name string) {
	stop := p.runBroker()
	waited, all := p.statefulSet(name, "", "{containers: ["+container(name, false)+"]}", 1)
	early := p.workload("Deployment", name, "early", "", "older")
	p.awaitSecond(2)
	p.App(name, 8000, "")
	p.depend(name, name, true)
	p.SetRunning(all[0], true)
	p.wantPods(name, "1/1 Current")

	// Release 0.2.0 left this Dependency's pod behind, and wrote neither of these fields.
	p.App("older", 8000, "")
	p.depend(name, "older", false)
	stop()
	p.Kubectl("patch", "-n", name, "dependency/older", "--subresource=status", "--type=merge", `--patch={"status": {"writtenAt": null, "broker": null}}`)
	p.Kubectl("annotate", "-n", name, "secret/older-binding", controller.BrokerAnnotation+"-")
	p.depend(name, "older", true)

	p.Kubectl("delete", "-n", name, "secret/"+name+"-binding")
	p.runBroker()
	p.Want("1", "-n "+name+" secret "+name+"-binding", `{.metadata.annotations.depbroker\.dev/revision}`)
	p.rollWitness(name)
	p.wantPods(name, "1/1 Current")
	p.Want("0/1 RestartNeeded", "-n "+name+" dependency older", `{.status.pods} {.status.conditions[?(@.type=="PodsCurrent")].reason}`)
	p.wantEdits(0, waited, early)
}

func anotherBrokerRollsNothing(p platform, name string) {
	stop := p.RunAs("other", dependencies.Controller(dependencies.Options{CountPods: true}))
	p.App(name, 8000, "")
	p.depend(name, name, true)
	w := p.workload("Deployment", name, "web", "", name)
	p.App(name, 8001, "")
	p.wantPods(name, "0/1 Restarting")
	stop()
	p.runBroker()
	p.rollWitness(name)
	p.wantEdits(0, w)
}
