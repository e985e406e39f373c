package diff

import (
	"cmp"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/query"
)

// A Declared is an app whose manifest names a dependency that the change reaches.
type Declared struct {
	Effect    Effect   `json:"effect"`
	Namespace string   `json:"namespace"`
	Consumer  string   `json:"consumer"`
	App       string   `json:"app"`
	Optional  bool     `json:"optional"`
	Changes   []Change `json:"changes,omitempty"` // of a stale one
	Reason    string   `json:"reason,omitempty"`  // of a gone or unbindable one
}

// declaredConsumers goes by the manifests after the change: an app that no longer
// names a dependency does not need it. A remote app's are in another cluster.
func declaredConsumers(from, to Side) (all []Declared) {
	before, after := query.Views(from.snapshot), query.Views(to.snapshot)
	for _, o := range to.snapshot.Catalog.Offerings() {
		app := o.Local
		if app == nil {
			continue
		}
		who := catalog.Consumer{Namespace: app.Namespace, Name: app.Name}
		for _, name := range needsOf(app) {
			views := [2]filters.View{before(who.Namespace, who.Namespace), after(who.Namespace, who.Namespace)}
			d := effectOnConsumer(from, to, views, who, name)
			isNew := !from.declares(who, name)
			if d.Effect == "" || isNew && d.Effect != Gone {
				continue
			}
			if isNew {
				d.Effect = Unbindable
			}
			d.Namespace, d.Consumer, d.App, d.Optional = who.Namespace, who.Name, name, !slices.Contains(app.Dependencies, name)
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b Declared) int {
		return cmp.Or(cmp.Compare(slices.Index(worstFirst, a.Effect), slices.Index(worstFirst, b.Effect)), cmp.Compare(a.Namespace, b.Namespace))
	})
	return all
}

func needsOf(app *catalog.App) []string { return union(app.Dependencies, app.OptionalDependencies) }

func (s Side) declares(who catalog.Consumer, name string) bool {
	o := s.snapshot.Catalog.Offering(who.Namespace, who.Name)
	return o != nil && o.Local != nil && slices.Contains(needsOf(o.Local), name)
}

func effectOnConsumer(from, to Side, views [2]filters.View, who catalog.Consumer, name string) Declared {
	before, had := usable(views[0], who, name)
	after, has := usable(views[1], who, name)
	switch {
	case had && !has:
		return Declared{Effect: Gone, Reason: views[1].Access(who, name).Reason()}
	case !had && has:
		return Declared{Effect: Restored}
	}
	var changes []Change
	for _, plan := range union(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		was, is := before[plan], after[plan]
		switch {
		case was.App == nil:
			changes = append(changes, facts{}.to(facts{plan: addressOf(is)})...)
		case is.App == nil:
			changes = append(changes, facts{plan: addressOf(was)}.to(facts{})...)
		case !sameApp(was.App, is.App):
			for _, c := range from.endpointFacts(was).to(to.endpointFacts(is)) {
				c.Key = plan + " " + c.Key
				changes = append(changes, c)
			}
		}
	}
	if changes == nil {
		return Declared{}
	}
	return Declared{Effect: Stale, Changes: changes}
}

// usable gives a consumer's endpoints of an app by plan, and whether it has the app
// at all. One that a move leaves with no address has lost the app.
func usable(view filters.View, who catalog.Consumer, name string) (map[string]catalog.Endpoint, bool) {
	access, endpoints := view.Access(who, name), map[string]catalog.Endpoint{}
	for _, e := range access.Endpoints {
		endpoints[e.Plan] = e
	}
	return endpoints, access.Allowed && (len(endpoints) > 0 || view.Offering(name).Plans == nil)
}

// withoutHits drops the consumers that hits already name with the same app.
func withoutHits(declared []Declared, hits []Hit) []Declared {
	listed := map[[3]string]bool{}
	for _, h := range hits {
		for _, app := range h.apps {
			listed[[3]string{h.Namespace, h.Consumer, app}] = true
		}
	}
	return slices.DeleteFunc(declared, func(d Declared) bool { return listed[[3]string{d.Namespace, d.Consumer, d.App}] })
}
