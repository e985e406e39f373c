// Package catalogtest has the apps and policies that the tests of several packages share.
package catalogtest

import (
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

// App has the plans api and api.private.
func App(name string) catalog.App {
	return catalog.App{Name: name, Namespace: "platform", Deployments: []catalog.Deployment{
		{Name: "api", Public: &catalog.Ports{Port: 8000}, Private: &catalog.Ports{Port: 10000}},
	}}
}

// Remote is an app in another cluster, with the plan api.
func Remote(name string, serves ...string) catalog.App {
	return catalog.App{Name: name, Namespace: "platform", Remote: &catalog.Remote{Serves: serves}, Deployments: []catalog.Deployment{
		{Name: "api", Hostname: name + ".eu.example", Public: &catalog.Ports{TLSPort: 443}},
	}}
}

// AppOn is App with another public port.
func AppOn(name string, port int) catalog.App {
	a := App(name)
	a.Deployments[0].Public.Port = port
	return a
}

// Checkout is a consumer in the namespace shop, to which audit is optional.
func Checkout(dependencies ...string) catalog.App {
	return catalog.App{Name: "checkout", Namespace: "shop", Dependencies: dependencies, OptionalDependencies: []string{"audit"}}
}

// Blacklist hides a pattern from a namespace.
func Blacklist(namespace, pattern string) filters.Policy {
	return filters.Policy{Name: "hide", Namespaces: []string{namespace}, Blacklist: []filters.Entry{{Pattern: pattern}}}
}
