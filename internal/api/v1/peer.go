package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionImported is on a Peer that imports, and true while the other broker answers.
const ConditionImported = "Imported"

// ConditionKeysFetched is on a Peer whose jwksURI the broker fetches, and true while that works.
const ConditionKeysFetched = "KeysFetched"

// A Peer says all that this cluster has to do with another.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=depbroker
// +kubebuilder:subresource:status
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Import,type=string,JSONPath=`.status.conditions[?(@.type=="Imported")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Imported")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Peer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec PeerSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	Status Status `json:"status,omitzero"`
}

// PeerSpec says which apps go each way, and how the other cluster's pods are recognised.
//
// +kubebuilder:pruning:PreserveUnknownFields
type PeerSpec struct {
	// Export selects the apps that the other cluster may import, as a policy's
	// entries do. An app with scope Granted needs its exact name.
	Export []Entry `json:"export,omitempty"`
	// Tokens lets the other cluster's pods through the gateway, to the exported apps.
	Tokens *Tokens `json:"tokens,omitempty"`
	// Import takes apps from the other cluster's broker.
	Import *Import `json:"import,omitempty"`
}

// Tokens says who signs a cluster's ServiceAccount tokens.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Tokens struct {
	// Issuer is the claim iss of those tokens.
	// +required
	Issuer string `json:"issuer"`
	// JWKSURI is where the issuer's keys can be fetched, with no login.
	JWKSURI string `json:"jwksURI,omitempty"`
	// JWKS is the keys themselves, as `kubectl get --raw /openid/v1/jwks` prints them.
	JWKS string `json:"jwks,omitempty"`
	// Namespaces of that cluster may call an exported app that is Granted or isolated,
	// beside those that its broker reports. "*" stands for all.
	Namespaces []string `json:"namespaces,omitempty"`
}

// Import says where another broker is, and what it may offer here.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Import struct {
	// URL is the other broker's, with /peers/ and the name of its Peer for this cluster.
	// +required
	URL string `json:"url"`
	// PasswordFile holds the password, and is relative to the file that holds this Peer.
	PasswordFile string `json:"passwordFile,omitempty"`
	// CAFile holds the CA behind the URL, beside PasswordFile. The default is the system's CAs.
	CAFile string `json:"caFile,omitempty"`
	// SecretName is a Secret in the broker's namespace, with the key password and
	// optionally ca.crt.
	SecretName string `json:"secretName,omitempty"`
	// Apps are the names, or patterns, that the peer may offer here.
	// +required
	Apps []string `json:"apps"`
	// Hostnames are where those apps may be: each a host, or *. and a domain.
	// Consumers send their tokens there.
	// +required
	Hostnames []string `json:"hostnames"`
	// Scope is the widest scope of an imported app: Cluster (the default) or Granted.
	// +kubebuilder:validation:Enum=Cluster;Granted
	// +nullable
	Scope string `json:"scope,omitempty"`
	// Serves lists, for each app that also runs here, the consumers that get the
	// imported one: app, namespace/app, or * for all.
	Serves map[string][]string `json:"serves,omitempty"`
	// Unchecked names the apps to which consumers move even if the other cluster says that
	// they aren't serving, or the broker can't reach them.
	Unchecked []string `json:"unchecked,omitempty"`
}
