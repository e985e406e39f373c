package source

import (
	"cmp"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
)

// A claim is all by which one of a unit's apps can conflict with another app.
type claim struct {
	unit, namespace, name string
	hostname              string // on the gateway
	scope                 catalog.Scope
	remote                bool
}

// An entry is an app on its way into the catalog.
type entry struct {
	app     *catalog.App
	offered *catalog.App // in its unit; app may have other Services joined to it
	unit    *unit        // nil for the operator's
	rank    int
}

func (e entry) claim() claim {
	var hostname string
	if e.app.Routing != nil {
		hostname = names.Host(e.app.Routing.Hostname)
	}
	return claim{e.unit.key, e.app.Namespace, e.app.Name, hostname, cmp.Or(e.app.Scope, catalog.ScopeCluster), e.app.Remote != nil}
}

func (e entry) object() *Object {
	if e.unit == nil {
		return nil
	}
	return e.unit.object
}

func (e entry) private() bool { return e.app.Scope == catalog.ScopeNamespace }

// The catalog blames the later of two apps for a conflict. This order makes that
// the one that changed, so no edit takes an equal's app out of service. Private
// apps give way to the operator, and a cluster's objects to the files. Among
// objects that are all new, as at a start, the older comes first.
const (
	rankPublishedInService = iota
	rankOperators
	rankPrivateInService
	rankPublished
	rankPublishedObjectInService
	rankPublishedObject
	rankPrivateObjectInService
	rankPrivate
)

func (l *load) rank(e entry) int {
	if e.unit == nil {
		return rankOperators
	}
	inService, isNew := rankPublishedInService, rankPublished
	switch {
	case e.object() != nil && e.private():
		inService, isNew = rankPrivateObjectInService, rankPrivate
	case e.object() != nil:
		inService, isNew = rankPublishedObjectInService, rankPublishedObject
	case e.private():
		inService, isNew = rankPrivateInService, rankPrivate
	}
	if l.last.claims[e.claim()] {
		return inService
	}
	return isNew
}

func (l *load) entries(units []*unit) (all []entry) {
	for i := range l.operators.apps {
		all = append(all, entry{app: &l.operators.apps[i]})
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
		all[i].rank = l.rank(e)
	}
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(a.rank, b.rank) })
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

// admit builds the catalog, holding back each unit that is to blame for a
// conflict until none is. The problems that it returns are the operator's.
func (l *load) admit(units []*unit) (*catalog.Catalog, catalog.Problems) {
	for _, u := range units {
		l.propose(u)
	}
	for {
		entries := l.entries(units)
		if l.blame(entries, l.strayHalves(entries)) {
			continue
		}
		c, problems := l.build(entries)
		if !l.blame(entries, problems) {
			if problems != nil {
				return nil, l.locate(problems)
			}
			return l.conclude(c, entries, units)
		}
	}
}

// blame holds back the units whose apps have problems, and reports whether
// there were any.
func (l *load) blame(entries []entry, problems catalog.Problems) bool {
	if problems == nil {
		return false
	}
	byOrigin := make(map[catalog.Origin]entry, len(entries))
	for _, e := range entries {
		byOrigin[e.app.Origin] = e
	}
	blamed := map[*unit]catalog.Problems{}
	for _, p := range problems {
		switch e := byOrigin[p.Origin]; {
		case e.unit == nil:
		case e.unit.held:
			e.unit.drop(e.offered)
			blamed[e.unit] = nil
		default:
			blamed[e.unit] = append(blamed[e.unit], p)
		}
	}
	for u, problems := range blamed {
		if !u.held {
			u.conflicted = true
			l.holdBack(u, l.locate(problems))
		}
	}
	return len(blamed) > 0
}

// conclude records what each unit has in service, and takes out the names that
// a unit publishes but cannot supply.
func (l *load) conclude(c *catalog.Catalog, entries []entry, units []*unit) (*catalog.Catalog, catalog.Problems) {
	withheld := map[string]bool{}
	for _, u := range units {
		for _, name := range l.settle(u) {
			withheld[name] = true
		}
	}
	for _, name := range l.reserved(c, entries, units) {
		withheld[name] = true
	}
	for _, e := range entries {
		if e.unit != nil && (e.private() || !withheld[e.app.Name]) {
			l.next.claims[e.claim()] = true
		}
	}
	if len(withheld) == 0 {
		return c, nil
	}
	for _, e := range entries {
		if withheld[e.app.Name] && e.private() && e.app.Routing != nil && inCatalog(c, e.app).Routing.Hostname == "" {
			e.app.Routing = nil // a copy must not inherit the hostname of a withheld original
		}
	}
	// Half of a move, left alone, would take every consumer of the other half.
	rest, problems := l.build(slices.DeleteFunc(entries, func(e entry) bool { return withheld[e.app.Name] && !e.private() }))
	return rest, l.locate(problems)
}
