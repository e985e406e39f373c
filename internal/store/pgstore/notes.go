package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/internal/store"
)

// ReadNotes implements store.Store.
func (s *Store) ReadNotes(ctx context.Context, owner store.Owner) (store.RawNotes, error) {
	return readNotes(ctx, s.pool, owner)
}

// readNotes gives every owner's for "".
func readNotes(ctx context.Context, db querier, owner store.Owner) (store.RawNotes, error) {
	return queryNotes(ctx, db, `SELECT name, body FROM depbroker_notes WHERE body IS NOT NULL AND substring(name FOR length($1::bytea)) = $1`, []byte(owner))
}

func queryNotes(ctx context.Context, db querier, query string, args ...any) (store.RawNotes, error) {
	notes := store.RawNotes{}
	var name, body []byte
	rows, _ := db.Query(ctx, query, args...) // rows holds the error
	_, err := pgx.ForEachRow(rows, []any{&name, &body}, func() error {
		notes[string(name)] = body
		return nil
	})
	return notes, err
}

// WriteNotes implements store.Store.
func (s *Store) WriteNotes(ctx context.Context, changes store.RawNotes) error {
	if err := s.write(ctx, func(tx pgx.Tx) error { return writeNotes(ctx, tx, changes) }); err != nil {
		return err
	}
	return s.Sync(ctx)
}

// writeNotes keeps a deleted note's row for longer than the history, to tell the other replicas.
func writeNotes(ctx context.Context, tx pgx.Tx, changes store.RawNotes) error {
	batch := nextVersion()
	batch.Queue(`DELETE FROM depbroker_notes WHERE body IS NULL AND written < now() - interval '1 day'`)
	for name, body := range changes {
		batch.Queue(`INSERT INTO depbroker_notes SELECT $1, $2, notes_version, now() FROM depbroker_meta
			ON CONFLICT (name) DO UPDATE SET body = excluded.body, version = excluded.version, written = excluded.written`, []byte(name), []byte(body))
	}
	return tx.SendBatch(ctx, batch).Close()
}
