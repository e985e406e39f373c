package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/depbroker/depbroker/internal/store"
)

// A note is what one load leaves for the next about a Source, an object or a
// policy file. Its JSON is part of the store's format.
type note struct {
	Good  *version  `json:"good,omitempty"` // the last without errors
	Holds []holding `json:"holds,omitempty"`
}

// notes are by a Source's "Source NAME", an object's UID, a policy file's
// "file PATH", or operatorsNote. A map of them is replaced, never changed.
type notes map[string]note

// operatorsNote has the names and routes of the operator's own apps.
const operatorsNote = "operator"

func (n note) same(other note) bool {
	return n.Good == other.Good && slices.EqualFunc(n.Holds, other.Holds, func(a, b holding) bool {
		return a.claim == b.claim && slices.Equal(a.Routes, b.Routes)
	})
}

// savedNotes keeps the notes in the store, so that a restart, or another replica, comes
// to the same catalog.
//
// A replica writes only the notes that its own load has changed, and takes over
// those that the others write. So one that is behind, or has other files, neither
// undoes their notes nor fights over them. If two write claims that conflict, every
// replica gets both, and picks the same one by age. A replica writes back a deleted
// note that it still needs, since the one that deleted it may have other files.
type savedNotes struct {
	stored *store.Notes[note] // nil for a command, which remembers nothing
	news   atomic.Bool        // another has written

	mu      sync.Mutex // guards the next two for Watch, which reads them in another goroutine
	own     notes      // what the last load left
	unsaved map[string]bool

	err    error // the first of the saves that are failing, so that its warning stays the same
	failed time.Time
}

// SavePause is how long after a failed save the next is tried. Loads meanwhile don't wait for the store.
const SavePause = time.Second

// Recall has the Loader start from the notes in a store, and keep its own there. It
// calls changed, until ctx ends, whenever Load should run because of another's write.
func (l *Loader) Recall(ctx context.Context, s store.Store, changed func()) (err error) {
	n := &l.notes
	if n.stored, err = store.OpenNotes[note](ctx, s, store.Manifests); err != nil {
		return fmt.Errorf("reading the last good manifests: %w", err)
	}
	n.stored.Changed.Subscribe(ctx, func(cause store.Cause) {
		if cause == store.SavedByAnother {
			n.news.Store(true)
			changed()
		}
	})
	n.own = n.stored.All() // so the first load deletes the notes of what has gone
	return nil
}

// known returns the notes that a load starts from.
func (n *savedNotes) known() notes {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stored == nil {
		return n.own
	}
	known := notes(n.stored.All())
	for id := range n.unsaved {
		if own, kept := n.own[id]; kept {
			known[id] = own
		} else {
			delete(known, id)
		}
	}
	return known
}

// heard reports whether another has written since the last call, and marks as unsaved
// the notes that were deleted, and that this replica needs.
func (n *savedNotes) heard() bool {
	if !n.news.Swap(false) {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for id := range n.own {
		if _, stored := n.stored.Get(id); !stored {
			n.unsaved[id] = true
		}
	}
	return true
}

// take marks as unsaved what a load has changed.
func (n *savedNotes) take(next notes) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, is := range next {
		if was, found := n.own[id]; !found || !is.same(was) {
			n.unsaved[id] = true
		}
	}
	for id := range n.own {
		if _, found := next[id]; !found {
			n.unsaved[id] = true
		}
	}
	n.own = next
}

func (n *savedNotes) save(ctx context.Context) error {
	if n.stored == nil || n.err != nil && time.Since(n.failed) < SavePause {
		return n.err
	}
	changed, deleted := notes{}, []string{}
	for id := range n.unsaved {
		if own, kept := n.own[id]; kept {
			changed[id] = own
		} else {
			deleted = append(deleted, id)
		}
	}
	if err := n.stored.Save(ctx, changed, deleted...); err != nil {
		n.err, n.failed = cmp.Or(n.err, err), time.Now()
		return n.err
	}
	n.err = nil
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.unsaved)
	return nil
}
