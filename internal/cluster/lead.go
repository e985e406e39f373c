package cluster

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/depbroker/depbroker/internal/store"
)

const leaseName = "depbroker"

// Lead runs work whenever this replica holds the Lease in the Cluster's
// Namespace, until ctx ends. A controller-runtime manager would exit on losing
// it, and so stop the broker just when the API server is away.
//
// From the call on, Client and Events write only while the Lease is held, and so
// does the store for work's context.
func (c *Cluster) Lead(ctx context.Context, work func(context.Context) error) error {
	brief := rest.CopyConfig(c.Config)
	brief.Timeout = requestTimeout // one request that hangs must not cost the Lease
	leases, err := coordinationv1.NewForConfig(brief)
	pod, _ := os.Hostname() // only for people to read
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: c.Namespace, Name: leaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: pod + "_" + uuid.NewString()},
	}
	for err == nil && ctx.Err() == nil {
		if err = c.term(ctx, lock, work); err == nil && ctx.Err() == nil {
			c.Log.WarnContext(ctx, "writing to the cluster stopped, because the Lease was lost; waiting for it again")
		}
	}
	return err
}

// term waits for the Lease, and works until it is lost or ctx ends. The Lease is
// released only after the work has stopped.
func (c *Cluster) term(ctx context.Context, lock resourcelock.Interface, work func(context.Context) error) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	l := &lease{Interface: lock, end: end}
	c.lease.Store(l)
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: l, ReleaseOnCancel: true,
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: 2 * time.Second,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(held context.Context) { won <- held }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	var election sync.WaitGroup
	defer election.Wait()
	standing, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	election.Go(func() { elector.Run(standing) })

	select {
	case <-ctx.Done():
		return nil
	case held := <-won:
		context.AfterFunc(held, end)
		return work(store.WithGuard(ctx, l.check))
	}
}
