package store

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/depbroker/depbroker/internal/broadcast"
)

// RawNotes are what a broker must not forget beside its records, as JSON. Each is named
// "owner/name". In a list of changes, nil stands for a deleted note.
type RawNotes map[string]json.RawMessage

// An Owner is the one package that reads, writes and deletes some notes.
type Owner string

// The owners.
const (
	Manifests  Owner = "manifests/"  // last good versions, and who holds which name
	Peers      Owner = "peers/"      // what other brokers have sent
	Namespaces Owner = "namespaces/" // which namespace the records of a name belong to
	Upgrades   Owner = "upgrades/"   // the steps of a migration that need a catalog
)

// Notes are one owner's, decoded, and kept up to date by the store's Feed.
// Their names here lack the owner's.
type Notes[T any] struct {
	// Changed is told after each change.
	Changed broadcast.Topic[Cause]

	store Store
	owner Owner

	mu     sync.RWMutex
	byName map[string]note[T]
	saving map[string]note[T] // so that the Feed's news of our own write needn't be decoded
}

// A Cause says why Notes have changed.
type Cause int

// The causes.
const (
	Saved          Cause = iota // by these Notes
	SavedByAnother              // replica
)

// A note that does not exist has a zero checksum.
type note[T any] struct {
	value    T
	checksum [sha256.Size]byte // of the text in the store
	lost     bool              // the store has gone back to before value
}

func checksum(text []byte) (sum [sha256.Size]byte) {
	if text != nil {
		sum = sha256.Sum256(text)
	}
	return sum
}

// OpenNotes reads an owner's notes, and follows them until ctx ends.
func OpenNotes[T any](ctx context.Context, s Store, owner Owner) (*Notes[T], error) {
	n := &Notes[T]{store: s, owner: owner, byName: map[string]note[T]{}, saving: map[string]note[T]{}}
	// The Feed waits for this lock, so what changes during the first read is applied after it.
	n.mu.Lock()
	defer n.mu.Unlock()
	s.Feed().Subscribe(ctx, func(news News) { n.hear(ctx, news) })
	all, err := s.ReadNotes(ctx, owner)
	if err == nil {
		_, _, err = n.take(all)
	}
	return n, err
}

func (n *Notes[T]) hear(ctx context.Context, news News) {
	if len(news.Notes) == 0 && !news.StartOver {
		return
	}
	n.mu.Lock()
	changes := news.Notes
	if news.StartOver {
		changes = n.startOver(news)
	}
	ours, theirs, _ := n.take(changes) // a damaged note stays as it was, and stops the next start
	n.mu.Unlock()
	switch {
	case theirs:
		n.Changed.Publish(SavedByAnother)
	case ours:
		n.Changed.Publish(Saved)
	}
	if news.StartOver {
		go n.writeBack(ctx)
	}
}

// startOver returns the changes to take from a store that has gone back in time. If this
// replica's notes are newer than the store's, it keeps them, to be written back.
func (n *Notes[T]) startOver(news News) RawNotes {
	changes := maps.Clone(news.Notes)
	for name, kept := range n.byName {
		id := string(n.owner) + name
		switch text := news.Notes[id]; {
		case news.Missed:
			changes[id] = text
		case checksum(text) != kept.checksum:
			n.byName[name] = note[T]{kept.value, checksum(text), true}
			delete(changes, id)
		}
	}
	return changes
}

func (n *Notes[T]) writeBack(ctx context.Context) {
	for ctx.Err() == nil {
		lost := map[string]T{}
		n.mu.RLock()
		for name, note := range n.byName {
			if note.lost {
				lost[name] = note.value
			}
		}
		n.mu.RUnlock()
		if n.Save(ctx, lost) == nil {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (n *Notes[T]) take(changes RawNotes) (ours, theirs bool, failure error) {
	for id, text := range changes {
		name, owned := strings.CutPrefix(id, string(n.owner))
		if !owned {
			continue
		}
		next := note[T]{checksum: checksum(text)}
		switch saved, saving := n.saving[name]; {
		case next.checksum == n.byName[name].checksum && !n.byName[name].lost:
			continue
		case saving && saved.checksum == next.checksum:
			next, ours = saved, true
		case text == nil:
			theirs = true
		default:
			if err := json.Unmarshal(text, &next.value); err != nil {
				failure = fmt.Errorf("the store's note on %s is damaged: %w", id, err)
				continue
			}
			theirs = true
		}
		if n.byName[name] = next; text == nil {
			delete(n.byName, name)
		}
	}
	return ours, theirs, failure
}

// Get returns one note.
func (n *Notes[T]) Get(name string) (value T, found bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	note, found := n.byName[name]
	return note.value, found
}

// All returns a copy of the notes.
func (n *Notes[T]) All() map[string]T {
	n.mu.RLock()
	defer n.mu.RUnlock()
	all := make(map[string]T, len(n.byName))
	for name, note := range n.byName {
		all[name] = note.value
	}
	return all
}

// writeTime is how long a write of so many bytes may wait for a store that is silent.
func writeTime(bytes int) time.Duration { return 2*time.Second + time.Duration(bytes)*time.Second>>20 }

// Save writes some notes and deletes others, all or none. It leaves out those that
// the store already has.
func (n *Notes[T]) Save(ctx context.Context, next map[string]T, deleted ...string) (err error) {
	texts := make(map[string][]byte, len(next)+len(deleted))
	for _, name := range deleted {
		texts[name] = nil
	}
	for name, value := range next {
		if texts[name], err = json.Marshal(value); err != nil {
			return err
		}
	}
	changes, size := RawNotes{}, 0
	n.mu.Lock()
	for name, text := range texts {
		if wanted := (note[T]{value: next[name], checksum: checksum(text)}); wanted.checksum != n.byName[name].checksum || n.isUnsure(name) {
			changes[string(n.owner)+name], n.saving[name], size = text, wanted, size+len(text)
		} else if text != nil {
			n.byName[name] = wanted // the caller has this value anyway, so the decoded copy can be freed
		}
	}
	n.mu.Unlock()
	if len(changes) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTime(size))
	defer cancel()
	err = n.store.WriteNotes(ctx, changes)
	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil {
		for name := range texts {
			delete(n.saving, name)
		}
	}
	return err
}

// isUnsure reports whether the store may have another text than byName says. A write
// that failed may have been committed all the same.
func (n *Notes[T]) isUnsure(name string) bool {
	_, saving := n.saving[name]
	return saving || n.byName[name].lost
}
