package pgstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/internal/store"
)

// A pager pages through the database as it is, or through one transaction's snapshot.
type pager struct{ db querier }

// selectAll and selectSome give up to $4 records from a position on; an instance has
// an empty id. selectSome has only the instances whose sorted keys are in $6 and $7;
// ordering by their place lets the server stop at the limit.
const (
	selectAll = `WITH records AS (
		(SELECT base, id AS instance, ''::bytea AS id, body, NULL::text[] AS shared FROM depbroker_instances
			WHERE (base, id) >= ($1, $2) ORDER BY 1, 2 LIMIT $4)
		UNION ALL (SELECT base, instance, id, body, shared FROM depbroker_bindings
			WHERE (base, instance, id) >= ($1, $2, $3) ORDER BY 1, 2, 3 LIMIT $4)
		ORDER BY 1, 2, 3 LIMIT $4`
	selectSome = `WITH records AS (
		SELECT r.* FROM unnest($6::text[], $7::bytea[]) WITH ORDINALITY k (base, instance, n), LATERAL (
			SELECT base, id AS instance, ''::bytea AS id, body, NULL::text[] AS shared FROM depbroker_instances
				WHERE base = k.base AND id = k.instance
			UNION ALL (SELECT base, instance, id, body, shared FROM depbroker_bindings
				WHERE base = k.base AND instance = k.instance AND id >= CASE WHEN k.base = $1 AND k.instance = $2 THEN $3::bytea ELSE '' END
				ORDER BY id LIMIT $4)) r
		ORDER BY k.n, r.id LIMIT $4`
)

// asPage follows either. Shared credentials have a row with a key, just before the
// first binding that uses them. Once $5 bytes have been given, the rows that follow
// have no value.
const asPage = `
	), page AS (
		SELECT base, instance, id, NULL AS key, body FROM records
		UNION ALL (SELECT DISTINCT ON (used) base, instance, id, used, (SELECT delivery FROM depbroker_shared WHERE key = used)
			FROM records, unnest(shared) used ORDER BY used, 1, 2, 3)
	), sized AS (
		SELECT *, CASE WHEN (base, instance, id) >= ($1, $2, $3) THEN octet_length(body) ELSE 0 END AS size FROM page)
	SELECT base, instance, id, key,
		CASE WHEN sum(size) OVER (ORDER BY base, instance, id) - sum(size) OVER (PARTITION BY base, instance, id) < $5 THEN body END
	FROM sized ORDER BY base, instance, id, key NULLS LAST`

// Page implements store.Pager.
func (p pager) Page(ctx context.Context, from store.Position, limit int) ([]store.Record, *store.Position, error) {
	return p.read(ctx, selectAll+asPage, from, limit)
}

// Only implements store.Store.
func (s *Store) Only(keys []store.Key) store.Pager {
	return selection{s.pager, slices.Compact(slices.SortedFunc(slices.Values(keys), compareKeys))}
}

// compareKeys is the order of the tables.
func compareKeys(a, b store.Key) int {
	return cmp.Or(cmp.Compare(a.Base, b.Base), cmp.Compare(a.Instance, b.Instance))
}

type selection struct {
	pager pager
	keys  []store.Key // sorted
}

func (s selection) Page(ctx context.Context, from store.Position, limit int) (page []store.Record, next *store.Position, err error) {
	start, _ := slices.BinarySearchFunc(s.keys, from.Key, compareKeys)
	for keys := range slices.Chunk(s.keys[start:], limit) {
		if len(page) > 0 {
			return page, &store.Position{Key: keys[0]}, nil
		}
		bases, instances := make([]string, len(keys)), make([][]byte, len(keys))
		for i, key := range keys {
			bases[i], instances[i] = key.Base, []byte(key.Instance)
		}
		if page, next, err = s.pager.read(ctx, selectSome+asPage, from, limit, bases, instances); err != nil || next != nil {
			break
		}
	}
	return page, next, err
}

func (p pager) read(ctx context.Context, query string, from store.Position, limit int, keys ...any) (page []store.Record, next *store.Position, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var base string
	var instance, id, value []byte
	var key *string
	shared := store.Shared{}
	// Two more, for an instance that is continued and for the next position.
	args := append([]any{from.Base, []byte(from.Instance), []byte(from.Binding), limit + 2, store.PageBytes}, keys...)
	rows, _ := p.db.Query(ctx, query, args...)
	_, err = pgx.ForEachRow(rows, []any{&base, &instance, &id, &key, &value}, func() error {
		at := store.Position{Key: store.Key{Base: base, Instance: string(instance)}, Binding: string(id)}
		switch {
		case next != nil, key != nil && value == nil:
			return nil
		case key != nil:
			return addShared(shared, *key, value)
		case limit == 0, value == nil:
			next = &at
			return nil
		case at.Binding == "":
			r := store.Record{Key: at.Key, Continued: at.Key == from.Key && from.Binding != ""}
			err := decode(value, &r.Value)
			page, limit = append(page, r), limit-r.Count().Instances
			return err
		}
		r := &page[len(page)-1] // the foreign key sees to it that there is one
		binding, err := decodeBinding(value, r.Value, shared)
		r.Bindings, limit = append(r.Bindings, store.BindingRecord{ID: at.Binding, Value: binding}), limit-1
		return err
	})
	return page, next, err
}

var oneMoment = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// Export implements store.Store.
func (s *Store) Export(ctx context.Context, use func(store.Dump) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, oneMoment, func(tx pgx.Tx) (err error) {
		dump := store.Dump{Records: store.Scan(ctx, pager{tx}, store.Position{})}
		if err := tx.QueryRow(ctx, `SELECT id, coalesce(seed, '') FROM depbroker_meta`).Scan(&dump.ID, &dump.Seed); err != nil {
			return err
		}
		if dump.Revocations, err = readRevocations(ctx, tx, -1); err != nil {
			return err
		}
		if dump.Notes, err = readNotes(ctx, tx, ""); err != nil {
			return err
		}
		return use(dump)
	})
}
