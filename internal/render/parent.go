package render

import (
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
)

// A GatewayKind says whose a Gateway is, and so how it can check tokens.
type GatewayKind string

// The kinds.
const (
	Envoy   GatewayKind = "envoy"
	Traefik GatewayKind = "traefik"
	Other   GatewayKind = "other" // checks no token, and needs nothing for a stream
	Missing GatewayKind = ""      // the Gateway or its class does not exist
)

// Parent names the Gateways that routes attach to, and their listeners.
type Parent struct {
	Namespace                 string
	Name, InternalName        string
	HTTPSSection, HTTPSection string

	Kind GatewayKind
	// GateURL is where Traefik reaches the gate, if there is one.
	GateURL string
}

// EnvoyNamespace is where Envoy Gateway installs itself, and by default runs its proxies.
const EnvoyNamespace = "envoy-gateway-system"

// DefaultParent is where Nebari puts its gateways.
func DefaultParent() Parent {
	return Parent{
		Namespace: EnvoyNamespace, Name: "nebari-gateway", InternalName: "nebari-internal-gateway",
		HTTPSSection: "https", HTTPSection: "http", Kind: Envoy,
	}
}

// Reference names the Gateway and the listener of an app's routes.
func (p Parent) Reference(r *catalog.Routing) gatewayv1.ParentReference {
	name, section := p.Name, p.HTTPSSection
	if r.Internal {
		name = p.InternalName
	}
	if r.NoTLS {
		section = p.HTTPSection
	}
	return gatewayv1.ParentReference{
		Name: gatewayv1.ObjectName(name), Namespace: new(gatewayv1.Namespace(p.Namespace)), SectionName: new(gatewayv1.SectionName(section)),
	}
}
