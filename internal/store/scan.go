package store

import (
	"context"
	"iter"
)

// A Record is an instance with all its bindings.
type Record struct {
	Key
	Value    *Instance
	Bindings []BindingRecord // sorted by id
}

// A BindingRecord is a binding and its id.
type BindingRecord struct {
	ID    string
	Value *Binding
}

// pageSize keeps each read short, so that no writer waits on a long scan.
const pageSize = 500

// Scan yields every record from a key on, and ends after an error. A record
// that is written meanwhile may be seen in either state, but none twice.
func Scan(ctx context.Context, s Store, from Key) iter.Seq2[Record, error] {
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
