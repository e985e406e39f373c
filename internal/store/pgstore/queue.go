package pgstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/depbroker/depbroker/internal/store"
)

// A namespace's commits take turns, so the writes that arrive under a base URL during
// one commit share the next. Such a group first tries to share a transaction with those of
// other base URLs: see together.go.

// maxGroup keeps a transaction well within the timeout.
const maxGroup = 32

type write struct {
	ctx    context.Context // ends the wait in the queue
	ref    store.Ref
	change store.Change
	alone  bool // it may be why its group failed
	done   chan error

	before  reading
	after   store.State
	refusal error // of change
}

func (w *write) namespace() string {
	return cmp.Or(w.after.Instance, w.before.Instance, &store.Instance{}).Namespace
}

// queues has the writes that wait, for each base that has a goroutine in drain.
type queues struct {
	mu     sync.Mutex
	byBase map[string][]*write
}

// Update implements store.Store.
func (s *Store) Update(ctx context.Context, ref store.Ref, change store.Change) error {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	w := &write{ctx: ctx, ref: ref, change: change, done: make(chan error, 1)}
	if s.queues.add(w) {
		go s.drain(context.WithoutCancel(ctx), ref.Base)
	}
	return <-w.done
}

func (s *Store) drain(ctx context.Context, base string) {
	for group := s.queues.next(base, nil); group != nil; {
		var again []*write
		undone := false
		err := s.admit(ctx, base, func(ctx context.Context) (err error) {
			if settled, err := s.commitTogether(group); settled {
				return err
			}
			undone, err = s.commit(ctx, group, false)
			return err
		})
		full, isLimit := errors.AsType[*overLimit](err)
		for _, w := range group {
			if undone && len(group) > 1 { // the fault, or the limit, may be another's
				w.alone, again = !isLimit || w.namespace() == full.namespace, append(again, w)
			} else {
				w.done <- cmp.Or(err, w.refusal)
			}
		}
		group = s.queues.next(base, again)
	}
}

// add reports whether the write's base had no queue.
func (q *queues) add(w *write) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, found := q.byBase[w.ref.Base]
	q.byBase[w.ref.Base] = append(waiting, w)
	return !found
}

// next puts some writes back at the front, and takes a group in which no two have one
// instance. If there is none, the queue ends.
func (q *queues) next(base string, again []*write) (group []*write) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.byBase[base] = slices.DeleteFunc(slices.Insert(q.byBase[base], 0, again...), func(w *write) bool {
		if err := w.ctx.Err(); err != nil {
			w.done <- err
			return true
		}
		if len(group) == maxGroup || slices.ContainsFunc(group, func(other *write) bool { return w.alone || other.alone || other.ref.Key == w.ref.Key }) {
			return false
		}
		group = append(group, w)
		return true
	})
	if group == nil {
		delete(q.byBase, base)
	}
	return group
}
