package boltstore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Place {
		dir := t.TempDir()
		return storetest.Place{
			Open:    func(limits store.Limits) (store.Store, error) { return Open(dir, limits) },
			Restore: func(dump store.Dump) error { return Restore(dir, dump) },
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir, storetest.Roomy)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func instance(id string) store.Ref { return store.Ref{Key: store.Key{Instance: id}} }

func provision(s store.State) (store.State, error) {
	if s.Instance == nil {
		s.Instance = &store.Instance{App: "rbac", Plan: "api"}
	}
	return s, nil
}

func commits(t *testing.T, s *Store) (id int) {
	t.Helper()
	must(t, s.db.View(func(tx *bolt.Tx) error { id = tx.ID(); return nil }))
	return id
}

func TestWaitingWritersShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := mustOpen(t, t.TempDir())
		before, release := commits(t, s), make(chan struct{})
		var writers sync.WaitGroup
		for i := range 65 {
			writers.Go(func() {
				err := s.Update(t.Context(), instance(strconv.Itoa(i)), func(state store.State) (store.State, error) {
					<-release
					return provision(state)
				})
				if err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		close(release)
		writers.Wait()
		if got := commits(t, s) - before; got != 2 {
			t.Errorf("one writer and the 64 behind it took %d commits, want 2", got)
		}
	})
}

func TestRepeatCostsNoSync(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	must(t, s.Update(t.Context(), instance("i"), provision))
	before := commits(t, s)
	must(t, s.Update(t.Context(), instance("i"), provision))
	if got := commits(t, s) - before; got != 0 {
		t.Errorf("a write that changed nothing took %d commits", got)
	}
}

func TestPanicFailsOnlyItsOwnWrite(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	err := s.Update(t.Context(), instance("i"), func(store.State) (store.State, error) { panic("a bug") })
	if err == nil || !strings.Contains(err.Error(), "a bug") {
		t.Errorf("got %v, want the panic as an error", err)
	}
	must(t, s.Update(t.Context(), instance("i"), provision))
}

func TestReplacementWaitsForTheBrokerThatIsStopping(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	old := mustOpen(t, dir)
	time.AfterFunc(2*time.Second, func() { _ = old.Close() })
	mustOpen(t, dir)
}

func TestSecondBrokerIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mustOpen(t, dir)
	if _, err := Open(dir, storetest.Roomy); err == nil || !strings.Contains(err.Error(), "in use by another broker") {
		t.Errorf("got %v", err)
	}
}

func TestNewerFormatIsRefusedUnharmed(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	must(t, s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("4")) }))
	must(t, s.Close())
	before, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)

	if _, err := Open(dir, storetest.Roomy); err == nil || !strings.Contains(err.Error(), "format 4") {
		t.Errorf("got %v", err)
	}
	after, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)
	if !bytes.Equal(before, after) {
		t.Error("the refused store was changed")
	}
}

func TestDamagedStoreIsRefusedUnharmed(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	for i := range 300 {
		must(t, s.Update(t.Context(), instance(strconv.Itoa(i)), provision))
	}
	var used int
	must(t, s.db.View(func(tx *bolt.Tx) error { used = int(tx.Size()); return nil }))
	must(t, s.Close())
	whole, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)
	whole = whole[:used]

	page := os.Getpagesize()
	flip := func(at int) []byte {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 1
		return damaged
	}
	for name, damaged := range map[string][]byte{
		"empty":          {},
		"another file":   bytes.Repeat([]byte("text"), page),
		"a few bytes":    whole[:100],
		"only its metas": whole[:2*page],
		"cut short":      whole[:used-page],
		"zeroed":         append(bytes.Clone(whole[:2*page]), make([]byte, used-2*page)...),
		"one meta":       flip(72),
		"the other meta": flip(page + 72),
		"one word":       bytes.ReplaceAll(whole, []byte("rbac"), []byte("rbak")),
	} {
		path := filepath.Join(t.TempDir(), FileName)
		must(t, os.WriteFile(path, damaged, 0o600))
		if _, err := Open(filepath.Dir(path), storetest.Roomy); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(damaged, after) {
			t.Errorf("%s: the file was changed; err = %v", name, err)
		}
	}
}

func TestFailedRestoreLeavesNoStore(t *testing.T) {
	dir := t.TempDir()
	err := Restore(dir, store.Dump{Records: func(yield func(store.Record, error) bool) { yield(store.Record{}, errors.New("cut")) }})
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("got %v, and the folder has %v", err, left)
	}
}
