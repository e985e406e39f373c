package query

import (
	"cmp"
	"slices"

	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// What a consumer holds is a Side too, but never Missing.
const (
	None  Side = "none"  // it has no binding with an address of the app
	Mixed Side = "mixed" // its bindings, or its pods, differ
)

// and combines what two bindings hold: the side that they agree on, or Mixed.
func (s Side) and(other Side) Side {
	switch {
	case s == None || s == "":
		return other
	case other == None || other == "" || other == s:
		return s
	default:
		return Mixed
	}
}

// A holding is what some bindings have of one app.
type holding struct {
	side Side
	// maybeLocal is false only if no pod can have the shared local app's address.
	maybeLocal bool
	// maybeRemote says that a pod may have the remote app's address.
	maybeRemote bool
}

func (h holding) and(other holding) holding {
	return holding{h.side.and(other.side), h.maybeLocal || other.maybeLocal, h.maybeRemote || other.maybeRemote}
}

// held returns what a record's bindings hold, by app.
func held(s *lifecycle.Snapshot, view filters.View, r store.Record) map[string]holding {
	held := map[string]holding{}
	for i, record := range r.Bindings {
		b := record.Value
		if i > 0 && alike(r.Bindings[i-1].Value, b) {
			continue
		}
		given := givenTo(s, view, r.Value, b, b.Delivered)
		if b.Underway != nil {
			given = slices.Concat(given, givenTo(s, view, r.Value, b, *b.Underway))
		}
		for _, g := range given {
			h := holding{Side(g.Side), g.Side == store.Local || g.Guessed, g.Side == store.Remote}
			if b.Underway != nil {
				// Some pods are behind. They may have values from between these two or,
				// if the two are equal, from before a lost store.
				h.maybeLocal = true
				if o := s.Catalog.Offering("", g.App); b.Underway.Equal(b.Delivered) && o != nil && KindOf(o) == MovingApp {
					h.side, h.maybeRemote = Mixed, true
				}
			}
			held[g.App] = held[g.App].and(h)
		}
		for _, app := range b.Dropped {
			held[app] = holding{cmp.Or(held[app].side, Mixed), true, held[app].maybeRemote}
		}
	}
	return held
}

// givenTo returns the apps that a delivery records. If another side serves the consumer
// today with the very same credentials, nothing will be delivered, and that side counts.
func givenTo(s *lifecycle.Snapshot, view filters.View, in *store.Instance, b *store.Binding, d store.Delivery) []store.Given {
	given := s.Given(in, b, d)
	if slices.ContainsFunc(given, func(g store.Given) bool {
		o := view.Offering(g.App)
		return o != nil && !o.IsBundle() && lifecycle.SideOf(o.AppFor(lifecycle.ConsumerOf(in))) != g.Side
	}) {
		if today, gone := s.Follow(view, in, b.Parameters, d); gone == nil && today.Equal(d) {
			return today.Apps
		}
	}
	return given
}

// latestGiven lists the apps that a record's bindings were given last.
func latestGiven(s *lifecycle.Snapshot, r store.Record) (given []store.Given) {
	for i, b := range r.Bindings {
		if i == 0 || !alike(r.Bindings[i-1].Value, b.Value) {
			given = append(given, s.Given(r.Value, nil, b.Value.Latest())...)
		}
	}
	return given
}
