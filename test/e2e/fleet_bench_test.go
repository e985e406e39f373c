//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

// A fleet is a large cluster, with an audit log of the broker's requests. It needs Linux.
type fleet struct {
	*cluster.Cluster
	b          *testing.B
	api        client.Client
	namespaces int

	release *cluster.Release
	broker  *harness.Broker
	running *harness.Process // the broker, or the peer that it is measured beside
	peakMiB float64          // of all the brokers that have stopped

	auditLog *os.File
	unread   []byte // the start of a line
	requests []auditedRequest
}

const (
	fleetApps    = 100
	perNamespace = 10 // Dependencies
)

// newFleet has a tenth of the namespaces with -short.
func newFleet(b *testing.B, namespaces int, values string) *fleet {
	f, dir := &fleet{b: b, namespaces: namespaces}, b.TempDir()
	if testing.Short() {
		f.namespaces /= 10
	}
	policy, log := filepath.Join(dir, "policy"), filepath.Join(dir, "log")
	f.must(os.WriteFile(policy, []byte(`apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts:platform"], verbs: [get, list, create, update, patch, delete]}]`), 0o600))
	f.Cluster = cluster.Start(b, cluster.Current, "--audit-policy-file="+policy, "--audit-log-path="+log, "--audit-log-maxsize=10000")
	f.api, f.release = f.Client(), f.Install("platform", values)
	f.release.Binary = need.Program(b, "bin/image/depbroker", filepath.Join(need.Root(), "bin", "image", "depbroker")) // what the image runs
	var err error
	f.auditLog, err = os.OpenFile(log, os.O_RDONLY|os.O_CREATE, 0o600)
	f.must(err)
	b.Cleanup(func() { _ = f.auditLog.Close() })

	f.Apply(`{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: teams}, spec: {namespaces: ["team-*"], blacklist: [hidden]}}`)
	for _, app := range []string{"edited", "unused", "hidden"} {
		f.run(app)
	}
	for i := range fleetApps {
		f.run(fmt.Sprint("app-", i))
	}
	f.each(f.namespaces, func(i int) error {
		name := fmt.Sprint("team-", i)
		if err := f.api.Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			return err
		}
		return f.api.Create(b.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}})
	})
	return f
}

func (f *fleet) must(err error) {
	f.b.Helper()
	if err != nil {
		f.b.Fatal(err)
	}
}

// each does as many at once as the broker does Dependencies.
func (f *fleet) each(n int, do func(i int) error) {
	f.b.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	f.must(group.Wait())
}

// run publishes an app with a ready endpoint. Without one, the broker would report an
// outage on all its Dependencies ten seconds later, in the middle of some measurement.
func (f *fleet) run(app string) {
	f.must(cluster.ApplyYAML(f.b.Context(), f.api, "{apiVersion: v1, kind: Service, metadata: {namespace: platform, name: "+app+"-api}, spec: {ports: [{port: 8000}]}}"))
	f.must(cluster.ApplyYAML(f.b.Context(), f.api, fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
  metadata: {namespace: platform, name: %[1]s-api, labels: {kubernetes.io/service-name: %[1]s-api}}, endpoints: [{addresses: [10.2.0.1]}]}`, app)))
	f.publish(app, 8000)
}

func (f *fleet) publish(app string, port int) { f.must(f.tryPublish(app, port)) }

func (f *fleet) tryPublish(app string, port int) error {
	return cluster.ApplyYAML(f.b.Context(), f.api, fmt.Sprintf(
		"{apiVersion: depbroker.dev/v1, kind: App, metadata: {namespace: platform, name: %s}, spec: {deployments: [{name: api, public: {port: %d}}]}}", app, port))
}

func (f *fleet) dependencies() int { return f.namespaces * perNamespace }

// dependency names the ith, after its app.
func (f *fleet) dependency(i int) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i/perNamespace), Name: fmt.Sprint("app-", i%fleetApps)}
	if i%perNamespace == 0 {
		meta.Name = "edited"
	}
	return meta
}

func (f *fleet) serve() {
	f.broker = f.release.Serve()
	f.running = f.broker.Process
}

func (f *fleet) stop() (peakMiB float64) {
	peakMiB = f.broker.PeakMiB()
	f.b.Logf("the broker's peak was %.0f MiB, and its heap may grow to %.0f", peakMiB, f.broker.Metric("go_memstats_next_gc_bytes")/(1<<20))
	f.peakMiB = max(f.peakMiB, peakMiB)
	f.broker.Stop()
	return peakMiB
}

// costOf is the broker's processor time for an edit that no Dependency follows: the median of five.
func (f *fleet) costOf(edit func(round int)) time.Duration {
	var costs []time.Duration
	for round := range 5 {
		used := f.running.BusyUntilIdle()
		f.takeRequests()
		edit(round)
		f.awaitWrites("patch apps/status", 1)
		costs = append(costs, f.running.BusyUntilIdle()-used)
	}
	return median(costs)
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// awaitIdle waits for two seconds in which the broker does next to nothing.
func (f *fleet) awaitIdle() {
	for deadline := time.Now().Add(10 * harness.Patience); time.Now().Before(deadline); {
		used, requests := f.running.ProcessorTime(), len(f.readRequests())
		time.Sleep(2 * time.Second)
		if f.running.ProcessorTime()-used <= 20*time.Millisecond && len(f.readRequests()) == requests {
			return
		}
	}
	f.b.Fatal("the broker never comes to rest")
}

type auditedRequest struct {
	Verb           string
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

// kind is such as "update secrets", with the status of a request that failed.
func (r auditedRequest) kind() string {
	kind := r.Verb + " " + path.Join(r.ObjectRef.Resource, r.ObjectRef.Subresource)
	if code := r.ResponseStatus.Code; code >= 300 {
		return fmt.Sprint(kind, " ", code)
	}
	return kind
}

func tally(requests []auditedRequest) map[string]int {
	counts := map[string]int{}
	for _, r := range requests {
		counts[r.kind()]++
	}
	return counts
}

// readRequests returns those since takeRequests.
func (f *fleet) readRequests() []auditedRequest {
	text, err := io.ReadAll(f.auditLog)
	f.must(err)
	text = append(f.unread, text...)
	end := bytes.LastIndexByte(text, '\n') + 1
	for line := range bytes.Lines(text[:end]) {
		var r auditedRequest
		f.must(json.Unmarshal(line, &r))
		f.requests = append(f.requests, r)
	}
	f.unread = text[end:]
	return f.requests
}

func (f *fleet) takeRequests() []auditedRequest {
	requests := f.readRequests()
	f.requests = nil
	return requests
}

// awaitWrites waits for so many of a kind since takeRequests, for as long as more come.
func (f *fleet) awaitWrites(kind string, want int) {
	for seen, got := 0, 0; got < want; {
		before := got
		f.running.Await(fmt.Sprintf("%q, of which %d of %d have come", kind, got, want), func() bool {
			time.Sleep(20 * time.Millisecond)
			requests := f.readRequests()
			got, seen = got+tally(requests[seen:])[kind], len(requests)
			return got > before
		})
	}
}
