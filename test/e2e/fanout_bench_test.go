//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

// BenchmarkFanOut has 1,000 Secrets in 100 namespaces follow one address: by the broker, and then, on a
// new API server, by external-secrets. Run it with -benchtime 1x.
func BenchmarkFanOut(b *testing.B) {
	var ours, theirs fanOut
	var bare []float64
	b.Run("depbroker", func(b *testing.B) {
		f := newFleet(b, 100, "{dependencies: {enabled: true, configMaps: true}, refreshSecrets: true, applyRoutes: true, applyNetworkPolicies: true}")
		f.InstallGatewayCRDs("httproutes", "gateways", "gatewayclasses")
		f.serve() // it makes its key, and the Apps get their status
		f.awaitIdle()
		start := f.release.Prepare()
		ours = f.measure(contender{
			object: "{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {namespace: %s, name: %s}, spec: {app: edited}}",
			start:  func() *harness.Process { return start().Process },
			edit:   func(port int) { f.publish("edited", port) },
		})
		for port := 8000 + fanOutRounds; len(bare) < fanOutRounds; port++ {
			api, secrets := f.asBroker(), f.teamsSecrets(port)
			began := time.Now()
			f.each(len(secrets), func(i int) error { return f.writeSecret(api, &secrets[i], port+1) })
			bare = append(bare, time.Since(began).Seconds())
		}
		b.Logf("a bare client wrote the Secrets in %.2f s", bare)
		b.ReportMetric(ours.edit/median(bare), "x-bare-client")
	})
	b.Run("external-secrets", func(b *testing.B) {
		f := newFleet(b, 100, "{}")
		theirs = f.measure(f.externalSecrets())
		if ours.edit > 0 {
			b.ReportMetric(theirs.start/ours.start, "x-depbroker-start")
			b.ReportMetric(theirs.edit/ours.edit, "x-depbroker-edit")
			b.ReportMetric(theirs.peakMiB/ours.peakMiB, "x-depbroker-memory")
		}
	})
}

const fanOutRounds = 3

// A contender turns objects into Secrets that hold the address of the app edited.
type contender struct {
	object string // YAML, with verbs for its namespace and name
	start  func() *harness.Process
	edit   func(port int)
}

// A fanOut has the medians of a contender's rounds, in seconds.
type fanOut struct{ start, edit, peakMiB float64 }

// measure takes over from the process that is running, and leaves none. Times end with
// the API server's answer to the last write of a Secret.
func (f *fleet) measure(c contender) fanOut {
	var starts, edits []float64
	for range fanOutRounds {
		f.running.Stop()
		f.remake(c.object)
		f.takeRequests()
		began := time.Now()
		f.running = c.start()
		f.awaitWrites("create secrets", f.dependencies())
		starts = append(starts, time.Since(began).Seconds())
		f.teamsSecrets(8000)
	}
	for round := range fanOutRounds {
		// external-secrets polls every 10 s, so the edits come at different points of that period.
		time.Sleep(10*time.Second + time.Duration(round)*10*time.Second/fanOutRounds)
		f.takeRequests()
		began := time.Now()
		c.edit(8001 + round)
		f.awaitWrites(secretWrite, f.dependencies())
		edits = append(edits, time.Since(began).Seconds())
		f.teamsSecrets(8001 + round)
	}
	const idle = 20 * time.Second
	time.Sleep(idle / 2)
	f.takeRequests()
	used := f.running.ProcessorTime()
	time.Sleep(idle)
	f.b.ReportMetric(100*float64(f.running.ProcessorTime()-used)/float64(idle), "idle-%-of-a-core")
	f.b.ReportMetric(float64(len(f.readRequests())), "idle-requests")
	f.b.Log("while idle:", tally(f.takeRequests()))

	result := fanOut{median(starts), median(edits), f.running.PeakMiB()}
	f.running.Stop()
	f.b.Logf("starts took %.2f s, and edits %.2f s", starts, edits)
	f.b.ReportMetric(result.start, "s-from-start")
	f.b.ReportMetric(result.edit, "s-from-edit")
	f.b.ReportMetric(result.peakMiB, "peak-MiB")
	f.b.ReportMetric(0, "ns/op")
	return result
}

// remake replaces each namespace's objects with new ones that have no Secret.
func (f *fleet) remake(object string) {
	f.each(f.namespaces, func(i int) error {
		namespace, kind := fmt.Sprint("team-", i), &unstructured.Unstructured{}
		err := yaml.Unmarshal(fmt.Appendf(nil, object, namespace, "any"), kind)
		for _, old := range []client.Object{kind, &corev1.Secret{}} {
			err = errors.Join(err, f.api.DeleteAllOf(f.b.Context(), old, client.InNamespace(namespace)))
		}
		for n := range perNamespace {
			err = errors.Join(err, cluster.ApplyYAML(f.b.Context(), f.api, fmt.Sprintf(object, namespace, fmt.Sprint("edited-", n))))
		}
		return err
	})
}

// teamsSecrets returns all of them, and keeps a wrong value from passing for a fast one.
func (f *fleet) teamsSecrets(port int) []corev1.Secret {
	var list corev1.SecretList
	f.must(f.api.List(f.b.Context(), &list))
	secrets := slices.DeleteFunc(list.Items, func(s corev1.Secret) bool {
		return !strings.HasPrefix(s.Namespace, "team-") || string(s.Data["uri"]) != editedURI(port)
	})
	if len(secrets) != f.dependencies() {
		f.b.Fatalf("%d Secrets have %s, want %d", len(secrets), editedURI(port), f.dependencies())
	}
	return secrets
}

// externalSecrets starts it, tuned: 16 workers, no rate limit, and a refresh every 10 s. Its kubernetes
// provider copies a Secret of the namespace platform. Its fake provider crashes with more than one worker.
func (f *fleet) externalSecrets() contender {
	program := need.Program(f.b, "external-secrets", filepath.Join(need.Root(), "bin", "external-secrets"))
	module := harness.Unbuilt(f.b).Must("go", "list", "-C", filepath.Join(need.Root(), "tools", "externalsecrets"), "-m", "-f", "{{.Dir}}", "github.com/external-secrets/external-secrets")
	f.InstallCRDs(filepath.Join(strings.TrimSpace(module.Stdout), "deploy", "crds", "bundle.yaml"))
	f.Kubectl("create", "serviceaccount", "peer", "-n", "platform")
	f.Kubectl("create", "clusterrolebinding", "peer", "--clusterrole=cluster-admin", "--serviceaccount=platform:peer")
	f.Kubectl("create", "secret", "generic", "login", "-n", "platform", "--from-literal=token="+f.Token("platform", "peer"))
	f.Apply(fmt.Sprintf(`apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: platform}
spec:
  provider:
    kubernetes:
      remoteNamespace: platform
      server: {url: %q, caBundle: %s}
      auth: {token: {bearerToken: {namespace: platform, name: login, key: token}}}`, f.URL, f.Kubectl("config", "view", "--raw", "-o=jsonpath={..certificate-authority-data}")))
	w := f.release.As("peer")
	c := contender{
		object: `{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {namespace: %s, name: %s},
  spec: {refreshInterval: 10s, secretStoreRef: {kind: ClusterSecretStore, name: platform}, dataFrom: [{extract: {key: edited}}]}}`,
		start: func() *harness.Process {
			return w.StartOther(program, "--concurrent=16", "--client-qps=100000", "--client-burst=100000", "--metrics-addr=127.0.0.1:0")
		},
		edit: func(port int) {
			f.must(cluster.ApplyYAML(f.b.Context(), f.api, fmt.Sprintf(
				`{apiVersion: v1, kind: Secret, metadata: {namespace: platform, name: edited}, stringData: {uri: %q, authenticated: "false"}}`, editedURI(port))))
		},
	}
	c.edit(8000)
	f.running = c.start()
	f.Kubectl("wait", "clustersecretstore/platform", "--for=condition=Ready")
	return c
}
