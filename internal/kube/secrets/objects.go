package secrets

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/broker"
)

// service-catalog's Go types need the Kubernetes libraries of 2020, so we read
// the few fields that matter from unstructured objects.
var version = schema.GroupVersion{Group: "servicecatalog.k8s.io", Version: "v1beta1"}

const (
	bindingKind  = "ServiceBinding"
	instanceKind = "ServiceInstance"

	byInstance = "spec.instanceRef.name" // an index of ServiceBindings
)

func newObject(kind string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(version.WithKind(kind))
	return object
}

// spec returns a string under spec, or "" if there is none. The CRDs have no
// schema, so a field may hold anything.
func spec(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, append([]string{"spec"}, path...)...)
	return text
}

func instanceName(binding client.Object) []string {
	return []string{spec(binding.(*unstructured.Unstructured), "instanceRef", "name")}
}

func hasTransforms(binding *unstructured.Unstructured) bool {
	transforms, _, _ := unstructured.NestedSlice(binding.Object, "spec", "secretTransforms")
	return len(transforms) > 0
}

// refOf names a binding as service-catalog did to its broker. A class is named
// after its offering's id.
func refOf(binding, instance *unstructured.Unstructured) broker.BindingRef {
	clusterClass := spec(instance, "clusterServiceClassRef", "name")
	return broker.BindingRef{
		Namespace:  instance.GetNamespace(),
		Shared:     clusterClass != "",
		ServiceID:  cmp.Or(clusterClass, spec(instance, "serviceClassRef", "name")),
		InstanceID: spec(instance, "externalID"),
		BindingID:  spec(binding, "externalID"),
	}
}
