package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A Dependency gives the pods of its namespace a Secret with the address of one
// app, and keeps that Secret current.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=depbroker
// +kubebuilder:metadata:labels=servicebinding.io/provisioned-service=true
// +kubebuilder:subresource:status
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:printcolumn:name=App,type=string,JSONPath=`.status.app`
// +kubebuilder:printcolumn:name=URI,type=string,JSONPath=`.status.uri`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Pods,type=string,JSONPath=`.status.pods`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Served by",type=string,JSONPath=`.status.servedBy`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type Dependency struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec DependencySpec `json:"spec,omitzero"`
	// +kubebuilder:default={observedGeneration:-1}
	Status DependencyStatus `json:"status,omitzero"`
}

// DependencySpec says which app is needed, and how its address is delivered.
//
// +kubebuilder:pruning:PreserveUnknownFields
type DependencySpec struct {
	// Consumer names the app that has the dependency. It decides which side of a
	// move serves it.
	Consumer string `json:"consumer,omitempty"`
	// App is the one that is needed, or dependency-bundle for all of the
	// consumer's at once. The default is this object's name.
	App string `json:"app,omitempty"`
	// Plan is one of the app's endpoints. The default is its only plan, or else
	// its only public one. That choice is kept for as long as the app has the plan.
	Plan string `json:"plan,omitempty"`
	// SecretName is the Secret to write. The default is <name>-binding.
	SecretName string `json:"secretName,omitempty"`
	// ConfigMapName is a ConfigMap to write in place of a Secret, with the same keys.
	ConfigMapName string `json:"configMapName,omitempty"`
	// MountPath is where pods mount the Secret. With it, the Secret carries the CA too.
	MountPath string `json:"mountPath,omitempty"`
	// Route is the pathPrefix of one of the app's routes, to be added to the URI.
	Route string `json:"route,omitempty"`
	// Format is the set of keys: v2 (the default) or servicebinding.
	// +kubebuilder:validation:Enum=v2;servicebinding
	Format string `json:"format,omitempty"`
	// Keys are the Secret's keys, in place of a format. Each value is text with
	// placeholders, such as "{host}:{port}" or, in a bundle, "{cart:host}:{cart:port}".
	Keys map[string]string `json:"keys,omitempty"`
	// Dependencies are the apps that a bundle requires. With neither list, both
	// come from the consumer's manifest.
	Dependencies []string `json:"dependencies,omitzero"`
	// OptionalDependencies are the apps that a bundle has if they exist.
	OptionalDependencies []string `json:"optionalDependencies,omitzero"`
	// MergeSecret is for a bundle. It names a Secret of this namespace with the key
	// cdappconfig.json, such as Clowder's. The bundle's endpoints replace that
	// file's, and its other fields, such as database and kafka, are kept.
	MergeSecret string `json:"mergeSecret,omitempty"`
	// Restart rolls the Deployments, StatefulSets and DaemonSets that use the
	// Secret when it changes.
	Restart bool `json:"restart,omitempty"`
}

// DependencyStatus is what the broker made of a Dependency.
type DependencyStatus struct {
	// ObservedGeneration is the generation that the broker has acted on, or -1 for none.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// App is the one that the Secret is for or, while there is none, the one asked for.
	App string `json:"app,omitempty"`
	// Plan is the one that the Secret is for.
	Plan string `json:"plan,omitempty"`
	// URI is the one in the Secret or, with keys, its host and port. A bundle has none.
	URI string `json:"uri,omitempty"`
	// ServedBy is local, remote, or a private copy with the object that declares it.
	// A bundle names each app that is not local.
	ServedBy string `json:"servedBy,omitempty"`
	// MergeSecret is the one that the Secret's other fields came from.
	MergeSecret string `json:"mergeSecret,omitempty"`
	// Pods counts the started pods that use the Secret: those with today's values, and all.
	Pods string `json:"pods,omitempty"`
	// Binding names the Secret, as servicebinding.io asks of a Provisioned Service.
	Binding SecretStatus `json:"binding,omitzero"`
	// WrittenAt is when the broker first saw that the API server had the Secret's
	// values. A pod that started earlier may have older ones.
	WrittenAt string `json:"writtenAt,omitempty"`
	// Broker is the one that wrote this status, as namespace/release.
	Broker string `json:"broker,omitempty"`
	// Conditions has Ready, and PodsCurrent if the broker updates pods.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SecretStatus names a Secret, and repeats its annotations, so that it can be put
// back as it was.
type SecretStatus struct {
	// Name is the Secret's, or configmap/NAME.
	Name string `json:"name,omitempty"`
	// Hash is that of its keys and values.
	Hash string `json:"hash,omitempty"`
	// ChangedAt is when they last changed.
	ChangedAt string `json:"changedAt,omitempty"`
	// Revision counts their versions, from 1.
	Revision int64 `json:"revision,omitempty"`
}

// ConfigMapPrefix is before the name of a ConfigMap, where that stands in the place of a Secret's.
const ConfigMapPrefix = "configmap/"

// ConditionPodsCurrent is true while no started pod has older values than the Secret.
const ConditionPodsCurrent = "PodsCurrent"

// ConditionTargetServing repeats the condition Serving of the apps in a Dependency's Secret.
const ConditionTargetServing = "TargetServing"

// The reasons of a Dependency's condition Ready.
const (
	ReasonBound          = "Bound"
	ReasonNotInCatalog   = "NotInCatalog"
	ReasonWaiting        = "Waiting"
	ReasonWithdrawn      = "Withdrawn"
	ReasonSecretNotOwned = "SecretNotOwned"
	ReasonTurnedOff      = "TurnedOff"
	ReasonInvalid        = "Invalid"
)
