package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/internal/store"
)

// Restore fills the empty store at url, wholly or not at all.
func Restore(ctx context.Context, url string, dump store.Dump) error {
	s, err := Open(ctx, url, store.Limits{})
	if err != nil {
		return err
	}
	defer s.Close()
	return s.write(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK depbroker_instances, depbroker_revocations IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		var used bool
		if err := tx.QueryRow(ctx, `SELECT EXISTS (TABLE depbroker_instances) OR EXISTS (TABLE depbroker_revocations)`).Scan(&used); err != nil {
			return err
		}
		if used {
			return store.ErrNotEmpty
		}
		return fill(ctx, tx, dump)
	})
}

func fill(ctx context.Context, tx pgx.Tx, dump store.Dump) error {
	rows := copier{tallies: map[string]*store.Tally{}}
	for r, err := range dump.Records {
		if err == nil {
			err = rows.add(r)
		}
		if err == nil && rows.bytes >= store.PageBytes {
			err = rows.flush(ctx, tx)
		}
		if err != nil {
			return err
		}
	}
	if err := rows.flush(ctx, tx); err != nil {
		return err
	}

	if err := writeNotes(ctx, tx, dump.Notes); err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(`UPDATE depbroker_meta SET key = NULL`) // a backup comes with any key
	batch.Queue(`UPDATE depbroker_meta SET seed = nullif($1, ''), id = coalesce(nullif($2, ''), id)`, dump.Seed, dump.ID)
	for user, cutoff := range dump.Revocations {
		batch.Queue(upsertRevocation, user, cutoff)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// A copier gathers rows, to send many at once.
type copier struct {
	instances, bindings [][]any
	tallies             map[string]*store.Tally // by namespace
	bytes               int64
}

func (c *copier) add(r store.Record) error {
	t := c.tallies[r.Value.Namespace]
	if t == nil {
		t = store.NewTally(r.Value.Namespace)
		c.tallies[t.Namespace] = t
	}
	before := t.Held()
	if !r.Continued {
		record, err := t.Instance(r.Key, r.Value)
		if err != nil {
			return err
		}
		c.instances = append(c.instances, []any{r.Base, []byte(r.Instance), string(record)})
	}
	for _, b := range r.Bindings {
		record, uses, err := t.Binding(r.Key, b.ID, b.Value)
		if err != nil {
			return err
		}
		c.bindings = append(c.bindings, []any{r.Base, []byte(r.Instance), []byte(b.ID), string(record), uses})
	}
	t.Added = t.Added.Plus(r.Count())
	c.bytes += t.Held() - before
	return nil
}

func (c *copier) flush(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.CopyFrom(ctx, pgx.Identifier{"depbroker_instances"}, []string{"base", "id", "body"}, pgx.CopyFromRows(c.instances)); err != nil {
		return err
	}
	if _, err := tx.CopyFrom(ctx, pgx.Identifier{"depbroker_bindings"}, []string{"base", "instance", "id", "body", "shared"}, pgx.CopyFromRows(c.bindings)); err != nil {
		return err
	}
	var batch pgx.Batch
	for _, t := range c.tallies {
		if err := share(ctx, tx, t, &batch); err != nil {
			return err
		}
		queueUsage(&batch, t.Namespace, t.Added, steps{writes: writes{step(), step()}}, new(store.Count))
	}
	*c = copier{tallies: map[string]*store.Tally{}}
	return tx.SendBatch(ctx, &batch).Close()
}
