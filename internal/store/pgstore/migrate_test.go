//go:build unix

package pgstore_test

import (
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

func databaseOfFormat1(t *testing.T) (_ *pgtest.Server, address string) {
	server := pgtest.Start(t)
	url := server.NewDatabase()
	format1, err := os.ReadFile("../../../test/testdata/formats/postgres-1.sql")
	if err != nil {
		t.Fatal(err)
	}
	server.Exec(url, string(format1))
	return server, url
}

func TestMigrationOutlastsADeadlockWithAnOlderReplica(t *testing.T) {
	t.Parallel()
	server, url := databaseOfFormat1(t)
	// Whoever has waited for this long first is ended, and here that is to be the migration.
	server.Exec(url, `ALTER ROLE CURRENT_USER SET deadlock_timeout = '4s'`)
	old, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close(t.Context())
	if _, err := old.Exec(t.Context(), `BEGIN; SET LOCAL deadlock_timeout = '1min'; SELECT FROM depbroker_instances`); err != nil {
		t.Fatal(err)
	}

	opened := make(chan error, 1)
	go func() { opened <- open(t, url) }()
	harness.Eventually(t, "the migration to wait for the instances", func() bool {
		return server.Value(url, `SELECT count(*) FROM pg_locks WHERE NOT granted`) != "0"
	})
	_, err = old.Exec(t.Context(), `SELECT FROM depbroker_usage; COMMIT`)
	if err = errors.Join(err, <-opened); err != nil {
		t.Fatal(err)
	}
}
