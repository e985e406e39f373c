//go:build unix

package pgstore_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/pgstore"
	"github.com/depbroker/depbroker/test/pgtest"
	"github.com/depbroker/depbroker/test/storetest"
)

func TestConformance(t *testing.T) {
	server := pgtest.Start(t)
	t.Run("direct", func(t *testing.T) { conform(t, server, server.Address()) })
	t.Run("through PgBouncer", func(t *testing.T) { conform(t, server, server.PgBouncer(t)) })
}

func conform(t *testing.T, server *pgtest.Server, address string) {
	storetest.Run(t, func(t *testing.T) storetest.Place {
		url := strings.Replace(server.NewDatabase(), server.Address(), address, 1)
		return storetest.Place{
			Open:    func(limits store.Limits) (store.Store, error) { return pgstore.Open(t.Context(), url, limits) },
			Restore: func(dump store.Dump) error { return pgstore.Restore(t.Context(), url, dump) },
		}
	})
}

func open(t *testing.T, url string) error {
	s, err := pgstore.Open(t.Context(), url, store.Limits{})
	if err != nil {
		return err
	}
	return s.Close()
}

func TestOpening(t *testing.T) {
	server := pgtest.Start(t)
	t.Run("replicas that start together migrate once", func(t *testing.T) {
		url := server.NewDatabase()
		var replicas sync.WaitGroup
		for range 8 {
			replicas.Go(func() {
				if err := open(t, url); err != nil {
					t.Error(err)
				}
			})
		}
		replicas.Wait()
	})
	for sql, want := range map[string]string{
		"UPDATE depbroker_meta SET format = 4": "format 4",
		"DELETE FROM depbroker_meta":           "damaged",
		"DROP TABLE depbroker_meta":            "damaged",
		"DROP TABLE depbroker_bindings":        "damaged",
	} {
		t.Run(sql, func(t *testing.T) {
			url := server.NewDatabase()
			if err := open(t, url); err != nil {
				t.Fatal(err)
			}
			server.Exec(url, sql)
			if err := open(t, url); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestMigrationCountsEachNamespacesBytes(t *testing.T) {
	t.Parallel()
	server, url := databaseOfFormat1(t)
	server.Exec(url, `INSERT INTO depbroker_instances VALUES ('', 'odd', '{"namespace":"é\",\\","name":"\u0000","app":"a","plan":"p"}');
		INSERT INTO depbroker_usage VALUES ('é",\', 1, 0)`)
	s := replica(t, url)
	for r, err := range store.Scan(t.Context(), s, store.Position{}) {
		if err == nil {
			err = s.Update(t.Context(), store.Ref{Key: r.Key}, func(store.State) (store.State, error) { return store.State{}, nil })
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if left := server.Value(url, "SELECT coalesce(string_agg(u::text, ' '), '') FROM depbroker_usage u WHERE (instances, bindings, bytes) <> (0, 0, 0)"); left != "" {
		t.Errorf("with all deleted, the usage is %s", left)
	}
}

func TestMalformedURLIsNotQuoted(t *testing.T) {
	if err := open(t, "postgres://user:hunter2%zz@127.0.0.1:x/db"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestWriteWaitsForASynchronousStandbyWhateverTheServersDefault(t *testing.T) {
	server := pgtest.Start(t)
	url := server.NewDatabase()
	server.Exec(url, "ALTER SYSTEM SET synchronous_commit = local")
	s, err := pgstore.Open(t.Context(), url, storetest.Roomy)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	server.Exec(url, "ALTER SYSTEM SET synchronous_standby_names = 'absent'")
	server.Crash()
	server.Resume()
	for ref := (store.Ref{Key: store.Key{Instance: "i"}}); ; {
		reached := false
		err := s.Update(t.Context(), ref, func(store.State) (store.State, error) {
			reached = true
			return store.State{Instance: &store.Instance{}}, nil
		})
		if err == nil {
			t.Fatal("a write succeeded that no standby has seen")
		}
		if reached { // and not a connection from before the restart
			return
		}
	}
}

func TestRepeatWaitsForASynchronousStandby(t *testing.T) {
	server := pgtest.Start(t)
	url := server.NewDatabase()
	s, err := pgstore.Open(t.Context(), url, storetest.Roomy)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	server.Exec(url, "ALTER SYSTEM SET synchronous_standby_names = 'absent'")
	server.Crash()
	server.Resume()
	for ref := (store.Ref{Key: store.Key{Instance: "i"}}); ; {
		reached := false
		err := s.Update(t.Context(), ref, func(state store.State) (store.State, error) { reached = true; return state, nil })
		if err == nil {
			t.Fatal("a repeat succeeded that no standby has seen")
		}
		if reached { // and not a connection from before the restart
			return
		}
	}
}
