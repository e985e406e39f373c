package cluster

import (
	"context"
	"errors"
	"runtime/debug"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Get returns a manifest or a Dependency from the cache, or nil if it or its CRD doesn't exist.
func (c *Cluster) Get(ctx context.Context, k *Kind, key client.ObjectKey) (*Object, error) {
	return get(ctx, c, key, k.cached().(*Object))
}

// GetUnstructured is Get for the kinds of a gateway, which the cache holds whole.
func (c *Cluster) GetUnstructured(ctx context.Context, k *Kind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	return get(ctx, c, key, k.New())
}

func get[T client.Object](ctx context.Context, c *Cluster, key client.ObjectKey, into T) (none T, _ error) {
	if err := c.Cache.Get(ctx, key, into); err != nil {
		return none, IgnoreAbsent(err)
	}
	return into, nil
}

// IgnoreAbsent drops the cache's error for an object, or a CRD, that doesn't exist.
func IgnoreAbsent(err error) error {
	if _, noInformer := errors.AsType[*cache.ErrResourceNotCached](err); noInformer {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// List returns objects from the cache, and none of a kind that isn't Cached.
func (c *Cluster) List(ctx context.Context, k *Kind, options ...client.ListOption) (all []client.Object, _ error) {
	if c.State(k) != Cached {
		return nil, nil
	}
	list := k.newList()
	if err := c.Cache.List(ctx, list, options...); err != nil {
		return nil, err
	}
	err := meta.EachListItem(list, func(item runtime.Object) error {
		all = append(all, item.(client.Object))
		return nil
	})
	return all, err
}

// A Change is to one object. Old is nil for one that was made, and New for one
// that was deleted. With both nil, the State of its kind has changed.
type Change struct{ Old, New client.Object }

// Object returns the latest version that the change has, or nil.
func (c Change) Object() client.Object {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

type subscriber struct {
	kind *Kind
	tell func(Change)
}

// Subscribe has tell called for each change to a kind, until ctx ends. Unlike an
// informer's handler, it outlasts the removal of a CRD.
func (c *Cluster) Subscribe(ctx context.Context, k *Kind, tell func(Change)) {
	s := &subscriber{k, tell}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers[s] = struct{}{}
	context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.subscribers, s)
	})
}

func (c *Cluster) notify(k *Kind, change Change) {
	var all []*subscriber
	c.mu.RLock()
	for s := range c.subscribers {
		if s.kind == k || s.kind == Secret && k == mapView {
			all = append(all, s)
		}
	}
	c.mu.RUnlock()
	for _, s := range all {
		c.Contain(func() { s.tell(change) })
	}
}

// Contain logs a panic in f, which would otherwise end the broker for everyone.
func (c *Cluster) Contain(f func()) {
	defer func() {
		if p := recover(); p != nil {
			c.Log.Error("a controller panicked", "panic", p, "stack", string(debug.Stack()))
		}
	}()
	f()
}
