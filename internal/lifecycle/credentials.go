package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/store"
)

// Available returns an *Error while view has no catalog to show.
func Available(view filters.View) error {
	switch err := view.Err(); {
	case errors.Is(err, filters.ErrUnread):
		return refusef(Unavailable, "this catalog is unavailable until the broker has read the cluster's namespaces; try again later").because(err.Error())
	case err != nil:
		return refusef(Unavailable, "this catalog is unavailable until the platform team mends a policy; try again later").because(err.Error())
	}
	return nil
}

// Plan finds the plan that a request's ids stand for, if view allows it. A
// hidden plan comes back with its refusal, for the log.
func (s *Snapshot) Plan(view filters.View, serviceID, planID string) (catalog.Plan, error) {
	if err := Available(view); err != nil {
		return catalog.Plan{}, err
	}
	var found catalog.Plan
	var reason string
	if o := view.Offering(s.Catalog.Name(serviceID)); o != nil {
		for _, p := range o.Plans {
			if p.ID != planID {
				continue
			}
			decision := view.Decide(p)
			if decision.Allowed() {
				return p, nil
			}
			found, reason = p, hidden(p, decision)
		}
	}
	reason = cmp.Or(reason, fmt.Sprintf("there is no plan %.255q under the offering %.255q", planID, serviceID))
	return found, refusef(NotInCatalog, "this catalog has no plan %.255q under the offering %.255q; fetch the catalog again, or ask the platform team for access", planID, serviceID).because(reason)
}

func hidden(p catalog.Plan, d filters.Decision) string {
	return fmt.Sprintf("%s is hidden: %s", p, d.Reason())
}

// offering returns what an instance is of, if view still allows its plan.
func offering(view filters.View, in *store.Instance) (*catalog.Offering, error) {
	if err := Available(view); err != nil {
		return nil, err
	}
	o := view.Offering(in.App)
	if o == nil {
		return nil, withdrawn(view, in, "there is no app "+in.App)
	}
	plan, listed := o.Plan(in.Plan)
	if !listed {
		return nil, withdrawn(view, in, fmt.Sprintf("%s has no plan %s", in.App, in.Plan))
	}
	if decision := view.Decide(plan); !decision.Allowed() {
		return nil, withdrawn(view, in, hidden(plan, decision))
	}
	return o, nil
}

// Offered returns an *Error if view no longer allows an instance's plan.
func Offered(view filters.View, in *store.Instance) error {
	_, err := offering(view, in)
	return err
}

// endpoint returns the address that an instance of an app stands for today. held is
// what its consumer holds.
func (s *Snapshot) endpoint(view filters.View, in *store.Instance, who catalog.Consumer, held []store.Given) (catalog.Endpoint, error) {
	o, err := offering(view, in)
	if err != nil {
		return catalog.Endpoint{}, err
	}
	choice := s.Choose(view, in.App, who, held)
	app := choice.App
	if app == nil {
		return catalog.Endpoint{}, choice.refusal(in.App)
	}
	if e, found := app.Endpoint(in.Plan); found {
		return e, nil
	}
	var usable []string
	for _, p := range o.Plans {
		if _, found := app.Endpoint(p.Name); found && view.Decide(p).Allowed() {
			usable = append(usable, p.Name)
		}
	}
	return catalog.Endpoint{}, refusef(Invalid, "%s is moving between clusters, and the side that serves this consumer has no plan %q; the plans that it can use are %q", in.App, in.Plan, usable).about("plan")
}

// ConsumerOf returns who has the dependency that an instance stands for.
func ConsumerOf(in *store.Instance) catalog.Consumer {
	return catalog.Consumer{Namespace: in.Namespace, Name: in.Parameters.Consumer, Dependency: in.Owner}
}

func withdrawn(view filters.View, in *store.Instance, reason string) error {
	if plans, _ := allowedPlans(view, in); plans != nil {
		return refusef(NotInCatalog, "%s/%s is no longer in this catalog, which has the plans %s; update the instance to one of those, or delete it", in.App, in.Plan, strings.Join(plans, ", ")).because(reason)
	}
	return refusef(NotInCatalog, "%s/%s is no longer in this catalog; ask the platform team for access, or delete the instance", in.App, in.Plan).because(reason)
}

// Check returns an *Error if an instance could not be bound today.
func (s *Snapshot) Check(view filters.View, in *store.Instance) (err error) {
	if in.App == catalog.BundleName {
		_, err = s.completeBundle(view, in, nil)
	} else {
		_, err = s.endpoint(view, in, ConsumerOf(in), nil)
	}
	return err
}

// Credentials returns an instance's current credentials for a consumer that holds some apps, or an *Error.
func (s *Snapshot) Credentials(view filters.View, in *store.Instance, p store.BindingParameters, held ...store.Given) (store.Delivery, error) {
	if in.App == catalog.BundleName && p.Keys != nil {
		return s.keyedBundle(view, in, p, held, nil)
	}
	if in.App == catalog.BundleName {
		bundle, err := s.completeBundle(view, in, held)
		if err != nil {
			return store.Delivery{}, err
		}
		b, err := bundle.Bind(PublicParameters(p), s.CA)
		return storedBinding(b, s.givenIn(bundle, nil)), orInvalid(err)
	}
	who := ConsumerOf(in)
	who.FixedScheme = p.Keys != nil && !bindings.Keys(p.Keys).References()[bindings.Reference{}]
	e, err := s.endpoint(view, in, who, held)
	if err != nil {
		return store.Delivery{}, err
	}
	b, err := bindings.New(e, PublicParameters(p), s.CA)
	return storedBinding(b, []store.Given{s.given(e.App, in.Plan)}), orInvalid(err)
}

// Follow returns today's credentials for a consumer that was last given others.
// If it may have none today, an *Error says why, and they are the last ones, which
// tell it nothing new. A bundle that lacks an app keeps that app's entries alone,
// and one whose entries have only changed places keeps their order.
func (s *Snapshot) Follow(view filters.View, in *store.Instance, p store.BindingParameters, last store.Delivery) (_ store.Delivery, gone error) {
	held := s.Given(in, nil, last)
	if in.App == catalog.BundleName && p.Keys != nil {
		today, gone := s.keyedBundle(view, in, p, held, last.Credentials)
		if today.Credentials == nil {
			return last, gone
		}
		return today, gone
	}
	today, gone := s.Credentials(view, in, p, held...)
	if gone == nil && (in.App != catalog.BundleName || today.Equal(last)) {
		return today, nil
	}
	if gone == nil || KindOf(gone) == MissingDependencies {
		bundle, _ := s.Bundle(view, in, held) // Credentials has made the same call, and it succeeded
		if rest, err := bundle.Rebind(PublicParameters(p), s.CA, PublicBinding(last)); err == nil {
			return storedBinding(rest, s.givenIn(bundle, held)), gone
		}
	}
	return last, gone
}

// Compare returns a binding's credentials of today, and whether its consumer may
// still hold others. An error says why it is gone. While a policy is unreadable
// there is no telling, and the binding counts as current.
func (s *Snapshot) Compare(view filters.View, in *store.Instance, b *store.Binding) (today store.Delivery, stale bool, gone error) {
	if known := view.Err() == nil; !known {
		return b.Delivered, false, nil
	}
	today, gone = s.Follow(view, in, b.Parameters, b.Latest())
	return today, b.Underway != nil || !today.Equal(b.Delivered), gone
}
