package core

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// The log has apps, policies and namespaces as manifests, so that explain and diff can read a
// past catalog back.

func appManifest(app *catalog.App) *v1.App {
	spec := v1.AppSpec{
		Description: app.Description, Scope: string(app.Scope), Free: falseIf(app.Paid), Isolate: app.Isolate,
		Dependencies: app.Dependencies, OptionalDependencies: app.OptionalDependencies,
	}
	for _, d := range app.Deployments {
		spec.Deployments = append(spec.Deployments, v1.Deployment{
			Name: d.Name, Service: d.Service, Hostname: d.Hostname, External: d.External, Public: portsManifest(d.Public), Private: portsManifest(d.Private),
		})
	}
	// A private copy that repeats its original's hostname has lost it, and is on no gateway.
	if r := app.Routing; r != nil && r.Hostname != "" {
		spec.Routing = &v1.Routing{
			Hostname: r.Hostname, Deployment: r.Deployment, TLS: falseIf(r.NoTLS), Authenticated: falseIf(r.Unauthenticated),
			EnforceAtGateway: r.EnforceAtGateway, Streaming: r.Streaming, Routes: routesManifest(r.Routes), PublicRoutes: routesManifest(r.PublicRoutes),
		}
		if r.Internal {
			spec.Routing.Gateway = "internal"
		}
	}
	if r := app.Remote; r != nil {
		spec.Remote = &v1.Remote{Cluster: r.Cluster, Serves: r.Serves, Unchecked: r.Unchecked}
	}
	return &v1.App{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1.APIVersion, Kind: "App"},
		ObjectMeta: metav1.ObjectMeta{Name: app.Name, Namespace: app.Namespace, Labels: app.Labels}, Spec: spec,
	}
}

// falseIf is for a field that is true by default.
func falseIf(off bool) *bool {
	if off {
		return new(false)
	}
	return nil
}

func portsManifest(p *catalog.Ports) *v1.Ports {
	if p == nil {
		return nil
	}
	return &v1.Ports{
		Port: v1.Port(p.Port), TLSPort: v1.Port(p.TLSPort), H2CPort: v1.Port(p.H2CPort), H2CTLSPort: v1.Port(p.H2CTLSPort),
		Protocol: p.Protocol, APIPaths: p.APIPaths, Authenticated: p.Authenticated,
	}
}

func routesManifest(routes []catalog.Route) (all []v1.Route) {
	for _, r := range routes {
		route := v1.Route{PathPrefix: r.Path, PathType: "PathPrefix", Port: v1.Port(r.Port)}
		if r.Exact {
			route.PathType = "Exact"
		}
		all = append(all, route)
	}
	return all
}

// policyManifest writes an unreadable policy as one that hides all, as it does.
func policyManifest(p filters.Policy) *v1.CatalogPolicy {
	spec := v1.CatalogPolicySpec{
		Namespaces: p.Namespaces, Whitelist: entriesManifest(p.Whitelist), Blacklist: entriesManifest(p.Blacklist), Grant: entriesManifest(p.Grant),
	}
	if s := p.NamespaceSelector; s != nil {
		spec.NamespaceSelector = &v1.NamespaceSelector{MatchLabels: s.MatchLabels}
		for _, e := range s.MatchExpressions {
			spec.NamespaceSelector.MatchExpressions = append(spec.NamespaceSelector.MatchExpressions,
				v1.LabelRequirement{Key: e.Key, Operator: string(e.Operator), Values: e.Values})
		}
	}
	if p.Unreadable {
		if spec.Blacklist = []v1.Entry{{Pattern: "*"}}; p.ClusterWide() {
			spec.Namespaces = []string{"*"}
		}
	}
	return &v1.CatalogPolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: v1.APIVersion, Kind: "CatalogPolicy"}, ObjectMeta: metav1.ObjectMeta{Name: p.Name}, Spec: spec,
	}
}

func namespaceManifest(name string, labels map[string]string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
	}
}

func entriesManifest(entries []filters.Entry) []v1.Entry {
	if entries == nil {
		return nil // an empty whitelist hides all, and an absent one nothing
	}
	all := make([]v1.Entry, len(entries))
	for i, e := range entries {
		all[i] = v1.Entry{Pattern: e.Pattern, Selector: v1.Selector{Labels: e.Labels, ServiceClass: e.ServiceClass, ServicePlan: e.ServicePlan}}
	}
	return all
}
