package lifecycle

import (
	"errors"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/store"
)

// Bundle returns what an instance of the bundle asks for, complete or not, or an
// *Error if it can have nothing at all. held is what its consumer holds.
func (s *Snapshot) Bundle(view filters.View, in *store.Instance, held []store.Given) (bindings.Bundle, error) {
	if err := Offered(view, in); err != nil {
		return bindings.Bundle{}, err
	}
	who := ConsumerOf(in)
	bundle, err := bindings.NewBundle(view, bindings.Needs{
		Consumer: who, Required: in.Parameters.Dependencies, Optional: in.Parameters.OptionalDependencies,
		Choose: func(name string) (*catalog.App, bool) {
			c := s.Choose(view, name, who, held)
			return c.App, c.isAwaited(view, name, who) && holdingOf(held, name).Side == store.Remote
		},
	})
	return bundle, orInvalid(err)
}

// isAwaited reports whether the consumer lacks an app only because its import is missing.
func (c Choice) isAwaited(view filters.View, name string, who catalog.Consumer) bool {
	return c.App == nil && c.Awaits != "" && (view.Offering(name) == nil || view.Access(who, name).Allowed)
}

// WhyMissing tells the operator why a consumer gets nothing of an app.
func (s *Snapshot) WhyMissing(view filters.View, name string, who catalog.Consumer, held []store.Given) string {
	c := s.Choose(view, name, who, held)
	if c.isAwaited(view, name, who) {
		return c.reason(name)
	}
	return view.Access(who, name).Reason()
}

func (s *Snapshot) completeBundle(view filters.View, in *store.Instance, held []store.Given) (bindings.Bundle, error) {
	bundle, err := s.Bundle(view, in, held)
	if missing, found := errors.AsType[bindings.Missing](bundle.Check()); found {
		var reasons []string
		who, unanswered := ConsumerOf(in), false
		for _, name := range missing {
			reasons = append(reasons, s.WhyMissing(view, name, who, held))
			c := s.Choose(view, name, who, held)
			unanswered = unanswered || c.Unanswered && c.isAwaited(view, name, who)
		}
		field := "dependencies"
		if in.Parameters.Dependencies == nil { // the list came from the consumer's manifest
			field = "consumer"
		}
		return bundle, &Error{Kind: MissingDependencies, Field: field, Message: missing.Error(), Reason: strings.Join(reasons, "; "), Missing: missing, Unanswered: unanswered}
	}
	return bundle, err
}

// KeepsMissing reports whether a bundle's file has entries of an app that it now
// lacks, and does not only wait for one that it never had.
func (s *Result) KeepsMissing() bool {
	return slices.ContainsFunc(s.Apps(), func(app string) bool { return slices.Contains(s.Gone.Missing, app) })
}
