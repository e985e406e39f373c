package query

import (
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/store"
)

// Grants returns a function, for the length of one scan, that says what a record's
// bindings open of the shared apps in this cluster that match. It fails while the
// record's catalog is not known. A private copy needs no grant: only its own
// namespace can bind it.
func Grants(s *lifecycle.Snapshot, match func(*catalog.App) bool) func(store.Record) ([]isolation.Grant, error) {
	g := granter{Snapshot: s, match: match, viewOf: Views(s)}
	return g.of
}

type granter struct {
	*lifecycle.Snapshot
	match  func(*catalog.App) bool
	viewOf func(base, namespace string) filters.View
}

// offering gives nil unless a name is that of a shared, local app that matches.
func (g *granter) offering(name string) *catalog.Offering {
	if o := g.Catalog.Offering("", name); o != nil && !o.IsBundle() && o.Local != nil && g.match(o.Local) {
		return o
	}
	return nil
}

func (g *granter) of(r store.Record) (grants []isolation.Grant, _ error) {
	in, isBundle := r.Value, r.Value.App == catalog.BundleName
	// A Dependency that now names another app may have pods that still call this one.
	underway := slices.ContainsFunc(r.Bindings, func(b store.BindingRecord) bool { return b.Value.Underway != nil })
	if len(r.Bindings) == 0 || !names.IsLabel(in.Namespace) || !isBundle && !underway && g.offering(in.App) == nil {
		return nil, nil
	}
	view := g.viewOf(r.Base, in.Namespace)
	if err := view.Err(); err != nil {
		return nil, err
	}
	var keys demand
	keys.add(r)
	all, err := asked(g.Snapshot, view, in, keys, latestGiven(g.Snapshot, r))
	if lifecycle.KindOf(err) == lifecycle.NotInCatalog { // the bundle itself is hidden
		return nil, nil
	}
	// It leads to an app that it would be given today, and to one that it may still hold.
	var apps []string
	byApp := map[string]Dependency{}
	for _, d := range all {
		if byApp[d.App] = d; d.Side == Local {
			apps = append(apps, d.App)
		}
	}
	for app, h := range held(g.Snapshot, view, r) {
		if h.maybeLocal && !slices.Contains(apps, app) {
			apps = append(apps, app)
		}
	}
	for _, app := range apps {
		o := g.offering(app)
		if o == nil {
			continue
		}
		d, isAsked := byApp[app]
		if !isAsked && isBundle && keys.keyless { // pods that are behind may call any of its plans
			d, isAsked = Dependency{Bundle: true}, true
		}
		for _, e := range o.Local.Endpoints() {
			plan, _ := o.Plan(e.Plan)
			if e.Kind == catalog.Gateway || !view.Decide(plan).Allowed() || (!isAsked || !d.uses(e)) && !g.wasGiven(r, e) {
				continue
			}
			for _, port := range isolation.Ports(e) {
				grants = append(grants, isolation.Grant{Service: isolation.Ref{Namespace: e.App.Namespace, Name: e.Deployment.Service}, Port: port, From: in.Namespace})
			}
		}
	}
	return grants, nil
}

// wasGiven reports whether a binding was last given e, as after a change to another plan.
func (g *granter) wasGiven(r store.Record, e catalog.Endpoint) bool {
	return slices.ContainsFunc(r.Bindings, func(b store.BindingRecord) bool {
		return slices.ContainsFunc(g.Given(r.Value, b.Value, b.Value.Delivered), func(given store.Given) bool {
			return given.App == e.App.Name && given.Side == store.Local && (given.Plan == e.Plan || given.Plan == "")
		})
	})
}
