package pgstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/depbroker/depbroker/internal/store"
)

// migrations[n] takes a database from format n to n+1. Never edit one that has
// been released.
//
// Ids are bytea because they may hold any text, NUL too. Records are the JSON of
// store.Instance and store.Binding, as text: jsonb would reorder the credentials
// that were delivered, which are compared byte for byte.
var migrations = []string{`
	CREATE TABLE depbroker_meta (format integer NOT NULL, seed text);
	INSERT INTO depbroker_meta (format) VALUES (0);
	CREATE TABLE depbroker_instances (
		base text COLLATE "C", id bytea, record text NOT NULL,
		PRIMARY KEY (base, id));
	CREATE TABLE depbroker_bindings (
		base text COLLATE "C", instance bytea, id bytea, record text NOT NULL,
		PRIMARY KEY (base, instance, id),
		FOREIGN KEY (base, instance) REFERENCES depbroker_instances);
	CREATE TABLE depbroker_usage (namespace text PRIMARY KEY, instances bigint NOT NULL, bindings bigint NOT NULL);
	CREATE TABLE depbroker_revocations (username text PRIMARY KEY, cutoff timestamptz NOT NULL);
`, `
	ALTER TABLE depbroker_meta ADD key text, ADD notes_version bigint NOT NULL DEFAULT 0,
		ADD id text NOT NULL DEFAULT md5(random()::text || clock_timestamp()::text);
	ALTER TABLE depbroker_usage ADD writes bigint NOT NULL DEFAULT 0, ADD shared_writes bigint NOT NULL DEFAULT 0;
	CREATE TABLE depbroker_notes (name bytea PRIMARY KEY, note bytea, version bigint NOT NULL, written timestamptz NOT NULL);
	CREATE INDEX ON depbroker_notes (version);

	-- A replica of format 1 that is still running would drop the new fields of records,
	-- take shared credentials for none, and leave the bytes uncounted. The new name
	-- makes it fail instead.
	ALTER TABLE depbroker_instances RENAME record TO value;
	ALTER TABLE depbroker_bindings RENAME record TO value;
	ALTER TABLE depbroker_bindings ADD shared text[]; -- keys of depbroker_shared
	CREATE TABLE depbroker_shared (key text COLLATE "C" PRIMARY KEY, uses bigint NOT NULL, delivery text NOT NULL);

	-- Only the namespace is parsed, since PostgreSQL refuses JSON that holds a NUL.
	ALTER TABLE depbroker_usage ADD bytes bigint NOT NULL DEFAULT 0;
	UPDATE depbroker_usage u SET bytes = counted.bytes FROM (
		SELECT coalesce(substring(value FROM $$^[{]"namespace":("(?:[^"\\]|\\.)*")$$)::json #>> '{}', '') AS namespace,
			sum(octet_length(base) + octet_length(id) + octet_length(value) + (
				SELECT coalesce(sum(octet_length(base) + octet_length(instance) + octet_length(id) + octet_length(value)), 0)
				FROM depbroker_bindings WHERE base = i.base AND instance = i.id)) AS bytes
		FROM depbroker_instances i GROUP BY 1) counted
	WHERE u.namespace = counted.namespace;
`, `
	-- A replica of format 2 that is still running would drop the apps that a binding
	-- records, and delete the notes that it doesn't know. The new names make it fail instead.
	ALTER TABLE depbroker_instances RENAME value TO body;
	ALTER TABLE depbroker_bindings RENAME value TO body;
	ALTER TABLE depbroker_notes RENAME note TO body;

	ALTER TABLE depbroker_revocations ADD version bigint NOT NULL DEFAULT 0;
	ALTER TABLE depbroker_revocations ALTER version DROP DEFAULT; -- or the feed would miss an old replica's
	ALTER TABLE depbroker_usage ADD shared_trail text[] NOT NULL DEFAULT '{}'; -- see trail.go
	CREATE TABLE depbroker_history (version bigint PRIMARY KEY, replaced timestamptz NOT NULL);
`}

// upgradeNotes is the part of the step to format 3 that both stores and the backup share.
func upgradeNotes(ctx context.Context, tx pgx.Tx) error {
	old, err := readNotes(ctx, tx, "")
	if err == nil {
		_, err = tx.Exec(ctx, `TRUNCATE depbroker_notes`) // DELETE would leave their text in the table's files
	}
	if err != nil {
		return err
	}
	return writeNotes(ctx, tx, store.UpgradeNotes(old))
}

// The first keys of our advisory locks, which set them apart from other programs'.
const (
	migrationLock = 0x64620001
	instanceLock  = 0x64620002
)

// migrate tries again after a deadlock. An older replica that is still writing takes
// the tables in another order, and PostgreSQL may end either transaction.
func (s *Store) migrate(ctx context.Context) error {
	const deadlockDetected, mostTries = "40P01", 20
	for try := 1; ; try++ {
		err := s.migrateOnce(ctx)
		if failure, refused := errors.AsType[*pgconn.PgError](err); !refused || failure.Code != deadlockDetected || try == mostTries {
			return err
		}
	}
}

// migrateOnce is safe for replicas that start together: they take turns, and each
// looks at the format only when its turn has come.
func (s *Store) migrateOnce(ctx context.Context) error {
	return s.write(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, 0)`, migrationLock); err != nil {
			return err
		}
		format, err := readFormat(ctx, tx)
		switch {
		case err != nil || format == len(migrations):
			return err
		case format > len(migrations):
			return fmt.Errorf("the store has format %d, and this build reads up to %d; run a newer depbroker", format, len(migrations))
		}
		for _, migration := range migrations[format:] {
			if _, err := tx.Exec(ctx, migration); err != nil {
				return fmt.Errorf("migrating from format %d: %w", format, err)
			}
		}
		if format == 1 || format == 2 {
			if err := upgradeNotes(ctx, tx); err != nil {
				return fmt.Errorf("migrating from format %d: %w", format, err)
			}
		}
		_, err = tx.Exec(ctx, `UPDATE depbroker_meta SET format = $1`, len(migrations))
		return err
	})
}

// readFormat gives 0 for a new database.
func readFormat(ctx context.Context, tx pgx.Tx) (format int, err error) {
	var tables int
	// Unlike to_regclass, this sees what another replica made a moment ago.
	const query = `SELECT count(*) FROM pg_tables WHERE schemaname = ANY (current_schemas(false)) AND tablename LIKE 'depbroker\_%'`
	if err := tx.QueryRow(ctx, query).Scan(&tables); err != nil || tables == 0 {
		return 0, err
	}
	err = tx.QueryRow(ctx, `SELECT format FROM depbroker_meta WHERE format > 0`).Scan(&format)
	if err == nil && format <= len(migrations) {
		_, err = tx.Exec(ctx, `SELECT FROM depbroker_instances, depbroker_bindings, depbroker_usage, depbroker_revocations LIMIT 0`)
	}
	if err != nil {
		return 0, fmt.Errorf("the store is damaged, or not this user's to read: %w", err)
	}
	return format, nil
}
