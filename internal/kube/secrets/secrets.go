// Package secrets keeps the Secrets that service-catalog made current.
// service-catalog writes a binding's Secret once and never reads the binding
// again, so without this an app keeps calling a dependency's old address.
//
// The work starts from ServiceBindings, since a bind request names no Secret.
// Secrets are never listed or cached: each is read when its binding is stale.
package secrets

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/depbroker/depbroker/broker"
)

const (
	workers    = 16
	discovery  = 5 * time.Second // between looks for service-catalog's CRDs
	firstRetry = 100 * time.Millisecond
	resync     = 5 * time.Minute // every binding is looked at this often, and retried no less often
)

// A Refresher updates the Secrets of one broker's stale bindings.
type Refresher struct {
	broker  *broker.Broker
	log     *slog.Logger
	changed chan event.TypedGenericEvent[struct{}]
	loaded  chan struct{} // closed by the first change
	loading sync.Once

	warned sync.Map // by ServiceBinding's name, the warning that it last got
}

// A term is one manager's time as the leader. Each has clients of its own, since
// the last one's workers may not have ended yet.
type term struct {
	*Refresher
	objects client.Reader // ServiceBindings and ServiceInstances, from a cache
	secrets client.Client // straight to the API server
	events  events.EventRecorder
}

// New returns a Refresher that does nothing until Setup.
func New(b *broker.Broker, log *slog.Logger) *Refresher {
	return &Refresher{broker: b, log: log, changed: make(chan event.TypedGenericEvent[struct{}], 1), loaded: make(chan struct{})}
}

// Changed says that the broker has a new catalog or CA. It never blocks. The
// first call starts the work.
func (r *Refresher) Changed() {
	r.loading.Do(func() { close(r.loaded) })
	select {
	case r.changed <- event.TypedGenericEvent[struct{}]{}:
	default: // a look at them all is already due
	}
}

// Setup has the manager run the Refresher while it is the leader. It may be
// called again, for the next manager. service-catalog may be installed later, or
// never.
func (r *Refresher) Setup(m manager.Manager) error {
	config := rest.CopyConfig(m.GetConfig())
	config.QPS = -1 // the number of workers is the limit
	secrets, err := client.New(config, client.Options{HTTPClient: m.GetHTTPClient(), Mapper: m.GetRESTMapper()})
	if err != nil {
		return fmt.Errorf("making a client for Secrets: %w", err)
	}
	// Not the manager's cache, which the broker's readiness waits for.
	objects, err := cache.New(config, cache.Options{
		HTTPClient:       m.GetHTTPClient(),
		Mapper:           m.GetRESTMapper(),
		SyncPeriod:       new(resync),
		DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return fmt.Errorf("making a cache of ServiceBindings: %w", err)
	}
	t := &term{Refresher: r, objects: objects, secrets: secrets, events: m.GetEventRecorder("depbroker")}
	if err := m.Add(manager.RunnableFunc(objects.Start)); err != nil {
		return err
	}
	return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		select {
		case <-ctx.Done():
		case <-r.loaded: // until the first catalog, every binding would only log an error
			if t.awaitServiceCatalog(ctx, objects) {
				return t.run(ctx, objects)
			}
		}
		return nil
	}))
}

// awaitServiceCatalog returns true once both kinds have been read, and false if
// ctx ends first.
func (t *term) awaitServiceCatalog(ctx context.Context, objects cache.Cache) bool {
	var absent sync.Once
	err := wait.PollUntilContextCancel(ctx, discovery, true, func(ctx context.Context) (bool, error) {
		_, err := objects.GetInformer(ctx, newObject(instanceKind))
		if err == nil {
			err = objects.IndexField(ctx, newObject(bindingKind), byInstance, instanceName)
		}
		if meta.IsNoMatchError(err) {
			absent.Do(func() { t.log.InfoContext(ctx, "no Secrets to refresh until service-catalog is installed") })
		} else if err != nil && ctx.Err() == nil {
			t.log.WarnContext(ctx, "cannot watch service-catalog's objects yet", "error", err)
		}
		return err == nil, nil
	})
	return err == nil && objects.WaitForCacheSync(ctx)
}

func (t *term) run(ctx context.Context, objects cache.Cache) error {
	c, err := controller.NewUnmanaged("secrets", controller.Options{
		Reconciler:              reconcile.Func(t.reconcile),
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, resync),
		ReconciliationTimeout:   time.Minute,
		Logger:                  logr.FromSlogHandler(t.log.Handler()),
		SkipNameValidation:      new(true), // a process may hold several brokers
	})
	if err != nil {
		return err
	}
	all := func(ctx context.Context, _ struct{}) []reconcile.Request { return t.bindings(ctx) }
	for _, s := range []source.Source{
		source.Kind(objects, newObject(bindingKind), &handler.TypedEnqueueRequestForObject[*unstructured.Unstructured]{}),
		source.Kind(objects, newObject(instanceKind), handler.TypedEnqueueRequestsFromMapFunc(t.bindingsOf)),
		source.Channel(t.changed, handler.TypedEnqueueRequestsFromMapFunc(all)),
	} {
		if err := c.Watch(s); err != nil {
			return err
		}
	}
	t.log.InfoContext(ctx, "refreshing service-catalog's Secrets")
	return c.Start(ctx)
}

func (t *term) bindingsOf(ctx context.Context, instance *unstructured.Unstructured) []reconcile.Request {
	return t.bindings(ctx, client.InNamespace(instance.GetNamespace()), client.MatchingFields{byInstance: instance.GetName()})
}

func (t *term) bindings(ctx context.Context, options ...client.ListOption) []reconcile.Request {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(version.WithKind(bindingKind + "List"))
	if err := t.objects.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		t.log.ErrorContext(ctx, "cannot list ServiceBindings", "error", err)
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}
