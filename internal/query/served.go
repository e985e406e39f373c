package query

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/store"
)

// namedPerNamespace keeps one namespace from filling a report.
const namedPerNamespace = 100

// Served keeps the consumers that get an imported app, wait to, or still hold its address.
type Served struct {
	byBase PerBase[[]servedOne]
	denied map[[3]string]bool // the last that was known, by namespace, app and Peer
}

// A servedOne is a Dependent whose Denied may not be known: its catalog is unavailable, or lacks the import.
type servedOne struct {
	peers.Dependent
	unavailable error
	unknown     bool
}

// From lists, sorted, those of the apps that come from one Peer.
func (s *Served) From(ctx context.Context, p Platform, name string) (all []peers.Dependent, _ error) {
	peer := p.Peers.Get(name)
	if peer == nil {
		return nil, nil
	}
	each := func(records iter.Seq2[store.Record, error], add func(store.Key, servedOne)) error {
		return p.dependenciesIn(records, "", func(key store.Key, d Dependency, view filters.View) bool {
			if d.Side == Remote || d.maybeRemote || d.Waiting.Reason != "" {
				o, one := view.Offering(d.App), servedOne{Dependent: forPeer(d), unavailable: view.Err()}
				shared := p.Catalog.Offering("", d.App)
				one.Denied, one.unknown = o == nil || !view.AccessTo(d.App, o.Remote).Allowed, one.unavailable != nil || shared == nil || shared.Remote == nil
				add(key, one)
			}
			return true
		})
	}
	missed, err := p.Unrecorded.Beside(ctx, p.Snapshot, p.Store, func() error {
		return s.byBase.Update(ctx, p.Snapshot, p.Store, func(_ store.Stale, records iter.Seq2[store.Record, error]) error {
			return each(records, func(key store.Key, d servedOne) {
				s.byBase.Values[key.Base] = append(s.byBase.Values[key.Base], d)
			})
		})
	})
	if err != nil {
		return nil, err
	}
	found := slices.Concat(slices.Collect(maps.Values(s.byBase.Values))...)
	_ = each(recordsOf(missed), func(_ store.Key, d servedOne) { found = append(found, d) }) // they are in memory
	// A consumer that keeps its last values still calls the peer, also while the import is missing.
	found = slices.DeleteFunc(found, func(d servedOne) bool {
		o := p.Catalog.Offering("", d.App)
		return peer.Imported[d.App] == nil && (!peer.MayOffer(d.App) || o != nil && o.Remote != nil)
	})
	if all, err = s.recall(name, found); err != nil {
		return nil, err
	}
	if all = folded(merged(all), namedPerNamespace); len(all) > peers.MaxDependents {
		all = folded(all, 0)
	}
	return all, nil
}

// recall repeats the last answer where today's is not known, so that a mistake in a policy
// neither cuts a caller off nor lets one back in. With no last answer, nothing may be reported.
func (s *Served) recall(peer string, found []servedOne) (all []peers.Dependent, _ error) {
	next := map[[3]string]bool{}
	for key, denied := range s.denied {
		if key[2] != peer {
			next[key] = denied
		}
	}
	for _, d := range found {
		key := [3]string{d.Namespace, d.App, peer}
		if last, known := s.denied[key]; d.unknown && known {
			d.Denied = last
		} else if d.unavailable != nil {
			return nil, d.unavailable
		}
		all, next[key] = append(all, d.Dependent), d.Denied
	}
	s.denied = next
	return all, nil
}

// forPeer leaves out a name for which the peer would refuse the whole report.
func forPeer(d Dependency) peers.Dependent {
	ifLabel := func(name, checked string) string {
		if !names.IsLabel(checked) {
			return ""
		}
		return name
	}
	return peers.Dependent{
		App: d.App, Namespace: ifLabel(d.Namespace, d.Namespace), Consumer: ifLabel(d.Consumer, d.Consumer),
		Plan: ifLabel(d.Plan, strings.Replace(d.Plan, ".", "-", 1)), Optional: d.Optional, Bindings: d.Bindings, Holds: string(d.Holds),
	}
}

// merged has one entry for each namespace, app, consumer and plan, in that order.
func merged(all []peers.Dependent) []peers.Dependent {
	byName := map[[4]string]peers.Dependent{}
	for _, d := range all {
		name := [4]string{d.Namespace, d.App, d.Consumer, d.Plan}
		if other, found := byName[name]; found {
			d.Bindings, d.Optional, d.Holds = d.Bindings+other.Bindings, d.Optional && other.Optional, string(Side(d.Holds).and(Side(other.Holds)))
			d.Denied = d.Denied && other.Denied
		}
		byName[name] = d
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b peers.Dependent) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.App, b.App), cmp.Compare(a.Consumer, b.Consumer), cmp.Compare(a.Plan, b.Plan))
	})
}

// folded keeps the first entries of each namespace, and counts the rest as its
// unnamed consumer of each app.
func folded(all []peers.Dependent, keep int) []peers.Dependent {
	seen := map[string]int{}
	for i, d := range all {
		if seen[d.Namespace]++; seen[d.Namespace] > keep {
			all[i].Consumer, all[i].Plan = "", ""
		}
	}
	return merged(all)
}
