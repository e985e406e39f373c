//go:build e2e

package e2e

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/depbroker/depbroker/internal/kube"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

// A contender is one replica's hold on the cluster. It accepts every policy.
type contender struct {
	objects atomic.Int64
	leads   atomic.Bool
	stop    func()
}

func contend(t *testing.T, c *kube.Cluster) *contender {
	r := &contender{}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	r.stop = func() { cancel(); running.Wait() }
	t.Cleanup(r.stop)
	options := kube.Options{
		LeaderElection: true,
		Apply: func(objects []*source.Object) {
			outcomes := map[*source.Object]source.Outcome{}
			for _, o := range objects {
				outcomes[o] = source.Outcome{State: source.Current}
			}
			c.Publish(outcomes)
			r.objects.Store(int64(len(objects)))
		},
		Setup: func(m manager.Manager) error {
			return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
				r.leads.Store(true)
				<-ctx.Done()
				r.leads.Store(false)
				return nil
			}))
		},
	}
	running.Go(func() {
		if err := c.Run(ctx, options); err != nil {
			t.Error(err)
		}
	})
	return r
}

// On the oldest API server, which also shows that it takes the CRDs.
func TestEveryReplicaWatchesAndOneLeads(t *testing.T) {
	w := &watched{Cluster: cluster.Start(t, cluster.Old), t: t}
	w.InstallCRDs(filepath.Join(cluster.Chart(), "crds"))
	t.Setenv("KUBECONFIG", w.Kubeconfig)
	var connections [2]*kube.Cluster
	for i := range connections {
		var err error
		if connections[i], err = kube.Connect(slog.New(slog.DiscardHandler)); err != nil {
			t.Fatal(err)
		}
	}
	first := contend(t, connections[0])
	harness.Eventually(t, "the first replica to lead", first.leads.Load)

	w.StopAPIServer()
	harness.Eventually(t, "the Lease to be lost", func() bool { return !first.leads.Load() })
	w.StartAPIServer()
	harness.Eventually(t, "the first replica to lead again", first.leads.Load)

	second := contend(t, connections[1])
	w.policy("a", `blacklist: [vault, {labels: tier=core}], whitelist: null`)
	harness.Eventually(t, "both to see the policy", func() bool { return first.objects.Load() == 1 && second.objects.Load() == 1 })
	w.wantReady("", "catalogpolicy/a", "True Accepted", "in force")
	if second.leads.Load() {
		t.Error("both replicas lead")
	}

	holder := []string{"get", "lease/depbroker", "-o=jsonpath={.spec.holderIdentity}"}
	before := w.Kubectl(holder...)
	first.stop()
	if w.Kubectl(holder...) == before {
		t.Error("the Lease was not released")
	}
	harness.Eventually(t, "the second replica to lead", second.leads.Load)
	w.policy("b", `blacklist: [rbac]`)
	w.wantReady("", "catalogpolicy/b", "True Accepted", "in force")
}
