// Package isolation says who may reach an app's pods, and on which ports. Package
// query finds the Grants in the store, and package render makes a NetworkPolicy.
package isolation

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/humanize"
)

// A Ref names a Service.
type Ref struct{ Namespace, Name string }

// A Grant lets a namespace reach one port of a Service.
type Grant struct {
	Service Ref
	Port    int
	From    string
}

// A Service is what a policy needs to know of a Kubernetes Service.
type Service struct {
	Selector map[string]string
	// Targets has the pods' port, a number or a name, for each TCP port.
	Targets  map[int]string
	Headless bool
}

// Target returns the pods' port for a port in an app's address.
func (s *Service) Target(port int) (target string, found bool) {
	if s.Headless { // its name leads straight to the pods
		return strconv.Itoa(port), true
	}
	target, found = s.Targets[port]
	return target, found
}

// A Network is what the broker knows of the cluster, beside its catalog.
type Network struct {
	AlwaysAllow []string // the namespaces that reach every port
	// Gateway gives the namespace of the pods that carry an app's routes. It may be nil.
	Gateway func(*catalog.Routing) string
	// Service gives nil for one that does not exist.
	Service func(context.Context, Ref) (*Service, error)
}

// GatewayIn is a Network's Gateway where all proxies run in one namespace.
func GatewayIn(namespace string) func(*catalog.Routing) string {
	return func(*catalog.Routing) string { return namespace }
}

// Unruled warns of the pods, as namespace/name, that have an app's address written in, and so get
// no rule by it. It is "" if there are none. It names only their namespaces, since the app's team reads it.
func (n Network) Unruled(app *catalog.App, pods []string) string {
	namespaces := sets.New[string]()
	for _, pod := range pods {
		namespaces.Insert(path.Dir(pod))
	}
	if namespaces.Delete(app.Namespace).Delete(n.AlwaysAllow...); len(namespaces) == 0 {
		return ""
	}
	return fmt.Sprintf("pods in %s hard-code the address of %s, so its NetworkPolicy doesn't admit them; run depbroker adopt to give them Dependencies",
		humanize.List(sets.List(namespaces), 10), app.Name)
}

// AnyPort stands for every port of the pods.
const AnyPort = "*"

// Allowed has, for each port of some pods, the namespaces that may reach it.
type Allowed map[string][]string

// Admits reports whether a namespace may reach a port.
func (a Allowed) Admits(namespace, port string) bool {
	return slices.Contains(a[AnyPort], namespace) || slices.Contains(a[port], namespace)
}

// With gives all that either allows, sorted and with nothing said twice.
func (a Allowed) With(other Allowed) Allowed {
	everywhere, both := slices.Concat(a[AnyPort], other[AnyPort]), Allowed{}
	for _, ports := range []Allowed{a, other} {
		for port := range ports {
			namespaces := slices.DeleteFunc(slices.Concat(a[port], other[port]), func(name string) bool {
				return port != AnyPort && slices.Contains(everywhere, name)
			})
			if slices.Sort(namespaces); len(namespaces) > 0 {
				both[port] = slices.Compact(namespaces)
			}
		}
	}
	return both
}

// A Policy is who may reach the pods of one Service.
type Policy struct {
	Namespace string            `json:"namespace"`
	Service   string            `json:"service"`
	Selector  map[string]string `json:"selector"`
	Allowed   Allowed           `json:"allowed"`
}

// A Fault keeps a Service's policy from being made, or from being whole.
type Fault struct{ Reason, Message string }

// Policy works out who may reach a Service that apps share. If the Service is missing or
// has no selector, the result has no Selector, and has the Service's ports, not its pods'.
func (n Network) Policy(ref Ref, service *Service, apps []*catalog.App, grants []Grant) (p Policy, fault *Fault) {
	switch {
	case service == nil:
		fault = &Fault{"NoSuchService", fmt.Sprintf("the Service %s does not exist, so its pods are not known", ref.Name)}
		service = &Service{Headless: true}
	case len(service.Selector) == 0:
		fault = &Fault{"NoSelector", fmt.Sprintf("the Service %s has no selector, so its pods are not known", ref.Name)}
		service = &Service{Headless: true}
	}
	allowed := Allowed{AnyPort: append([]string{ref.Namespace}, n.AlwaysAllow...)}
	allow := func(namespace string, port int) {
		if target, found := service.Target(port); found {
			allowed[target] = append(allowed[target], namespace)
		}
	}
	for _, g := range grants {
		allow(g.From, g.Port)
	}
	for _, app := range apps {
		for _, e := range app.Endpoints() {
			if e.Deployment.Service != ref.Name {
				continue
			}
			for _, port := range Ports(e) {
				if _, found := service.Target(port); !found && fault == nil {
					fault = &Fault{"NoSuchPort", fmt.Sprintf("the Service %s has no TCP port %d, so no rule opens it", ref.Name, port)}
				}
				if e.Kind == catalog.Gateway && n.Gateway != nil {
					allow(n.Gateway(app.Routing), port)
				}
			}
		}
	}
	return Policy{ref.Namespace, ref.Name, service.Selector, allowed.With(nil)}, fault
}

// Services lists the Services behind an app's endpoints.
func Services(app *catalog.App) (refs []Ref) {
	for _, e := range app.Endpoints() {
		if ref := (Ref{app.Namespace, e.Deployment.Service}); app.Remote == nil && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// Ports lists the Service's ports at which an endpoint's callers arrive.
func Ports(e catalog.Endpoint) (ports []int) {
	if p := e.Ports; p != nil {
		ports = []int{p.Port, p.TLSPort, p.H2CPort, p.H2CTLSPort}
	}
	if r := e.App.Routing; r != nil && r.Deployment == e.Deployment.Name && e.Kind != catalog.Private {
		plain := cmp.Or(e.Deployment.Public, &catalog.Ports{}).Port
		if len(r.Routes) == 0 { // the gateway forwards every path
			ports = append(ports, plain)
		}
		for _, route := range slices.Concat(r.Routes, r.PublicRoutes) {
			ports = append(ports, cmp.Or(route.Port, plain))
		}
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port int) bool { return port == 0 })
}
