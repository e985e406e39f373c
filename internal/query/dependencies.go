package query

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/store"
)

// A Side says what serves a dependency today.
type Side string

// The sides.
const (
	Local        = Side(store.Local)
	Remote       = Side(store.Remote)
	Private      = Side(store.Private)
	Missing Side = "missing" // nothing: the app is absent, or hidden from the consumer
)

// SideOf says whether an app is local, remote or private; nil is a missing one.
func SideOf(app *catalog.App) Side {
	if app == nil {
		return Missing
	}
	return Side(lifecycle.SideOf(app))
}

// A Dependency is one consumer's use of one app. An instance of a plan is one;
// a bundle has one for each app that it asks for.
type Dependency struct {
	Who
	App    string `json:"app"`
	Plan   string `json:"plan,omitempty"` // empty in a bundle
	Bundle bool   `json:"bundle"`
	// Plans are those that a bundle's keys name. A bundle without keys has every plan of its apps.
	Plans    []string `json:"plans,omitempty"`
	Optional bool     `json:"optional"`
	Side     Side     `json:"side"`             // what it would be given today
	Holds    Side     `json:"holds"`            // what it was last given
	Reason   string   `json:"reason,omitempty"` // why it is missing
	Bindings int      `json:"bindings"`
	// Waiting says why it keeps the local app, though serves names it.
	Waiting serving.Wait `json:"waiting,omitzero"`

	maybeLocal  bool     // a pod may have the shared local app's address
	maybeRemote bool     // a pod may have the remote app's address
	unasked     bool     // the instance no longer asks for the app
	routes      []string // that its bindings name
	keyed       bool     // only keys ask for the app
	fixedScheme bool     // its keys don't say whether to use TLS
}

// named lists the plans that d asks for, or nothing if it takes the whole app.
func (d Dependency) named() []string {
	if d.Bundle && (!d.keyed || d.Plans != nil) {
		return d.Plans
	}
	return []string{d.Plan}
}

// uses reports whether d asks for an endpoint of its app, by name or as a part of the whole.
func (d Dependency) uses(e catalog.Endpoint) bool {
	return slices.Contains(d.named(), e.Plan) || d.named() == nil && e.Kind != catalog.Gateway
}

func (d Dependency) consumer() catalog.Consumer {
	who := d.asConsumer()
	who.FixedScheme = d.fixedScheme
	return who
}

// A demand is what an instance's bindings ask for by their keys.
type demand struct {
	references map[bindings.Reference]bool // as from Keys.References
	keyless    bool                        // some binding has no keys
}

func (d *demand) add(r store.Record) {
	for i, b := range r.Bindings {
		keys := bindings.Keys(b.Value.Parameters.Keys)
		if d.keyless = d.keyless || keys == nil; keys == nil || i > 0 && maps.Equal(keys, r.Bindings[i-1].Value.Parameters.Keys) {
			continue
		}
		if d.references == nil {
			d.references = map[bindings.Reference]bool{}
		}
		for reference, tellsTLS := range keys.References() {
			earlier, seen := d.references[reference]
			d.references[reference] = tellsTLS && (earlier || !seen)
		}
	}
}

// eachDependency calls visit with each dependency of the instances from a key on,
// until visit returns false. With an app's name, it leaves out the others.
func (p Platform) eachDependency(ctx context.Context, from store.Key, app string, visit func(store.Key, Dependency, filters.View) bool) (err error) {
	if app != "" && p.only == nil {
		if p, _, err = p.about(ctx, false, app); err != nil {
			return err
		}
	}
	return p.dependenciesIn(p.scan(ctx, store.Position{Key: from}), app, visit)
}

func (p Platform) dependenciesIn(records iter.Seq2[store.Record, error], app string, visit func(store.Key, Dependency, filters.View) bool) error {
	var in gathered
	flush := func() bool {
		done := in
		in = gathered{}
		for _, d := range done.dependencies(p.Snapshot) {
			if (app == "" || d.App == app) && !visit(done.Key, d, done.view) {
				return false
			}
		}
		return true
	}
	err := p.eachOf(records, func(r store.Record, view filters.View) bool {
		if r.Key != in.Key && !flush() {
			return false
		}
		if app == "" || r.Value.App == app || r.Value.App == catalog.BundleName || r.Value.Owner != "" {
			in.add(r, view, held(p.Snapshot, view, r))
			in.given = append(in.given, latestGiven(p.Snapshot, r)...)
		}
		return true
	})
	if err == nil {
		flush()
	}
	return err
}

// gathered is an instance, and what the bindings in all its records add up to.
type gathered struct {
	store.Record // without its bindings
	view         filters.View
	demand
	bindings int
	routes   []string
	given    []store.Given      // what they were given last
	held     map[string]holding // by app
}

func (g *gathered) add(r store.Record, view filters.View, held map[string]holding) {
	for app, h := range g.held {
		held[app] = h.and(held[app])
	}
	g.Key, g.Value, g.view, g.held, g.bindings = r.Key, r.Value, view, held, g.bindings+len(r.Bindings)
	g.demand.add(r)
	for _, b := range r.Bindings {
		if route := b.Value.Parameters.Route; route != "" && !slices.Contains(g.routes, route) {
			g.routes = append(g.routes, route)
		}
	}
}

// dependencies lists by name the apps that the instance asks for, and those that
// it still holds.
func (g *gathered) dependencies(s *lifecycle.Snapshot) []Dependency {
	if g.Value == nil {
		return nil
	}
	all, err := asked(s, g.view, g.Value, g.demand, g.given)
	isBundle, isAsked := g.Value.App == catalog.BundleName, map[string]bool{}
	for _, d := range all {
		isAsked[d.App] = true
	}
	for app := range g.held {
		// A bundle lists its consumer's own deployments too.
		if !isAsked[app] && app != catalog.BundleName && (!isBundle || app != g.Value.Parameters.Consumer) {
			d := Dependency{App: app, Bundle: isBundle, Side: Missing, Reason: "it no longer asks for " + app, unasked: err == nil}
			if err != nil {
				d.Reason = lifecycle.Cause(err)
			}
			all = append(all, d)
		}
	}
	for i := range all {
		d, h := &all[i], g.held[all[i].App]
		d.Who, d.Bindings, d.routes = WhoseIs(g.Record), g.bindings, g.routes
		if _, moving := s.Targets[d.App]; moving && d.Side == Local {
			d.Waiting = s.Choose(g.view, d.App, d.consumer(), g.given).Wait
		}
		d.Holds, d.maybeLocal, d.maybeRemote = cmp.Or(h.side, None), h.maybeLocal, h.maybeRemote
	}
	slices.SortFunc(all, func(a, b Dependency) int { return cmp.Compare(a.App, b.App) })
	return all
}

// asked lists the apps that an instance asks for. It fails for a bundle that is no longer
// in the catalog, or whose lists came from a manifest that is gone.
func asked(s *lifecycle.Snapshot, view filters.View, in *store.Instance, keys demand, held []store.Given) (all []Dependency, err error) {
	isBundle := in.App == catalog.BundleName
	if isBundle && (keys.keyless || keys.references == nil) {
		var bundle bindings.Bundle
		bundle, err = s.Bundle(view, in, held)
		all = inBundle(s, view, lifecycle.ConsumerOf(in), bundle, held)
	} else if isBundle {
		err = lifecycle.Offered(view, in)
	}
	if isBundle && (keys.references == nil || lifecycle.KindOf(err) == lifecycle.NotInCatalog) {
		return all, err
	}
	for _, u := range s.Uses(view, in, keys.references, held) {
		at := slices.IndexFunc(all, func(d Dependency) bool { return d.App == u.App })
		if at < 0 {
			at, all = len(all), append(all, Dependency{App: u.App, Bundle: isBundle, Side: SideOf(u.Endpoint.App), keyed: isBundle})
		}
		d := &all[at]
		if d.Optional, d.fixedScheme = false, u.Who.FixedScheme; !isBundle {
			d.Plan = u.Chosen
		} else if d.keyed && u.Chosen != "" && !slices.Contains(d.Plans, u.Chosen) {
			d.Plans = append(d.Plans, u.Chosen)
		}
		if u.Refusal != nil {
			d.Side, d.Reason = Missing, lifecycle.Cause(u.Refusal)
		}
	}
	return all, err
}

func inBundle(s *lifecycle.Snapshot, view filters.View, consumer catalog.Consumer, bundle bindings.Bundle, held []store.Given) (all []Dependency) {
	for _, asked := range bundle.Dependencies {
		d := Dependency{App: asked.Name, Bundle: true, Optional: asked.Optional, Side: SideOf(asked.App)}
		if asked.App == nil {
			d.Reason = s.WhyMissing(view, asked.Name, consumer, held)
		}
		all = append(all, d)
	}
	return all
}

// Dependents lists who depends on an app, whether or not the app still exists. Peers'
// consumers come last.
func (p Platform) Dependents(ctx context.Context, app string, paging Paging) (Page[Dependency], error) {
	return list(paging, func(from position, add func(position, Dependency) bool) (err error) {
		more := true
		if from.Item == "" {
			err = p.eachDependency(ctx, from.Key, app, func(key store.Key, d Dependency, _ filters.View) bool {
				more = add(position{Key: key}, d)
				return more
			})
		}
		if more && err == nil {
			p.addReported(app, from, add)
		}
		return err
	})
}
