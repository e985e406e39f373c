package catalog

import (
	"net"
	"slices"
	"strconv"
	"strings"
)

// Kind tells an app's endpoints apart. It is also the suffix of a plan's name.
type Kind string

// The kinds of endpoint.
const (
	Public  Kind = ""
	Private Kind = ".private"
	Gateway Kind = ".gateway"
)

// An Endpoint is one address of an app.
type Endpoint struct {
	Plan       string // the name under which it is offered
	Kind       Kind
	App        *App
	Deployment *Deployment
	Ports      *Ports // nil for a gateway

	Host          string
	Port          int    // 0 where there are only h2c ports, which are never chosen
	Path          string // only after Route
	TLS           bool
	Authenticated bool // the consumer must send a token
}

// URI gives scheme, host, port and path. The port is always written.
func (e Endpoint) URI() string {
	return e.Scheme() + "://" + net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) + e.Path
}

// Scheme is http or https, or else the protocol.
func (e Endpoint) Scheme() string {
	switch {
	case !e.Ports.OnHTTP():
		return e.Ports.Protocol
	case e.TLS:
		return "https"
	}
	return HTTP
}

// InCluster reports whether e is reached without leaving the cluster, so that
// its certificate, if it has one, comes from the cluster's own CA.
func (e Endpoint) InCluster() bool {
	return e.App.Remote == nil && e.Kind != Gateway && !e.Deployment.External
}

// Endpoints lists the addresses of an app from a Catalog, in the order in
// which they were declared.
func (a *App) Endpoints() []Endpoint { return slices.Collect(a.EachEndpoint) }

// EachEndpoint is an iterator over Endpoints that allocates no list.
func (a *App) EachEndpoint(yield func(Endpoint) bool) {
	for i := range a.Deployments {
		for _, e := range a.appendEndpoints(make([]Endpoint, 0, 3), &a.Deployments[i]) {
			if !yield(e) {
				return
			}
		}
	}
}

func (a *App) appendEndpoints(all []Endpoint, d *Deployment) []Endpoint {
	if d.Public != nil {
		all = append(all, a.endpoint(d, Public, d.Public))
	}
	if d.Private != nil {
		all = append(all, a.endpoint(d, Private, d.Private))
	}
	if hostnameOf(a) != "" && a.Routing.Deployment == d.Name {
		all = append(all, a.gatewayEndpoint(d))
	}
	return all
}

// HasEndpoint reports whether one of Endpoints matches.
func (a *App) HasEndpoint(match func(Endpoint) bool) bool {
	for e := range a.EachEndpoint {
		if match(e) {
			return true
		}
	}
	return false
}

// Endpoint finds the address that a plan stands for.
func (a *App) Endpoint(plan string) (Endpoint, bool) {
	for i := range a.Deployments {
		if d := &a.Deployments[i]; strings.HasPrefix(plan, d.Name) {
			for _, e := range a.appendEndpoints(make([]Endpoint, 0, 3), d) {
				if e.Plan == plan && e.Port != 0 {
					return e, true
				}
			}
		}
	}
	return Endpoint{}, false
}

func (a *App) endpoint(d *Deployment, kind Kind, ports *Ports) Endpoint {
	e := Endpoint{
		Plan: d.Name + string(kind), Kind: kind, App: a, Deployment: d, Ports: ports,
		Host: d.Hostname, Port: ports.Port, Authenticated: a.Remote != nil,
	}
	if ports.TLSPort != 0 {
		e.Port, e.TLS = ports.TLSPort, true
	}
	if ports.Authenticated != nil {
		e.Authenticated = *ports.Authenticated
	}
	return e
}

// OnlyH2C is for an app that has addresses and no plan.
const OnlyH2C = "has only h2c ports, which give no plan; for gRPC or plain HTTP/2, write port with protocol: grpc"

// HasOnlyH2C reports whether OnlyH2C is true of a.
func (a *App) HasOnlyH2C() bool {
	return !a.HasEndpoint(func(e Endpoint) bool { return e.Port != 0 }) && a.Endpoints() != nil
}
