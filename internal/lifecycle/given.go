package lifecycle

import (
	"cmp"
	"slices"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/store"
)

// SideOf says whether an app is local, remote or a private copy.
func SideOf(app *catalog.App) store.Side {
	switch {
	case app.Scope == catalog.ScopeNamespace:
		return store.Private
	case app.Remote != nil:
		return store.Remote
	}
	return store.Local
}

func (s *Snapshot) given(app *catalog.App, plan string) store.Given {
	g := store.Given{App: app.Name, Plan: plan, Side: SideOf(app)}
	if g.Side == store.Remote {
		if from := s.Peers.Importing(app.Name); from != nil {
			g.Peer = from.Name
		}
	}
	return g
}

// givenIn lists the apps that a bundle's file has entries of. One that the bundle
// is missing keeps its entries, and so stays as it was in last.
func (s *Snapshot) givenIn(bundle bindings.Bundle, last []store.Given) []store.Given {
	given := make([]store.Given, 0, len(bundle.Dependencies)+1)
	if own := bundle.Own(); own != nil {
		given = append(given, s.given(own, ""))
	}
	for _, d := range bundle.Dependencies {
		if len(d.Endpoints) > 0 {
			given = append(given, s.given(d.App, ""))
		} else if i := slices.IndexFunc(last, func(g store.Given) bool { return g.App == d.Name }); i >= 0 && d.IsMissing() {
			given = append(given, last[i])
		}
	}
	slices.SortFunc(given, func(a, b store.Given) int { return cmp.Compare(a.App, b.App) })
	return given
}

// Given returns the apps in credentials that an instance's binding was given. b may be nil.
func (s *Snapshot) Given(in *store.Instance, b *store.Binding, d store.Delivery) []store.Given {
	if d.Apps != nil || d.Credentials == nil {
		return d.Apps
	}
	return s.deduce(in, cmp.Or(b, &store.Binding{}).Dropped, d)
}

// AppNames is Given for a caller that has no snapshot, and needs no side.
func AppNames(in *store.Instance, d store.Delivery) (names []string) {
	for _, given := range d.Apps {
		names = append(names, given.App)
	}
	switch {
	case d.Apps != nil || d.Credentials == nil:
		return slices.Compact(names)
	case in.App == catalog.BundleName:
		return AppsIn(d.Credentials)
	}
	return []string{in.App}
}
