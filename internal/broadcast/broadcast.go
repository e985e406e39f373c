// Package broadcast tells any number of goroutines that something has changed.
package broadcast

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Topic passes each message to its subscribers. The zero Topic is ready.
type Topic[T any] struct {
	mu          sync.Mutex
	subscribers []*func(T) // replaced, never changed, so that Publish can range over it without the lock
}

// Subscribe has tell called with each message until ctx ends. tell runs in the
// publisher's goroutine, so it must not block.
func (t *Topic[T]) Subscribe(ctx context.Context, tell func(T)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = append(slices.Clip(t.subscribers), &tell)
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.subscribers = slices.DeleteFunc(slices.Clone(t.subscribers), func(other *func(T)) bool { return other == &tell })
	})
}

// Wake raises a signal at each message until ctx ends.
func (t *Topic[T]) Wake(ctx context.Context, s Signal) { t.Subscribe(ctx, func(T) { s.Raise() }) }

// Publish returns once every subscriber has been told.
func (t *Topic[T]) Publish(message T) {
	t.mu.Lock()
	all := t.subscribers
	t.mu.Unlock()
	for _, tell := range all {
		(*tell)(message)
	}
}

// A Signal wakes one loop. All that raise it while the loop is busy wake it once.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait blocks until s is raised or, if limit is above 0, that long. It returns false once ctx has ended.
func (s Signal) Wait(ctx context.Context, limit time.Duration) bool {
	var timeout <-chan time.Time
	if limit > 0 {
		timeout = time.After(limit)
	}
	select {
	case <-ctx.Done():
	case <-timeout:
	case <-s:
	}
	return ctx.Err() == nil
}

// A Value is replaced whole, so that no reader sees half of a change.
type Value[T any] struct {
	Topic[*T]
	current atomic.Pointer[T]
}

// Load returns the latest that was published, or nil.
func (v *Value[T]) Load() *T { return v.current.Load() }

// Publish replaces the value, and then tells the subscribers.
func (v *Value[T]) Publish(next *T) {
	v.current.Store(next)
	v.Topic.Publish(next)
}
