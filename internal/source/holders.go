package source

import (
	"cmp"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
)

// A holding records the name, hostname and routes that one app has in the catalog.
type holding struct {
	claim
	Routes []routePath `json:"routes,omitempty"`
}

type routePath struct {
	Path  string `json:"path"`
	Exact bool   `json:"exact,omitempty"`
}

// A claim is the fields of an app that can conflict with another app's.
type claim struct {
	Unit      string        `json:"unit,omitempty"` // "" for the operator's
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Hostname  string        `json:"hostname,omitempty"` // on the gateway
	Scope     catalog.Scope `json:"scope"`
	Remote    bool          `json:"remote,omitempty"`
}

func (e entry) holding() holding {
	h := holding{claim: claim{Namespace: e.app.Namespace, Name: e.app.Name, Scope: cmp.Or(e.app.Scope, catalog.ScopeCluster), Remote: e.app.Remote != nil}}
	if e.unit != nil {
		h.Unit = e.unit.key
	}
	if e.imported() {
		h.Scope = catalog.ScopeCluster // an import takes the local app's scope, so a change of scope must not make it count as new
	}
	if r := e.app.Routing; r != nil {
		h.Hostname = names.Host(r.Hostname)
		for _, match := range r.Matches() {
			h.Routes = append(h.Routes, routePath{match.Path, match.Exact})
		}
	}
	return h
}

func (l *load) noteHolders(inCatalog []entry) {
	for _, e := range inCatalog {
		id := operatorsNote
		if e.unit != nil {
			id = e.unit.id
		}
		l.next[id] = note{l.next[id].Good, append(l.next[id].Holds, e.holding())}
	}
}

// holders says who had each name, hostname and route in the last good catalog, so that
// they keep it when another app asks for the same.
type holders struct {
	claims    map[claim]bool
	units     map[string]bool    // the units that had an app in the catalog
	published map[string]bool    // the names offered to other namespaces
	routes    map[route][]string // the name of the app that has each; replicas may have noted two
}

type route struct {
	namespace, hostname string
	match               routePath
}

func newHolders(last notes) holders {
	apps := len(last) + len(last[operatorsNote].Holds) // an estimate
	h := holders{make(map[claim]bool, apps), make(map[string]bool, len(last)), make(map[string]bool, apps), map[route][]string{}}
	for _, n := range last {
		for _, held := range n.Holds {
			h.claims[held.claim], h.units[held.Unit] = true, true
			h.published[held.Name] = h.published[held.Name] || held.Scope != catalog.ScopeNamespace
			for _, match := range held.Routes {
				r := route{held.Namespace, held.Hostname, match}
				h.routes[r] = append(h.routes[r], held.Name)
			}
		}
	}
	return h
}

// has reports whether an app had its name and hostname in the last good catalog, and asks
// for no route that another app had. Routes are checked apart from the claim, so that
// an app which adds a free route still counts as the holder of its name and hostname.
func (h holders) has(wanted holding) bool {
	return h.claims[wanted.claim] && !slices.ContainsFunc(wanted.Routes, func(match routePath) bool {
		apps := h.routes[route{wanted.Namespace, wanted.Hostname, match}]
		return apps != nil && !slices.Contains(apps, wanted.Name)
	})
}

// When two apps want one name, hostname or route, the one that comes first in this list
// gets it. "InService" means that the app held it in the last good catalog, "Private" that
// its scope is Namespace, and "Object" that it comes from the cluster and not from a file.
// Of two objects with the same rank, the older wins.
const (
	rankPublishedInService = iota
	rankOperators
	rankPrivateInService
	rankPublished
	rankPublishedObjectInService
	rankPublishedObject
	rankImportInService
	rankImportEdited
	rankImport
	rankPrivateObjectInService
	rankPrivate
)

func (h holders) rank(e entry) int {
	if e.unit == nil {
		return rankOperators
	}
	inService, isNew := rankPublishedInService, rankPublished
	switch {
	case e.imported() && h.units[e.unit.key]: // it was imported before, so it outranks a new import even after an edit
		inService, isNew = rankImportInService, rankImportEdited
	case e.imported():
		return rankImport
	case e.object() != nil && e.private():
		inService, isNew = rankPrivateObjectInService, rankPrivate
	case e.object() != nil:
		inService, isNew = rankPublishedObjectInService, rankPublishedObject
	case e.private():
		inService, isNew = rankPrivateInService, rankPrivate
	}
	if h.has(e.holding()) {
		return inService
	}
	return isNew
}

// foreignRemotes finds each remote app from the cluster whose local app of the same name is
// in another namespace. Allowing it would let one team redirect another team's consumers.
// The error goes to whichever of the two comes later in entries.
func (l *load) foreignRemotes(entries []entry) (problems catalog.Problems) {
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.app.Remote != nil && e.object() != nil }) {
		return nil
	}
	first := make(map[claim]entry, len(entries))
	for _, e := range entries {
		half := claim{Name: e.app.Name, Remote: e.app.Remote != nil}
		if _, repeated := first[half]; repeated || e.private() {
			continue
		}
		other, paired := first[claim{Name: half.Name, Remote: !half.Remote}]
		remote := other
		if half.Remote {
			remote = e
		}
		if paired && remote.object() != nil && e.app.Namespace != other.app.Namespace && remote.app.Namespace != l.options.Namespace {
			problems.Addf(e.app.Origin, "metadata.name",
				"the name %q is already taken by %s; a remote half counts only from its local half's namespace, or the broker's", e.app.Name, other.app.Origin)
			problems[len(problems)-1].Other = other.app.Origin
			continue
		}
		first[half] = e
	}
	return problems
}

// unavailable lists the names that a held-back Source publishes but has no app for.
func (u *unit) unavailable() (missing []string) {
	if u.state == Nothing {
		return u.publishes
	}
	for app := range u.dropped {
		// Only a Source is assigned its names. An object can lose one to an older object.
		if app.Scope != catalog.ScopeNamespace && u.object == nil && u.peer == nil {
			missing = append(missing, app.Name)
		}
	}
	return missing
}

// reserved lists the names to keep out of the catalog because a publisher's object asks for
// them, but has errors and no good version, as after the store was lost. If such a name were
// served, its consumers would go to a newer object or to a remote app, or the app's other
// Services would be published without the narrower scope that the broken one may set.
// A name that the last good catalog published is never reserved.
func (l *load) reserved(c *catalog.Catalog, entries []entry, units []*unit) (reserved []string) {
	if !slices.ContainsFunc(units, func(u *unit) bool { return u.held() }) {
		return nil
	}
	objects := map[catalog.Origin]*Object{}
	for _, e := range entries {
		objects[e.app.Origin] = e.object()
	}
	for _, u := range units {
		name, local := u.declares()
		o := c.Offering("", name)
		if !u.publishesAll || u.state != Nothing || u.conflicted || !local || o == nil || o.IsBundle() ||
			l.holders.published[name] {
			continue
		}
		holder := o.App()
		object := objects[holder.Origin]
		younger := object != nil && byAge(object, u.object) > 0
		itsRemote := holder.Remote != nil && (object == nil || holder.Namespace == u.namespace || holder.Namespace == l.options.Namespace)
		sibling := object != nil && object.Kind == serviceKind && u.object.Kind == serviceKind && holder.Namespace == u.namespace
		if sibling && u.apps[0].MayBeRestricted() || !sibling && (younger || itsRemote) {
			reserved = append(reserved, name)
		}
	}
	return reserved
}
