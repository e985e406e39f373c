package query

import (
	"context"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// A Search has parts of the names to look for, in any letter case. An empty one
// matches all.
type Search struct {
	App, Namespace string
}

// SearchOutdated lists the gone bindings that match, and then the stale ones. A
// bundle matches each app that it asks for or holds. The store is read once for
// each state, so that no more than a page is in memory.
func (p Platform) SearchOutdated(ctx context.Context, s Search, paging Paging) (Page[Outdated], error) {
	s = Search{strings.ToLower(s.App), strings.ToLower(s.Namespace)}
	return list(paging, func(from position, add func(position, Outdated) bool) error {
		states := []State{Gone, Stale}
		first, binding, _ := strings.Cut(from.Item, " ")
		start, more := store.Position{Key: from.Key, Binding: binding}, true
		for _, state := range states[max(0, slices.Index(states, State(first))):] {
			err := p.each(ctx, start, func(r store.Record, view filters.View) bool {
				if !strings.Contains(r.Value.Namespace, s.Namespace) {
					return true
				}
				matches := false
				for i, b := range r.Bindings {
					if i == 0 || !alike(r.Bindings[i-1].Value, b.Value) {
						matches = p.stateOf(view, r, b) == state && s.matchesApp(p.Snapshot, view, r.Value, b.Value)
					}
					if more && matches {
						o, _ := p.outdated(view, r, b)
						more = add(position{r.Key, string(state) + " " + b.ID}, o)
					}
				}
				return more
			})
			if err != nil || !more {
				return err
			}
			start = store.Position{}
		}
		return nil
	})
}

func (s Search) matchesApp(snapshot *lifecycle.Snapshot, view filters.View, in *store.Instance, b *store.Binding) bool {
	if named := strings.Contains(in.App, s.App); named || in.App != catalog.BundleName {
		return named
	}
	var keys demand
	keys.add(store.Record{Bindings: []store.BindingRecord{{Value: b}}})
	needs, _ := asked(snapshot, view, in, keys, nil) // one that can't say still holds something
	return slices.ContainsFunc(needs, func(d Dependency) bool { return strings.Contains(d.App, s.App) }) ||
		slices.ContainsFunc(lifecycle.AppNames(in, b.Delivered), func(app string) bool { return strings.Contains(app, s.App) })
}

// stateOf is empty for a binding that is current.
func (p Platform) stateOf(view filters.View, r store.Record, b store.BindingRecord) State {
	switch _, stale, err := p.Compare(view, r.Value, b.Value); {
	case err != nil:
		return Gone
	case stale:
		return Stale
	}
	return ""
}
