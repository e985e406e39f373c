package store

import (
	"context"
	"iter"
)

// A Follower keeps something that is worked out from the records up to date, by
// reading again only those that may have changed. The zero Follower has read nothing.
// It is for one store, and one goroutine at a time.
type Follower struct {
	// ByInstance has it read only the instances that changed, where the feed knows those.
	// Otherwise it reads all under their base URLs.
	ByInstance bool
	// StoreID tells the store that was last read from any other. A backup and a restore keep it.
	StoreID string

	read uint64 // the number of the last News
}

// manyBases take longer to read one by one than the whole store does.
const manyBases = 1000

// A Reread is given the records that are stale, all of one base URL before any of the
// next. It must first forget what it knew of those.
type Reread func(stale Stale, records iter.Seq2[Record, error]) error

// Stale names the instances that may have changed.
type Stale struct {
	all  bool
	keys map[Key]bool // one with only a Base stands for all under that base URL
}

// Has reports whether an instance is stale or, for a Key with only a Base, whether all under it are.
func (s Stale) Has(key Key) bool { return s.all || s.keys[key] || s.keys[Key{Base: key.Base}] }

// Instances lists those that are stale while the rest of their base URL is not.
func (s Stale) Instances() (instances []Key) {
	for key := range s.keys {
		if !s.Has(Key{Base: key.Base}) {
			instances = append(instances, key)
		}
	}
	return instances
}

// CatchUp covers every write that returned before the call. It calls reread only
// if there was one. After an error, the next call reads those records again.
func (f *Follower) CatchUp(ctx context.Context, s Store, reread Reread) error {
	return Steadily(ctx, s, func() error {
		now, stale := f.behind(s.Feed())
		if !stale.all && len(stale.keys) == 0 {
			return nil
		}
		err := reread(stale, stale.scan(ctx, s))
		if err == nil {
			*f = now
		}
		return err
	})
}

func (f *Follower) behind(feed *Feed) (now Follower, _ Stale) {
	feed.mu.Lock()
	defer feed.mu.Unlock()
	changed := map[Key]bool{}
	if f.ByInstance && f.read >= feed.forgotten {
		for i := len(feed.recent) - 1; i >= 0 && feed.recent[i].number > f.read; i-- {
			changed[feed.recent[i].Key] = true
		}
	} else {
		for base, number := range feed.bases {
			if number > f.read {
				changed[Key{Base: base}] = true
			}
		}
	}
	bases := 0
	for key := range changed {
		if key.Instance == "" {
			bases++
		}
	}
	return Follower{f.ByInstance, feed.id, feed.latest}, Stale{f.read < feed.startedOver || bases > manyBases, changed}
}

func (s Stale) scan(ctx context.Context, from Store) iter.Seq2[Record, error] {
	if s.all {
		return Scan(ctx, from, Position{})
	}
	var scans []iter.Seq2[Record, error]
	for key := range s.keys {
		if key.Instance == "" {
			scans = append(scans, ScanBase(ctx, from, key.Base))
		}
	}
	if instances := s.Instances(); instances != nil {
		scans = append(scans, Scan(ctx, from.Only(instances), Position{}))
	}
	return func(yield func(Record, error) bool) {
		for _, scan := range scans {
			for r, err := range scan {
				if !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}
