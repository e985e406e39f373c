package source

import (
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// fallBack is for a Source, a cluster object, an import or a policy file whose current
// version can't be served. It keeps the last good version for the next load, and says
// whether that is in service meanwhile. One that is not usable today is kept too,
// since it may be again after a change to the environment or to a Peer.
func fallBack(next notes, id string, lastGood *version, usable func(*version) bool) State {
	if lastGood == nil {
		delete(next, id)
		return Nothing
	}
	next[id] = note{Good: lastGood}
	if !usable(lastGood) {
		return Nothing
	}
	return LastGood
}

// hasNoErrors checks a last good version again, since a later release may find more.
func hasNoErrors(v *version) bool { return errorsIn(v.set()) == nil }

// withhold reports a version that is kept out of service. It returns its message,
// which ends with otherwise if no last good version stands in.
func (l *load) withhold(name string, state State, otherwise string) string {
	what := "it has no good version" + otherwise
	if state == LastGood {
		what = lastGoodStays
	}
	l.result.Withheld.Addf(catalog.Origin{Object: name}, "", "%s", what)
	return what
}

// holdBack replaces a unit's apps with its last good ones, if those are still valid.
func (l *load) holdBack(u *unit, why catalog.Problems) {
	u.why, u.offer, u.dropped = why, batch{}, map[*catalog.App]bool{}
	lastGood := l.last[u.id].Good
	if lastGood != nil && !u.quota.keeps(lastGood) {
		lastGood = nil
	}
	u.state = fallBack(l.next, u.id, lastGood, func(v *version) bool {
		if !hasNoErrors(v) {
			return false
		}
		last := l.resolveUnit(u, v.set().Apps)
		if last.Errors == nil {
			u.offer = last
		}
		return last.Errors == nil
	})
}

// inService gives what a policy, a Peer or an environment from the cluster declares
// if it has no errors, else its last good version, else nil.
func (l *load) inService(o *Object) *manifest.Set {
	errors := errorsIn(o.set())
	if errors == nil {
		l.next[o.UID] = note{Good: o.kept()}
		l.record(o, Current, nil)
		return o.set()
	}
	state := fallBack(l.next, o.UID, l.last[o.UID].Good, hasNoErrors)
	l.record(o, state, errors)
	if state == Nothing {
		return nil
	}
	return l.next[o.UID].Good.set()
}

func errorsIn(set *manifest.Set) catalog.Problems {
	errors := slices.Clone(set.Errors)
	for _, o := range set.Privileged() {
		errors = append(errors, o.Errors...)
	}
	return errors
}

const lastGoodStays = "its last good version stays in service"
