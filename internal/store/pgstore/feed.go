package pgstore

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/depbroker/depbroker/internal/store"
)

// A replica polls for what the others have written, since LISTEN doesn't work through
// PgBouncer. Each namespace has a version for its own URL and one for /, and the notes and revocations share one.
// Versions grow by random steps, so a database that has gone back in time does not come
// to the same version with other contents.

// pollPeriod is how soon a replica learns of another's write.
const pollPeriod = 250 * time.Millisecond

// history is how long the versions of the notes are remembered.
const history = time.Hour

func step() int64 { return 1 + rand.Int64N(1<<20) }

// nextVersion begins a write of notes or revocations. The lock on the counter makes
// versions commit in order, so a reader misses none. A replica whose own version is
// not in the history can't tell what it has missed.
func nextVersion() *pgx.Batch {
	var batch pgx.Batch
	batch.Queue(`WITH next AS (UPDATE depbroker_meta SET notes_version = notes_version + $1 RETURNING notes_version - $1 AS old)
		INSERT INTO depbroker_history SELECT old, now() FROM next`, step())
	batch.Queue(`DELETE FROM depbroker_history WHERE replaced < now() - $1::interval`, history)
	return &batch
}

// A poller is how far the feed has got.
type poller struct {
	lock *semaphore.Weighted // of size 1; unlike a mutex's, its wait can be canceled
	versions
	namespaces map[string]writes
	away       bool
	at         time.Time
}

// versions are all that a poll reads while nothing changes.
type versions struct {
	id             string
	notes, records int64
}

// Feed implements store.Store.
func (s *Store) Feed() *store.Feed { return &s.feed }

func (s *Store) keepPolling(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollPeriod):
			_ = s.Sync(ctx) // the feed tells of an outage
		}
	}
}

// Sync implements store.Store.
func (s *Store) Sync(caller context.Context) error {
	waiting, cancel := context.WithTimeout(caller, timeout)
	defer cancel()
	if err := s.polled.lock.Acquire(waiting, 1); err != nil {
		return err
	}
	defer s.polled.lock.Release(1)
	err := s.poll(caller)
	if err != nil && caller.Err() == nil && !s.polled.away {
		s.polled.away = true
		s.feed.Tell(store.News{Away: err})
	}
	return err
}

func (s *Store) poll(ctx context.Context) error {
	last := &s.polled
	now, _, err := readVersions(ctx, s.pool, last.notes)
	if err == nil && (now != last.versions || last.away) {
		ctx, cancel := context.WithTimeout(ctx, queueTimeout) // the notes may be large
		defer cancel()
		err = pgx.BeginTxFunc(ctx, s.pool, oneMoment, func(tx pgx.Tx) error { return s.tellChanges(ctx, tx) })
	}
	if err == nil {
		last.at = time.Now()
	}
	return err
}

func (s *Store) tellChanges(ctx context.Context, tx pgx.Tx) error {
	last := &s.polled
	now, inHistory, err := readVersions(ctx, tx, last.notes)
	namespaces := last.namespaces
	if err == nil && now.records != last.records {
		namespaces, err = readWrites(ctx, tx)
	}
	if err != nil {
		return err
	}
	var news store.News
	startOver := now.id != last.id || !inHistory
	for name, was := range last.namespaces {
		startOver = startOver || namespaces[name].own < was.own || namespaces[name].shared < was.shared
	}
	if !startOver {
		if news.Changed, err = changedBetween(ctx, tx, last.namespaces, namespaces); err != nil {
			return err
		}
	}
	after := last.notes
	if startOver {
		after, news.Missed = -1, time.Since(last.at) > history/2
	}
	if after != now.notes && last.id != "" { // the first poll has no subscriber to tell
		if news.Notes, err = queryNotes(ctx, tx, `SELECT name, body FROM depbroker_notes WHERE version > $1`, after); err != nil {
			return err
		}
		if news.Revocations, err = readRevocations(ctx, tx, after); err != nil {
			return err
		}
	}
	last.versions, last.namespaces, last.away = now, namespaces, false
	if startOver {
		s.feed.StartOver(now.id, news)
	} else {
		s.feed.Tell(news)
	}
	return nil
}

// readVersions also says whether the notes have, or lately had, an earlier version.
func readVersions(ctx context.Context, db querier, notes int64) (now versions, inHistory bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = db.QueryRow(ctx, `SELECT id, notes_version, (SELECT coalesce(sum(writes + shared_writes), 0)::bigint FROM depbroker_usage),
		notes_version = $1 OR EXISTS (SELECT FROM depbroker_history WHERE version = $1) FROM depbroker_meta`, notes).Scan(&now.id, &now.notes, &now.records, &inHistory)
	return now, inHistory, err
}

// writes are a namespace's two versions.
type writes struct{ own, shared int64 }

func readWrites(ctx context.Context, db querier) (map[string]writes, error) {
	all := map[string]writes{}
	var namespace string
	var w writes
	rows, _ := db.Query(ctx, `SELECT namespace, writes, shared_writes FROM depbroker_usage`) // rows holds the error
	_, err := pgx.ForEachRow(rows, []any{&namespace, &w.own, &w.shared}, func() error {
		all[namespace] = w
		return nil
	})
	return all, err
}

func changedBetween(ctx context.Context, db querier, last, now map[string]writes) (changed []store.Key, _ error) {
	since := map[string]int64{}
	for namespace, w := range now {
		if w.own != last[namespace].own {
			changed = append(changed, store.Key{Base: namespace})
		}
		if w.shared != last[namespace].shared {
			since[namespace] = last[namespace].shared
		}
	}
	if len(since) == 0 {
		return changed, nil
	}
	onShared, err := followTrails(ctx, db, since)
	return append(changed, onShared...), err
}
