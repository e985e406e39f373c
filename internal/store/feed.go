package store

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/depbroker/depbroker/internal/broadcast"
)

// News is what has changed in a store, whichever replica wrote it.
type News struct {
	// Bases are the Key.Base of each record that was written or deleted.
	Bases       []string
	Notes       RawNotes
	Revocations map[string]time.Time

	// StartOver says that the store has gone back in time, or is another store. Any
	// record may then have changed, and Notes and Revocations are all that it has.
	StartOver bool
	// Missed says, with StartOver, that the store was out of reach for so long that it may
	// just as well have moved on.
	Missed bool
	// Away is why the store can't be read. The next News without it says that it is back.
	Away error
}

// A Feed tells its subscribers the News of one store, in the order in which it happened.
type Feed struct {
	broadcast.Topic[News]

	mu sync.Mutex
	id string
	// Each News has a number, by which a Follower knows what it has yet to read.
	latest, startedOver uint64
	bases               map[string]uint64
}

// StartOver is for the store to call: once when it opens, and whenever News.StartOver holds.
func (f *Feed) StartOver(id string, all News) {
	f.mu.Lock()
	f.latest++
	f.id, f.startedOver, f.bases = id, f.latest, map[string]uint64{}
	f.mu.Unlock()
	all.StartOver = true
	f.Publish(all)
}

// Tell is for the store to call with any other News.
func (f *Feed) Tell(news News) {
	f.mu.Lock()
	f.latest++
	for _, base := range news.Bases {
		f.bases[base] = f.latest
	}
	f.mu.Unlock()
	f.Publish(news)
}

// A Follower keeps something that is worked out from the records up to date, by
// reading again only those that may have changed. The zero Follower has read nothing.
// It is for one store, and one goroutine at a time.
type Follower struct {
	// StoreID tells the store that was last read from any other. A backup and a restore keep it.
	StoreID string

	read uint64 // the number of the last News
}

// manyBases take longer to read one by one than the whole store does.
const manyBases = 1000

// A Reread is given the records under some base URLs, all of one base before any of
// the next. It must first forget what it knew of each base for which stale is true.
type Reread func(stale func(base string) bool, records iter.Seq2[Record, error]) error

// CatchUp covers every write that returned before the call. It calls reread only
// if there was one. After an error, the next call reads those bases again.
func (f *Follower) CatchUp(ctx context.Context, s Store, reread Reread) error {
	return Steadily(ctx, s, func() error {
		now, bases, all := f.behind(s.Feed())
		if !all && len(bases) == 0 {
			return nil
		}
		records := scanBases(ctx, s, bases)
		if all {
			records = Scan(ctx, s, Position{})
		}
		err := reread(func(base string) bool { return all || bases[base] }, records)
		if err == nil {
			*f = now
		}
		return err
	})
}

// Steadily runs read, and again for as long as the store starts over meanwhile, since
// some of what it read may then be from before that.
func Steadily(ctx context.Context, s Store, read func() error) error {
	for last := uint64(0); ; {
		if err := s.Sync(ctx); err != nil || s.Feed().Epoch() == last {
			return err
		}
		last = s.Feed().Epoch()
		if err := read(); err != nil {
			return err
		}
	}
}

// Epoch is above 0, and changes whenever the store starts over.
func (f *Feed) Epoch() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.startedOver
}

func (f *Follower) behind(feed *Feed) (now Follower, bases map[string]bool, all bool) {
	feed.mu.Lock()
	defer feed.mu.Unlock()
	bases = map[string]bool{}
	for base, changed := range feed.bases {
		if changed > f.read {
			bases[base] = true
		}
	}
	return Follower{feed.id, feed.latest}, bases, f.read < feed.startedOver || len(bases) > manyBases
}

func scanBases(ctx context.Context, s Pager, bases map[string]bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for base := range bases {
			for r, err := range ScanBase(ctx, s, base) {
				if !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}
