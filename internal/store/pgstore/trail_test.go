package pgstore

import (
	"slices"
	"testing"

	"github.com/depbroker/depbroker/internal/store"
)

func TestTrailNamesInstancesOnlyIfItLeadsBackToTheLastVersion(t *testing.T) {
	trail := slices.Concat(
		steps{writes: writes{shared: 5}, instances: []string{"c"}}.mark(), steps{writes: writes{shared: 7}, instances: []string{"b", "\x00"}}.mark(),
		steps{writes: writes{shared: 2}, instances: make([]string, maxMarked+1)}.mark(),
	)
	whole := []store.Key{{}}
	for distance, want := range map[int64][]store.Key{
		5:  {{Instance: "c"}},
		12: {{Instance: "c"}, {Instance: "b"}, {Instance: "\x00"}},
		6:  whole, // the database has gone back in time, and then another way
		14: whole,
		99: whole,
	} {
		if got := writtenIn(trail, distance); !slices.Equal(got, want) {
			t.Errorf("%d back: got %q, want %q", distance, got, want)
		}
	}
}
