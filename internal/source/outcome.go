package source

import (
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// State says which version of an object is in service.
type State int

// The states.
const (
	Nothing  State = iota // it has errors, and no good version
	LastGood              // it has errors
	Current
	Skipped // it is for another environment
)

// An Outcome is what became of an object, in words that those who can read the
// object may see.
type Outcome struct {
	Meta
	State  State
	Errors catalog.Problems
	// Conflict says that the object is good, but another has its name or hostname.
	Conflict bool
	// App is as the catalog has it, or nil.
	App *catalog.App
	// NotAPublisher says that App has scope Namespace, and asked for a wider one.
	NotAPublisher bool
}

func (l *load) record(o *Object, state State, errors catalog.Problems) {
	l.result.Outcomes[o.UID] = Outcome{Meta: o.Meta, State: state, Errors: errors}
	l.result.HeldBack = append(l.result.HeldBack, errors...)
	switch {
	case errors == nil:
	case o.Kind == manifest.PolicyKind:
		l.withhold(o.title, state, ", so the catalogs that it may cover are unavailable")
	default:
		l.withhold(o.title, state, "")
	}
}

// outcome reports on a unit that is one object.
func (l *load) outcome(u *unit, c *catalog.Catalog) Outcome {
	out := Outcome{Meta: u.object.Meta, State: u.state, Errors: slices.Clone(u.why), Conflict: u.conflicted}
	if u.conflicted && !u.publishesAll {
		l.redact(out.Errors, u.namespace)
	}
	for i := range u.offer.apps {
		if app := &u.offer.apps[i]; !u.dropped[app] {
			out.App = inCatalog(c, app)
		}
	}
	switch {
	case !u.held() && u.offer.skipped > 0:
		out.State = Skipped
	case out.App == nil:
		out.State = Nothing
		if !u.held() {
			out.Errors.Addf(u.apps[0].Origin, "metadata.name", "another object with this name has errors and no good version, so the name is in no catalog")
		}
	case !u.held():
		out.NotAPublisher = out.App.Scope == catalog.ScopeNamespace && u.apps[0].Declared.Scope != catalog.ScopeNamespace
	}
	return out
}

// redact hides the other app in each conflict, unless that is known to be an
// object in the tenant's own namespace.
func (l *load) redact(conflicts catalog.Problems, namespace string) {
	for i, p := range conflicts {
		if other := l.declared[p.Other].owner; other == nil || other.object == nil || other.namespace != namespace {
			conflicts[i] = catalog.Problem{Origin: p.Origin, Field: p.Field, Message: "is in use by another app; ask the platform team"}
		}
	}
}

// inCatalog finds what c made of an app, or nil.
func inCatalog(c *catalog.Catalog, app *catalog.App) *catalog.App {
	for _, namespace := range []string{app.Namespace, ""} {
		o := c.Offering(namespace, app.Name)
		if o == nil {
			continue
		}
		half := o.Local
		if app.Remote != nil {
			half = o.Remote
		}
		if half != nil && half.Namespace == app.Namespace && (half.Origin == app.Origin || isService(half) && isService(app)) {
			return half
		}
	}
	return nil
}

func isService(app *catalog.App) bool { return app.Origin.Kind() == serviceKind }
