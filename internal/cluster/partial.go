package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const (
	// partialKey is the annotation of a partial object, and its key in the index bySecret.
	// The API server allows no such name, so nobody can forge it.
	partialKey = "(partial)"
	// partBytes bounds each part that such an object keeps.
	partBytes = 1 << 10
)

// IsPartial reports whether an object is only an outline, because it is large and its
// namespace is over its share of the cache. Lists and Changes can have such objects, and a
// Get only for a pod or a Secret. A partial pod may use any Secret.
func IsPartial(object metav1.Object) bool {
	_, found := object.GetAnnotations()[partialKey]
	return found
}

// cutDown makes a trimmed object partial.
func (k *Kind) cutDown(object client.Object) {
	kept := metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		Generation: object.GetGeneration(), CreationTimestamp: object.GetCreationTimestamp(), DeletionTimestamp: object.GetDeletionTimestamp(),
	}
	annotations := object.GetAnnotations()
	keepOurs(annotations)
	kept.Annotations = shortOnes(annotations)
	kept.Annotations[partialKey] = ""
	if value, found := object.GetLabels()[ManagedLabel]; found {
		kept.Labels = map[string]string{ManagedLabel: value}
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && len(encode(owner)) <= partBytes {
		kept.OwnerReferences = []metav1.OwnerReference{*owner}
	}

	switch o := object.(type) {
	case *corev1.Pod:
		kept.OwnerReferences, o.Status.Conditions = nil, nil // so that no workload is rolled on a guess
		kept.GenerateName = o.GenerateName                   // its list of calls, which fits in partBytes
		o.ObjectMeta, o.Spec = kept, corev1.PodSpec{}
	case *corev1.Secret:
		if len(o.Type) > partBytes {
			o.Type = ""
		}
		o.ObjectMeta, o.StringData["annotations"] = kept, "dropped" // so that no update is made from it
	case *networkingv1.NetworkPolicy:
		*o = networkingv1.NetworkPolicy{ObjectMeta: kept}
	case *unstructured.Unstructured:
		*o = *k.New()
		_ = json.Unmarshal(encode(map[string]any{"metadata": kept}), &o.Object) // it was just encoded
	case *Object:
		o.ObjectMeta = kept
		if o.Service != nil {
			o.Service.Ports, o.Service.Selector = nil, map[string]string{partialKey: o.ResourceVersion} // so that each Change counts as one
		}
		if o.Text != "" {
			var whole struct{ Spec map[string]json.RawMessage }
			_ = json.Unmarshal([]byte(o.Text), &whole) // a spec that is no mapping has no fields
			o.Text = string(encode(map[string]any{
				"apiVersion": o.APIVersion, "kind": o.Kind, "spec": shortOnes(whole.Spec),
				// With the UID, it differs from every whole Text.
				"metadata": metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, Generation: o.Generation, UID: o.UID},
			}))
		}
	}
}

// shortOnes copies the entries that fit in partBytes.
func shortOnes[V ~string | ~[]byte](all map[string]V) map[string]V {
	kept, room := map[string]V{}, partBytes
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if size := len(key) + len(all[key]) + 32; size <= room {
			kept[key], room = all[key], room-size
		}
	}
	return kept
}

// wholeCache gets a partial object from the API server, so that no controller acts on an outline.
type wholeCache struct {
	cache.Cache
	cluster *Cluster
}

func (w wholeCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if err := w.Cache.Get(ctx, key, into, options...); err != nil || !IsPartial(into) {
		return err
	}
	gvk, _ := apiutil.GVKForObject(into, w.cluster.types) // the cache has just done the same
	k := kindOf(gvk)
	if k == Pod || k == Secret {
		return nil // the broker may not get a pod, and informers' handlers ask for Secrets
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	live, whole := k.New(), k.cached() // into shares its maps with the cache
	if err := w.cluster.Client.Get(ctx, key, live); err != nil {
		return err
	}
	if err := json.Unmarshal(encode(live), whole); err != nil {
		return err
	}
	k.trim(whole)
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(whole).Elem())
	return nil
}
