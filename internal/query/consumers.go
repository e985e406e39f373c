package query

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// A Use counts who depends on an app.
type Use struct {
	// Consumers counts each once, and a namespace's unnamed ones as one, as the graph does.
	Consumers int
	Instances int
}

// Uses counts the users of each app that has any, or with a name of that app alone.
func (p Platform) Uses(ctx context.Context, app string) (map[string]Use, error) {
	uses := map[string]Use{}
	seen, seed := map[uint64]bool{}, maphash.MakeSeed() // a hash keeps no record in memory
	count := func(d Dependency) {
		use, id := uses[d.App], maphash.Comparable(seed, link{d.Place(), d.Consumer, d.App})
		if use.Instances++; !seen[id] {
			use.Consumers++
		}
		uses[d.App], seen[id] = use, true
	}
	for d := range p.reported(app) {
		count(d)
	}
	return uses, p.eachDependency(ctx, store.Key{}, app, func(_ store.Key, d Dependency, _ filters.View) bool {
		count(d)
		return true
	})
}

// A Dependent is a dependency with the state of its bindings.
type Dependent struct {
	Dependency
	State State // Gone if any binding is, else Stale if any is, else empty
	// Causes are the apps of a bundle that gave it that state.
	Causes []string
}

// MarkedDependents is Dependents, with what Outdated says of each.
func (p Platform) MarkedDependents(ctx context.Context, app string, paging Paging) (Page[Dependent], error) {
	plain, err := p.Dependents(ctx, app, paging)
	page := Page[Dependent]{Items: make([]Dependent, len(plain.Items)), Next: plain.Next}
	byKey := map[store.Key]*Dependent{}
	for i, d := range plain.Items {
		if page.Items[i].Dependency = d; d.Peer == "" {
			byKey[d.key()] = &page.Items[i]
		}
	}
	if err != nil || len(byKey) == 0 {
		return page, err
	}
	p.only = p.Store.Only(slices.Collect(maps.Keys(byKey)))
	return page, p.each(ctx, store.Position{}, func(r store.Record, view filters.View) bool {
		d := byKey[r.Key]
		for _, b := range r.Bindings {
			if state := p.stateOf(view, r, b); state != "" && d.State != Gone && d.State != state {
				d.State, d.Causes = state, p.causes(view, r.Value, b.Value)
			}
		}
		return true
	})
}

func (p Platform) causes(view filters.View, in *store.Instance, b *store.Binding) (apps []string) {
	if in.App != catalog.BundleName {
		return nil
	}
	today, _, err := p.Compare(view, in, b)
	if refusal, isGone := errors.AsType[*lifecycle.Error](err); isGone {
		return refusal.Missing
	}
	for _, change := range Changes(b.Delivered, today) {
		if app, _, found := strings.Cut(change.Key, "/"); found {
			apps = append(apps, app)
		} else if template, found := b.Parameters.Keys[change.Key]; found {
			apps = append(apps, bindings.Keys{change.Key: template}.Apps()...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(apps)))
}

func (w Who) key() store.Key {
	if w.Shared {
		return store.Key{Instance: w.InstanceID}
	}
	return store.Key{Base: w.Namespace, Instance: w.InstanceID}
}
