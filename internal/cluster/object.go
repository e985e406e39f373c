package cluster

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/manifest"
)

// An Object is a manifest or a Dependency, as the cache holds it. Its spec stays
// text, since a Go type would drop a misspelt field, and nested maps would take
// ten times the memory.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta // without labels and annotations, which are in Text
	// Text is all that the manifest reader may look at, as JSON. It changes only
	// when a load is needed, and is "" for a Service without our label.
	Text string
	// Status is set for our own kinds. Only a Dependency has more than conditions.
	Status  v1.DependencyStatus
	Service *manifest.ServiceSpec // nil for other kinds

	fields map[string]json.RawMessage // the top level, until Compact has used it
}

// UnmarshalJSON leaves most of the work to Compact, because the items of a list
// need not name their kind, and one bad item must not fail the list.
func (o *Object) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, &o.fields); err != nil {
		return err
	}
	return json.Unmarshal(o.fields["metadata"], &o.ObjectMeta)
}

// Compact fills in an Object that has just been decoded, and drops what the broker never reads.
func (k *Kind) Compact(o *Object) {
	// The API server has checked a status and a Service's spec, so the errors are of absent fields.
	if k.Ours() {
		_ = json.Unmarshal(o.fields["status"], &o.Status)
	} else if k == Service {
		o.Service = &manifest.ServiceSpec{}
		_ = json.Unmarshal(o.fields["spec"], o.Service)
	}
	o.SetGroupVersionKind(k.GroupVersionKind)
	if k.selector().Matches(labels.Set(o.Labels)) {
		keepOurs(o.Annotations)
		delete(o.fields, "status")
		o.fields["apiVersion"], o.fields["kind"] = encode(o.APIVersion), encode(o.Kind)
		o.fields["metadata"] = encode(metav1.ObjectMeta{Name: o.Name, Namespace: o.Namespace, Generation: o.Generation, Labels: o.Labels, Annotations: o.Annotations})
		o.Text = string(encode(o.fields))
	}
	o.fields, o.Labels, o.Annotations = nil, nil, nil
}

func encode(decoded any) []byte {
	text, _ := json.Marshal(decoded) // it came as JSON
	return text
}

// DeepCopyObject shares the Service, which never changes.
func (o *Object) DeepCopyObject() runtime.Object {
	c := *o
	c.ObjectMeta, c.Status = *o.DeepCopy(), *o.Status.DeepCopy()
	return &c
}

type objectList struct {
	metav1.TypeMeta
	metav1.ListMeta `json:"metadata"`
	Items           []*Object `json:"items"`
}

func (l *objectList) DeepCopyObject() runtime.Object {
	return &objectList{l.TypeMeta, *l.DeepCopy(), slices.Clone(l.Items)}
}

// Service returns one from the cache, or nil if it does not exist.
func (c *Cluster) Service(ctx context.Context, ref isolation.Ref) (*isolation.Service, error) {
	object, err := c.Get(ctx, Service, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name})
	if object == nil {
		return nil, err
	}
	return manifest.Overlay(manifest.Service{ServiceSpec: *object.Service}), nil
}

// ServiceOf returns the spec of a Service in a Change.
func ServiceOf(object client.Object) *manifest.ServiceSpec { return object.(*Object).Service }
