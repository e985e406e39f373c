package query

import (
	"context"
	"iter"
	"maps"
	"weak"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// PerBase keeps a value for each base URL, worked out from its records and a snapshot.
// The zero PerBase has read nothing. It is for one store, and one goroutine at a time.
type PerBase[T any] struct {
	store.Follower
	Values map[string]T

	snapshot weak.Pointer[lifecycle.Snapshot] // so that an old catalog can be freed
}

// Update has add put in Values what the records of the bases that changed add up to.
// With another snapshot than last time, that is all of them. With ByInstance, add must
// itself take out what the stale Instances had added.
func (b *PerBase[T]) Update(ctx context.Context, s *lifecycle.Snapshot, from store.Store, add store.Reread) error {
	if snapshot := weak.Make(s); snapshot != b.snapshot {
		b.snapshot, b.Follower, b.Values = snapshot, store.Follower{ByInstance: b.ByInstance}, map[string]T{}
	}
	return b.CatchUp(ctx, from, func(stale store.Stale, records iter.Seq2[store.Record, error]) error {
		maps.DeleteFunc(b.Values, func(base string, _ T) bool { return stale.Has(store.Key{Base: base}) })
		return add(stale, records)
	})
}
