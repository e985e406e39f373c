//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/test/cluster"
)

var editedAmong = flag.Int("apps", 10_000, "how many Apps BenchmarkEditAmongApps has")

// BenchmarkEditAmongApps compares the processor time that one App's edit costs a
// broker, with its controllers, to that of a start which has nothing to write.
// Each App has a route, which the broker keeps.
func BenchmarkEditAmongApps(b *testing.B) {
	c := cluster.Start(b, cluster.Current)
	c.InstallGatewayCRDs("httproutes", "gateways", "gatewayclasses")
	release, api := c.Install("platform", "applyRoutes: true"), c.Client()
	app := func(i, port int) string {
		return fmt.Sprintf("{apiVersion: depbroker.dev/v1, kind: App, metadata: {namespace: platform, name: app%d}, "+
			"spec: {routing: {hostname: app%[1]d.example.com, authenticated: false}, dependencies: [app%d], deployments: [{name: api, public: {port: %d}, private: {port: 10000}}]}}", i, i/2, port)
	}
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range *editedAmong {
		creating.Go(func() error {
			var object unstructured.Unstructured
			if err := yaml.Unmarshal([]byte(app(i, 8000)), &object); err != nil {
				return err
			}
			return api.Create(b.Context(), &object)
		})
	}
	if err := creating.Wait(); err != nil {
		b.Fatal(err)
	}
	first := release.Serve()
	for unwritten := true; unwritten; {
		first.BusyUntilIdle()
		unwritten = strings.Count(c.Kubectl("get", "apps.depbroker.dev", "-n", "platform", "--no-headers"), "True") < *editedAmong
	}
	first.Stop()

	broker := release.Serve()
	started := broker.BusyUntilIdle()
	var waited time.Duration
	for edits := 1; b.Loop(); edits++ {
		loads, began := strings.Count(broker.Logs(), "catalog loaded"), time.Now()
		c.Apply(app(1, 8000+edits), "--server-side", "--force-conflicts")
		broker.Await("the edit", func() bool {
			time.Sleep(50 * time.Millisecond) // reading the log is not free
			return strings.Count(broker.Logs(), "catalog loaded") > loads
		})
		waited += time.Since(began)
		broker.BusyUntilIdle()
	}
	edit := (broker.BusyUntilIdle() - started).Seconds() / float64(b.N)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(started.Seconds(), "cpu-s/start")
	b.ReportMetric(edit, "cpu-s/edit")
	b.ReportMetric(edit/started.Seconds(), "edit/start")
	b.ReportMetric(waited.Seconds()/float64(b.N), "s-until-live")
}
