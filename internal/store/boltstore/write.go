package boltstore

import (
	"bytes"
	"context"
	"fmt"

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
	w := &write{ref: ref, change: change, done: make(chan struct{})}
	select {
	case s.writes <- w:
		<-w.done
		return w.err
	case <-s.closing:
		return bolterrors.ErrDatabaseNotOpen
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writeLoop commits together all the writes that arrived during the last
// commit, so they share one disk sync. bbolt's own Batch waits on a timer, which
// a lone writer pays for.
func (s *Store) writeLoop() {
	var batch []*write
	var err error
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
		// After a failed sync, what can be read may not be on disk. Even a
		// repeat, which changes nothing, then has to wait for a sync that works.
		err = s.commit(batch, err != nil)
		for _, w := range batch {
			if err != nil {
				w.err = err // a refusal too: it may rest on a write that is now undone
			}
			close(w.done)
		}
	}
}

func (s *Store) commit(batch []*write, mustSync bool) error {
	tx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	t := transaction{records: tx.Bucket(recordsBucket)}
	for _, w := range batch {
		before, after, err := t.decide(w)
		if w.err = err; err != nil {
			continue
		}
		if err := t.apply(w.ref, before, after); err != nil {
			return err
		}
		mustSync = mustSync || after != before
	}
	if !mustSync {
		return nil
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count.Instances += t.added.Instances
	s.count.Bindings += t.added.Bindings
	return nil
}

type transaction struct {
	records *bolt.Bucket
	added   store.Count
}

func (t *transaction) decide(w *write) (before, after store.State, err error) {
	defer func() {
		// net/http would contain this on the request's own goroutine.
		if p := recover(); p != nil {
			err = fmt.Errorf("deciding on a write: panic: %v", p)
		}
	}()
	if before, err = read(t.records, w.ref); err == nil {
		after, err = w.change(before)
	}
	return before, after, err
}

func (t *transaction) apply(ref store.Ref, before, after store.State) error {
	key := recordKey(ref.Key, "")
	if after.Instance == nil {
		return t.deleteAll(key)
	}
	if err := replace(t.records, key, before.Instance, after.Instance, &t.added.Instances); err != nil {
		return err
	}
	return replace(t.records, recordKey(ref.Key, ref.Binding), before.Binding, after.Binding, &t.added.Bindings)
}

func replace[T record](records *bolt.Bucket, key []byte, before, after *T, added *int) error {
	switch {
	case after == before:
		return nil
	case after == nil:
		*added--
		return records.Delete(key)
	case before == nil:
		*added++
	}
	return put(records, key, after)
}

// deleteAll removes an instance and its bindings. It lists them first, since a
// bbolt cursor skips keys when they are deleted under it.
func (t *transaction) deleteAll(instance []byte) error {
	var keys [][]byte
	cursor := t.records.Cursor()
	for key, _ := cursor.Seek(instance); bytes.HasPrefix(key, instance); key, _ = cursor.Next() {
		keys = append(keys, bytes.Clone(key))
	}
	for _, key := range keys {
		if isInstance(key) {
			t.added.Instances--
		} else {
			t.added.Bindings--
		}
		if err := t.records.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
