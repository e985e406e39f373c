//go:build unix

package pgstore_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/pgstore"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
	"github.com/depbroker/depbroker/test/storetest"
)

func replica(t *testing.T, url string) *pgstore.Store {
	t.Helper()
	s, err := pgstore.Open(t.Context(), url, storetest.Roomy)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func provision(t *testing.T, s store.Store, id string) {
	t.Helper()
	err := s.Update(t.Context(), store.Ref{Key: store.Key{Instance: id}}, func(store.State) (store.State, error) {
		return store.State{Instance: &store.Instance{App: "rbac"}}, nil
	})
	if err != nil {
		t.Fatalf("writing %s: %v", id, err)
	}
}

func wantInstance(t *testing.T, s store.Store, id string) {
	t.Helper()
	if state, err := s.Get(t.Context(), store.Ref{Key: store.Key{Instance: id}}); state.Instance == nil {
		t.Errorf("%s is not found: %v", id, err)
	}
}

func TestURLWithTwoHosts(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t)
	primaryURL := primary.NewDatabase()
	at := func(hosts ...string) string {
		return strings.Replace(primaryURL, primary.Address(), strings.Join(hosts, ","), 1)
	}
	provision(t, replica(t, primaryURL), "on both")
	standby := primary.Standby()
	standbyURL := at(standby.Address())
	reader := replica(t, at(standby.Address(), primary.Address()))
	writer := replica(t, at(primary.Address(), standby.Address()))

	t.Run("a standby that lags is never read", func(t *testing.T) {
		standby.Exec(standbyURL, "SELECT pg_wal_replay_pause()")
		provision(t, writer, "acknowledged")
		wantInstance(t, reader, "acknowledged")
		primary.Crash()
		if state, err := writer.Get(t.Context(), store.Ref{Key: store.Key{Instance: "acknowledged"}}); err == nil {
			t.Errorf("with no primary, a read gave %+v", state)
		}
		primary.Resume()
		wantInstance(t, reader, "acknowledged")
		wantInstance(t, writer, "acknowledged")
	})

	t.Run("no call fails after a switchover that leaves the old server up and read-only", func(t *testing.T) {
		primary.Exec(primaryURL, "ALTER SYSTEM SET default_transaction_read_only = on")
		primary.Exec(primaryURL, "SELECT pg_reload_conf()")
		harness.Eventually(t, "the old server to be read-only", func() bool {
			return primary.Value(primaryURL, "current_setting('transaction_read_only')") == "on"
		})
		standby.Crash() // or it would wait for seconds before it looks for the primary again
		standby.Resume()
		caughtUp := fmt.Sprintf("pg_last_wal_replay_lsn() >= '%s'", primary.Value(primaryURL, "pg_current_wal_flush_lsn()"))
		harness.Eventually(t, "the standby to catch up", func() bool { return standby.Value(standbyURL, caughtUp) == "true" })
		standby.Exec(standbyURL, "SELECT pg_promote()")

		provision(t, writer, "on the new primary")
		wantInstance(t, reader, "on the new primary")
		wantInstance(t, reader, "acknowledged")
	})
}

// Writes on / share transactions across namespaces, in which replicas could deadlock.
func TestLimitsAreExactWhenReplicasCommitInGroups(t *testing.T) {
	t.Parallel()
	const limit, writers, namespaces = 40, 200, 4
	server := pgtest.Start(t)
	url := server.NewDatabase()
	var replicas [2]*pgstore.Store
	for i := range replicas {
		s, err := pgstore.Open(t.Context(), url, store.Limits{Instances: limit, Bindings: limit, Bytes: storetest.Roomy.Bytes})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		replicas[i] = s
	}
	shared := &store.Binding{Delivered: store.Delivery{Credentials: fmt.Appendf(nil, "%q", strings.Repeat("x", 2000))}}
	var group sync.WaitGroup
	var accepted [namespaces]atomic.Int32
	for i := range writers {
		group.Go(func() {
			state := store.State{Instance: &store.Instance{Namespace: fmt.Sprint("ns", i%namespaces)}}
			ref := store.Ref{Key: store.Key{Instance: fmt.Sprint(i)}, Binding: "b"}
			if i%3 == 0 {
				ref.Base = state.Instance.Namespace
			}
			if i%5 == 0 {
				state.Binding = shared
			}
			err := replicas[i/namespaces%2].Update(t.Context(), ref, func(store.State) (store.State, error) { return state, nil })
			if _, refused := errors.AsType[*store.LimitError](err); err == nil {
				accepted[i%namespaces].Add(1)
			} else if !refused {
				t.Error(err)
			}
			if got, readErr := replicas[0].Get(t.Context(), ref); readErr != nil || (got.Instance != nil) != (err == nil) {
				t.Errorf("write %d gave %v, and a read %+v, %v", i, err, got, readErr)
			}
		})
	}
	group.Wait()
	for i := range accepted {
		if got := accepted[i].Load(); got != limit {
			t.Errorf("ns%d has %d instances, want %d", i, got, limit)
		}
	}
	for _, s := range replicas {
		_ = s.Close() // a session reports its deadlocks as it ends
	}
	if got, want := server.Value(url, "SELECT sum(instances) FROM depbroker_usage"), fmt.Sprint(namespaces*limit); got != want {
		t.Errorf("the usage counts %s instances, want %s", got, want)
	}
	if deadlocks := server.Value(url, "SELECT sum(deadlocks) FROM pg_stat_database"); deadlocks != "0" {
		t.Errorf("there were %s deadlocks", deadlocks)
	}
	t.Log("transactions:", server.Value(url, "SELECT count(DISTINCT xmin::text) FROM depbroker_instances"))
}

func TestReplicaSeesAnothersNotes(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t).NewDatabase()
	writer, reader := replica(t, url), replica(t, url)
	var mu sync.Mutex
	got := store.RawNotes{}
	reader.Feed().Subscribe(t.Context(), func(news store.News) {
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(got, news.Notes)
	})
	for _, step := range []struct {
		name   string
		writes []store.RawNotes
		want   store.RawNotes
	}{
		{"new notes", []store.RawNotes{{"a": []byte(`1`), "b": []byte(`2`)}}, store.RawNotes{"a": []byte(`1`), "b": []byte(`2`)}},
		{"no change", nil, store.RawNotes{}},
		{"the last of two changes", []store.RawNotes{{"b": []byte(`3`)}, {"b": []byte(`4`)}}, store.RawNotes{"b": []byte(`4`)}},
		{"a deletion, after a later write", []store.RawNotes{{"a": nil}, {"c": []byte(`5`)}}, store.RawNotes{"a": nil, "c": []byte(`5`)}},
		{"a deleted note that is back", []store.RawNotes{{"a": []byte(`6`)}}, store.RawNotes{"a": []byte(`6`)}},
	} {
		for _, changes := range step.writes {
			if err := writer.WriteNotes(t.Context(), changes); err != nil {
				t.Fatal(err)
			}
		}
		err := reader.Sync(t.Context())
		mu.Lock()
		if diff := cmp.Diff(step.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", step.name, err, diff)
		}
		clear(got)
		mu.Unlock()
	}
}

func TestReplicaStartsOverWhenTheDatabaseGoesBackInTime(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	url := server.NewDatabase()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	writer, reader := replica(t, url), replica(t, url)
	notes, err := store.OpenNotes[int](t.Context(), reader, store.Peers)
	must(err)
	write := func(name string, value int) {
		must(writer.WriteNotes(t.Context(), store.RawNotes{"peers/" + name: fmt.Append(nil, value)}))
	}
	want := func(wanted map[string]int) {
		t.Helper()
		if must(reader.Sync(t.Context())); !maps.Equal(notes.All(), wanted) {
			t.Errorf("the replica has %v, want %v", notes.All(), wanted)
		}
	}
	write("kept", 1)
	goBack := server.Checkpoint(url)
	for i := range 5 {
		write("kept", 2)
		write("lost", i)
	}
	want(map[string]int{"kept": 2, "lost": 4})

	goBack()
	write("later", 1)
	want(map[string]int{"kept": 2, "lost": 4, "later": 1})
	write("later", 2)
	all := map[string]int{"kept": 2, "lost": 4, "later": 2}
	want(all)
	started, err := store.OpenNotes[int](t.Context(), replica(t, url), store.Peers)
	must(err)
	harness.Eventually(t, "a new replica to have the notes that the database lost", func() bool { return maps.Equal(started.All(), all) })
}

func TestLockedNamespaceHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t).NewDatabase()
	s, err := pgstore.Open(t.Context(), url, storetest.Roomy)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	provision := func(namespace string, n int) error {
		return s.Update(t.Context(), store.Ref{Key: store.Key{Base: namespace, Instance: fmt.Sprint(n)}}, func(store.State) (store.State, error) {
			return store.State{Instance: &store.Instance{Namespace: namespace}}, nil
		})
	}
	holder, err := pgx.Connect(t.Context(), url)
	if err == nil {
		defer holder.Close(t.Context())
		err = errors.Join(provision("locked-0", 0), provision("locked-1", 0), provision("locked-2", 0))
	}
	if err == nil {
		_, err = holder.Exec(t.Context(), `BEGIN; SELECT FROM depbroker_usage FOR UPDATE`)
	}
	if err != nil {
		t.Fatal(err)
	}

	var locked, others errgroup.Group
	for i := range 60 {
		if i%20 == 10 {
			locked.Go(func() error { return provision(fmt.Sprint("locked-", i/20), i) })
		}
		others.Go(func() error { return provision(fmt.Sprint("ns", i), i) })
	}
	if err := others.Wait(); err != nil {
		t.Errorf("beside the locked namespaces: %v", err)
	}
	// Had the others waited for the locked writes, those would have timed out by now.
	if _, err := holder.Exec(t.Context(), `ROLLBACK`); err != nil {
		t.Fatal(err)
	}
	if err := locked.Wait(); err != nil {
		t.Errorf("once the locks were gone: %v", err)
	}
}
