// Package boltstore keeps the broker's records in one bbolt file.
package boltstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/depbroker/depbroker/internal/durable"
	"github.com/depbroker/depbroker/internal/store"
)

// FileName is the store's name in the data folder.
const FileName = "store.db"

const (
	// When a pod is deleted, the kubelet can start its replacement two seconds before it stops the old one.
	lockTimeout = 5 * time.Second
	isWindows   = runtime.GOOS == "windows"
)

// mapSize is address space, not memory. bbolt can grow its map only when no read
// is open, so without room to spare, a backup would make writers wait.
func mapSize() int {
	if isWindows || strconv.IntSize < 64 { // Windows would make the file this large
		return 0
	}
	return 1 << 30
}

// Store is a store.Store.
type Store struct {
	file
	limits store.Limits
	gate   store.Gate

	writes  chan *write // has room, so that a writer is woken only for its answer
	closing <-chan struct{}
	stop    func()        // closes closing
	stopped chan struct{} // closed once writeLoop has ended
	// After a failed sync, or a broker that died before its sync, what can be read
	// may not be on disk. Even a repeat, which changes nothing, then has to wait
	// for a sync that works.
	synced bool

	// Counted on opening and kept in memory, which saves each commit a page write.
	counts  map[string]store.Count // by namespace; only writeLoop changes it
	mu      sync.Mutex
	total   store.Count
	feed    store.Feed
	telling sync.Mutex // held from a write of notes until the feed has told of it, to keep their order
}

// Open opens the store in dir, and first makes both if they are missing.
func Open(dir string, limits store.Limits) (*Store, error) {
	path := filepath.Join(dir, FileName)
	s, err := open(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another broker; stop that one, or pass another --data-dir", dir)
	}
	if errors.Is(err, store.ErrDamaged) {
		return nil, adviseRestore(path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	s.limits, s.gate.Width = limits, maxBatch/4
	go s.writeLoop()
	return s, nil
}

func open(path string) (*Store, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	if err := inspect(path); err != nil {
		return nil, err
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		Timeout: lockTimeout, FreelistType: bolt.FreelistMapType, InitialMmapSize: mapSize(), NoStatistics: true,
	})
	if err != nil {
		return nil, err
	}
	closing := make(chan struct{})
	s := &Store{
		writes: make(chan *write, maxBatch), closing: closing, stop: sync.OnceFunc(func() { close(closing) }), stopped: make(chan struct{}),
	}
	s.db, s.path, s.reserve.path = db, path, filepath.Join(filepath.Dir(path), reserveName)
	if s.opened, err = statOf(path); err == nil {
		s.size.Store(s.opened.size)
		err = db.View(func(tx *bolt.Tx) error {
			s.counts, err = countRecords(tx)
			return err
		})
	}
	if err == nil {
		err = s.migrate()
	}
	if err == nil {
		err = db.View(func(tx *bolt.Tx) error {
			s.feed.StartOver(string(tx.Bucket(metaBucket).Get(idKey)), store.News{}) // it has no subscriber yet
			return nil
		})
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	for _, count := range s.counts {
		s.total = s.total.Plus(count)
	}
	return s, nil
}

// create makes the file appear whole, so that one with no format is known to be
// damaged, and not merely new.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.Create(path, func(f *os.File) error {
		db, err := bolt.Open(f.Name(), 0o600, nil)
		if err != nil {
			return err
		}
		return errors.Join(db.Update(writeFormat), db.Close())
	})
}

// Count implements store.Store.
func (s *Store) Count(context.Context) (store.Count, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total, nil
}

// Feed implements store.Store.
func (s *Store) Feed() *store.Feed { return &s.feed }

// Sync implements store.Store. No other broker can have the file open, so there is nothing to fetch.
func (s *Store) Sync(context.Context) error { return s.view(func(*bolt.Tx) error { return nil }) }

// ClaimSeed implements store.Store.
func (s *Store) ClaimSeed(_ context.Context, seed string) error {
	stored, err := s.claim(seedKey, seed, "")
	if err == nil && stored != seed {
		return &store.SeedError{Stored: stored, Given: seed}
	}
	return err
}

// ClaimKey implements store.Store.
func (s *Store) ClaimKey(_ context.Context, fingerprint, old string) (string, error) {
	return s.claim(keyKey, fingerprint, old)
}

// claim writes only if it must, so that a broker starts on a full disk.
func (s *Store) claim(name []byte, value, old string) (string, error) {
	stored := ""
	err := s.update(func(tx *bolt.Tx) (effect, error) {
		meta := tx.Bucket(metaBucket)
		if stored = string(meta.Get(name)); stored == value || stored != "" && stored != old {
			return unchanged, nil
		}
		stored = value
		return changed, meta.Put(name, []byte(value))
	})
	return stored, err
}

// Close finishes the writes that have begun, and refuses the rest.
func (s *Store) Close() error {
	s.stop()
	if errors.Is(s.Check(), store.ErrDamaged) {
		return nil // a fault may have left bbolt's locks taken for good
	}
	<-s.stopped
	return s.db.Close()
}
