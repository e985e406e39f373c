package boltstore

import (
	"bytes"
	"context"

	bolt "go.etcd.io/bbolt"

	"github.com/depbroker/depbroker/internal/store"
)

// ReadNotes implements store.Store.
func (s *Store) ReadNotes(_ context.Context, owner store.Owner) (notes store.RawNotes, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		notes, err = readNotes(tx, owner)
		return err
	})
	return notes, err
}

// WriteNotes implements store.Store.
func (s *Store) WriteNotes(_ context.Context, changes store.RawNotes) error {
	s.telling.Lock()
	defer s.telling.Unlock()
	err := s.update(func(tx *bolt.Tx) (effect, error) {
		// A small note, such as a policy's, is worth the reserve of a full disk.
		result, added := changed, 0
		for name, note := range changes {
			if added += len(note) - len(tx.Bucket(notesBucket).Get([]byte(name))); added > reserveBytes/64 {
				result = grown
			}
		}
		return result, writeNotes(tx, changes)
	})
	if err == nil {
		s.feed.Tell(store.News{Notes: changes})
	}
	return err
}

// readNotes gives every owner's for "".
func readNotes(tx *bolt.Tx, owner store.Owner) (store.RawNotes, error) {
	notes, cursor := store.RawNotes{}, tx.Bucket(notesBucket).Cursor()
	for name, value := cursor.Seek([]byte(owner)); name != nil && bytes.HasPrefix(name, []byte(owner)); name, value = cursor.Next() {
		text, err := verify(name, value)
		if err != nil {
			return nil, err
		}
		notes[string(name)] = bytes.Clone(text)
	}
	return notes, nil
}

func writeNotes(tx *bolt.Tx, changes store.RawNotes) (err error) {
	for name, note := range changes {
		if note == nil {
			err = tx.Bucket(notesBucket).Delete([]byte(name))
		} else {
			err = putJSON(tx.Bucket(notesBucket), []byte(name), note)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
