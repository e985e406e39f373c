package store

import (
	"context"
	"sync"
	"time"

	"github.com/depbroker/depbroker/internal/broadcast"
)

// News is what has changed in a store, whichever replica wrote it.
type News struct {
	// Changed names each instance that was written or deleted, or whose bindings were. A Key
	// with only a Base stands for any under that base URL.
	Changed     []Key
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
	bases               map[string]uint64 // the last that changed something under each
	recent              []change          // all since the News numbered forgotten
	forgotten           uint64
}

type change struct {
	Key
	number uint64
}

// maxRecent bounds the changes that a Feed remembers one by one.
const maxRecent = 4096

// StartOver is for the store to call: once when it opens, and whenever News.StartOver holds.
func (f *Feed) StartOver(id string, all News) {
	f.mu.Lock()
	f.latest++
	f.id, f.startedOver, f.bases, f.recent = id, f.latest, map[string]uint64{}, nil
	f.mu.Unlock()
	all.StartOver = true
	f.Publish(all)
}

// Tell is for the store to call with any other News.
func (f *Feed) Tell(news News) {
	f.mu.Lock()
	f.latest++
	for _, key := range news.Changed {
		f.bases[key.Base], f.recent = f.latest, append(f.recent, change{key, f.latest})
	}
	if extra := len(f.recent) - maxRecent; extra > 0 {
		f.forgotten, f.recent = f.recent[extra-1].number, f.recent[extra:]
	}
	f.mu.Unlock()
	f.Publish(news)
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
