//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	kinds "github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/test/cluster"
)

// BenchmarkDependencies has 1,000 namespaces, or with -short 100. Each has ten
// Dependencies, of which one is on the app that is edited. Run it with -benchtime 1x.
func BenchmarkDependencies(b *testing.B) {
	const rounds = 3
	f := newFleet(b, 1000, dependenciesOn)
	f.serve()
	began := time.Now()
	f.each(f.dependencies(), func(i int) error {
		return f.api.Create(b.Context(), &v1.Dependency{ObjectMeta: f.dependency(i), Spec: v1.DependencySpec{Consumer: "shop"}})
	})
	f.awaitWrites(statusWrite, f.dependencies())
	f.awaitIdle()
	b.Logf("%d Dependencies were bound in %.0f s, with %v", f.dependencies(), time.Since(began).Seconds(), tally(f.takeRequests()))

	var followed, bare []float64
	for round := range rounds {
		followed = append(followed, f.follow(8001+round))
	}
	used := f.running.ProcessorTime()
	f.publish("unused", 8001)
	f.awaitWrites("patch apps/status", 1)
	f.awaitIdle()
	b.Logf("an edit that no Dependency follows took the broker %v of processor time", f.running.ProcessorTime()-used)
	f.stop()
	for round := range rounds {
		bare = append(bare, f.writeBare(9001+round))
	}
	b.Logf("%d Dependencies followed an edit in %.2f s, and a bare client made their writes in %.2f s", f.namespaces, followed, bare)
	b.ReportMetric(median(followed)/median(bare), "x-bare-client")

	f.each(2*f.dependencies(), func(i int) error { return f.runPod(f.dependency(i/2), i) })
	f.takeRequests()
	f.serve()
	f.awaitWrites(statusWrite, f.dependencies()) // each counts its pods
	f.awaitIdle()
	f.stop()
	without := f.restart("unused-1")
	b.ReportMetric(f.peakMiB, "peak-MiB")

	f.each(f.dependencies(), f.addEndpoints)
	b.ReportMetric(f.restart("unused-2")/without, "x-with-endpoints")
	b.ReportMetric(0, "ns/op")
}

const (
	statusWrite = "patch dependencies/status"
	secretWrite = "update secrets"
)

func editedURI(port int) string { return fmt.Sprint("http://edited-api.platform.svc:", port) }

// follow times an edit until the last Secret and status have been written.
func (f *fleet) follow(port int) (seconds float64) {
	began, used := time.Now(), f.running.ProcessorTime()
	f.publish("edited", port)
	f.awaitWrites(secretWrite, f.namespaces)
	f.awaitWrites(statusWrite, f.namespaces)
	seconds = time.Since(began).Seconds()
	f.awaitIdle()
	requests := f.takeRequests()
	f.b.Logf("an edit took the broker %v of processor time, and %v", f.running.ProcessorTime()-used, tally(requests))
	for _, r := range requests {
		if r.Verb != "get" && r.Verb != "list" && !strings.HasPrefix(r.ObjectRef.Name, "edited") {
			f.b.Fatalf("a write for what the edit did not change: %+v", r)
		}
	}
	dependencies, secrets := f.edited()
	for i := range dependencies {
		if status, secret := dependencies[i].Status.URI, string(secrets[i].Data["uri"]); status != editedURI(port) || secret != status {
			f.b.Fatalf("%s has %s in its status and %s in its Secret, want %s", dependencies[i].Namespace, status, secret, editedURI(port))
		}
	}
	return seconds
}

// edited reads the Dependencies on that app, and their Secrets in the same order.
func (f *fleet) edited() ([]v1.Dependency, []corev1.Secret) {
	var dependencies v1.DependencyList
	var secrets corev1.SecretList
	f.must(f.api.List(f.b.Context(), &dependencies, client.MatchingFields{"metadata.name": "edited"}))
	f.must(f.api.List(f.b.Context(), &secrets, client.MatchingFields{"metadata.name": "edited-binding"}))
	if len(dependencies.Items) != f.namespaces || len(secrets.Items) != f.namespaces {
		f.b.Fatalf("%d Dependencies and %d Secrets, want %d", len(dependencies.Items), len(secrets.Items), f.namespaces)
	}
	return dependencies.Items, secrets.Items
}

// asBroker signs in as the broker, so that the API server checks and logs a bare client's writes alike.
func (f *fleet) asBroker() client.Client {
	config, err := clientcmd.BuildConfigFromFlags("", f.Kubeconfig)
	f.must(err)
	config.QPS, config.BearerToken = -1, f.Token("platform", cluster.Name)
	api, err := client.New(config, client.Options{Scheme: f.api.Scheme(), Mapper: f.api.RESTMapper()})
	f.must(err)
	return api
}

func (f *fleet) writeSecret(api client.Client, secret *corev1.Secret, port int) error {
	secret.Data["uri"] = []byte(editedURI(port))
	controller.StampOf(secret).For(kinds.Hash(secret)).Apply(secret)
	return api.Update(f.b.Context(), secret, client.FieldOwner(controller.FieldOwner))
}

// writeBare times the writes of follow alone. It has read all that it needs beforehand.
func (f *fleet) writeBare(port int) (seconds float64) {
	api := f.asBroker()
	env := controller.Env{Cluster: &kinds.Cluster{Client: api}}
	dependencies, secrets := f.edited()

	began := time.Now()
	f.each(f.namespaces, func(i int) error {
		d, secret := &dependencies[i], &secrets[i]
		if err := f.writeSecret(api, secret, port); err != nil {
			return err
		}
		d.Status.URI, d.Status.Binding = editedURI(port), controller.StampOf(secret).Status(secret.Name)
		object := &kinds.Object{ObjectMeta: d.ObjectMeta}
		object.SetGroupVersionKind(kinds.Dependency.GroupVersionKind)
		return env.ApplyStatus(f.b.Context(), object, "depbroker-dependencies", &d.Status)
	})
	return time.Since(began).Seconds()
}

// runPod makes a pod that mounts a Dependency's Secret, and does the kubelet's part.
func (f *fleet) runPod(d metav1.ObjectMeta, i int) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: fmt.Sprint("shop-5d8f7c9b64-", i), Labels: map[string]string{"app": "shop", "pod-template-hash": "5d8f7c9b64"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "shop-5d8f7c9b64", UID: "0b1f6c1e-5a0c-4a53-9d0e-7d1c2f3a4b5c", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{
				Name: "shop", Image: "example.com/shop:1", VolumeMounts: []corev1.VolumeMount{{Name: "binding", MountPath: "/binding"}},
				Env: []corev1.EnvVar{{Name: "LEDGER_URL", Value: fmt.Sprintf("http://app-%d-api.platform.svc:8000", i%fleetApps)}},
			}},
			Volumes: []corev1.Volume{{Name: "binding", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: d.Name + "-binding"}}}},
		},
	}
	if err := f.api.Create(f.b.Context(), pod); err != nil {
		return err
	}
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &pod.CreationTimestamp
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "shop", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}}}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	return f.api.Status().Update(f.b.Context(), pod)
}

// addEndpoints makes the EndpointSlice of a Dependency's two pods, as if they were behind a Service.
func (f *fleet) addEndpoints(i int) error {
	service := fmt.Sprint("shop-", i)
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: f.dependency(i).Namespace, Name: service + "-x7k2p", Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8000))}},
	}
	for _, pod := range []int{2 * i, 2*i + 1} {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{fmt.Sprintf("10.1.%d.%d", pod/256, pod%256)}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: slice.Namespace, Name: fmt.Sprint("shop-5d8f7c9b64-", pod)},
		})
	}
	return f.api.Create(f.b.Context(), slice)
}

// restart starts a broker that has nothing to do. A new Dependency goes to the back of
// its queue, so once that is bound, the broker has looked at all the others.
func (f *fleet) restart(dependency string) (peakMiB float64) {
	f.takeRequests()
	f.serve()
	f.awaitIdle()
	f.b.Logf("a restart took the broker %v of processor time", f.running.ProcessorTime())
	f.must(f.api.Create(f.b.Context(), &v1.Dependency{ObjectMeta: metav1.ObjectMeta{Namespace: "team-0", Name: dependency}, Spec: v1.DependencySpec{App: "unused"}}))
	f.awaitWrites(statusWrite, 1)
	f.awaitIdle()
	for _, r := range f.takeRequests() {
		if r.Verb != "get" && r.Verb != "list" && !strings.HasPrefix(r.ObjectRef.Name, "unused") {
			f.b.Fatalf("a write after a restart: %+v", r)
		}
	}
	if changes := strings.Count(f.broker.Logs(), `"operation":"dependency"`); changes != 1 {
		f.b.Fatalf("the audit log has %d changes to the store after a restart, want that of the new Dependency alone", changes)
	}
	return f.stop()
}
