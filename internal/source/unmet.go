package source

import (
	"fmt"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/peers"
)

// An Unmet is one of an app's own dependencies that its namespace's catalog lacks.
type Unmet struct {
	App      string
	Optional bool
}

// String does not say whether the dependency is hidden or absent, because the app's
// team reads it and must not learn of hidden apps.
func (u Unmet) String() string {
	need := "dependency"
	if u.Optional {
		need = "optional dependency"
	}
	return fmt.Sprintf("the app is exported, and its namespace's catalog lacks its %s %q", need, u.App)
}

// UnmetOf lists the unmet dependencies of an exported app, which may have been moved
// to this cluster without them. It lists none for an app that is not exported, or
// while the namespace's catalog is unavailable.
func UnmetOf(app *catalog.App, c *catalog.Catalog, policies filters.Policies, all peers.Set) (unmet []Unmet) {
	if app == nil || all.ExportedTo(app) == nil {
		return nil
	}
	view, who := policies.View(c, app.Namespace), catalog.Consumer{Namespace: app.Namespace, Name: app.Name}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(app.Dependencies, app.OptionalDependencies)))) {
		if view.Err() == nil && !view.Access(who, name).Allowed {
			unmet = append(unmet, Unmet{name, !slices.Contains(app.Dependencies, name)})
		}
	}
	return unmet
}

// WithUnmet adds what UnmetOf says of each exported app, in place of the catalog's
// warning of an absent one. It is for a load without imports.
func (r Result) WithUnmet() Result {
	if r.Catalog == nil {
		return r
	}
	type need struct{ file, object, app string }
	said := map[need]bool{}
	var warnings, notices catalog.Problems
	for _, o := range r.Catalog.Offerings() {
		for _, u := range UnmetOf(o.Local, r.Catalog, r.Policies, r.Peers) {
			p := catalog.Problem{Origin: o.Local.Origin, Field: "spec.dependencies", Message: u.String()}
			if u.Optional {
				p.Field = "spec.optionalDependencies"
			}
			if r.Peers.MayOffer(u.App) && r.Catalog.Offering(o.Local.Namespace, u.App) == nil {
				notices = append(notices, asNotice(p))
			} else {
				warnings = append(warnings, p)
			}
			said[need{p.File, p.Object, u.App}] = true
		}
	}
	replaced := func(p catalog.Problem) bool {
		return p.Code == catalog.UnknownDependency && said[need{p.File, p.Object, p.Subject}]
	}
	r.Warnings = inFileOrder(append(slices.DeleteFunc(slices.Clone(r.Warnings), replaced), warnings...))
	r.Notices = inFileOrder(append(slices.DeleteFunc(slices.Clone(r.Notices), replaced), notices...))
	return r
}

// asNotice is for a warning that may not hold once the imports are loaded too.
func asNotice(warning catalog.Problem) catalog.Problem {
	warning.Message += " (an import may change that)"
	return warning
}

// warnOfNames adds the warnings of the catalog and the policies. With imports left
// out, those about a name that a peer may offer are only notices.
func (l *load) warnOfNames(c *catalog.Catalog, asked bool) {
	var offered []string
	for _, p := range l.result.Peers {
		if p.Spec.Import != nil && !asked {
			offered = append(offered, p.Spec.Import.Apps...)
		}
	}
	for _, w := range slices.Concat(l.locate(c.Warnings()), l.result.Policies.Warnings(c)) {
		if w.Subject != "" && slices.ContainsFunc(offered, func(pattern string) bool { return names.Overlap(pattern, w.Subject) }) {
			l.Notices = append(l.Notices, asNotice(w))
		} else {
			l.Warnings = append(l.Warnings, w)
		}
	}
}
