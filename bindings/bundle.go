package bindings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

// A Bundle is all of one consumer's dependencies, as far as it may see them.
type Bundle struct {
	// Dependencies is sorted by name.
	Dependencies []Dependency

	declared    []string // the consumer, then what it requires, then the rest
	own         []catalog.Endpoint
	environment catalog.Environment
}

// A Dependency is one of a bundle's apps.
type Dependency struct {
	Name     string
	Optional bool
	// App is the local or the remote app, whichever serves the consumer. It is
	// nil if the dependency does not exist or is hidden.
	App       *catalog.App
	Endpoints []catalog.Endpoint
	// Awaited is what Needs.Choose said of an App that is nil.
	Awaited bool
}

// IsMissing reports whether the bundle is incomplete for want of d. A file that has d's entries keeps them.
func (d Dependency) IsMissing() bool { return d.App == nil && (!d.Optional || d.Awaited) }

// Needs says what to bundle.
type Needs struct {
	Consumer catalog.Consumer
	// With both lists nil, they are those of the consumer's manifest.
	Required, Optional []string
	// Choose, if set, picks the app that serves the consumer, in place of Offering.AppFor. With
	// none, required says that the bundle must not do without it, even if it is optional.
	Choose func(name string) (app *catalog.App, required bool)
}

// NewBundle gathers what view allows of a consumer's needs. It fails only if it
// needs the consumer's manifest, and that is not in the consumer's namespace.
func NewBundle(view filters.View, needs Needs) (Bundle, error) {
	c, consumer := view.Catalog(), needs.Consumer
	b := Bundle{environment: c.Environment()}
	if o, app := manifestOf(c, consumer); app != nil {
		b.own = withoutGateway(view.Endpoints(o, app))
		if needs.Required == nil && needs.Optional == nil {
			needs.Required, needs.Optional = app.Dependencies, app.OptionalDependencies
		}
	} else if needs.Required == nil && needs.Optional == nil {
		return b, &ParameterError{"consumer", fmt.Sprintf("no manifest declares an app %q in the caller's namespace (%q); add one, or pass the parameter dependencies", consumer.Name, consumer.Namespace)}
	}

	b.declared = slices.Concat([]string{consumer.Name}, needs.Required, needs.Optional)
	names := slices.Concat(needs.Required, needs.Optional)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d := Dependency{Name: name, Optional: !slices.Contains(needs.Required, name)}
		var access filters.Access
		if needs.Choose == nil {
			access = view.Access(consumer, name)
		} else {
			app, required := needs.Choose(name)
			access, d.Awaited = view.AccessTo(name, app), required
		}
		if access.Allowed {
			// An app that has addresses counts only if the bundle can list one of them.
			if d.Endpoints = withoutGateway(access.Endpoints); len(d.Endpoints) > 0 || !hasEndpoints(view.Offering(name)) {
				d.App = access.App
			}
		}
		if name == consumer.Name && d.App != nil {
			b.own = nil // an app that depends on itself is listed once
		}
		b.Dependencies = append(b.Dependencies, d)
	}
	return b, nil
}

// asDeclared is Clowder's order, on which an app that takes the first match may rely.
func (b Bundle) asDeclared() []Dependency {
	place := map[string]int{}
	for i, name := range slices.Backward(b.declared) { // so that the first mention counts
		place[name] = i
	}
	return slices.SortedStableFunc(slices.Values(b.Dependencies), func(x, y Dependency) int { return place[x.Name] - place[y.Name] })
}

// manifestOf finds the consumer among the apps that live in its namespace.
func manifestOf(c *catalog.Catalog, consumer catalog.Consumer) (*catalog.Offering, *catalog.App) {
	if o := c.Offering(consumer.Namespace, consumer.Name); o != nil && !o.IsBundle() {
		for _, app := range []*catalog.App{o.Local, o.Remote} {
			if app != nil && app.Namespace == consumer.Namespace {
				return o, app
			}
		}
	}
	return nil, nil
}

// withoutGateway drops the gateway's endpoint, for which Clowder's file has no entry.
func withoutGateway(endpoints []catalog.Endpoint) []catalog.Endpoint {
	return slices.DeleteFunc(endpoints, func(e catalog.Endpoint) bool { return e.Kind == catalog.Gateway })
}

func hasEndpoints(o *catalog.Offering) bool {
	return o.Local != nil && o.Local.Endpoints() != nil || o.Remote != nil && o.Remote.Endpoints() != nil
}

// Missing names the required dependencies that a bundle lacks.
type Missing []string

func (m Missing) Error() string {
	return "required dependencies are missing from this catalog: " + strings.Join(m, ", ")
}

// Check returns a Missing if b lacks a required dependency.
func (b Bundle) Check() error {
	var missing Missing
	for _, d := range b.Dependencies {
		if d.IsMissing() {
			missing = append(missing, d.Name)
		}
	}
	if missing == nil {
		return nil
	}
	return missing
}

// Own returns the consumer's own app, if the bundle lists its endpoints apart from its dependencies.
func (b Bundle) Own() *catalog.App {
	if len(b.own) == 0 {
		return nil
	}
	return b.own[0].App
}
