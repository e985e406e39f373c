package query

import (
	"context"
	"iter"
	"maps"
	"slices"
	"unique"

	"golang.org/x/sync/semaphore"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// An Index lets a question skip the records that can't change its answer. It is for
// one open store, and is built by the first question that needs it.
type Index struct {
	mentions mentions
	health   PerBase[Health]

	// These locks have size 1. Unlike a mutex's, their wait can be canceled.
	mentionsLock, healthLock *semaphore.Weighted
	graphs                   *semaphore.Weighted // lets one graph be built at a time
}

// NewIndex returns one that has read nothing yet.
func NewIndex() *Index {
	return &Index{
		mentions:     mentions{byTopic: map[topic][]mention{}, byBase: map[string]*mentioned{}},
		mentionsLock: semaphore.NewWeighted(1), healthLock: semaphore.NewWeighted(1), graphs: semaphore.NewWeighted(1),
	}
}

// mentions lists, for each app, the instances whose records name it. It is made from
// the records alone, so a new catalog doesn't make it out of date.
type mentions struct {
	store.Follower
	byTopic map[topic][]mention
	byBase  map[string]*mentioned
}

// A topic is a key of the index: an app's name, bundleOf(consumer), or anyApp.
type topic string

const anyApp topic = "*"

// bundleOf is the topic of a bundle whose record names no app, because it takes its
// dependencies from the consumer's manifest.
func bundleOf(consumer string) topic { return topic("/" + consumer) }

type mention struct {
	instance string
	owner    unique.Handle[owner]
}

type owner struct{ base, namespace, consumer string }

// mentioned is one base URL's part of the index: the topics under which it has
// instances, and how many more entries it may add.
type mentioned struct {
	topics []topic
	room   int
}

// A base URL may have roomPerBase entries, and roomPerInstance more for each instance,
// so that huge bundles can't fill the memory. An instance that doesn't fit gets one entry,
// under anyApp, and so is read for every question.
const roomPerBase, roomPerInstance = 1000, 16

// reread is a store.Reread.
func (m *mentions) reread(stale func(base string) bool, records iter.Seq2[store.Record, error]) error {
	topics := map[topic]bool{}
	for base, part := range m.byBase {
		if stale(base) {
			for _, t := range part.topics {
				topics[t] = true
			}
			delete(m.byBase, base)
		}
	}
	for t := range topics {
		m.byTopic[t] = slices.DeleteFunc(m.byTopic[t], func(x mention) bool { return stale(x.owner.Value().base) })
		if len(m.byTopic[t]) == 0 {
			delete(m.byTopic, t)
		}
	}
	for r, err := range records {
		if err != nil {
			return err
		}
		m.add(r)
	}
	return nil
}

func (m *mentions) add(r store.Record) {
	part := m.byBase[r.Base]
	if part == nil {
		part = &mentioned{room: roomPerBase}
		m.byBase[r.Base] = part
	}
	topics := topicsOf(r)
	if part.room += roomPerInstance * r.Count().Instances; len(topics) > part.room {
		topics = []topic{anyApp}
	}
	x := mention{r.Instance, unique.Make(owner{r.Base, r.Value.Namespace, r.Value.Parameters.Consumer})}
	for _, t := range topics {
		list := m.byTopic[t]
		if len(list) == 0 || list[len(list)-1].owner.Value().base != r.Base {
			part.topics = append(part.topics, t)
		} else if list[len(list)-1] == x {
			continue
		}
		m.byTopic[t], part.room = append(list, x), part.room-1
	}
}

// topicsOf covers every app that eachDependency can find in a record, with any catalog.
func topicsOf(r store.Record) (topics []topic) {
	mention := func(apps ...string) {
		for _, app := range apps {
			if app != "" && app != catalog.BundleName {
				topics = append(topics, topic(app))
			}
		}
	}
	in, isBundle := r.Value, r.Value.App == catalog.BundleName
	mention(in.App)
	mention(in.Parameters.Dependencies...)
	mention(in.Parameters.OptionalDependencies...)
	if isBundle && in.Parameters.Dependencies == nil && in.Parameters.OptionalDependencies == nil {
		topics = append(topics, bundleOf(in.Parameters.Consumer))
	}
	for i, b := range r.Bindings {
		mention(b.Value.Dropped...)
		if (isBundle || in.Owner != "") && (i == 0 || !alike(r.Bindings[i-1].Value, b.Value)) {
			mention(bindings.Keys(b.Value.Parameters.Keys).Apps()...)
			mention(lifecycle.AppNames(in, b.Value.Delivered)...)
			mention(lifecycle.AppNames(in, b.Value.Latest())...)
			slices.Sort(topics)
			topics = slices.Compact(topics)
		}
	}
	return topics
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
		for _, x := range m.byTopic[queue[0]] {
			o := x.owner.Value()
			keys[store.Key{Base: o.base, Instance: x.instance}] = true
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
