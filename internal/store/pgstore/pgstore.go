// Package pgstore keeps the broker's records in PostgreSQL, for any number of
// replicas at once. It holds nothing in memory that another replica needs.
package pgstore

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/depbroker/depbroker/internal/store"
)

// timeout bounds a call, so that a database that has gone silent gives a refusal and
// not a hang.
const timeout = 5 * time.Second

// queueTimeout bounds the wait for a turn, since a queue barely moves while the
// database hangs.
const queueTimeout = 4 * timeout

// Store is a store.Store.
type Store struct {
	pager
	pool   *pgxpool.Pool
	gate   store.Gate
	limits store.Limits
	queues queues
	offers chan *offer

	feed   store.Feed
	polled poller
	stop   func() // ends the polling and the committers, and waits for them
}

// Open connects, and brings the database's tables up to date.
func Open(ctx context.Context, url string, limits store.Limits) (*Store, error) {
	config, err := configure(url)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	s := &Store{pager: pager{pool}, pool: pool, limits: limits, offers: make(chan *offer)}
	s.queues.byBase = map[string][]*write{}
	s.gate.Width = max(1, int(config.MaxConns)/4)
	s.polled.lock = semaphore.NewWeighted(1)
	if err = s.migrate(ctx); err == nil {
		err = s.Sync(ctx)
	}
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { s.keepPolling(ctx) })
	for range committers {
		running.Go(func() { s.keepCommitting(ctx) })
	}
	s.stop = func() {
		cancel()
		running.Wait()
	}
	return s, nil
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.stop()
	s.pool.Close()
	return nil
}

// Check implements store.Store. A database that is away may come back.
func (*Store) Check() error { return nil }

// beginWrite and configureWrite set, for one transaction, what the store relies on
// whatever the server's defaults are: each statement sees all earlier commits, a commit
// waits for the disk and any synchronous standby, and a replica that freezes does not keep its locks.
const (
	beginWrite     = `BEGIN ISOLATION LEVEL READ COMMITTED`
	configureWrite = `SELECT current_setting('transaction_read_only') = 'on', set_config('idle_in_transaction_session_timeout', '10s', true),
		CASE WHEN current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN set_config('synchronous_commit', 'on', true) END`
)

func (s *Store) write(ctx context.Context, f func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: beginWrite + ";" + configureWrite}, func(tx pgx.Tx) error {
		if err := f(tx); err != nil {
			return err
		}
		return store.CheckGuard(ctx)
	})
}

// admit runs one request's call when it is its namespace's turn.
func (s *Store) admit(ctx context.Context, base string, f func(context.Context) error) error {
	queued, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	return s.gate.Pass(queued, base, func() error {
		// pgx closes the connection of a canceled query, so a client that disconnects must
		// not cancel it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		return f(ctx)
	})
}

// Count implements store.Store.
func (s *Store) Count(ctx context.Context) (count store.Count, err error) {
	const query = `SELECT coalesce(sum(instances), 0), coalesce(sum(bindings), 0), coalesce(sum(bytes), 0) FROM depbroker_usage`
	err = s.pool.QueryRow(ctx, query).Scan(&count.Instances, &count.Bindings, &count.Bytes)
	return count, err
}

// ClaimSeed implements store.Store.
func (s *Store) ClaimSeed(ctx context.Context, seed string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.write(ctx, func(tx pgx.Tx) error {
		var stored string
		err := tx.QueryRow(ctx, `UPDATE depbroker_meta SET seed = coalesce(seed, $1) RETURNING seed`, seed).Scan(&stored)
		if err == nil && stored != seed {
			return &store.SeedError{Stored: stored, Given: seed}
		}
		return err
	})
}

// ClaimKey implements store.Store.
func (s *Store) ClaimKey(ctx context.Context, fingerprint, old string) (stored string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.write(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `UPDATE depbroker_meta SET key = coalesce(nullif(key, $2), $1) RETURNING key`, fingerprint, old).Scan(&stored)
	})
	return stored, err
}

const upsertRevocation = `INSERT INTO depbroker_revocations AS r SELECT $1, $2, notes_version FROM depbroker_meta
	ON CONFLICT (username) DO UPDATE SET cutoff = greatest(r.cutoff, $2), version = excluded.version`

// Revoke implements store.Store.
func (s *Store) Revoke(ctx context.Context, user string, cutoff time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.write(ctx, func(tx pgx.Tx) error {
		batch := nextVersion()
		batch.Queue(upsertRevocation, user, cutoff)
		return tx.SendBatch(ctx, batch).Close()
	})
	if err == nil {
		s.feed.Tell(store.News{Revocations: map[string]time.Time{user: cutoff}}) // the later cut-off wins, so their order is free
	}
	return err
}

// Revocations implements store.Store.
func (s *Store) Revocations(ctx context.Context) (map[string]time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return readRevocations(ctx, s.pool, -1)
}

// A querier is the pool, a connection or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// readRevocations gives those that were written after a version, or with -1 all.
func readRevocations(ctx context.Context, db querier, after int64) (map[string]time.Time, error) {
	cutoffs := map[string]time.Time{}
	var user string
	var cutoff time.Time
	rows, _ := db.Query(ctx, `SELECT username, cutoff FROM depbroker_revocations WHERE version > $1`, after) // rows holds the error
	_, err := pgx.ForEachRow(rows, []any{&user, &cutoff}, func() error {
		cutoffs[user] = cutoff
		return nil
	})
	return cutoffs, err
}
