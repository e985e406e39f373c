package pgstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/depbroker/depbroker/internal/store"
)

// commit runs a group of writes as one transaction, mostly in three round trips. If it is
// impatient, it gives up on a lock after sharedPatience. undone says that it began, and was given up before its commit.
func (s *Store) commit(ctx context.Context, group []*write, impatient bool) (undone bool, _ error) {
	conn, err := s.begin(context.WithValue(ctx, callerChecks{}, true), group, impatient)
	if err != nil && conn != nil && ctx.Err() == nil {
		// The connection may be from before a restart or a switchover.
		release(ctx, conn)
		conn, err = s.begin(ctx, group, impatient)
	}
	if conn == nil {
		return false, err
	}
	defer release(ctx, conn)
	if err == nil {
		err = s.apply(ctx, conn, group)
	}
	if err != nil {
		return true, err
	}
	tag, err := conn.Exec(ctx, `COMMIT`)
	if err == nil && tag.String() != "COMMIT" {
		err = pgx.ErrTxCommitRollback
	}
	return false, err
}

const setLockTimeout = `SELECT set_config('lock_timeout', $1, true)`

// release keeps the connection of a transaction that is still open, which the pool
// would close.
func release(ctx context.Context, conn *pgxpool.Conn) {
	if conn.Conn().PgConn().TxStatus() != 'I' {
		_, _ = conn.Exec(ctx, `ROLLBACK`) // or else the pool closes it
	}
	conn.Release()
}

// begin locks and reads what the writes name. It returns any connection that it
// has acquired, even with an error.
func (s *Store) begin(ctx context.Context, group []*write, impatient bool) (*pgxpool.Conn, error) {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	if err := prepare(ctx, conn.Conn(), beginWrite, configureWrite, setLockTimeout, lockInstances, selectState, upsertInstance, upsertBinding, upsertUsage); err != nil {
		return conn, err
	}
	var batch pgx.Batch
	batch.Queue(beginWrite)
	batch.Queue(configureWrite).QueryRow(func(row pgx.Row) error {
		var readOnly bool
		if err := row.Scan(&readOnly, nil, nil); err != nil || !readOnly {
			return err
		}
		return errors.New("the server takes no writes")
	})
	if impatient {
		batch.Queue(setLockTimeout, strconv.FormatInt(sharedPatience.Milliseconds(), 10))
	}
	queueReads(&batch, group)
	return conn, send(ctx, conn, &batch)
}

// awaitStandby makes a repeat wait for a synchronous standby, by giving it
// something to commit. The write that it repeats may have timed out waiting, and
// be on the primary alone.
const awaitStandby = `INSERT INTO depbroker_usage AS u SELECT $1, 0, 0 WHERE current_setting('synchronous_standby_names') <> ''
	ON CONFLICT (namespace) DO UPDATE SET instances = u.instances`

// apply decides on each write, and stores them. It fails if a limit refuses any.
func (s *Store) apply(ctx context.Context, db querier, group []*write) error {
	byNamespace, repeats := map[string][]*write{}, false
	for _, w := range group {
		if w.refusal = store.CheckGuard(w.ctx); w.refusal == nil {
			w.after, w.refusal = w.change.Apply(w.before.State)
		}
		switch {
		case w.refusal != nil:
		case w.after == w.before.State:
			repeats = true
		default:
			byNamespace[w.namespace()] = append(byNamespace[w.namespace()], w)
		}
	}
	var batch pgx.Batch
	if repeats && len(byNamespace) == 0 {
		batch.Queue(awaitStandby, group[0].ref.Base)
	}
	var usages []*usage
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) { // the order of the row locks
		u, sum, versions := &usage{namespace: namespace}, store.Count{}, steps{}
		for _, w := range byNamespace[namespace] {
			added, err := queueRecords(ctx, db, &batch, w)
			if err != nil {
				return err
			}
			u.added, sum = append(u.added, added), sum.Plus(added)
			versions.add(w.ref.Key)
		}
		queueUsage(&batch, namespace, sum, versions, &u.total)
		usages = append(usages, u)
	}
	if batch.Len() == 0 {
		return nil
	}
	err := send(ctx, db, &batch)
	for i := 0; err == nil && i < len(usages); i++ {
		err = usages[i].check(s.limits)
	}
	return err
}

// A usage is what each write of a group adds to one namespace, and the total after all.
type usage struct {
	namespace string
	added     []store.Count
	total     store.Count
}

// check holds each write to the limits as if it had committed alone, in its turn.
func (u *usage) check(limits store.Limits) error {
	total := u.total
	for _, added := range slices.Backward(u.added) {
		if err := limits.Check(added, total); err != nil {
			return &overLimit{err, u.namespace}
		}
		total = total.Plus(store.Count{Instances: -added.Instances, Bindings: -added.Bindings, Bytes: -added.Bytes})
	}
	return nil
}

// An overLimit is a *store.LimitError, and the one namespace of a group that it is about.
type overLimit struct {
	error
	namespace string
}

func (e *overLimit) Unwrap() error { return e.error }
