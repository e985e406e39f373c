package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cached returns the form in which the cache holds k.
func (k *Kind) cached() (object client.Object) {
	switch {
	case k.isCompacted():
		object = &Object{}
	case k == definitions: // all of a cluster's CRDs, whole, can be hundreds of megabytes
		object = &metav1.PartialObjectMetadata{}
	case k.builtIn():
		typed, _ := scheme.Scheme.New(k.GroupVersionKind)
		return typed.(client.Object)
	default:
		return k.New()
	}
	object.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return object
}

// cachedTypes is the cache's scheme. It differs from the client's, where App and
// Service have Go types of their own.
func cachedTypes() *runtime.Scheme {
	types := runtime.NewScheme()
	for _, k := range slices.Concat(Manifests, others) {
		metav1.AddToGroupVersion(types, k.GroupVersion())
		if k.isCompacted() {
			types.AddKnownTypeWithName(k.GroupVersionKind, &Object{})
			types.AddKnownTypeWithName(k.listKind(), &objectList{})
		} else if list, err := scheme.Scheme.New(k.listKind()); err == nil {
			types.AddKnownTypes(k.GroupVersion(), k.cached(), list)
		}
	}
	return types
}

// cachedParts says which objects of a kind the cache holds.
func cachedParts(caConfigMap client.ObjectKey) map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{
		Secret.cached():        {Label: Secret.selector()},
		NetworkPolicy.cached(): {Label: NetworkPolicy.selector()},
		ConfigMap.cached(): {
			Namespaces: map[string]cache.Config{caConfigMap.Namespace: {}},
			Field:      fields.OneTermEqualSelector("metadata.name", caConfigMap.Name),
		},
	}
}

func (k *Kind) isCompacted() bool { return k == Dependency || slices.Contains(Manifests, k) }

// trim drops the parts of an object that the cache does not hold.
func (k *Kind) trim(object client.Object) {
	object.SetManagedFields(nil)
	switch o := object.(type) {
	case *metav1.PartialObjectMetadata:
		o.Annotations = nil
	case *corev1.Secret:
		trimSecret(o)
	case *corev1.Pod:
		trimPod(o)
	case *discoveryv1.EndpointSlice:
		trimEndpointSlice(o)
	case *corev1.Namespace:
		trimNamespace(o)
	case *Object:
		k.Compact(o)
	}
}

// The cache's indexes.
const (
	bySecret = "secret" // pods, by the name of each Secret that they use
	byCall   = "call"   // pods that have not ended, by each entry in their list of calls
	ByOwner  = "owner"  // Secrets, by the UID of their controller
)

var indexes = map[*Kind]map[string]client.IndexerFunc{
	Pod: {byCall: callsOf, bySecret: func(pod client.Object) []string {
		if IsPartial(pod) {
			return []string{partialKey}
		}
		return slices.Collect(maps.Keys(SecretUses(&pod.(*corev1.Pod).Spec)))
	}},
	EndpointSlice: {byService: readyService},
	Secret: {ByOwner: func(secret client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(secret); owner != nil {
			return []string{string(owner.UID)}
		}
		return nil
	}},
}
