package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/names"
)

// Scope says to whom an app may be offered.
type Scope string

// The scopes, from the widest to the narrowest.
const (
	ScopeCluster   Scope = "Cluster"   // every namespace, unless a policy hides it
	ScopeGranted   Scope = "Granted"   // only where a policy grants it
	ScopeNamespace Scope = "Namespace" // only its own namespace, in place of any other of its name
)

// An App is something that others can depend on, whichever kind of manifest
// declared it.
type App struct {
	Name        string
	Namespace   string
	Description string
	Labels      map[string]string
	Scope       Scope // default ScopeCluster
	Paid        bool  // its plans are listed with free: false
	Isolate     bool  // it asks that only its dependents reach it

	// What this app needs from others, by name.
	Dependencies         []string
	OptionalDependencies []string

	Deployments []Deployment
	Routing     *Routing // nil for an app on no gateway
	Remote      *Remote  // nil for an app in this cluster
	Origin      Origin
}

// A Deployment is one part of an app that listens on its own host.
type Deployment struct {
	Name     string
	Service  string // the Kubernetes Service; default <app>-<deployment>
	Hostname string // default <service>.<namespace>.svc; required for a remote app
	Public   *Ports
	Private  *Ports
	// External says that Hostname is outside the cluster, so its certificate is not from the cluster's CA.
	External bool
}

// Ports are where one side of a deployment, public or private, listens. Zero
// means no such port.
type Ports struct {
	Port       int
	TLSPort    int
	H2CPort    int
	H2CTLSPort int

	Protocol      string   // default HTTP
	APIPaths      []string // never part of a URI
	Authenticated *bool    // default false in this cluster, true for a remote app
}

// The protocols that run on HTTP. Any other word is a URI's scheme, such as "redis".
const (
	HTTP = "http"
	GRPC = "grpc"
)

// OnHTTP reports whether p's addresses are http:// or https://, and so a gateway can carry it. p may be nil.
func (p *Ports) OnHTTP() bool {
	return p == nil || p.Protocol == "" || p.Protocol == HTTP || p.Protocol == GRPC
}

// Remote marks an app as running in another cluster.
type Remote struct {
	Cluster string
	// Serves lists the consumers that have moved over, while an app of the same
	// name still runs here: "app" or "namespace/app", where '*' matches any.
	Serves []string
	// Unchecked lets consumers move whether or not the app is seen to serve.
	Unchecked bool
}

// A Consumer is the app that has a dependency. Either field may be unknown.
type Consumer struct {
	Namespace string
	Name      string
	// Dependency names the object that its binding stands for, if there is one.
	Dependency string
	// FixedScheme says that its binding has no way to tell it whether to use TLS.
	FixedScheme bool
}

// In reports whether a list like Remote.Serves names c.
func (c Consumer) In(serves []string) bool {
	return slices.ContainsFunc(serves, func(entry string) bool {
		namespace, name := splitServes(entry)
		return names.Match(namespace, c.Namespace) && names.Match(name, c.Name)
	})
}

func splitServes(entry string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(entry, "/"); ok {
		return namespace, name
	}
	return "*", entry
}

// withDefaults returns a copy of a with every default filled in.
func (a App) withDefaults() *App {
	a.Scope = cmp.Or(a.Scope, ScopeCluster)
	a.Origin.Object = cmp.Or(a.Origin.Object, "App "+a.Name)
	a.Deployments = slices.Clone(a.Deployments)
	for i := range a.Deployments {
		d := &a.Deployments[i]
		d.Service = cmp.Or(d.Service, a.Name+"-"+d.Name)
		if a.Remote == nil {
			d.Hostname = cmp.Or(d.Hostname, d.Service+"."+a.Namespace+".svc")
		}
	}
	if a.Routing != nil {
		a.Routing = new(*a.Routing)
		a.Routing.Deployment = a.routedDeployment()
		a.Routing.Hostname = names.Host(a.Routing.Hostname)
	}
	return &a
}
