package kube

import (
	"maps"
	"sync"

	"k8s.io/client-go/tools/cache"

	"github.com/depbroker/depbroker/internal/source"
)

// A mirror holds the latest version of every object.
type mirror struct {
	changed signal

	mu       sync.Mutex
	versions map[string]*version // by UID
	read     map[kind]bool       // the kinds of which it holds all
}

func newMirror() *mirror {
	return &mirror{changed: newSignal(), versions: map[string]*version{}, read: map[kind]bool{}}
}

// objects gives nothing until every kind has been read.
func (m *mirror) objects() (objects []*source.Object, complete bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed.clear()
	if len(m.read) < len(kinds) {
		return nil, false
	}
	for _, v := range m.versions {
		objects = append(objects, v.object)
	}
	return objects, true
}

// current gives nil if o has since been changed or deleted.
func (m *mirror) current(o *source.Object) *version {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v := m.versions[o.UID]; v != nil && v.object == o {
		return v
	}
	return nil
}

func (m *mirror) put(v *version) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keep(v)
}

func (m *mirror) keep(v *version) {
	if old := m.versions[v.UID]; old != nil && old.sum == v.sum {
		v.object = old.object
	} else {
		v.object = source.NewObject(v.Meta, v.json)
		m.changed.raise()
	}
	v.json = nil
	m.versions[v.UID] = v
}

func (m *mirror) remove(uid string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.versions, uid)
	m.changed.raise()
}

// replace makes all the only objects of their kind.
func (m *mirror) replace(k kind, all []*version) {
	m.mu.Lock()
	defer m.mu.Unlock()
	present := map[string]bool{}
	for _, v := range all {
		m.keep(v)
		present[v.UID] = true
	}
	before := len(m.versions)
	maps.DeleteFunc(m.versions, func(uid string, v *version) bool { return v.kind == k && !present[uid] })
	if len(m.versions) != before || !m.read[k] {
		m.changed.raise()
	}
	m.read[k] = true
}

// doubt makes the mirror incomplete until k is read again.
func (m *mirror) doubt(k kind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.read, k)
}

// A shelf is a mirror as one kind's reflector sees it.
type shelf struct {
	mirror *mirror
	kind   kind
	// confirm is asked before any object may be dropped.
	confirm func() error
}

var _ cache.TransformingStore = shelf{}

func (s shelf) Add(item any) error { return s.Update(item) }

func (s shelf) Update(item any) error {
	v, err := s.kind.version(item)
	if err == nil {
		s.mirror.put(v)
	}
	return err
}

func (s shelf) Delete(item any) error {
	v, err := s.kind.version(item)
	if err != nil {
		return err
	}
	if err = s.confirm(); err == nil {
		s.mirror.remove(v.UID)
	}
	return err
}

func (s shelf) Replace(items []any, _ string) (err error) {
	all := make([]*version, len(items))
	for i, item := range items {
		if all[i], err = s.kind.version(item); err != nil {
			return err
		}
	}
	if err = s.confirm(); err == nil {
		s.mirror.replace(s.kind, all)
	}
	return err
}

func (shelf) Resync() error { return nil }

// Transformer keeps whole objects out of memory while a list streams in.
func (s shelf) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.kind.version(item) }
}
