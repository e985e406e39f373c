package source

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/names"
)

// Meta identifies an object on an API server.
type Meta struct {
	Kind, Namespace, Name, UID string
	Created                    time.Time
}

// An Object is one version of a manifest from an API server. Each is held back
// alone when it has an error.
type Object struct {
	Meta
	set manifest.Set
}

// NewObject reads an object's JSON. A Service must have manifest.AppLabel.
func NewObject(meta Meta, json []byte) *Object {
	o := &Object{Meta: meta}
	o.set.ReadObject(o.place(), json)
	return o
}

func (m Meta) place() string {
	if m.Namespace == "" {
		return "cluster"
	}
	return "namespace " + m.Namespace
}

func (m Meta) String() string { return m.Kind + " " + path.Join(m.Namespace, m.Name) }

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
	State  State
	Errors catalog.Problems
	// Conflict says that the object is good, but another has its name or hostname.
	Conflict bool
	// App is as the catalog has it, or nil. Its scope is Namespace where its
	// namespace is no publisher.
	App *catalog.App
}

// byAge puts the older object first. An API server counts in whole seconds, so
// within one, the object that is in service is taken to be the older.
func (l *load) byAge(objects []*Object) []*Object {
	newcomer := func(o *Object) int {
		if l.last.units[o.UID] != nil || l.last.environments[o.UID] != nil {
			return 0
		}
		return 1
	}
	return slices.SortedFunc(slices.Values(objects), func(a, b *Object) int {
		if order := a.Created.Compare(b.Created); order != 0 {
			return order
		}
		return cmp.Or(newcomer(a)-newcomer(b), cmp.Compare(a.String(), b.String()))
	})
}

func (l *load) record(o *Object, state State, errors catalog.Problems) {
	l.result.Outcomes[o] = Outcome{State: state, Errors: errors}
	l.result.HeldBack = append(l.result.HeldBack, errors...)
}

// lastGood gives today's version of an object if it has no errors, else the one
// in memory, if any.
func lastGood[T any](l *load, o *Object, today []*T, errors catalog.Problems, last, next map[string]*T) *T {
	version, state := last[o.UID], LastGood
	if errors = slices.Concat(o.set.Errors, errors); len(errors) == 0 {
		version, state = today[0], Current
	}
	if version == nil {
		state = Nothing
	} else {
		next[o.UID] = version
	}
	l.record(o, state, errors)
	return version
}

// clusterPolicies never leaves a policy out, which would widen a catalog.
func (l *load) clusterPolicies(objects []*Object) (policies []filters.Policy) {
	for _, o := range objects {
		if o.Kind != manifest.PolicyKind {
			continue
		}
		standIn := filters.Policy{Name: o.Name, Unreadable: true}
		var errors catalog.Problems
		for _, p := range o.set.Policies {
			standIn, errors = p.StandIn(), p.Errors
			l.Warnings = append(l.Warnings, p.Warnings...)
		}
		if p := lastGood(l, o, o.set.Policies, errors, l.last.policies, l.next.policies); p != nil {
			policies = append(policies, p.Spec)
		} else {
			policies = append(policies, standIn)
		}
	}
	return policies
}

// clusterEnvironment serves the oldest ClowdEnvironment that fits, unless the
// files have one. A later one must not change every address.
func (l *load) clusterEnvironment(objects []*Object) {
	var served *catalog.Origin
	if l.env.Settings().Declared {
		served = &l.env.Origin
	}
	for _, o := range objects {
		origin := catalog.Origin{File: o.place(), Object: o.Kind + " " + o.Name}
		switch {
		case o.Kind != manifest.EnvironmentKind:
		case l.options.Environment != "" && o.Name != l.options.Environment, served != nil && o.Name == l.env.Name:
			l.record(o, Skipped, nil)
		case served != nil:
			l.record(o, Nothing, catalog.Problems{{
				Origin: origin, Field: "metadata.name",
				Message: "a broker serves one environment, and this one serves " + served.String() + "; choose with --environment",
			}})
		default:
			served = &origin
			var errors catalog.Problems
			for _, e := range o.set.Environments {
				errors = e.Errors
			}
			var chosen manifest.Set
			if e := lastGood(l, o, o.set.Environments, errors, l.last.environments, l.next.environments); e != nil {
				chosen.Environments = append(chosen.Environments, e)
			}
			var found manifest.Findings
			l.env, found = chosen.Environment(o.Name)
			l.env.Unreadable = chosen.Environments == nil
			l.Add(found)
		}
	}
}

func (l *load) clusterUnits(objects []*Object) (units []*unit) {
	for _, o := range objects {
		if o.Kind == manifest.PolicyKind || o.Kind == manifest.EnvironmentKind {
			continue
		}
		u := &unit{id: o.UID, key: o.String(), object: o, apps: o.set.Apps, Findings: o.set.Findings, namespace: o.Namespace}
		u.publishesAll = names.MatchAny(l.options.Publishers, o.Namespace)
		units = append(units, u)
	}
	return units
}

// joinServices makes one app of the Services that name it in one namespace. The
// oldest gives its labels and description, and the narrowest its scope.
func joinServices(entries []entry) []entry {
	joined := make([]entry, 0, len(entries))
	first := map[claim]int{}
	for _, e := range entries {
		if e.object() != nil && e.object().Kind == "Service" {
			key := claim{namespace: e.app.Namespace, name: e.app.Name}
			if i, found := first[key]; found {
				app := new(*joined[i].app)
				app.Deployments = slices.Concat(app.Deployments, e.app.Deployments)
				if e.private() || e.app.Scope == catalog.ScopeGranted && !joined[i].private() {
					app.Scope = e.app.Scope
				}
				joined[i].app = app
				continue
			}
			first[key] = len(joined)
		}
		joined = append(joined, e)
	}
	return joined
}

// strayHalves finds the pairs in which one publisher's remote app would take the
// consumers of another's local one, or the reverse. It blames the later.
func (l *load) strayHalves(entries []entry) (problems catalog.Problems) {
	first := map[claim]entry{}
	for _, e := range entries {
		half := claim{name: e.app.Name, remote: e.app.Remote != nil}
		if _, repeated := first[half]; repeated || e.private() {
			continue
		}
		other, paired := first[claim{name: half.name, remote: !half.remote}]
		remote := other
		if half.remote {
			remote = e
		}
		if paired && remote.object() != nil && e.app.Namespace != other.app.Namespace && remote.app.Namespace != l.options.Namespace {
			problems.Addf(e.app.Origin, "metadata.name",
				"the name %q is already taken by %s; a remote half counts only from its local half's namespace, or the broker's", e.app.Name, other.app.Origin)
			continue
		}
		first[half] = e
	}
	return problems
}

// orphanedHalves names the apps whose local half is an object with no good
// version, as after a restart, and whose remote half came later. Alone, that
// half would take every consumer before its time.
func orphanedHalves(c *catalog.Catalog, units []*unit) (orphaned []string) {
	broken := map[string]bool{}
	for _, u := range units {
		if u.object == nil || !u.publishesAll {
			continue
		}
		o := c.Offering("", u.object.Name)
		switch {
		case o == nil || o.Local != nil:
		case u.held && !u.fellBack:
			broken[o.Name] = broken[o.Name] || len(u.apps) == 1 && !u.apps[0].IsRemote()
		case broken[o.Name] && len(u.offer.apps) == 1 && u.offer.apps[0].Origin == o.Remote.Origin:
			orphaned = append(orphaned, o.Name)
		}
	}
	return orphaned
}

// outcome reports on a unit that is one object.
func (u *unit) outcome(c *catalog.Catalog) Outcome {
	out := Outcome{State: Current, Errors: slices.Clone(u.why), Conflict: u.conflicted}
	for i, p := range out.Errors {
		// A conflict names the other app, which this namespace may not know of.
		if u.conflicted && !u.publishesAll && !strings.Contains(p.Message, u.object.place()+":") {
			out.Errors[i].Message = "is in use by another app; ask the platform team"
		}
	}
	for i := range u.offer.apps {
		if app := &u.offer.apps[i]; !u.dropped[app] {
			out.App = inCatalog(c, app)
		}
	}
	switch {
	case !u.held && u.offer.skipped > 0:
		out.State = Skipped
	case out.App == nil:
		out.State = Nothing
		if !u.held {
			out.Errors.Addf(u.offer.apps[0].Origin, "metadata.name", "the other half of this app has errors, and no good version")
		}
	case u.held:
		out.State = LastGood
	}
	return out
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

func isService(app *catalog.App) bool { return strings.HasPrefix(app.Origin.Object, "Service ") }
