package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A Source lets a team's folder into the catalog, on the operator's terms. It is
// read from files only, so it has no CRD.
//
// +kubebuilder:skipversion
type Source struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec SourceSpec `json:"spec"`
}

// SourceSpec says where a team's files are, and what they may do.
type SourceSpec struct {
	// Path is a folder or a file, relative to the file that holds this Source.
	// It must be outside every --manifests path.
	Path string `json:"path"`
	// Namespace is where every app in Path lives.
	Namespace string `json:"namespace"`
	// Params are Template parameters. They win over --param.
	Params map[string]string `json:"params,omitempty"`
	// Publishes names the apps that other namespaces may be offered. The rest
	// have scope Namespace.
	Publishes []string `json:"publishes,omitempty"`
	// Scope is the widest scope of a published app: Cluster (the default) or Granted.
	Scope string `json:"scope,omitempty"`
}
