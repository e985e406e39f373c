package query

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/store"
)

// An Index lets a question skip the records that can't change its answer. It is for
// one open store, and is built by the first question that needs it.
type Index struct {
	mentions mentions
	health   PerBase[*baseHealth]

	// These locks have size 1. Unlike a mutex's, their wait can be canceled.
	mentionsLock, healthLock *semaphore.Weighted
	graphs                   *semaphore.Weighted // lets one graph be built at a time
}

// NewIndex returns one that has read nothing yet.
func NewIndex() *Index {
	return &Index{
		mentions:     mentions{Follower: store.Follower{ByInstance: true}, byTopic: map[topic]map[string][]mention{}, byBase: map[string]*mentioned{}},
		health:       PerBase[*baseHealth]{Follower: store.Follower{ByInstance: true}},
		mentionsLock: semaphore.NewWeighted(1), healthLock: semaphore.NewWeighted(1), graphs: semaphore.NewWeighted(1),
	}
}

// about returns a Platform that reads only the instances that may depend on some apps.
// With chains, it also reads those that may depend on their consumers, and so on.
// concerns reports whether that Platform reads all the dependents of an app.
func (p Platform) about(ctx context.Context, chains bool, apps ...string) (_ Platform, concerns func(app string) bool, _ error) {
	if p.Index == nil {
		return p, func(string) bool { return true }, nil
	}
	declarers := p.declarers()
	m := &p.Index.mentions
	if err := p.Index.mentionsLock.Acquire(ctx, 1); err != nil {
		return p, nil, err
	}
	defer p.Index.mentionsLock.Release(1)
	if err := m.CatchUp(ctx, p.Store, m.reread); err != nil {
		return p, nil, err
	}

	var queue []topic
	seen := map[topic]bool{}
	visit := func(t topic) {
		if !seen[t] {
			queue, seen[t] = append(queue, t), true
		}
	}
	visit(anyApp)
	for _, app := range apps {
		visit(topic(app))
	}
	keys := map[store.Key]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, consumer := range declarers[string(queue[0])] {
			if visit(bundleOf(consumer)); chains {
				visit(topic(consumer))
			}
		}
		for key, o := range m.under(queue[0]) {
			keys[key] = true
			if chains && p.consumerApp(Who{Namespace: o.namespace, Consumer: o.consumer}) != nil {
				visit(topic(o.consumer))
			}
		}
	}
	p.only = p.Store.Only(slices.Collect(maps.Keys(keys)))
	return p, func(app string) bool { return seen[topic(app)] }, nil
}

// declarers lists, by app, the names of those whose manifests depend on it.
func (p Platform) declarers() map[string][]string {
	all := map[string][]string{}
	for _, o := range p.Catalog.Offerings() {
		for _, app := range []*catalog.App{o.Local, o.Remote} {
			if app != nil {
				for _, needed := range slices.Concat(app.Dependencies, app.OptionalDependencies) {
					all[needed] = append(all[needed], o.Name)
				}
			}
		}
	}
	return all
}
