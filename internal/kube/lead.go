package kube

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const (
	leaseName    = "depbroker"
	restartDelay = 2 * time.Second
)

func (c *Cluster) managerOptions(elect bool) (manager.Options, error) {
	options := manager.Options{
		Metrics:                 metrics.Options{BindAddress: "0"},
		GracefulShutdownTimeout: new(requestTimeout),
		// Each manager's controllers have the names of the last one's.
		Controller: config.Controller{SkipNameValidation: new(true)},
	}
	if !elect {
		return options, nil
	}
	brief := rest.CopyConfig(c.Config)
	brief.Timeout = requestTimeout // one request that hangs must not cost the Lease
	leases, err := coordinationv1.NewForConfig(brief)
	if err != nil {
		return options, fmt.Errorf("leader election: %w", err)
	}
	options.LeaderElection, options.LeaderElectionID, options.LeaderElectionReleaseOnCancel = true, leaseName, true
	// Unlike the default lock, this one keeps its identity from one manager to the
	// next, and needs no right to write core Events.
	options.LeaderElectionResourceLockInterface = &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: c.Namespace, Name: leaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: hostname() + "_" + uuid.NewString()},
	}
	return options, nil
}

// hostname is the pod's name.
func hostname() string {
	name, err := os.Hostname()
	if err != nil {
		return "depbroker"
	}
	return name
}

// manage runs one manager after another until ctx ends. A manager that loses its
// Lease cannot be started again, and its usual cure, to exit, would stop the
// broker just when the API server is away.
func (c *Cluster) manage(ctx context.Context, options manager.Options, setup func(manager.Manager) error) {
	for {
		if err := c.runManager(ctx, options, setup); err != nil && ctx.Err() == nil {
			c.log.Warn("writing to the cluster stopped; starting again", "error", err)
		}
		if !sleep(ctx, restartDelay) {
			return
		}
	}
}

func (c *Cluster) runManager(ctx context.Context, options manager.Options, setup func(manager.Manager) error) error {
	m, err := manager.New(c.Config, options)
	if err != nil {
		return err
	}
	if err := m.Add(manager.RunnableFunc(c.report)); err != nil {
		return err
	}
	if setup != nil {
		if err := setup(m); err != nil {
			return err
		}
	}
	return m.Start(ctx)
}
