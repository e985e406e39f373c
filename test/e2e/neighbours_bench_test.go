//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// BenchmarkBesideRefused compares the cost of an App's edit among 2,000 apps, with and without
// 1,000 Dependencies on misspelt names. Run it with -benchtime 1x.
func BenchmarkBesideRefused(b *testing.B) {
	f := newFleet(b, 100, dependenciesOn)
	f.each(2000, func(i int) error { return f.tryPublish(fmt.Sprint("inventory-service-", i), 8000) })
	f.serve()
	f.awaitIdle()
	alone := f.costOf(func(round int) { f.publish("unused", 8001+round) })
	f.each(f.dependencies(), func(i int) error {
		return f.depend(f.dependency(i).Namespace, fmt.Sprint("inventory-servise-", i), v1.DependencySpec{})
	})
	f.awaitWrites(statusWrite, f.dependencies())
	beside := f.costOf(func(round int) { f.publish("unused", 9001+round) })
	added := f.costOf(func(round int) { f.publish(fmt.Sprint("new-", round), 8000) })
	b.Logf("an edit took %v alone and %v beside them, and a new App %v", alone, beside, added)
	b.ReportMetric(float64(beside)/float64(alone), "x-processor-time")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkBesideABusyNamespace times a small namespace's edit until its pod is told, while
// another's 5,000 Dependencies or 2,000 pods are being refreshed. Run it with -benchtime 1x.
func BenchmarkBesideABusyNamespace(b *testing.B) {
	const large, small = "team-0", "team-1"
	f := newFleet(b, 20, "{dependencies: {enabled: true}, maxInstances: 10000, maxBindings: 10000}")
	f.serve()
	f.each(5000, func(i int) error { return f.depend(large, fmt.Sprint("d", i), v1.DependencySpec{App: "app-0"}) })
	f.must(errors.Join(f.depend(large, "app-1", v1.DependencySpec{}), f.depend(small, "edited", v1.DependencySpec{})))
	f.awaitWrites(statusWrite, 5002)
	f.each(2000, func(i int) error { return f.runPod(metav1.ObjectMeta{Namespace: large, Name: "app-1"}, i) })
	f.must(f.runPod(metav1.ObjectMeta{Namespace: small, Name: "edited"}, 0))

	for i, busy := range []struct{ app, write, unit string }{{"app-0", secretWrite, "s-beside-dependencies"}, {"app-1", podWrite, "s-beside-pods"}} {
		var times []float64
		for round := range 3 {
			f.awaitIdle()
			f.takeRequests()
			f.publish(busy.app, 8001+round)
			f.awaitWrites(busy.write, 100)
			began := time.Now()
			f.publish("edited", 8001+10*i+round)
			f.running.Await("the small namespace's pod", func() bool {
				return slices.ContainsFunc(f.takeRequests(), func(r auditedRequest) bool { return r.kind() == podWrite && r.ObjectRef.Namespace == small })
			})
			times = append(times, time.Since(began).Seconds())
			time.Sleep(5 * time.Second) // until the pod counts as current
		}
		b.Logf("%.2f %s", times, busy.unit)
		b.ReportMetric(median(times), busy.unit)
	}
	b.ReportMetric(0, "ns/op")
}

const podWrite = "patch pods"

func (f *fleet) depend(namespace, name string, spec v1.DependencySpec) error {
	return f.api.Create(f.b.Context(), &v1.Dependency{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec})
}
