package pgstore

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/internal/store"
)

// All of a ClusterServiceBroker's instances are on /, so a version of that base URL alone would
// have followers read them all after each write. Each namespace's row therefore has a trail of
// its last commits there, newest first. These two bounds keep the row small.
const (
	trailLength = "16"
	maxMarked   = 4
)

// A mark is one commit in a trail. It has no Instances if the commit wrote more than maxMarked.
type mark struct {
	Step      int64    `json:"step"`
	Instances [][]byte `json:"instances,omitempty"`
}

// mark returns what a commit adds to the trail.
func (s steps) mark() []string {
	if s.shared == 0 {
		return []string{}
	}
	m := mark{Step: s.shared}
	for i := 0; i < len(s.instances) && len(s.instances) <= maxMarked; i++ {
		m.Instances = append(m.Instances, []byte(s.instances[i]))
	}
	text, _ := json.Marshal(m) // numbers and bytes always encode
	return []string{string(text)}
}

// followTrails names what has been written on / since each of some namespaces had a version.
func followTrails(ctx context.Context, db querier, since map[string]int64) (changed []store.Key, _ error) {
	var namespace string
	var version int64
	var trail []string
	rows, _ := db.Query(ctx, `SELECT namespace, shared_writes, shared_trail FROM depbroker_usage WHERE namespace = ANY ($1)`, slices.Collect(maps.Keys(since))) // rows holds the error
	_, err := pgx.ForEachRow(rows, []any{&namespace, &version, &trail}, func() error {
		changed = append(changed, writtenIn(trail, version-since[namespace])...)
		return nil
	})
	return changed, err
}

// writtenIn names the instances of the newest marks, whose steps add up to a distance. If no
// such marks name them all, it names the whole base URL.
func writtenIn(trail []string, distance int64) (keys []store.Key) {
	for ; distance > 0 && len(trail) > 0; trail = trail[1:] {
		var m mark
		if json.Unmarshal([]byte(trail[0]), &m) != nil || m.Instances == nil {
			break
		}
		for _, id := range m.Instances {
			keys = append(keys, store.Key{Instance: string(id)})
		}
		distance -= m.Step
	}
	if distance != 0 {
		return []store.Key{{}}
	}
	return keys
}
