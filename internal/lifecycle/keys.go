package lifecycle

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/store"
)

// A Use is one plan that a binding asks for, and what it stands for today.
type Use struct {
	bindings.Reference // as it was asked for
	Who                catalog.Consumer
	Chosen             string // the plan, which may be a default one
	Endpoint           catalog.Endpoint
	Refusal            *Error
}

// Uses treats each endpoint that a bundle's keys name as an instance of its own. references is what
// Keys.References gives. An instance of one app has one Use, with keys or without.
func (s *Snapshot) Uses(view filters.View, in *store.Instance, references map[bindings.Reference]bool, held []store.Given) (all []Use) {
	fixed := map[string]bool{} // an app's plans move together
	for r, tellsTLS := range references {
		fixed[r.App] = fixed[r.App] || !tellsTLS
	}
	use := func(r bindings.Reference, one *store.Instance, err error) {
		u := Use{Reference: r, Who: ConsumerOf(in), Chosen: one.Plan}
		if u.Who.FixedScheme = fixed[r.App] || fixed[""]; err == nil {
			u.Endpoint, err = s.endpoint(view, one, u.Who, held)
		}
		u.Refusal, _ = errors.AsType[*Error](err)
		all = append(all, u)
	}
	if in.App != catalog.BundleName {
		use(bindings.Reference{App: in.App, Plan: in.Plan}, in, nil)
		return all
	}
	for r := range references {
		one := *in
		one.App, one.Plan = r.App, r.Plan
		err := choosePlan(view, &one, chosenPlan(r.App, references, held))
		if KindOf(err) == Invalid {
			plans, _ := allowedPlans(view, &one)
			err = refusef(Invalid, "%s has several plans; write %[1]s/PLAN in the keys, with one of %s", r.App, strings.Join(plans, ", "))
		}
		use(r, &one, err)
	}
	slices.SortFunc(all, func(a, b Use) int { return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.Plan, b.Plan)) })
	return all
}

// chosenPlan finds the plan that a binding was given for an app's name alone. That is among
// those which no key names in full, if there are any.
func chosenPlan(app string, references map[bindings.Reference]bool, held []store.Given) string {
	var all, unnamed []string
	for _, g := range held {
		if g.App != app || g.Plan == "" || slices.Contains(all, g.Plan) {
			continue
		}
		if _, named := references[bindings.Reference{App: app, Plan: g.Plan}]; !named {
			unnamed = append(unnamed, g.Plan)
		}
		all = append(all, g.Plan)
	}
	return cmp.Or(DefaultPlan(unnamed), DefaultPlan(all))
}

// keyedBundle returns the credentials of a bundle with keys. While an endpoint is missing it
// also returns an *Error, and the keys that name it keep their values in last. Without
// last there are then no credentials.
func (s *Snapshot) keyedBundle(view filters.View, in *store.Instance, p store.BindingParameters, held []store.Given, last json.RawMessage) (store.Delivery, error) {
	if err := Offered(view, in); err != nil {
		return store.Delivery{}, err
	}
	keys, endpoints, given := bindings.Keys(p.Keys), map[bindings.Reference]catalog.Endpoint{}, []store.Given{}
	lack := &Error{Kind: MissingDependencies, Field: "keys"}
	var messages, reasons []string
	for _, u := range s.Uses(view, in, keys.References(), held) {
		if u.Refusal == nil {
			endpoints[u.Reference], given = u.Endpoint, append(given, s.given(u.Endpoint.App, u.Chosen))
			continue
		}
		if len(messages) < maxLacks { // the message has no room for more
			_ = s.suggest(u.Refusal, view, &store.Instance{App: u.App, Parameters: in.Parameters})
			lack.suggested = append(lack.suggested, u.Refusal.suggested...)
		}
		lack.Missing, lack.Unanswered = append(lack.Missing, u.App), lack.Unanswered || u.Refusal.Unanswered
		messages, reasons = append(messages, u.Refusal.Message), append(reasons, Cause(u.Refusal))
	}
	var gone error
	var kept map[string]string
	if messages != nil {
		lack.Message = "the keys name what is missing: " + strings.Join(humanize.Some(slices.Compact(messages), maxLacks), "; ")
		lack.Reason, lack.Missing = strings.Join(humanize.Some(slices.Compact(reasons), maxLacks), "; "), slices.Compact(lack.Missing)
		if gone = lack; last == nil {
			return store.Delivery{}, gone
		}
		kept, _ = bindings.Files(last) // what can't be read has nothing to keep
		given = append(given, stillHeld(keys, endpoints, held)...)
	}
	b, err := bindings.WithKeys(endpoints, PublicParameters(p), s.CA, kept)
	if err != nil {
		return store.Delivery{}, orInvalid(err)
	}
	slices.SortFunc(given, func(a, b store.Given) int {
		return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.Plan, b.Plan), cmp.Compare(a.Side, b.Side), cmp.Compare(a.Peer, b.Peer))
	})
	return storedBinding(b, slices.Compact(given)), gone
}

const maxLacks = 5

// stillHeld returns what a key that keeps its last value may have: all that was held, but
// for the apps that only other keys name.
func stillHeld(keys bindings.Keys, endpoints map[bindings.Reference]catalog.Endpoint, held []store.Given) []store.Given {
	replaced := sets.New(keys.Apps()...)
	for name, template := range keys {
		one := bindings.Keys{name: template}
		for r := range one.References() {
			if _, found := endpoints[r]; !found {
				replaced.Delete(one.Apps()...)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(held), func(g store.Given) bool { return replaced.Has(g.App) })
}
