//go:build e2e

// Package dependencies tests the built broker's Dependencies through kills, a lost
// store and an absent database, on a real API server.
package dependencies

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A platform has the chart installed, and an audit log of the broker's writes.
type platform struct {
	*cluster.Cluster
	t        *testing.T
	api      client.WithWatch
	auditLog string
}

func start(t *testing.T) *platform {
	dir := t.TempDir()
	p, policy := &platform{t: t, auditLog: filepath.Join(dir, "log")}, filepath.Join(dir, "policy")
	p.must(os.WriteFile(policy, []byte(`apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["system:serviceaccount:platform:depbroker"], verbs: [create, update, patch, delete]}]`), 0o600))
	p.Cluster = cluster.Start(t, cluster.Current, "--audit-policy-file="+policy, "--audit-log-path="+p.auditLog)
	p.api = p.Client()
	p.CreateNamespaces("shop", "lab")
	return p
}

func (p *platform) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *platform) apply(kind, namespace, name, spec string) {
	p.t.Helper()
	p.must(cluster.ApplyYAML(p.t.Context(), p.api, fmt.Sprintf("{apiVersion: depbroker.dev/v1, kind: %s, metadata: {namespace: %q, name: %s}, spec: {%s}}", kind, namespace, name, spec)))
}

func (p *platform) app(name string, port int) {
	p.t.Helper()
	p.apply("App", "platform", name, fmt.Sprintf("deployments: [{name: api, public: {port: %d}}]", port))
}

func uri(app string, port int) string { return fmt.Sprintf("http://%s-api.platform.svc:%d", app, port) }

// writes returns the broker's requests to change anything, apart for its Lease.
func (p *platform) writes() (leases int, others []string) {
	p.t.Helper()
	log, err := os.ReadFile(p.auditLog)
	p.must(err)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, `"resource":"leases"`) {
			leases++
		} else {
			others = append(others, line)
		}
	}
	return leases, others
}

// awaitRenewals lets time pass as the broker counts it.
func (p *platform) awaitRenewals(n int) {
	p.t.Helper()
	before, _ := p.writes()
	harness.Eventually(p.t, "the Lease to be renewed", func() bool {
		now, _ := p.writes()
		return now >= before+n
	})
}

func (p *platform) want(name, reason, wantURI string) {
	p.t.Helper()
	harness.Eventually(p.t, name+" to be "+reason+" with "+wantURI, func() bool {
		var d v1.Dependency
		var secret corev1.Secret
		p.must(p.api.Get(p.t.Context(), client.ObjectKey{Namespace: "shop", Name: name}, &d))
		p.must(client.IgnoreNotFound(p.api.Get(p.t.Context(), client.ObjectKey{Namespace: "shop", Name: name + "-binding"}, &secret)))
		ready := meta.FindStatusCondition(d.Status.Conditions, v1.ConditionReady)
		return ready != nil && ready.Reason == reason && d.Status.URI == wantURI && string(secret.Data["uri"]) == wantURI
	})
}

func TestIdleBrokerWritesOnlyItsLease(t *testing.T) {
	t.Parallel()
	p, database := start(t), pgtest.Start(t)
	release := p.Install("platform", "{dependencies: {enabled: true}, database: {existingSecret: db}}")
	p.Kubectl("create", "secret", "generic", "db", "-n", "platform", "--from-literal=url="+database.NewDatabase())
	p.Kubectl("create", "secret", "generic", "taken-binding", "-n", "shop")
	p.app("rbac", 8000)
	p.app("vault", 8000)
	for name, spec := range map[string]string{
		"rbac": "restart: true", "vault": "", "absent": "", "taken": "app: rbac", "typo": "ap: rbac",
		"waits": "app: dependency-bundle, consumer: cart, dependencies: [absent]",
	} {
		p.apply("Dependency", "shop", name, spec)
	}
	b := release.Serve()
	p.want("vault", v1.ReasonBound, uri("vault", 8000))
	p.Kubectl("delete", "app/vault", "-n", "platform")
	p.want("vault", v1.ReasonWithdrawn, uri("vault", 8000))
	p.wantTargets(1, "NoEndpoints")
	p.awaitRenewals(1)

	wantNoWrites := func(when string, meanwhile func()) {
		t.Helper()
		_, before := p.writes()
		meanwhile()
		p.awaitRenewals(4) // longer than the pause between two tries of a blocked Dependency
		if _, after := p.writes(); len(after) != len(before) {
			t.Errorf("%s, the broker wrote:\n%s", when, after[len(before):])
		}
	}
	wantNoWrites("while idle, and after a restart", func() {
		p.awaitRenewals(3)
		b.Stop()
		b = release.Serve()
	})

	// While the store is away, the Secret and the conditions stay as they are.
	database.Crash()
	p.app("rbac", 8001)
	p.awaitRenewals(2)
	p.want("rbac", v1.ReasonBound, uri("rbac", 8000))
	database.Resume()
	p.want("rbac", v1.ReasonBound, uri("rbac", 8001))
	harness.Eventually(t, "the Event, which is written after the status", func() bool {
		return p.Kubectl("get", "events", "-n", "shop", "--field-selector=involvedObject.name=rbac,reason=AddressChanged", "-o=name") != ""
	})
	p.awaitRenewals(1)

	wantNoWrites("on an empty store", func() {
		b.Stop()
		p.Kubectl("patch", "secret/db", "-n", "platform", "-p", fmt.Sprintf(`{"stringData": {"url": %q}}`, database.NewDatabase()))
		b = release.Serve()
	})
	if instances, gone := b.Metric("depbroker_instances"), b.Metric("depbroker_gone_bindings"); instances != 3 || gone != 1 {
		t.Errorf("the store was filled with %v instances and %v gone bindings; want rbac, vault, which is gone, and the bundle", instances, gone)
	}
}
