//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

// A fleet is a large cluster, with an audit log of the broker's requests. It needs Linux.
type fleet struct {
	*cluster.Cluster
	b          *testing.B
	api        client.Client
	namespaces int

	release *cluster.Release
	broker  *harness.Broker
	proc    string  // the broker's folder in /proc
	peakMiB float64 // of all the brokers that have stopped

	auditLog *os.File
	unread   []byte // the start of a line
	requests []auditedRequest
}

const (
	fleetApps    = 100
	perNamespace = 10 // Dependencies
)

func newFleet(b *testing.B) *fleet {
	f, dir := &fleet{b: b, namespaces: 1000}, b.TempDir()
	if testing.Short() {
		f.namespaces /= 10
	}
	policy, log := filepath.Join(dir, "policy"), filepath.Join(dir, "log")
	f.must(os.WriteFile(policy, []byte(`apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["system:serviceaccount:platform:depbroker"], verbs: [get, create, update, patch, delete]}]`), 0o600))
	f.Cluster = cluster.Start(b, cluster.Current, "--audit-policy-file="+policy, "--audit-log-path="+log, "--audit-log-maxsize=10000")
	f.api, f.release = f.Client(), f.Install("platform", "dependencies: {enabled: true}")
	var err error
	f.auditLog, err = os.OpenFile(log, os.O_RDONLY|os.O_CREATE, 0o600)
	f.must(err)
	b.Cleanup(func() { _ = f.auditLog.Close() })

	f.Apply(`{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: teams}, spec: {namespaces: ["team-*"], blacklist: [hidden]}}`)
	for _, app := range []string{"edited", "unused", "hidden"} {
		f.publish(app, 8000)
	}
	for i := range fleetApps {
		f.publish(fmt.Sprint("app-", i), 8000)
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

func (f *fleet) publish(app string, port int) {
	f.must(cluster.ApplyYAML(f.b.Context(), f.api, fmt.Sprintf(
		"{apiVersion: depbroker.dev/v1, kind: App, metadata: {namespace: platform, name: %s}, spec: {deployments: [{name: api, public: {port: %d}}]}}", app, port)))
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
	programs, _ := filepath.Glob("/proc/[0-9]*/exe") // the pattern is sound
	for _, link := range programs {
		if program, _ := os.Readlink(link); program == f.broker.Binary {
			f.proc = filepath.Dir(link)
			return
		}
	}
	f.b.Fatal("the broker is not in /proc")
}

func (f *fleet) stop() (peakMiB float64) {
	peakMiB = f.figure("status", "VmHWM:", 0) / 1024
	f.b.Logf("the broker's peak was %.0f MiB, and its heap may grow to %.0f", peakMiB, f.broker.Metric("go_memstats_next_gc_bytes")/(1<<20))
	f.peakMiB = max(f.peakMiB, peakMiB)
	f.broker.Stop()
	return peakMiB
}

// figure reads the nth number after a mark, in one of the broker's files in /proc.
func (f *fleet) figure(file, mark string, n int) float64 {
	text, err := os.ReadFile(filepath.Join(f.proc, file))
	f.must(err)
	_, rest, _ := strings.Cut(string(text), mark)
	value, err := strconv.ParseFloat(strings.Fields(rest)[n], 64)
	f.must(err)
	return value
}

func (f *fleet) processorTime() time.Duration {
	const user, system, tick = 11, 12, 10 * time.Millisecond
	return time.Duration(f.figure("stat", ")", user)+f.figure("stat", ")", system)) * tick
}

// awaitIdle waits for two seconds in which the broker does next to nothing.
func (f *fleet) awaitIdle() {
	for deadline := time.Now().Add(10 * harness.Patience); time.Now().Before(deadline); {
		used, requests := f.processorTime(), len(f.readRequests())
		time.Sleep(2 * time.Second)
		if f.processorTime()-used <= 20*time.Millisecond && len(f.readRequests()) == requests {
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
		f.broker.Await(fmt.Sprintf("%q, of which %d of %d have come", kind, got, want), func() bool {
			time.Sleep(20 * time.Millisecond)
			requests := f.readRequests()
			got, seen = got+tally(requests[seen:])[kind], len(requests)
			return got > before
		})
	}
}
