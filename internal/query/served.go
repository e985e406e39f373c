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

// Served keeps the consumers that get an imported app, or still hold its address.
type Served struct {
	byBase PerBase[[]peers.Dependent]
}

// From lists, sorted, those of the apps that come from one Peer.
func (s *Served) From(ctx context.Context, p Platform, name string) (all []peers.Dependent, _ error) {
	peer := p.Peers.Get(name)
	if peer == nil {
		return nil, nil
	}
	each := func(records iter.Seq2[store.Record, error], add func(store.Key, peers.Dependent)) error {
		return p.dependenciesIn(records, "", func(key store.Key, d Dependency, view filters.View) bool {
			if d.Side == Remote || d.maybeRemote {
				add(key, forPeer(d, view))
			}
			return true
		})
	}
	missed, err := p.Unrecorded.Beside(ctx, p.Snapshot, p.Store, func() error {
		return s.byBase.Update(ctx, p.Snapshot, p.Store, func(records iter.Seq2[store.Record, error]) error {
			return each(records, func(key store.Key, d peers.Dependent) {
				s.byBase.Values[key.Base] = append(s.byBase.Values[key.Base], d)
			})
		})
	})
	if err != nil {
		return nil, err
	}
	all = slices.Concat(slices.Collect(maps.Values(s.byBase.Values))...)
	_ = each(recordsOf(missed), func(_ store.Key, d peers.Dependent) { all = append(all, d) }) // they are in memory
	// A consumer that keeps its last values still calls the peer, also while the import is missing.
	all = slices.DeleteFunc(all, func(d peers.Dependent) bool {
		o := p.Catalog.Offering("", d.App)
		return peer.Imported[d.App] == nil && (!peer.MayOffer(d.App) || o != nil && o.Remote != nil)
	})
	if all = folded(merged(all), namedPerNamespace); len(all) > peers.MaxDependents {
		all = folded(all, 0)
	}
	return all, nil
}

// forPeer leaves out a name for which the peer would refuse the whole report.
func forPeer(d Dependency, view filters.View) peers.Dependent {
	ifLabel := func(name, checked string) string {
		if !names.IsLabel(checked) {
			return ""
		}
		return name
	}
	o := view.Offering(d.App)
	return peers.Dependent{
		Denied: o == nil || !view.AccessTo(d.App, o.Remote).Allowed,
		App:    d.App, Namespace: ifLabel(d.Namespace, d.Namespace), Consumer: ifLabel(d.Consumer, d.Consumer),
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
