package source

import (
	"slices"

	"github.com/depbroker/depbroker/catalog"
)

// The rules for a cluster's objects that declare the same name.

const serviceKind = "Service"

// joinServices makes one app of the Services that name it in one namespace. The
// oldest gives its labels and description, and the narrowest its scope.
func joinServices(entries []entry) []entry {
	joined := make([]entry, 0, len(entries))
	first := map[claim]int{}
	for _, e := range entries {
		if e.object() != nil && e.object().Kind == serviceKind {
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

// reserved lists the names that a publisher's object would have, if it had a good
// version; after a restart, a broken one has none. Nobody else may have them
// meanwhile: a younger claim or a remote half would take its consumers, and its
// sibling Services could lose its scope. An app in service is left alone.
func (l *load) reserved(c *catalog.Catalog, entries []entry, units []*unit) (reserved []string) {
	objects := map[catalog.Origin]*Object{}
	for _, e := range entries {
		objects[e.app.Origin] = e.object()
	}
	for _, u := range units {
		name, local := u.declares()
		o := c.Offering("", name)
		if !u.publishesAll || !u.held || u.fellBack || u.conflicted || !local || o == nil || o.IsBundle() ||
			l.last.catalog != nil && l.last.catalog.Offering("", name) != nil {
			continue
		}
		holder := o.App()
		object := objects[holder.Origin]
		younger := object != nil && byAge(object, u.object) > 0
		otherHalf := holder.Remote != nil && (object == nil || holder.Namespace == u.namespace || holder.Namespace == l.options.Namespace)
		sibling := object != nil && object.Kind == serviceKind && u.object.Kind == serviceKind && holder.Namespace == u.namespace
		if sibling && u.apps[0].MayBeKeptBack() || !sibling && (younger || otherHalf) {
			reserved = append(reserved, name)
		}
	}
	return reserved
}
