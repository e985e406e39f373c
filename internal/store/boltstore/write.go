package boltstore

import (
	"context"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/depbroker/depbroker/internal/store"
)

// maxBatch bounds how long the first write of a batch waits for the last.
const maxBatch = 512

type write struct {
	ref    store.Ref
	change store.Change
	err    error
	done   chan struct{}
}

// Update implements store.Store.
func (s *Store) Update(ctx context.Context, ref store.Ref, change store.Change) error {
	return s.gate.Pass(ctx, ref.Base, func() error {
		w := &write{ref: ref, change: change, err: bolterrors.ErrDatabaseNotOpen, done: make(chan struct{})}
		select {
		case s.writes <- w:
		case <-s.closing:
			return bolterrors.ErrDatabaseNotOpen
		case <-ctx.Done():
			return ctx.Err()
		}
		select {
		case <-w.done:
		case <-s.stopped:
		}
		return w.err
	})
}

// writeLoop commits together all the writes that arrived during the last
// commit, so they share one disk sync. bbolt's own Batch waits on a timer, which
// a lone writer pays for.
func (s *Store) writeLoop() {
	defer close(s.stopped)
	var batch []*write
	for {
		select {
		case w := <-s.writes:
			batch = append(batch[:0], w)
		case <-s.closing:
			return
		}
		for waiting := true; waiting && len(batch) < maxBatch; {
			select {
			case w := <-s.writes:
				batch = append(batch, w)
			default:
				waiting = false
			}
		}
		s.finish(batch)
	}
}

// finish commits a batch, and answers its writers.
func (s *Store) finish(batch []*write) {
	err := s.commit(batch)
	if isFull(err) && len(batch) > 1 {
		// The deletions among them can still work.
		for i := range batch {
			s.finish(batch[i : i+1])
		}
		return
	}
	for _, w := range batch {
		if err != nil {
			w.err = err // replaces a refusal too, which may have been due to a write that was rolled back
		}
		close(w.done)
	}
}

func (s *Store) commit(batch []*write) error {
	var id int
	var added map[string]store.Count // by namespace
	var keys []store.Key
	err := s.update(func(tx *bolt.Tx) (result effect, _ error) {
		id, added = tx.ID(), map[string]store.Count{}
		if !s.synced {
			result = changed
		}
		for _, w := range batch {
			e, err := s.decide(tx, w, added)
			if w.err = err; err != nil || e == nil {
				continue
			}
			if err := e.apply(); err != nil {
				return unchanged, err
			}
			keys = append(keys, w.ref.Key)
			added[e.Namespace] = added[e.Namespace].Plus(e.Added)
			if result = max(result, changed); e.Added.Bytes > 0 {
				result = grown
			}
		}
		return result, nil
	})
	// A commit whose last sync failed can be read all the same, and so counts.
	if s.synced = err == nil; s.synced || !isFull(err) && s.lastCommit() == id {
		s.count(added)
		if keys != nil {
			s.feed.Tell(store.News{Changed: keys})
		}
	}
	return err
}

func (s *Store) lastCommit() (id int) {
	_ = s.view(func(tx *bolt.Tx) error { id = tx.ID(); return nil }) // on error 0, which no commit has
	return id
}

func (s *Store) count(byNamespace map[string]store.Count) {
	s.mu.Lock()
	defer s.mu.Unlock()

	for namespace, added := range byNamespace {
		s.total = s.total.Plus(added)
		if s.counts[namespace] = s.counts[namespace].Plus(added); s.counts[namespace].Instances == 0 {
			delete(s.counts, namespace)
		}
	}
}

// decide returns no edit for a write that changes nothing.
func (s *Store) decide(tx *bolt.Tx, w *write, added map[string]store.Count) (*edit, error) {
	before, err := newReader(tx).state(w.ref)
	if err != nil {
		return nil, err
	}
	after, err := w.change.Apply(before)
	if err != nil || after == before {
		return nil, err
	}
	e, err := planChange(tx, w.ref, before, after)
	if err != nil {
		return nil, err
	}
	return e, s.limits.Check(e.Added, s.counts[e.Namespace].Plus(added[e.Namespace]).Plus(e.Added))
}
