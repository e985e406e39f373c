package source

import (
	"cmp"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
)

// A holding is what one app in the catalog has.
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
		h.Scope = catalog.ScopeCluster // its scope follows the local app's, and a change of that must not lose it the name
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
	units     map[string]bool    // that had any app
	published map[string]bool    // the names offered to other namespaces
	routes    map[route][]string // the name of the app that has each; replicas may have noted two
}

type route struct {
	namespace, hostname string
	match               routePath
}

func newHolders(last notes) holders {
	apps := len(last) + len(last[operatorsNote].Holds) // about so many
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

// has reports whether an app asks for no more than it holds. Routes are not part of
// a claim, or an app would risk its name and hostname with each edit of them.
func (h holders) has(wanted holding) bool {
	return h.claims[wanted.claim] && !slices.ContainsFunc(wanted.Routes, func(match routePath) bool {
		apps := h.routes[route{wanted.Namespace, wanted.Hostname, match}]
		return apps != nil && !slices.Contains(apps, wanted.Name)
	})
}

// Of two apps that conflict, the one with the lower rank keeps the name or hostname.
// An app that already has it beats one of the same sort that is new or was edited. Private
// (Namespace-scope) apps lose to the operator's, and a cluster's objects to files.
// An import loses to all that is published here. Among objects of one rank, the older wins.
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
	case e.imported() && h.units[e.unit.key]: // no other peer takes its name while it changes its hostname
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

// foreignRemotes finds a remote app in another namespace than the local app of its
// name, whose consumers it could take. The error goes to the later of the two.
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

// reserved lists the names of publishers' objects that have errors and no last
// good version, as after a lost store. Such a name stays out of the catalog until the
// object is fixed. Otherwise a newer object or a remote app would get its consumers,
// or the app's other Services would be published without its narrower scope. A name
// that is already in service is never reserved.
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
