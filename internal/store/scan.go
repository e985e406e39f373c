package store

import (
	"context"
	"errors"
	"iter"
	"time"
)

// A Record is an instance with its bindings, or with as many as fit a page. The
// rest then follow directly, in Records that are Continued.
type Record struct {
	Key
	Value    *Instance
	Bindings []BindingRecord // sorted by id
	// Continued says that this is not the instance's first Record.
	Continued bool
}

// Count returns the number of instances and bindings that r adds to those before it.
func (r Record) Count() Count {
	if r.Continued {
		return Count{Bindings: len(r.Bindings)}
	}
	return Count{Instances: 1, Bindings: len(r.Bindings)}
}

// A BindingRecord is a binding and its id. Its JSON is part of the backup's format.
type BindingRecord struct {
	ID    string   `json:"id"`
	Value *Binding `json:"binding"`
}

// A Position is where a page starts: at an instance, or at one of its bindings.
// The order is the store's own, and the zero Position is before all others. One with
// only a Base is before all of that base.
type Position struct {
	Key
	Binding string
}

// PageBytes bounds the memory of a page.
const PageBytes = 1 << 20

// A Pager reads records in order.
type Pager interface {
	// Page returns up to limit instances and bindings from a position on, and the
	// position of the next, if there is one. It ends sooner once it holds
	// PageBytes, but always gets further. Shared credentials count once, and
	// share their memory. From a binding of an instance that still exists, the
	// first Record is Continued, and its instance doesn't count.
	Page(ctx context.Context, from Position, limit int) (page []Record, next *Position, err error)
}

// pageSize keeps each read short, so that no writer waits on a long scan.
const pageSize = 1000

// Scan yields every record from a position on, and ends after an error. A record
// that is written meanwhile may be seen in either state, but none twice.
func Scan(ctx context.Context, s Pager, from Position) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for next := &from; next != nil; {
			page, after, err := s.Page(ctx, *next, pageSize)
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, r := range page {
				if !yield(r, nil) {
					return
				}
			}
			next = after
		}
	}
}

// ScanBase is Scan for the records under one base URL. Most bases have few, so its
// pages start small.
func ScanBase(ctx context.Context, s Pager, base string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for next, limit := (&Position{Key: Key{Base: base}}), 32; next != nil && next.Base == base; limit = min(4*limit, pageSize) {
			page, after, err := s.Page(ctx, *next, limit)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, r := range page {
				if r.Base != base || !yield(r, nil) {
					return
				}
			}
			next = after
		}
	}
}

// A Dump is all that a store holds, as of one moment.
type Dump struct {
	ID          string // tells this store from any other; "" in a backup of format 1
	Seed        string // "" for a store that has served no catalog
	Revocations map[string]time.Time
	Notes       RawNotes
	// Records can be read once. In those of a backup, a Delivery may be only the
	// Digest of one that an earlier binding of its namespace has in full.
	Records iter.Seq2[Record, error]
}

// ErrNotEmpty refuses to restore over what a store holds.
var ErrNotEmpty = errors.New("the store is not empty; restore into a new data folder or database")
