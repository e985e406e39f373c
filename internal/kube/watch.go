package kube

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/depbroker/depbroker/internal/manifest"
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// follow mirrors a kind whenever it is installed, until ctx ends. Only its CRD
// says whether it is: a 404 may also come from an API server that is starting.
func (c *Cluster) follow(ctx context.Context, k kind) {
	if k.resource.Group == core.Group {
		c.mirrorKind(ctx, k)
		return
	}
	var running sync.WaitGroup
	stop := func() {}
	definition := &definition{kind: k, changed: func(installed bool) {
		stop()
		running.Wait()
		switch {
		case installed:
			ctx, cancel := context.WithCancel(ctx)
			stop = cancel
			running.Go(func() { c.mirrorKind(ctx, k) })
		case k.ours():
			c.log.Error("the cluster cannot be read", "resource", k.String(), "error", errNoCRD)
			c.mirror.doubt(k)
		default:
			c.log.Info("a kind is not installed, and will be read once it is", "resource", k.String(), "version", k.resource.Version)
			c.mirror.replace(k, nil)
		}
	}}
	c.reflect(ctx, crds, metav1.ListOptions{FieldSelector: "metadata.name=" + k.String()}, definition)
	stop()
	running.Wait()
}

func (c *Cluster) mirrorKind(ctx context.Context, k kind) {
	confirm := func() error {
		if k.name != manifest.PolicyKind {
			return nil
		}
		// Deleting a CRD deletes its objects, and that news may come first. It
		// must not pass for a wish to open the catalog.
		return wait.PollUntilContextCancel(ctx, retry, true, func(ctx context.Context) (bool, error) {
			crd, err := c.client.Resource(crds).Get(ctx, k.String(), metav1.GetOptions{})
			return err == nil && k.servedBy(crd), nil
		})
	}
	c.reflect(ctx, k.resource, metav1.ListOptions{LabelSelector: k.label}, shelf{c.mirror, k, confirm})
}

// reflect keeps store up to date until ctx ends, and logs each kind of failure once.
func (c *Cluster) reflect(ctx context.Context, resource schema.GroupVersionResource, only metav1.ListOptions, store cache.ReflectorStore) {
	name := resource.GroupResource().String()
	var failure string
	fail := func(err error) {
		// The text of a refused connection has the URL, which differs each time.
		cause := err.Error()
		if utilnet.IsConnectionRefused(err) {
			cause = "connection refused"
		}
		if cause != failure && ctx.Err() == nil {
			c.log.Warn("the cluster cannot be read; trying again", "resource", name, "error", err)
		}
		failure = cause
	}
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
		return options
	}
	reflector := cache.NewReflectorWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return c.client.Resource(resource).List(ctx, narrow(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := c.client.Resource(resource).Watch(ctx, narrow(options))
			if utilnet.IsConnectionRefused(err) {
				fail(err) // the reflector tries again in silence
			} else if err == nil && failure != "" {
				failure = ""
				c.log.Info("the cluster can be read again", "resource", name)
			}
			return w, err
		},
	}, &unstructured.Unstructured{}, store, cache.ReflectorOptions{
		Name: name, TypeDescription: name, Backoff: &wait.Backoff{Duration: retry, Jitter: 1},
	})
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if err := reflector.ListAndWatchWithContext(ctx); err != nil {
			fail(err)
		}
	}, retry, 1, true)
}

// A definition is a reflector's store for one CRD. It reports whether the kind
// is installed, at first and on each change of that.
type definition struct {
	kind             kind
	changed          func(installed bool)
	known, installed bool
}

func (d *definition) Add(item any) error    { return d.Replace([]any{item}, "") }
func (d *definition) Update(item any) error { return d.Add(item) }
func (d *definition) Delete(any) error      { return d.Replace(nil, "") }
func (d *definition) Resync() error         { return nil }

func (d *definition) Replace(items []any, _ string) error {
	installed := slices.ContainsFunc(items, func(item any) bool {
		crd, ok := item.(*unstructured.Unstructured)
		return ok && d.kind.servedBy(crd)
	})
	if !d.known || installed != d.installed {
		d.known, d.installed = true, installed
		d.changed(installed)
	}
	return nil
}

// servedBy reports whether crd is in working order, and has the version that
// the broker reads.
func (k kind) servedBy(crd *unstructured.Unstructured) bool {
	established := condition(crd, "Established")
	if established == nil || established.Status != metav1.ConditionTrue || crd.GetDeletionTimestamp() != nil {
		return false
	}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	return slices.ContainsFunc(versions, func(item any) bool {
		version, _ := item.(map[string]any)
		return version["name"] == k.resource.Version && version["served"] == true
	})
}
