package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionReady is true while the object is in service as it is written.
const ConditionReady = "Ready"

// ConditionServing is on an App, and says whether calls can arrive.
const ConditionServing = "Serving"

// ConditionCAMissing is on an App while it has a TLS port in this cluster, and
// the broker has no CA for its bindings to carry.
const ConditionCAMissing = "CAMissing"

// ConditionServiceMissing is on an App while a Service that its addresses lead to
// doesn't exist, or lacks the port.
const ConditionServiceMissing = "ServiceMissing"

// ConditionDependenciesMissing is on an exported App while its namespace's catalog
// lacks one of its own dependencies.
const ConditionDependenciesMissing = "DependenciesMissing"

// ConditionIsolated is on an App that asks to be, and true while its NetworkPolicies
// have the rules of its dependents and no others.
const ConditionIsolated = "Isolated"

// Status is what the broker made of an object.
type Status struct {
	// ObservedGeneration is the generation that the broker has acted on, or -1 for none.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, whose message gives the object's errors, if any.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
