package source

import (
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// holdBack replaces a unit's apps with its last good ones, if those are still valid.
func (l *load) holdBack(u *unit, why catalog.Problems) {
	u.held, u.why = true, why
	u.offer, u.dropped = batch{}, map[*catalog.App]bool{}
	if u.lastGood != nil && !u.quota.keeps(u.lastGood) {
		u.lastGood = nil
	}
	if u.lastGood != nil && u.lastGood.set().Errors == nil {
		if last := l.resolveUnit(u, u.lastGood.set().Apps); last.Errors == nil {
			u.offer, u.usesLastGood = last, true
		}
	}
}

// remember keeps a unit's good version for the next load.
func (l *load) remember(u *unit) {
	if !u.held {
		l.next[u.id] = note{Good: u.version}
		return
	}
	if u.lastGood != nil {
		l.next[u.id] = note{Good: u.lastGood}
	}
	what := "it has no good version, so it offers nothing"
	if u.usesLastGood {
		what = lastGoodStays
	}
	l.result.Withheld.Addf(catalog.Origin{Object: u.key}, "", "%s", what)
	l.Notices.Addf(catalog.Origin{Object: u.key}, "", "held back: %s", what)
}

// currentOrLastGood gives what a policy, a Peer or an environment from the cluster declares
// if it has no errors, else its last good version, else nil.
func (l *load) currentOrLastGood(o *Object) *manifest.Set {
	errors := errorsIn(o.set())
	good, state := o.version, Current
	if errors != nil {
		good, state = l.last[o.UID].Good, LastGood
	}
	if good == nil || errorsIn(good.set()) != nil { // a later release may find more
		l.record(o, Nothing, errors)
		return nil
	}
	l.next[o.UID] = note{Good: good}
	l.record(o, state, errors)
	return good.set()
}

func errorsIn(set *manifest.Set) catalog.Problems {
	errors := slices.Clone(set.Errors)
	for _, o := range set.Privileged() {
		errors = append(errors, o.Errors...)
	}
	return errors
}

const lastGoodStays = "its last good version stays in service"
