package source

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/catalog"
)

// An entry is an app for the catalog, with where it came from.
type entry struct {
	app      *catalog.App
	offered  *catalog.App // as its unit has it, before other Services were joined to it
	unit     *unit        // nil for the operator's
	local    *catalog.App // of an import: the app of its name that runs here, or nil
	rank     int
	siblings []entry // those other Services
}

func (e entry) object() *Object {
	if e.unit == nil {
		return nil
	}
	return e.unit.object
}

func (e entry) imported() bool { return e.unit != nil && e.unit.peer != nil }

func (e entry) private() bool { return e.app.Scope == catalog.ScopeNamespace }

// entries lists the apps by rank. Of two that conflict, the catalog gives the error to the later.
func (l *load) entries(units []*unit) []entry {
	all := make([]entry, 0, len(l.declared))
	for i := range l.operators.apps {
		all = append(all, entry{app: &l.operators.apps[i], offered: &l.operators.apps[i]})
	}
	for _, u := range units {
		for i := range u.offer.apps {
			if app := &u.offer.apps[i]; !u.dropped[app] {
				all = append(all, entry{app: app, offered: app, unit: u})
			}
		}
	}
	all = joinServices(all)
	for i, e := range all {
		all[i].rank = l.holders.rank(e)
	}
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(a.rank, b.rank) })
	pairImports(all)
	return all
}

func (l *load) build(entries []entry) (*catalog.Catalog, catalog.Problems) {
	apps := make([]catalog.App, len(entries))
	for i, e := range entries {
		apps[i] = *e.app
	}
	c, err := catalog.New(catalog.Config{Apps: apps, Seed: l.options.Seed, Environment: l.env.Settings()})
	return c, Problems(err)
}

// resolveConflicts builds the catalog, holding back the loser of each conflict
// until none is left. The problems that it returns are the operator's.
func (l *load) resolveConflicts(units []*unit) (*catalog.Catalog, catalog.Problems) {
	for _, u := range units {
		l.check(u)
	}
	for {
		entries := l.entries(units)
		if l.holdBackLosers(units, entries, l.foreignRemotes(entries)) || l.holdBackLosers(units, entries, strangePlans(entries)) {
			continue
		}
		c, problems := l.build(entries)
		if !l.holdBackLosers(units, entries, problems) {
			if problems != nil {
				return nil, l.locate(problems)
			}
			return l.conclude(c, entries, units)
		}
	}
}

// holdBackLosers holds back the units whose apps have problems, and reports whether
// there were any.
func (l *load) holdBackLosers(units []*unit, entries []entry, problems catalog.Problems) bool {
	if problems == nil {
		return false
	}
	byOrigin := make(map[catalog.Origin]entry, len(entries))
	for _, e := range entries {
		byOrigin[e.app.Origin] = e
	}
	losers := map[*unit]catalog.Problems{}
	for _, p := range problems {
		first := byOrigin[p.Origin]
		for _, e := range append([]entry{first}, first.siblings...) {
			switch {
			case e.unit == nil:
			case e.unit.held():
				e.unit.dropped[e.offered] = true
				losers[e.unit] = nil
			default:
				p.Origin = e.app.Origin
				losers[e.unit] = append(losers[e.unit], p)
			}
		}
	}
	if l.rounds++; l.rounds > maxRounds {
		l.endChains(entries, losers)
	}
	for _, u := range units {
		if problems, lost := losers[u]; lost && !u.held() {
			u.conflicted = true
			l.holdBack(u, l.locate(problems))
		}
	}
	return len(losers) > 0
}

// maxRounds is how often a load builds the catalog before it calls endChains.
const maxRounds = 8

// endChains bounds the rounds of conflicts. An object that loses a conflict goes back to its
// old hostname, which can make the next object lose, and each such step costs one more build
// of the catalog. So this holds back at once every object that asks for a new name,
// hostname or route in a namespace that has a loser.
func (l *load) endChains(entries []entry, losers map[*unit]catalog.Problems) {
	namespaces := sets.New[string]()
	for u := range losers {
		namespaces.Insert(u.namespace)
	}
	for _, e := range entries {
		if _, lost := losers[e.unit]; !lost && e.object() != nil && namespaces.Has(e.unit.namespace) && !l.holders.has(e.holding()) {
			losers[e.unit] = catalog.Problems{{
				Origin: e.app.Origin, Other: e.app.Origin,
				Message: "waits, because so many apps of this namespace conflict with each other; mend those first",
			}}
		}
	}
}

// conclude reports the units that are held back, records who holds each name, and takes the
// unavailable and reserved names out of the catalog.
func (l *load) conclude(c *catalog.Catalog, entries []entry, units []*unit) (*catalog.Catalog, catalog.Problems) {
	withheld := sets.New(l.reserved(c, entries, units)...).Insert(l.brokenNames...)
	for _, u := range units {
		l.addWarnings(u.offer)
		if u.held() {
			l.Notices.Addf(catalog.Origin{Object: u.key}, "", "held back: %s", l.withhold(u.key, u.state, ", so it offers nothing"))
		}
		withheld.Insert(u.unavailable()...)
	}
	// Both the local and the remote app of such a name are taken out. If only one
	// were, the other would get all of its consumers.
	entries = slices.DeleteFunc(entries, func(e entry) bool { return withheld.Has(e.app.Name) && !e.private() })
	l.noteHolders(entries)
	l.Warnings = append(l.Warnings, l.ignoredHostnames(entries)...)
	if len(withheld) == 0 {
		return c, nil
	}
	for _, e := range entries {
		if withheld.Has(e.app.Name) && e.app.Routing != nil && inCatalog(c, e.app).Routing.Hostname == "" {
			e.app.Routing = nil // a private copy must not get the published app's hostname meanwhile
		}
	}
	c, problems := l.build(entries)
	return c, l.locate(problems)
}
