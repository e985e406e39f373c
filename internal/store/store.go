// Package store defines how instances and bindings are kept. boltstore and pgstore
// implement it, and test/storetest checks that they behave alike.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Store keeps what the broker has acknowledged.
type Store interface {
	// Get reads what ref names, as of one moment.
	Get(ctx context.Context, ref Ref) (State, error)

	// Update reads what ref names and stores what change makes of it, as one
	// atomic step. It returns once the state that change saw, and the one that
	// it made, are on disk. An error from change is returned, and stores nothing.
	// So does a *LimitError.
	Update(ctx context.Context, ref Ref, change Change) error

	Pager
	// Only returns a Pager that has just these instances, with their bindings.
	Only(keys []Key) Pager

	// Export gives use all that the store holds, while writes go on.
	Export(ctx context.Context, use func(Dump) error) error

	// Revoke ends the passwords that user was issued up to cutoff. An earlier
	// cut-off than the one stored changes nothing.
	Revoke(ctx context.Context, user string, cutoff time.Time) error

	// Revocations returns the cut-off of each user that has one.
	Revocations(ctx context.Context) (map[string]time.Time, error)

	// Count returns the sum over all namespaces.
	Count(ctx context.Context) (Count, error)

	// Feed tells of every change. It has told of this replica's notes and revocations
	// by the time that their write returns.
	Feed() *Feed

	// Sync returns once the Feed has told of every write that any replica finished before the call.
	Sync(ctx context.Context) error

	// ClaimSeed remembers the seed of a new store's ids. After that it returns
	// a *SeedError for any other.
	ClaimSeed(ctx context.Context, seed string) error
	// ClaimKey remembers the fingerprint of the key that passwords derive from, if
	// the store has none or has old. It returns the one that it has afterwards.
	ClaimKey(ctx context.Context, fingerprint, old string) (string, error)

	// ReadNotes returns all of one owner's. OpenNotes decodes and follows them.
	ReadNotes(ctx context.Context, owner Owner) (RawNotes, error)

	// WriteNotes stores changes, all or none.
	WriteNotes(ctx context.Context, changes RawNotes) error

	// Check says why the store can keep no more writes, for as long as it is open.
	// An outage that can end is not such a reason.
	Check() error

	Close() error
}

// A Key names an instance.
type Key struct {
	Base     string // the namespace in the base URL, or "" for /
	Instance string
}

// A Ref names all that one request touches. The ids of bindings may be empty.
type Ref struct {
	Key
	Binding     string
	Predecessor string
}

// State is what a Ref names. What does not exist is nil.
type State struct {
	Instance    *Instance
	Binding     *Binding
	Predecessor *Binding // is never written
}

// A Change returns the next state: a new pointer to write a record, nil to delete
// it, and the same pointer to leave it. Deleting an instance deletes its bindings.
// Other writers wait for a Change, so it must not block. It is called again if its
// write is tried again.
type Change func(State) (State, error)

// Apply calls c. One goroutine serves many writers, so a panic must fail only its
// own write.
func (c Change) Apply(before State) (_ State, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("deciding on a write: %w: %v", ErrPanic, p)
		}
	}()
	return c(before)
}

// ErrDamaged marks a store that can't be trusted.
var ErrDamaged = errors.New("the store is damaged")

// ErrPanic marks a Change that panicked. It is a fault of ours, not of the store.
var ErrPanic = errors.New("panic")

// SeedError refuses a seed that would change the ids that platforms hold.
type SeedError struct{ Stored, Given string }

func (e *SeedError) Error() string {
	return fmt.Sprintf("the store's ids come from the seed %q, not %q; pass --id-seed %q, or start a new store", e.Stored, e.Given, e.Stored)
}
