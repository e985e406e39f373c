//go:build unix

package cluster

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"

	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/pgstore"
	testcluster "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/pgtest"
	"github.com/depbroker/depbroker/test/storetest"
)

func connect(t *testing.T, server *testcluster.Cluster, wrappers ...transport.WrapperFunc) *Cluster {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", server.Kubeconfig)
	must(t, err)
	config.Wrap(transport.Wrappers(wrappers...))
	c, err := New(config, "default", "", slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	must(t, err)
	return c
}

// A process that wakes finds its last renewal old, and its contexts not yet canceled.
func TestNoWriteOutlastsTheLease(t *testing.T) {
	c := connect(t, testcluster.Start(t, testcluster.Current))
	records, err := pgstore.Open(t.Context(), pgtest.Start(t).NewDatabase(), storetest.Roomy)
	must(t, err)
	defer records.Close()
	write := func(ctx context.Context, want error) {
		ctx = context.WithoutCancel(ctx)
		for what, err := range map[string]error{
			"an object": c.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "c"}}),
			"a note":    records.WriteNotes(ctx, store.RawNotes{"namespaces/shop": []byte("1")}),
			"a record": records.Update(ctx, store.Ref{Key: store.Key{Instance: "i"}}, func(store.State) (store.State, error) {
				return store.State{Instance: &store.Instance{}}, nil
			}),
			"a revocation": records.Revoke(ctx, "shop", time.Now()),
		} {
			if !errors.Is(err, want) {
				t.Errorf("writing %s: got %v, want %v", what, err, want)
			}
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	terms := 0
	must(t, c.Lead(ctx, func(ctx context.Context) error {
		write(ctx, nil)
		if terms++; terms == 2 {
			stop()
			return nil
		}
		l := c.lease.Load()
		l.mu.Lock()
		l.renewed = l.renewed.Add(-leaseDuration)
		l.hasLapsed() // before a renewal that is on its way returns
		l.mu.Unlock()
		write(ctx, errNotLeader)
		<-ctx.Done()
		return nil
	}))
}
