package pgstore

import (
	"cmp"
	"context"
	"encoding/json"
	"hash/crc32"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/internal/store"
)

// One statement, so that all its rows come from one snapshot. A row with a binding
// comes once for each of the shared credentials that it uses.
const selectState = `SELECT ''::bytea, body, NULL, NULL FROM depbroker_instances WHERE base = $1 AND id = $2
	UNION ALL SELECT id, body, used, (SELECT delivery FROM depbroker_shared WHERE key = used)
	FROM depbroker_bindings LEFT JOIN unnest(shared) used ON true WHERE base = $1 AND instance = $2 AND id IN ($3, $4)`

func stateArgs(ref store.Ref) []any {
	return []any{ref.Base, []byte(ref.Instance), []byte(ref.Binding), []byte(ref.Predecessor)}
}

// A reading is a State, and what its instance and binding take in the store.
type reading struct {
	store.State
	instanceSize, bindingSize int64
	bindingUses               []string
}

func scanState(rows pgx.Rows, ref store.Ref) (r reading, err error) {
	var id, value, delivery []byte
	var key *string
	values, shared := map[string][]byte{}, store.Shared{}
	_, err = pgx.ForEachRow(rows, []any{&id, &value, &key, &delivery}, func() error {
		if values[string(id)] = value; delivery == nil {
			return nil
		}
		if string(id) == ref.Binding {
			r.bindingUses = append(r.bindingUses, *key)
		}
		return addShared(shared, *key, delivery)
	})
	if err = cmp.Or(err, decode(values[""], &r.Instance)); err != nil {
		return r, err
	}
	r.instanceSize = store.Size(ref.Key, "", values[""])
	delete(values, "")
	r.bindingSize = store.Size(ref.Key, ref.Binding, values[ref.Binding])
	if r.Binding, err = decodeBinding(values[ref.Binding], r.Instance, shared); err == nil {
		r.Predecessor, err = decodeBinding(values[ref.Predecessor], r.Instance, shared)
	}
	return r, err
}

// decode leaves a record nil for NULL.
func decode[T any](text []byte, record **T) error {
	if text == nil {
		return nil
	}
	return json.Unmarshal(text, record)
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, ref store.Ref) (state store.State, err error) {
	err = s.admit(ctx, ref.Base, func(ctx context.Context) error {
		rows, _ := s.pool.Query(ctx, selectState, stateArgs(ref)...) // rows holds the error
		r, err := scanState(rows, ref)
		state = r.State
		return err
	})
	return state, err
}

const (
	lockInstances  = `SELECT pg_advisory_xact_lock($1, lock) FROM unnest($2::int[]) lock` // in the array's order
	upsertInstance = `INSERT INTO depbroker_instances VALUES ($1, $2, $3) ON CONFLICT (base, id) DO UPDATE SET body = $3`
	upsertBinding  = `INSERT INTO depbroker_bindings VALUES ($1, $2, $3, $4, $5) ON CONFLICT (base, instance, id) DO UPDATE SET body = $4, shared = $5`
)

// queueReads takes advisory locks, since a row that does not exist yet cannot be
// locked. All replicas take them in one order. A read is a statement of its own, to see
// what the lock's last holder committed.
func queueReads(batch *pgx.Batch, group []*write) {
	locks := make([]int32, len(group))
	for i, w := range group {
		locks[i] = int32(crc32.ChecksumIEEE([]byte(w.ref.Base + "/" + w.ref.Instance)))
	}
	slices.Sort(locks)
	batch.Queue(lockInstances, instanceLock, locks)
	for _, w := range group {
		batch.Queue(selectState, stateArgs(w.ref)...).Query(func(rows pgx.Rows) (err error) {
			w.before, err = scanState(rows, w.ref)
			return err
		})
	}
}

// queueRecords queues the statements of a write, but for its usage, and returns what
// it adds to that.
func queueRecords(ctx context.Context, db querier, batch *pgx.Batch, w *write) (added store.Count, _ error) {
	ref, before, after := w.ref, w.before, w.after
	base, instance := ref.Base, []byte(ref.Instance)
	t := store.NewTally(w.namespace())
	t.Added = store.Added(before.State, after)
	if after.Instance != before.Instance {
		t.Added.Bytes -= before.instanceSize
		if after.Instance == nil {
			if err := deleteBindings(ctx, db, ref.Key, t); err != nil {
				return added, err
			}
			batch.Queue(`DELETE FROM depbroker_instances WHERE base = $1 AND id = $2`, base, instance)
		} else {
			record, err := t.Instance(ref.Key, after.Instance)
			if err != nil {
				return added, err
			}
			batch.Queue(upsertInstance, base, instance, string(record))
		}
	}
	if after.Instance != nil && after.Binding != before.Binding {
		t.Added.Bytes -= before.bindingSize
		t.Use(before.bindingUses, -1)
		if after.Binding == nil {
			batch.Queue(`DELETE FROM depbroker_bindings WHERE base = $1 AND instance = $2 AND id = $3`, base, instance, []byte(ref.Binding))
		} else {
			record, uses, err := t.Binding(ref.Key, ref.Binding, after.Binding)
			if err != nil {
				return added, err
			}
			batch.Queue(upsertBinding, base, instance, []byte(ref.Binding), string(record), uses)
		}
	}
	err := share(ctx, db, t, batch)
	return t.Added, err
}

// deleteBindings computes store.Size in SQL, as the migration does.
func deleteBindings(ctx context.Context, db querier, key store.Key, t *store.Tally) error {
	var bytes int64
	var shared []string
	rows, _ := db.Query(ctx, `DELETE FROM depbroker_bindings WHERE base = $1 AND instance = $2
		RETURNING octet_length(base) + octet_length(instance) + octet_length(id) + octet_length(body), shared`, key.Base, []byte(key.Instance))
	_, err := pgx.ForEachRow(rows, []any{&bytes, &shared}, func() error {
		t.Added = t.Added.Plus(store.Count{Bindings: -1, Bytes: -bytes})
		t.Use(shared, -1)
		return nil
	})
	return err
}
