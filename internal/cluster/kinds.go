package cluster

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/manifest"
)

// A Kind is one that the broker reads or writes.
type Kind struct {
	schema.GroupVersionKind
	plural string
	scope  meta.RESTScope
	label  string // that an object must have to be ours to read
}

// Every kind that the broker touches. Knowing them spares it the API server's
// discovery, which fails while any of that server's extensions does.
var (
	App              = namespaced(v1.APIVersion, "App", "apps")
	CatalogPolicy    = clusterWide(v1.APIVersion, manifest.PolicyKind, "catalogpolicies")
	Peer             = clusterWide(v1.APIVersion, manifest.PeerKind, "peers")
	ClowdApp         = namespaced("cloud.redhat.com/v1alpha1", "ClowdApp", "clowdapps")
	ClowdAppRef      = namespaced("cloud.redhat.com/v1alpha1", "ClowdAppRef", "clowdapprefs")
	ClowdEnvironment = clusterWide("cloud.redhat.com/v1alpha1", manifest.EnvironmentKind, "clowdenvironments")
	NebariApp        = namespaced("reconcilers.nebari.dev/v1", "NebariApp", "nebariapps")
	Service          = namespaced("v1", "Service", "services").with(manifest.AppLabel)

	Dependency           = namespaced(v1.APIVersion, "Dependency", "dependencies")
	HTTPRoute            = namespaced("gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes")
	BackendTrafficPolicy = namespaced("gateway.envoyproxy.io/v1alpha1", "BackendTrafficPolicy", "backendtrafficpolicies")
	SecurityPolicy       = namespaced("gateway.envoyproxy.io/v1alpha1", "SecurityPolicy", "securitypolicies")
	Gateway              = namespaced("gateway.networking.k8s.io/v1", "Gateway", "gateways")
	GatewayClass         = clusterWide("gateway.networking.k8s.io/v1", "GatewayClass", "gatewayclasses")
	Middleware           = namespaced("traefik.io/v1alpha1", "Middleware", "middlewares")
	ServiceInstance      = namespaced("servicecatalog.k8s.io/v1beta1", "ServiceInstance", "serviceinstances")
	ServiceBinding       = namespaced("servicecatalog.k8s.io/v1beta1", "ServiceBinding", "servicebindings")

	// The cache holds these as Go types, which take less memory.
	Secret    = namespaced("v1", "Secret", "secrets").with(ManagedLabel)
	Pod       = namespaced("v1", "Pod", "pods")
	ConfigMap = namespaced("v1", "ConfigMap", "configmaps")

	NetworkPolicy = namespaced("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies").with(ManagedLabel)
	EndpointSlice = namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
	Namespace     = clusterWide("v1", "Namespace", "namespaces")

	definitions = clusterWide("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")

	// These are the chart's, and are not cached.
	Webhook              = clusterWide("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
	ClusterServiceBroker = clusterWide("servicecatalog.k8s.io/v1beta1", "ClusterServiceBroker", "clusterservicebrokers")

	// Manifests are the kinds that the catalog is made of.
	Manifests = []*Kind{App, CatalogPolicy, Peer, ClowdApp, ClowdAppRef, ClowdEnvironment, NebariApp, Service}
	others    = []*Kind{
		Gateway, GatewayClass, HTTPRoute, BackendTrafficPolicy, SecurityPolicy, Middleware,
		Dependency, ServiceInstance, ServiceBinding, Secret, Pod, ConfigMap, Namespace, definitions,
		namespaced("apps/v1", "ReplicaSet", "replicasets"), namespaced("apps/v1", "Deployment", "deployments"),
		namespaced("apps/v1", "StatefulSet", "statefulsets"), namespaced("apps/v1", "DaemonSet", "daemonsets"), NetworkPolicy, EndpointSlice,
	}
)

func namespaced(apiVersion, kind, plural string) *Kind {
	return &Kind{GroupVersionKind: schema.FromAPIVersionAndKind(apiVersion, kind), plural: plural, scope: meta.RESTScopeNamespace}
}

func clusterWide(apiVersion, kind, plural string) *Kind {
	k := namespaced(apiVersion, kind, plural)
	k.scope = meta.RESTScopeRoot
	return k
}

func (k *Kind) with(label string) *Kind {
	k.label = label
	return k
}

// String is also the name of the kind's CRD.
func (k *Kind) String() string { return strings.TrimSuffix(k.plural+"."+k.Group, ".") }

// Resource is the kind's name in a URL.
func (k *Kind) Resource() schema.GroupVersionResource { return k.GroupVersion().WithResource(k.plural) }

// Ours reports whether k is in the group depbroker.dev.
func (k *Kind) Ours() bool { return k.Group == v1.Group }

// required reports whether no catalog can be made without k's CRD. Helm adds no CRD on
// an upgrade, so only those of the first release's chart can be required.
func (k *Kind) required() bool { return k == App || k == CatalogPolicy }

func (k *Kind) builtIn() bool {
	return k == definitions || k == NetworkPolicy || k == EndpointSlice || !strings.Contains(k.Group, ".")
}

// New returns an empty object of the kind. It is unstructured, since other projects'
// types need other libraries.
func (k *Kind) New() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(k.GroupVersionKind)
	return object
}

func (k *Kind) newList() (list client.ObjectList) {
	switch typed, err := scheme.Scheme.New(k.listKind()); {
	case k.isCompacted():
		list = &objectList{}
	case err == nil: // the cache holds a built-in kind as its Go type
		list = typed.(client.ObjectList)
	default:
		list = new(unstructured.UnstructuredList)
	}
	list.GetObjectKind().SetGroupVersionKind(k.listKind())
	return list
}

func (k *Kind) listKind() schema.GroupVersionKind { return k.GroupVersion().WithKind(k.Kind + "List") }

func (k *Kind) selector() labels.Selector {
	selector, _ := labels.Parse(k.label) // a constant
	return selector
}

func mapper() meta.RESTMapper {
	m := meta.NewDefaultRESTMapper(nil)
	for _, k := range slices.Concat(Manifests, others) {
		m.AddSpecific(k.GroupVersionKind, k.Resource(), k.GroupVersion().WithResource(strings.ToLower(k.Kind)), k.scope)
	}
	return m
}

// kindOf is for a kind that the mapper knows.
func kindOf(gvk schema.GroupVersionKind) *Kind {
	all := slices.Concat(Manifests, others)
	return all[slices.IndexFunc(all, func(k *Kind) bool { return k.GroupVersionKind == gvk })]
}
