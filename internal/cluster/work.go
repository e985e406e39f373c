package cluster

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	// catchUp is the pause that lets the cache catch up with the API server.
	catchUp      = 200 * time.Millisecond
	longestRetry = 30 * time.Second
)

// A Worker is a queue of names, and what to do with each.
type Worker struct {
	Name string
	// Watch arranges for add to be called, until ctx ends. It must not block.
	Watch func(ctx context.Context, add func(...client.ObjectKey))
	// Reconcile returns how soon the name needs another look, or 0. It is tried
	// again after an error or a panic, ever more slowly.
	Reconcile func(context.Context, client.ObjectKey) (time.Duration, error)
	Parallel  int // how many names at once; default 1
}

// Work runs w until ctx ends. Namespaces take turns in its queue.
func (c *Cluster) Work(ctx context.Context, w Worker) error {
	runner, err := controller.NewUnmanaged(w.Name, controller.Options{
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			again, err := w.Reconcile(ctx, request.NamespacedName)
			if apierrors.IsConflict(err) {
				return reconcile.Result{RequeueAfter: catchUp}, nil
			}
			return reconcile.Result{RequeueAfter: again}, err
		}),
		MaxConcurrentReconciles: w.Parallel,
		NewQueue:                newQueue,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](catchUp, longestRetry),
		ReconciliationTimeout:   time.Minute,
		Logger:                  logr.FromSlogHandler(c.Log.Handler()).V(1), // so that only its errors are logged
		SkipNameValidation:      new(true),                                  // each term as the leader runs it anew
	})
	if err != nil {
		return err
	}
	if err := runner.Watch(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		w.Watch(ctx, func(keys ...client.ObjectKey) {
			for _, key := range keys {
				queue.Add(reconcile.Request{NamespacedName: key})
			}
		})
		return nil
	})); err != nil {
		return err
	}
	return runner.Start(ctx)
}

// OnChange is Work for one job with no names. It runs the job at once, and again when
// the State of one of kinds changes, or one of their objects does in a way that matters.
func (c *Cluster) OnChange(ctx context.Context, name string, kinds []*Kind, matters func(Change) bool, job func(context.Context) (time.Duration, error)) error {
	return c.Work(ctx, Worker{
		Name: name,
		Watch: func(ctx context.Context, add func(...client.ObjectKey)) {
			for _, k := range kinds {
				c.Subscribe(ctx, k, func(change Change) {
					if change.Object() == nil || matters(change) {
						add(client.ObjectKey{})
					}
				})
			}
			add(client.ObjectKey{})
		},
		Reconcile: func(ctx context.Context, _ client.ObjectKey) (time.Duration, error) { return job(ctx) },
	})
}
