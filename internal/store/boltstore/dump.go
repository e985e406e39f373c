package boltstore

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/depbroker/depbroker/internal/durable"
	"github.com/depbroker/depbroker/internal/store"
)

// Export implements store.Store.
func (s *Store) Export(ctx context.Context, use func(store.Dump) error) error {
	return s.view(func(tx *bolt.Tx) error {
		cutoffs, err := readRevocations(tx)
		if err != nil {
			return err
		}
		notes, err := readNotes(tx, "")
		if err != nil {
			return err
		}
		return use(store.Dump{
			ID: string(tx.Bucket(metaBucket).Get(idKey)), Seed: string(tx.Bucket(metaBucket).Get(seedKey)), Revocations: cutoffs, Notes: notes,
			Records: store.Scan(ctx, pager{tx: tx}, store.Position{}),
		})
	})
}

// Restore fills the empty store in dir, wholly or not at all. It builds another
// file, and puts that in the store's place.
func Restore(dir string, dump store.Dump) (err error) {
	path := filepath.Join(dir, FileName)
	_, absent := os.Stat(path)
	s, err := Open(dir, store.Limits{}) // its lock keeps brokers out meanwhile
	if err != nil {
		return err
	}
	defer s.Close()
	cutoffs, err := s.Revocations(context.Background())
	if err != nil {
		return err
	}
	if len(s.counts)+len(cutoffs) > 0 {
		return store.ErrNotEmpty
	}
	defer func() {
		if err != nil && absent != nil {
			_ = os.Remove(path) // a broker would serve it, as if all were deleted
		}
	}()
	return durable.Replace(path, func(f *os.File) error {
		db, err := bolt.Open(f.Name(), 0o600, &bolt.Options{NoSync: true}) // the file is synced once, whole
		if err != nil {
			return err
		}
		return errors.Join(fill(db, dump), db.Close(), releaseForRename(s))
	})
}

// releaseForRename closes the old store where an open file cannot be replaced.
func releaseForRename(s *Store) error {
	if isWindows {
		return s.Close()
	}
	return nil
}

func fill(db *bolt.DB, dump store.Dump) error {
	err := db.Update(func(tx *bolt.Tx) error {
		if err := writeFormat(tx); err != nil {
			return err
		}
		if dump.ID != "" {
			if err := tx.Bucket(metaBucket).Put(idKey, []byte(dump.ID)); err != nil {
				return err
			}
		}
		for user, cutoff := range dump.Revocations {
			if err := put(tx.Bucket(revocationsBucket), []byte(user), new(cutoff.UTC())); err != nil {
				return err
			}
		}
		if err := writeNotes(tx, dump.Notes); err != nil || dump.Seed == "" {
			return err
		}
		return tx.Bucket(metaBucket).Put(seedKey, []byte(dump.Seed))
	})
	next, stop := iter.Pull2(dump.Records)
	defer stop()
	for more := true; more && err == nil; {
		err = db.Update(func(tx *bolt.Tx) error {
			for held := int64(0); held < store.PageBytes; {
				r, err, found := next()
				if more = found; !found || err != nil {
					return err
				}
				e := newEdit(tx, r.Value.Namespace)
				if err := e.restore(r); err != nil {
					return err
				}
				held += e.Held()
			}
			return nil
		})
	}
	return err
}

func (e *edit) restore(r store.Record) error {
	if err := e.putInstance(r.Key, r.Value); err != nil {
		return err
	}
	for _, b := range r.Bindings {
		if err := e.putBinding(r.Key, b.ID, b.Value); err != nil {
			return err
		}
	}
	if err := e.share(); err != nil {
		return err
	}
	return e.apply()
}
