package manifest

import (
	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

func readApp(d *decoder, into *Set) {
	meta, spec := decodeObject[v1.AppSpec](d)
	if d.isBlank("spec.scope") {
		d.failf("spec.scope", blankScope)
	}
	if d.isBlank("spec.remote") {
		// Kubernetes would drop it, and the app would pass for a local one.
		d.failf("spec.remote", "is empty; write remote: {} for an app in another cluster, or remove the field")
	}

	a := newApp(d, meta, into)
	a.Declared.Description = spec.Description
	a.Declared.Scope = catalog.Scope(spec.Scope)
	a.Declared.Paid = isFalse(spec.Free)
	a.Declared.Isolate = spec.Isolate
	a.setDependencies(spec.Dependencies, spec.OptionalDependencies)
	if spec.Remote != nil {
		a.Declared.Remote = &catalog.Remote{Cluster: spec.Remote.Cluster, Serves: spec.Remote.Serves, Unchecked: spec.Remote.Unchecked}
	}
	if r := spec.Routing; r != nil {
		a.Declared.Routing = &catalog.Routing{
			Hostname: r.Hostname, Deployment: r.Deployment, Internal: d.isInternal("spec.routing.gateway", r.Gateway),
			NoTLS: isFalse(r.TLS), Unauthenticated: isFalse(r.Authenticated), Streaming: r.Streaming, EnforceAtGateway: r.EnforceAtGateway,
		}
		d.setRoutes(a.Declared.Routing, r.Routes, r.PublicRoutes)
	}
	for _, deployment := range spec.Deployments {
		a.Declared.Deployments = append(a.Declared.Deployments, catalog.Deployment{
			Name: deployment.Name, Service: deployment.Service, Hostname: deployment.Hostname, External: deployment.External,
			Public: appPorts(deployment.Public), Private: appPorts(deployment.Private),
		})
	}
}

func appPorts(p *v1.Ports) *catalog.Ports {
	if p == nil {
		return nil
	}
	return &catalog.Ports{
		Port: int(p.Port), TLSPort: int(p.TLSPort), H2CPort: int(p.H2CPort), H2CTLSPort: int(p.H2CTLSPort),
		Protocol: p.Protocol, APIPaths: p.APIPaths, Authenticated: p.Authenticated,
	}
}
