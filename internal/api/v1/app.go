package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The API group, and the apiVersion of the kinds in this package.
const (
	Group      = "depbroker.dev"
	APIVersion = Group + "/v1"
)

// An App is something that other apps can depend on.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=depbroker
// +kubebuilder:subresource:status
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:printcolumn:name=Scope,type=string,JSONPath=`.spec.scope`
// +kubebuilder:printcolumn:name=Remote,type=string,JSONPath=`.spec.remote.cluster`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Serving,type=string,JSONPath=`.status.conditions[?(@.type=="Serving")].status`
// +kubebuilder:printcolumn:name=Warning,type=string,JSONPath=`.status.conditions[?(@.type=="ServiceMissing")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec AppSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	Status Status `json:"status,omitzero"`
}

// AppSpec says where an app listens, and to whom it may be offered.
//
// +kubebuilder:pruning:PreserveUnknownFields
type AppSpec struct {
	// Description is shown in the catalog.
	Description string `json:"description,omitempty"`
	// Scope is Cluster (the default), Granted (only where a policy grants the
	// app) or Namespace (only in its own namespace).
	// +kubebuilder:validation:Enum=Cluster;Granted;Namespace
	// +nullable
	Scope string `json:"scope,omitempty"`
	// Free is what the app's plans say of their cost. The default is true.
	Free *bool `json:"free,omitempty"`
	// Isolate asks for NetworkPolicies that let only the app's dependents reach it.
	Isolate bool `json:"isolate,omitempty"`
	// Dependencies names the apps that this one cannot run without.
	Dependencies []string `json:"dependencies,omitempty"`
	// OptionalDependencies names the apps that this one uses if they exist.
	OptionalDependencies []string `json:"optionalDependencies,omitempty"`
	// Deployments are the parts of the app, each on its own host.
	Deployments []Deployment `json:"deployments,omitempty"`
	// Routing puts the app on a gateway, and adds the plan <deployment>.gateway.
	Routing *Routing `json:"routing,omitempty"`
	// Remote marks an app that runs in another cluster.
	// +nullable
	Remote *Remote `json:"remote,omitempty"`
}

// A Deployment is one part of an app.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Deployment struct {
	// Name is a DNS label, and the name of the public plan.
	// +required
	Name string `json:"name"`
	// Service is the Kubernetes Service. The default is <app>-<deployment>.
	Service string `json:"service,omitempty"`
	// Hostname is a DNS name or an IP address. The default is
	// <service>.<namespace>.svc; a remote app has no default.
	Hostname string `json:"hostname,omitempty"`
	// External says that Hostname is outside the cluster, so callers trust the system's CAs.
	External bool `json:"external,omitempty"`
	// Public is offered as the plan <deployment>.
	Public *Ports `json:"public,omitempty"`
	// Private is offered as the plan <deployment>.private.
	Private *Ports `json:"private,omitempty"`
}

// A Port is a TCP port, from 1 to 65535.
//
// +kubebuilder:validation:Minimum=1
// +kubebuilder:validation:Maximum=65535
type Port int32

// Ports are where one side of a deployment listens.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Ports struct {
	// Protocol is http (the default) or grpc, which give http:// or https://. Any
	// other word, such as redis or tcp, is the URI's scheme.
	Protocol string `json:"protocol,omitempty"`
	// Port has no TLS.
	Port Port `json:"port,omitempty"`
	// TLSPort has TLS, and is preferred to Port.
	TLSPort Port `json:"tlsPort,omitempty"`
	// H2CPort speaks HTTP/2 without TLS. It is never chosen for a URI.
	H2CPort Port `json:"h2cPort,omitempty"`
	// H2CTLSPort speaks HTTP/2 with TLS. It is never chosen for a URI.
	H2CTLSPort Port `json:"h2cTLSPort,omitempty"`
	// APIPaths are the path prefixes served. They are never part of a URI.
	APIPaths []string `json:"apiPaths,omitempty"`
	// Authenticated says that callers must send a token. The default is false
	// in this cluster and true for a remote app.
	Authenticated *bool `json:"authenticated,omitempty"`
}

// Routing is an app's one hostname on a gateway.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Routing struct {
	// Hostname is the name that the gateway serves the app under.
	Hostname string `json:"hostname"`
	// Deployment is the one behind the hostname. It may be left out where the
	// app has only one.
	Deployment string `json:"deployment,omitempty"`
	// Gateway is public (the default) or internal.
	// +kubebuilder:validation:Enum=public;internal
	Gateway string `json:"gateway,omitempty"`
	// TLS says that the gateway speaks HTTPS. The default is true.
	TLS *bool `json:"tls,omitempty"`
	// Authenticated says that the gateway asks for a token. The default is true.
	Authenticated *bool `json:"authenticated,omitempty"`
	// EnforceAtGateway adds a SecurityPolicy that lets in only the tokens of the
	// Peers to which the app is exported.
	EnforceAtGateway bool `json:"enforceAtGateway,omitempty"`
	// Streaming keeps the gateway from timing out long responses.
	Streaming bool `json:"streaming,omitempty"`
	// Routes are the paths that the gateway forwards. With none, it forwards all.
	Routes []Route `json:"routes,omitempty"`
	// PublicRoutes are forwarded without a token.
	PublicRoutes []Route `json:"publicRoutes,omitempty"`
}

// A Route is a path that the gateway forwards.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Route struct {
	// PathPrefix is the path, from its first slash.
	// +required
	PathPrefix string `json:"pathPrefix"`
	// PathType is PathPrefix or Exact. The default is PathPrefix in routes, and
	// Exact in publicRoutes.
	// +kubebuilder:validation:Enum=PathPrefix;Exact
	PathType string `json:"pathType,omitempty"`
	// Port is a port of the deployment's Service. The default is the
	// deployment's plain public port.
	Port Port `json:"port,omitempty"`
}

// Remote says where a remote app runs, and who uses it.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Remote struct {
	// Cluster names the other cluster, for people to read.
	Cluster string `json:"cluster,omitempty"`
	// Serves lists the consumers that get this app in place of the local one of
	// the same name: app, namespace/app, or * for all.
	Serves []string `json:"serves,omitempty"`
	// Unchecked lets those consumers move even if the broker can't reach this app.
	Unchecked bool `json:"unchecked,omitempty"`
}
