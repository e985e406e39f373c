package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/store"
)

// An Unbound is a dependency that an app's manifest declares, and for which that
// app has no binding. It may well call the other by an address from elsewhere.
type Unbound struct {
	Namespace string `json:"namespace"`
	Consumer  string `json:"consumer"`
	App       string `json:"app"`
	Optional  bool   `json:"optional"`
	Side      Side   `json:"side"`             // what it would be given
	Reason    string `json:"reason,omitempty"` // why that is missing
}

// A link is an Unbound's identity.
type link struct{ namespace, consumer, app string }

// unbound is filled with every dependency that the manifests declare. A scan of the store
// then removes those that have a binding.
type unbound map[link]Unbound

// declared lists what the apps in this cluster need of the apps that match.
func (p Platform) declared(match func(app string) bool) unbound {
	all := unbound{}
	for _, o := range p.Catalog.Offerings() {
		app := o.Local
		if app == nil || !slices.ContainsFunc(app.Dependencies, match) && !slices.ContainsFunc(app.OptionalDependencies, match) {
			continue
		}
		view, consumer := p.View(app.Namespace, app.Namespace), catalog.Consumer{Namespace: app.Namespace, Name: app.Name}
		bundle, _ := bindings.NewBundle(view, bindings.Needs{Consumer: consumer, Required: app.Dependencies, Optional: app.OptionalDependencies}) // with a list, it can't fail
		for _, d := range inBundle(p.Snapshot, view, consumer, bundle, nil) {
			if d.App != app.Name && match(d.App) {
				all[link{app.Namespace, app.Name, d.App}] = Unbound{app.Namespace, app.Name, d.App, d.Optional, d.Side, d.Reason}
			}
		}
	}
	return all
}

func (u unbound) strike(d Dependency) {
	if d.Bindings > 0 {
		delete(u, link{d.Namespace, d.Consumer, d.App})
	}
}

func (u unbound) sorted() []Unbound {
	return slices.SortedFunc(maps.Values(u), func(a, b Unbound) int { return cmp.Or(cmp.Compare(a.id(), b.id()), cmp.Compare(a.App, b.App)) })
}

func (u Unbound) id() string { return u.Namespace + "/" + u.Consumer }

// Unbound lists who declares a dependency on an app, and has no binding for it.
func (p Platform) Unbound(ctx context.Context, app string, paging Paging) (Page[Unbound], error) {
	all, err := p.unbound(ctx, app)
	if err != nil {
		return Page[Unbound]{}, err
	}
	return pageOf(all, paging, Unbound.id)
}

func (p Platform) unbound(ctx context.Context, app string) ([]Unbound, error) {
	left := p.declared(func(name string) bool { return name == app })
	err := p.eachDependency(ctx, store.Key{}, app, func(_ store.Key, d Dependency, _ filters.View) bool {
		left.strike(d)
		return len(left) > 0
	})
	return left.sorted(), err
}

// Knows reports whether a manifest declares an app, or a dependency on it.
func (p Platform) Knows(app string) bool {
	return slices.ContainsFunc(p.Catalog.Offerings(), func(o *catalog.Offering) bool {
		return o.Name == app || o.Local != nil && (slices.Contains(o.Local.Dependencies, app) || slices.Contains(o.Local.OptionalDependencies, app))
	})
}
