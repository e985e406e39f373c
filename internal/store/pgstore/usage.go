package pgstore

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/internal/store"
)

const upsertUsage = `INSERT INTO depbroker_usage AS u (namespace, instances, bindings, bytes, writes, shared_writes, shared_trail)
	VALUES ($1, $2, $3, $4, $5, $6, $7)
	ON CONFLICT (namespace) DO UPDATE SET instances = u.instances + $2, bindings = u.bindings + $3, bytes = u.bytes + $4,
		writes = u.writes + $5, shared_writes = u.shared_writes + $6, shared_trail = ($7::text[] || u.shared_trail)[:` + trailLength + `]
	RETURNING instances, bindings, bytes`

// steps are what a commit adds to the versions. They are kept by namespace, also those made on /, which would otherwise all wait
// for one row.
type steps struct {
	writes
	instances []string // those that were written on /
}

func (s *steps) add(key store.Key) {
	if key.Base == "" {
		s.shared, s.instances = step(), append(s.instances, key.Instance)
	} else {
		s.own = step()
	}
}

// queueUsage adds to a namespace's usage, and then fills total. Its row lock makes the
// namespace's commits take turns, which keeps a limit exact.
func queueUsage(batch *pgx.Batch, namespace string, added store.Count, s steps, total *store.Count) {
	batch.Queue(upsertUsage, namespace, added.Instances, added.Bindings, added.Bytes, s.own, s.shared, s.mark()).
		QueryRow(func(row pgx.Row) error { return row.Scan(&total.Instances, &total.Bindings, &total.Bytes) })
}

// share stores the credentials that get their first use, deletes those that lose
// their last, and counts the bytes of both. If there are any, it sends the batch.
func share(ctx context.Context, db querier, t *store.Tally, batch *pgx.Batch) error {
	if len(t.Uses) == 0 {
		return nil
	}
	var keys, texts []string
	var uses []int
	for key, times := range t.Uses {
		var text []byte
		if delivery, ok := t.Shared[key]; ok && times > 0 {
			var err error
			if text, err = json.Marshal(delivery); err != nil {
				return err
			}
		}
		keys, uses, texts = append(keys, key), append(uses, times), append(texts, string(text))
	}

	const measure = `SELECT coalesce(sum(octet_length(key) + octet_length(delivery)), 0), coalesce(bool_or(octet_length(delivery) = 0), false)
		FROM depbroker_shared WHERE key = ANY ($1)`
	var before, after int64
	var missing bool
	batch.Queue(upsertUsage, t.Namespace, 0, 0, 0, 0, 0, []string{}) // its lock guards the namespace's shared rows too
	batch.Queue(measure, keys).QueryRow(func(row pgx.Row) error { return row.Scan(&before, nil) })
	batch.Queue(`INSERT INTO depbroker_shared AS s SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[])
		ON CONFLICT (key) DO UPDATE SET uses = s.uses + excluded.uses`, keys, uses, texts)
	batch.Queue(`DELETE FROM depbroker_shared WHERE key = ANY ($1) AND uses <= 0`, keys)
	batch.Queue(measure, keys).QueryRow(func(row pgx.Row) error { return row.Scan(&after, &missing) })
	if err := send(ctx, db, batch); err != nil {
		return err
	}
	if missing {
		return store.ErrNoCredentials
	}
	t.Added.Bytes += after - before
	return nil
}

// send leaves the batch empty.
func send(ctx context.Context, db querier, batch *pgx.Batch) error {
	defer func() { *batch = pgx.Batch{} }()
	return db.SendBatch(ctx, batch).Close()
}

// addShared reads a row of depbroker_shared.
func addShared(shared store.Shared, key string, text []byte) error {
	var delivery store.Delivery
	err := json.Unmarshal(text, &delivery)
	shared[key] = delivery
	return err
}

// decodeBinding reads a binding of instance, with its credentials. It gives nil for NULL.
func decodeBinding(text []byte, instance *store.Instance, shared store.Shared) (binding *store.Binding, _ error) {
	if err := decode(text, &binding); err != nil || binding == nil {
		return nil, err
	}
	return binding, shared.Join(instance.Namespace, binding)
}
