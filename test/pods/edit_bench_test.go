//go:build pods

package pods

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/node"
)

// BenchmarkEditToPod times an App's edit, from the start of kubectl apply to the first call that a
// running pod makes with the new file. It also times a command that signs in by --service.
// Run it with -benchtime 1x.
func BenchmarkEditToPod(b *testing.B) {
	p := platform{node.StartSyncing(b, time.Hour), b}
	p.installChart()
	p.Shell("helm upgrade depbroker charts/depbroker -n platform --reuse-values --set dependencies.enabled=true --wait")
	p.offer("{port: 8000}")
	p.provide(harness.NewCA(b, "provider", providerHost))
	p.addConsumerImage()
	pod := mountIsAllAConsumerNeeds(p)[0]

	var edits, commands []float64
	for round := range 5 {
		port := []string{"9000", "8000"}[round%2]
		p.Wait("team-a", "dependency/rbac", "condition=PodsCurrent")
		edits = append(edits, p.secondsToFollow(port, pod)[0])

		began := time.Now()
		if out := p.Shell("depbroker dependents rbac --service platform/depbroker"); !strings.Contains(out, "team-a") {
			b.Fatalf("the dependents are:\n%s", out)
		}
		commands = append(commands, time.Since(began).Seconds())
	}
	b.Logf("edits took %.2f s, and commands %.2f s", edits, commands)
	b.ReportMetric(slices.Sorted(slices.Values(edits))[2], "s-from-apply")
	b.ReportMetric(slices.Sorted(slices.Values(commands))[2], "s-by-service")
	b.ReportMetric(0, "ns/op")
}
