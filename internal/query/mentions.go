package query

import (
	"iter"
	"slices"
	"strings"
	"unique"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// mentions lists, for each app, the instances whose records name it. It is made from
// the records alone, so a new catalog doesn't make it out of date.
type mentions struct {
	store.Follower
	byTopic map[topic]map[string][]mention // by base URL, and then sorted by instance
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

type owner struct{ namespace, consumer string }

// mentioned is one base URL's part of the index: the topics under which it has
// instances, and how many more entries it may add.
type mentioned struct {
	topics sets.Set[topic]
	room   int
}

// A base URL may have roomPerBase entries, and roomPerInstance more for each instance,
// so that huge bundles can't fill the memory. An instance that doesn't fit gets one entry,
// under anyApp, and so is read for every question.
const roomPerBase, roomPerInstance = 1000, 16

// reread is a store.Reread.
func (m *mentions) reread(stale store.Stale, records iter.Seq2[store.Record, error]) error {
	for base, part := range m.byBase {
		if stale.Has(store.Key{Base: base}) {
			for t := range part.topics {
				m.set(t, base, nil)
			}
		}
	}
	for _, key := range stale.Instances() {
		m.remove(key)
	}
	for r, err := range records {
		if err != nil {
			return err
		}
		m.add(r)
	}
	return nil
}

// set replaces a base URL's entries under a topic, and drops whatever is then empty.
func (m *mentions) set(t topic, base string, list []mention) {
	if len(list) > 0 {
		if m.byTopic[t] == nil {
			m.byTopic[t] = map[string][]mention{}
		}
		m.byTopic[t][base] = list
		m.byBase[base].topics.Insert(t)
		return
	}
	if delete(m.byTopic[t], base); len(m.byTopic[t]) == 0 {
		delete(m.byTopic, t)
	}
	if m.byBase[base].topics.Delete(t).Len() == 0 {
		delete(m.byBase, base)
	}
}

func (m *mentions) find(t topic, key store.Key) (list []mention, at int, found bool) {
	list = m.byTopic[t][key.Base]
	at, found = slices.BinarySearchFunc(list, key.Instance, func(x mention, instance string) int { return strings.Compare(x.instance, instance) })
	return list, at, found
}

func (m *mentions) remove(key store.Key) {
	part, removed := m.byBase[key.Base], 0
	if part == nil {
		return
	}
	for t := range part.topics {
		if list, at, found := m.find(t, key); found {
			m.set(t, key.Base, slices.Delete(list, at, at+1))
			removed++
		}
	}
	if removed > 0 {
		part.room += removed - roomPerInstance
	}
}

func (m *mentions) add(r store.Record) {
	topics := topicsOf(r)
	if topics == nil {
		return
	}
	part := m.byBase[r.Base]
	if part == nil {
		part = &mentioned{topics: sets.New[topic](), room: roomPerBase}
		m.byBase[r.Base] = part
	}
	if part.room += roomPerInstance * r.Count().Instances; len(topics) > part.room {
		topics = []topic{anyApp}
	}
	x := mention{r.Instance, unique.Make(owner{r.Value.Namespace, r.Value.Parameters.Consumer})}
	for _, t := range topics {
		if list, at, found := m.find(t, r.Key); !found {
			m.set(t, r.Base, slices.Insert(list, at, x))
			part.room--
		}
	}
}

// under yields the instances that mention a topic.
func (m *mentions) under(t topic) iter.Seq2[store.Key, owner] {
	return func(yield func(store.Key, owner) bool) {
		for base, list := range m.byTopic[t] {
			for _, x := range list {
				if !yield(store.Key{Base: base, Instance: x.instance}, x.owner.Value()) {
					return
				}
			}
		}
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
