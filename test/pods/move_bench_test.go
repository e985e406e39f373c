//go:build pods

package pods

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkMove times, for each reason to wait, how soon after it is mended the last pod calls
// the other cluster. It also times a move that nothing holds back. Run it with -benchtime 1x.
func BenchmarkMove(b *testing.B) {
	const servesAll = `serves: {rbac: ["*"]}`
	us, eu, replicas := startClusters(b)
	us.addEnvironmentImage()
	eu.export(us)
	us.peerWith(eu)

	lastCall := func(since time.Time, answer string) (seconds float64) {
		for _, pod := range replicas {
			seconds = max(seconds, us.awaitAnswer(pod, since, answer).Sub(since).Seconds())
		}
		return seconds
	}
	dryRunSays := func(words string) {
		us.Await("moves to say "+words, func() bool { return strings.Contains(us.shell("depbroker moves rbac || true"), words) })
	}
	moveBack := func() {
		lastCall(us.importFromEUWest(servesNobody), fromUSEast)
		dryRunSays("1 not yet")
	}

	faults := faultsOf(us, eu)
	// The name does not resolve from the start, so that fault must be mended first.
	unresolved := slices.IndexFunc(faults, func(f fault) bool { return strings.Contains(f.words, "resolve") })
	faults[0], faults[unresolved] = faults[unresolved], faults[0]
	slowest := 0.0
	for _, f := range append(faults, tokenlessPod(us)) {
		f.cause()
		dryRunSays(f.words)
		us.importFromEUWest(servesAll)
		us.wantWaiting(f.reason, f.words, replicas)
		began := time.Now()
		f.mend()
		seconds := lastCall(began, fromEUWest)
		b.Logf("%s: moved %.1f s after it was mended", f.name, seconds)
		slowest = max(slowest, seconds)
		moveBack()
	}
	b.ReportMetric(slowest, "s-from-mending")
	b.ReportMetric(lastCall(us.importFromEUWest(servesAll), fromEUWest), "s-from-serves")
	b.ReportMetric(0, "ns/op")
}
