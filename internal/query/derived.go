package query

import (
	"context"
	"iter"
	"maps"
	"weak"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// Derived keeps values that are worked out from the records and a snapshot: one for each base URL,
// under a Key with only a Base, or with ByInstance one for each instance.
// The zero Derived has read nothing. It is for one store, and one goroutine at a time.
type Derived[T any] struct {
	store.Follower
	Values map[store.Key]T

	snapshot weak.Pointer[lifecycle.Snapshot] // so that an old catalog can be freed
}

// Update has add put in Values what the records that changed add up to.
// With another snapshot than last time, that is all of them.
func (d *Derived[T]) Update(ctx context.Context, s *lifecycle.Snapshot, from store.Store, add func(iter.Seq2[store.Record, error]) error) error {
	if snapshot := weak.Make(s); snapshot != d.snapshot {
		d.snapshot, d.Values = snapshot, map[store.Key]T{}
		d.Follower = store.Follower{ByInstance: d.ByInstance}
	}
	return d.CatchUp(ctx, from, func(stale store.Stale, records iter.Seq2[store.Record, error]) error {
		maps.DeleteFunc(d.Values, func(key store.Key, _ T) bool { return stale.Has(key) })
		return add(records)
	})
}
