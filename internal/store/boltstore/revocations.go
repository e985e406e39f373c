package boltstore

import (
	"context"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/depbroker/depbroker/internal/store"
)

// Revoke implements store.Store.
func (s *Store) Revoke(_ context.Context, user string, cutoff time.Time) error {
	err := s.update(func(tx *bolt.Tx) (effect, error) {
		revocations := tx.Bucket(revocationsBucket)
		old, err := get[time.Time](revocations, []byte(user))
		if err != nil || old != nil && old.After(cutoff) {
			return changed, err // the old one may not have been synced
		}
		return changed, put(revocations, []byte(user), new(cutoff.UTC()))
	})
	if err == nil {
		s.feed.Tell(store.News{Revocations: map[string]time.Time{user: cutoff}})
	}
	return err
}

// Revocations implements store.Store.
func (s *Store) Revocations(context.Context) (cutoffs map[string]time.Time, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		cutoffs, err = readRevocations(tx)
		return err
	})
	return cutoffs, err
}

func readRevocations(tx *bolt.Tx) (map[string]time.Time, error) {
	cutoffs := map[string]time.Time{}
	return cutoffs, tx.Bucket(revocationsBucket).ForEach(func(user, value []byte) error {
		cutoff, err := decode[time.Time](user, value)
		if err == nil {
			cutoffs[string(user)] = *cutoff
		}
		return err
	})
}
