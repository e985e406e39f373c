//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// BenchmarkOutputs times one edit until 100, and then 1,000, Dependencies of each sort have followed it.
// Run it with -benchtime 1x.
func BenchmarkOutputs(b *testing.B) {
	f := newFleet(b, 1000, "dependencies: {enabled: true, configMaps: true}")
	f.serve()
	for _, sort := range []struct {
		name, write string
		spec        v1.DependencySpec
	}{
		{"plain", secretWrite, v1.DependencySpec{App: "app-0"}},
		{"keys", secretWrite, v1.DependencySpec{App: "app-1", Keys: map[string]string{"ADDR": "{host}:{port}", "URL": "{uri}/v1", "TLS": "{tls}"}}},
		{"configmaps", "update configmaps", v1.DependencySpec{App: "app-2", ConfigMapName: "map"}},
	} {
		made := 0
		for _, size := range []int{f.namespaces / 10, f.namespaces} {
			f.each(size-made, func(i int) error { return f.depend(fmt.Sprint("team-", made+i), sort.name, sort.spec) })
			var times []float64
			for round := range 3 {
				f.awaitIdle()
				f.takeRequests()
				began := time.Now()
				f.publish(sort.spec.App, 8000+size+round)
				f.awaitWrites(sort.write, size)
				times = append(times, time.Since(began).Seconds())
			}
			made = size
			b.ReportMetric(median(times), fmt.Sprint("s-", size, "-", sort.name))
		}
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkMovesAmongPods times the command for an app with 100 dependents, among 2,000 pods and
// then 20,000. Each pod names a Service in its environment. Run it with -benchtime 1x.
func BenchmarkMovesAmongPods(b *testing.B) {
	f := newFleet(b, 100, dependenciesOn+"apps: {edited: {spec: {remote: {}, deployments: [{name: api, hostname: edited.example.com, public: {tlsPort: 443}}]}}}")
	f.serve()
	f.each(f.dependencies(), func(i int) error {
		return f.depend(f.dependency(i).Namespace, f.dependency(i).Name, v1.DependencySpec{})
	})
	made := 0
	for _, pods := range []int{2 * f.dependencies(), 20 * f.dependencies()} {
		f.each(pods-made, func(i int) error { return f.runPod(f.dependency(i%f.dependencies()), made+i) })
		f.awaitIdle()
		var times []float64
		for range 5 {
			began := time.Now()
			if out := f.broker.Run("moves", "edited"); !strings.Contains(out.Stdout, "team-") {
				b.Fatalf("%s%s", out.Stdout, out.Stderr)
			}
			times = append(times, time.Since(began).Seconds())
		}
		made = pods
		b.ReportMetric(median(times), fmt.Sprint("s-", pods, "-pods"))
	}
	b.ReportMetric(0, "ns/op")
}
