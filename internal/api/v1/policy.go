package v1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A CatalogPolicy decides which namespaces see which plans.
type CatalogPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec CatalogPolicySpec `json:"spec"`
}

// CatalogPolicySpec holds a policy's lists. An empty list is not the same as
// an absent one.
type CatalogPolicySpec struct {
	// Namespaces are names or patterns. Without it, the policy shapes the
	// shared catalog.
	Namespaces []string `json:"namespaces,omitzero"`
	// Whitelist hides all that it does not match. Empty, it hides everything.
	Whitelist []Entry `json:"whitelist,omitzero"`
	// Blacklist hides all that it matches.
	Blacklist []Entry `json:"blacklist,omitzero"`
	// Grant shows what it matches to Namespaces, whatever the shared catalog holds.
	Grant []Entry `json:"grant,omitzero"`
}

// An Entry selects plans. It is written as a string, "app" or "app/plan" with
// * and ? as wildcards, or as a Selector.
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
