package lifecycle

import (
	"errors"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/store"
)

// Bundle returns what an instance of the bundle asks for, complete or not, or an
// *Error if it can have nothing at all.
func Bundle(view filters.View, in *store.Instance) (bindings.Bundle, error) {
	if _, err := offering(view, in); err != nil {
		return bindings.Bundle{}, err
	}
	bundle, err := bindings.NewBundle(view, bindings.Needs{
		Consumer: ConsumerOf(in), Required: in.Parameters.Dependencies, Optional: in.Parameters.OptionalDependencies,
	})
	return bundle, orInvalid(err)
}

func completeBundle(view filters.View, in *store.Instance) (bindings.Bundle, error) {
	bundle, err := Bundle(view, in)
	if missing, found := errors.AsType[bindings.Missing](bundle.Check()); found {
		var reasons []string
		for _, name := range missing {
			reasons = append(reasons, view.Access(ConsumerOf(in), name).Reason())
		}
		field := "dependencies"
		if in.Parameters.Dependencies == nil { // the list came from the consumer's manifest
			field = "consumer"
		}
		return bundle, &Error{Kind: MissingDependencies, Field: field, Message: missing.Error(), Reason: strings.Join(reasons, "; "), Missing: missing}
	}
	return bundle, err
}

// KeepsMissing reports whether a bundle's file has entries of an app that it now
// lacks, and does not only wait for one that it never had.
func (s *Result) KeepsMissing() bool {
	return slices.ContainsFunc(s.Apps(), func(app string) bool { return slices.Contains(s.Gone.Missing, app) })
}
