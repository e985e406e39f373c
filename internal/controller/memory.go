package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Memory is what a Reconciler remembers about each object. An object that is
// made anew under the same name starts with none. The zero value is ready.
type Memory[T any] struct {
	mu     sync.RWMutex
	byName map[client.ObjectKey]remembered[T]
}

type remembered[T any] struct {
	uid   types.UID
	value T
}

// Get returns what was last Set for an object.
func (m *Memory[T]) Get(object client.Object) (value T, found bool) {
	return m.Find(client.ObjectKeyFromObject(object), object.GetUID())
}

// Find is Get for an object that is not at hand.
func (m *Memory[T]) Find(key client.ObjectKey, uid types.UID) (value T, found bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if r, ok := m.byName[key]; ok && r.uid == uid {
		return r.value, true
	}
	return value, false
}

// Set remembers a value.
func (m *Memory[T]) Set(object client.Object, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[client.ObjectKey]remembered[T]{}
	}
	m.byName[client.ObjectKeyFromObject(object)] = remembered[T]{object.GetUID(), value}
}

// Forget drops the value of a name.
func (m *Memory[T]) Forget(key client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byName, key)
}

// Clear drops every value.
func (m *Memory[T]) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byName = nil
}
