package v1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A CatalogPolicy decides which namespaces see which plans.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=depbroker
// +kubebuilder:subresource:status
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:printcolumn:name=Namespaces,type=string,JSONPath=`.spec.namespaces`
// +kubebuilder:printcolumn:name=Selector,type=string,JSONPath=`.spec.namespaceSelector`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type CatalogPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec CatalogPolicySpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	Status Status `json:"status,omitzero"`
}

// CatalogPolicySpec holds a policy's lists. An empty list is not the same as
// an absent one.
//
// +kubebuilder:pruning:PreserveUnknownFields
type CatalogPolicySpec struct {
	// Namespaces are names or patterns. Without it or NamespaceSelector, the
	// policy shapes the shared catalog.
	// +nullable
	Namespaces []string `json:"namespaces,omitzero"`
	// NamespaceSelector adds the namespaces whose labels it matches.
	// +nullable
	NamespaceSelector *NamespaceSelector `json:"namespaceSelector,omitempty"`
	// Whitelist hides all that it does not match. Empty, it hides everything.
	// +nullable
	Whitelist []Entry `json:"whitelist,omitzero"`
	// Blacklist hides all that it matches.
	// +nullable
	Blacklist []Entry `json:"blacklist,omitzero"`
	// Grant shows what it matches to the policy's namespaces, whatever the shared catalog holds.
	// +nullable
	Grant []Entry `json:"grant,omitzero"`
}

// A NamespaceSelector is Kubernetes' LabelSelector: all of its parts must hold.
// It may not be empty.
//
// +kubebuilder:pruning:PreserveUnknownFields
type NamespaceSelector struct {
	// MatchLabels are labels that the namespace must have, with these values.
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
	// MatchExpressions are further requirements.
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// A LabelRequirement is about one label.
//
// +kubebuilder:pruning:PreserveUnknownFields
type LabelRequirement struct {
	// Key is the label's.
	Key string `json:"key"`
	// Operator is In, NotIn, Exists or DoesNotExist.
	Operator string `json:"operator"`
	// Values are for In and NotIn.
	Values []string `json:"values,omitempty"`
}

// An Entry selects plans. It is written as a string, "app" or "app/plan" with
// * and ? as wildcards, or as a Selector.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Entry struct {
	Pattern  string   `json:"-"`
	Selector Selector `json:"-"`
}

// A Selector matches the plans for which all of its parts hold.
type Selector struct {
	// Labels is a label selector over the app's labels.
	Labels string `json:"labels,omitempty"`
	// ServiceClass is as in service-catalog's catalogRestrictions.
	ServiceClass []string `json:"serviceClass,omitempty"`
	// ServicePlan is as in service-catalog's catalogRestrictions.
	ServicePlan []string `json:"servicePlan,omitempty"`
}

// MarshalJSON writes the form that e holds.
func (e Entry) MarshalJSON() ([]byte, error) {
	if e.Pattern != "" {
		return json.Marshal(e.Pattern)
	}
	return json.Marshal(e.Selector)
}

// UnmarshalJSON reads either form.
func (e *Entry) UnmarshalJSON(data []byte) error {
	*e = Entry{}
	if len(data) > 0 && data[0] == '"' {
		return json.Unmarshal(data, &e.Pattern)
	}
	return json.Unmarshal(data, &e.Selector)
}
