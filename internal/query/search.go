package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// A Search has names to look for, in any letter case. One that is nobody's whole name matches
// the names that have it as a part, and so an empty one matches all. App may be APP/PLAN.
type Search struct {
	App, Namespace, Consumer string
}

// A term is one name of a Search.
type term struct {
	text  string
	exact bool
}

func (t term) matches(name string) bool {
	return t.text == "" || strings.EqualFold(name, t.text) || !t.exact && strings.Contains(strings.ToLower(name), t.text)
}

// notice makes a term exact once it is seen to be a whole name.
func (t *term) notice(name string) { t.exact = t.exact || strings.EqualFold(name, t.text) }

type terms struct{ app, plan, namespace, consumer term }

func (p Platform) termsOf(ctx context.Context, s Search) (t terms, _ error) {
	t.app.text, t.plan.text, t.app.exact = strings.Cut(strings.ToLower(s.App), "/")
	t.namespace.text, t.consumer.text = strings.ToLower(s.Namespace), strings.ToLower(s.Consumer)
	if t.app.exact = t.app.exact || p.Knows(t.app.text); s == (Search{}) {
		return t, nil
	}
	for _, o := range p.Catalog.Offerings() {
		t.namespace.notice(o.App().Namespace)
	}
	err := p.each(ctx, store.Position{}, func(r store.Record, _ filters.View) bool {
		t.app.notice(r.Value.App)
		t.plan.notice(r.Value.Plan)
		t.namespace.notice(r.Value.Namespace)
		t.consumer.notice(shownAs(r.Value))
		return true
	})
	return t, err
}

// SearchOutdated lists the gone bindings that match, and then the stale ones, and counts what a search finds. A
// bundle matches each app that it asks for or holds. No more than a page is in memory.
func (p Platform) SearchOutdated(ctx context.Context, s Search, paging Paging) (_ Page[Outdated], total int, _ error) {
	t, err := p.termsOf(ctx, s)
	if err == nil && s != (Search{}) {
		err = p.eachMatch(ctx, t, store.Position{}, func(State, filters.View, store.Record, store.BindingRecord) bool {
			total++
			return true
		})
	}
	if err != nil {
		return Page[Outdated]{}, 0, err
	}
	page, err := list(paging, func(from position, add func(position, Outdated) bool) error {
		states := []State{Gone, Stale}
		first, binding, _ := strings.Cut(from.Item, " ")
		start, more := store.Position{Key: from.Key, Binding: binding}, true
		for _, wanted := range states[max(0, slices.Index(states, State(first))):] {
			err := p.eachMatch(ctx, t, start, func(state State, view filters.View, r store.Record, b store.BindingRecord) bool {
				if state == wanted {
					o, _ := p.outdated(view, r, b)
					more = add(position{r.Key, string(state) + " " + b.ID}, o)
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
	return page, total, err
}

// shownAs is the name in an instance's row.
func shownAs(in *store.Instance) string { return cmp.Or(in.Parameters.Consumer, in.Owner, in.Name) }

func (p Platform) eachMatch(ctx context.Context, t terms, from store.Position, visit func(State, filters.View, store.Record, store.BindingRecord) bool) error {
	return p.each(ctx, from, func(r store.Record, view filters.View) bool {
		if !t.namespace.matches(r.Value.Namespace) || !t.consumer.matches(shownAs(r.Value)) {
			return true
		}
		var state State
		for i, b := range r.Bindings {
			if i == 0 || !alike(r.Bindings[i-1].Value, b.Value) {
				if state = p.stateOf(view, r, b); state != "" && !t.matchApp(p.Snapshot, view, r.Value, b.Value) {
					state = ""
				}
			}
			if state != "" && !visit(state, view, r, b) {
				return false
			}
		}
		return true
	})
}

func (t terms) matchApp(snapshot *lifecycle.Snapshot, view filters.View, in *store.Instance, b *store.Binding) bool {
	if named := t.app.matches(in.App) && t.plan.matches(in.Plan); named || in.App != catalog.BundleName {
		return named
	}
	if o := view.Offering(t.app.text); t.plan.text != "" && o != nil && !slices.ContainsFunc(o.Plans, func(p catalog.Plan) bool { return t.plan.matches(p.Name) }) {
		return false
	}
	var keys demand
	keys.add(store.Record{Bindings: []store.BindingRecord{{Value: b}}})
	needs, _ := asked(snapshot, view, in, keys, nil) // one that can't say still holds something
	return slices.ContainsFunc(needs, func(d Dependency) bool {
		return t.app.matches(d.App) && (d.Plans == nil || slices.ContainsFunc(d.Plans, t.plan.matches))
	}) ||
		keys.references == nil && slices.ContainsFunc(lifecycle.AppNames(in, b.Delivered), t.app.matches)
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
