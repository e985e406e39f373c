package cluster

import (
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// newQueue returns a work queue in which namespaces take turns, so that thousands of
// objects in one do not delay another's.
func newQueue(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Queue: &turns{waiting: map[string][]string{}}})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{Queue: queue}),
	})
}

// turns is the order of that queue, which does the locking and drops duplicates.
type turns struct {
	namespaces []string            // those with a name waiting; the first is next
	waiting    map[string][]string // names, by namespace
	length     int
}

func (*turns) Touch(reconcile.Request) {}

func (t *turns) Len() int { return t.length }

func (t *turns) Push(r reconcile.Request) {
	if t.waiting[r.Namespace] == nil {
		t.namespaces = append(t.namespaces, r.Namespace)
	}
	t.waiting[r.Namespace] = append(t.waiting[r.Namespace], r.Name)
	t.length++
}

func (t *turns) Pop() (r reconcile.Request) {
	r.Namespace, t.namespaces = t.namespaces[0], t.namespaces[1:]
	names := t.waiting[r.Namespace]
	if len(names) > 1 {
		t.waiting[r.Namespace], t.namespaces = names[1:], append(t.namespaces, r.Namespace)
	} else {
		delete(t.waiting, r.Namespace)
	}
	r.Name = names[0]
	t.length--
	return r
}
