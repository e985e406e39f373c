package routes

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// A mirror holds the objects of one resource, for as long as its CRD is
// installed. It is no part of the manager's cache, where a resource that cannot
// be listed would hold up the broker's readiness.
type mirror struct {
	resource schema.GroupVersionResource
	client   dynamic.Interface

	definition cache.Controller
	objects    atomic.Pointer[informer] // nil while the CRD is absent
}

type informer struct {
	cache.Store
	cache.Controller
}

// start calls changed for each object that changes, and installed when the CRD
// comes or goes.
func (m *mirror) start(ctx context.Context, changed func(types.NamespacedName), installed func()) {
	var stop context.CancelFunc
	m.definition = inform(ctx, m.client.Resource(definitions), "metadata.name="+m.name(), func(_ types.NamespacedName, crd *unstructured.Unstructured) {
		switch served := m.servedBy(crd); {
		case served == (stop != nil):
			return
		case served:
			watching, cancel := context.WithCancel(ctx)
			m.objects.Store(inform(watching, m.client.Resource(m.resource), "", func(key types.NamespacedName, _ *unstructured.Unstructured) { changed(key) }))
			stop = cancel
		default:
			m.objects.Store(nil)
			stop()
			stop = nil
		}
		installed()
	})
}

func (m *mirror) name() string { return m.resource.GroupResource().String() }

func (m *mirror) servedBy(object *unstructured.Unstructured) bool {
	type version struct {
		Name   string `json:"name"`
		Served bool   `json:"served"`
	}
	var crd struct {
		Spec struct {
			Versions []version `json:"versions"`
		} `json:"spec"`
	}
	if object == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) != nil {
		return false
	}
	return slices.Contains(crd.Spec.Versions, version{m.resource.Version, true}) && meta.IsStatusConditionTrue(conditionsOf(object), "Established")
}

// synced reports whether what the mirror lacks, the cluster lacks too.
func (m *mirror) synced() bool {
	if !m.definition.HasSynced() {
		return false
	}
	objects := m.objects.Load()
	return objects == nil || objects.HasSynced()
}

func (m *mirror) installed() bool { return m.objects.Load() != nil }

// get returns an object that must not be changed, or nil.
func (m *mirror) get(key types.NamespacedName) *unstructured.Unstructured {
	objects := m.objects.Load()
	if objects == nil {
		return nil
	}
	item, _, _ := objects.GetByKey(key.String())
	object, _ := item.(*unstructured.Unstructured)
	return object
}

func (m *mirror) in(namespace string) dynamic.ResourceInterface {
	return m.client.Resource(m.resource).Namespace(namespace)
}

// inform follows the objects that a field selector picks, until ctx ends. It
// hands them to changed one at a time, with nil for one that was deleted.
func inform(ctx context.Context, api dynamic.ResourceInterface, selector string, changed func(types.NamespacedName, *unstructured.Unstructured)) *informer {
	report := func(item any, exists bool) {
		name, _ := cache.DeletionHandlingObjectToName(item) // fails only for what has no metadata
		var object *unstructured.Unstructured
		if exists {
			object = item.(*unstructured.Unstructured)
		}
		changed(name.AsNamespacedName(), object)
	}
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = selector
				return api.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = selector
				return api.Watch(ctx, options)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(item any) { report(item, true) },
			UpdateFunc: func(_, item any) { report(item, true) },
			DeleteFunc: func(item any) { report(item, false) },
		},
	})
	go controller.RunWithContext(ctx)
	return &informer{store, controller}
}
