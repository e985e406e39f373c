// Package core is a broker without its inputs and its HTTP routes: the store, the key,
// and the snapshot in service. One loop publishes snapshots, and all else reads them here.
package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/internal/store/pgstore"
)

// The defaults of a Config.
const (
	DefaultLimit = 100_000
	// DefaultMaxBytes has room for DefaultLimit ordinary instances and bindings.
	DefaultMaxBytes    = 128 << 20
	DefaultWaitTimeout = 10 * time.Minute
)

// Config is what a broker is opened with.
type Config struct {
	// DataDir holds the store and the key. It is made if it is missing.
	DataDir string
	// DatabaseURL keeps the store in PostgreSQL instead.
	DatabaseURL string
	// Limits are what one namespace may have.
	Limits store.Limits
	// WaitTimeout is when the provision of a bundle that lacks a required app
	// fails, if its platform is Kubernetes.
	WaitTimeout time.Duration
	// KeyFile is another place for the key that passwords derive from.
	KeyFile string
	// KeySecret, if set, has the key, of which KeyFile is then a copy.
	KeySecret KeySecret
	// ReplaceKey is the fingerprint of the store's key, if another may take its
	// place. Open refuses any key but the store's otherwise.
	ReplaceKey string
	Log        *slog.Logger
}

// A Broker is safe for any number of goroutines.
type Broker struct {
	Store store.Store
	Key   auth.Key
	// Cutoffs are in memory, where they cost a request nothing and still hold while the database is away.
	Cutoffs   auth.Cutoffs
	PeerNotes *peers.Notes
	Log       *slog.Logger
	// Tenants may be set before the first Publish, to have deleted namespaces forgotten.
	Tenants lifecycle.Tenants

	// Current is the snapshot in service, with all that applies it to the store. It is never nil.
	// An operation that has begun ends on the one that it began with.
	Current broadcast.Value[lifecycle.Rules]

	waitTimeout time.Duration
	life        context.Context // ends at Close
	stop        context.CancelFunc
	background  sync.WaitGroup

	publishing sync.Mutex
	logged     loadedObjects
}

// Open opens the store and the key, and makes them on first use. The broker has no catalog yet.
func Open(ctx context.Context, config Config) (*Broker, error) {
	records, err := openStore(ctx, config)
	if err != nil {
		return nil, err
	}
	b := &Broker{Store: records, Log: cmp.Or(config.Log, slog.Default()), waitTimeout: cmp.Or(config.WaitTimeout, DefaultWaitTimeout)}
	b.Current.Publish(b.rulesOf(&lifecycle.Snapshot{}))
	b.life, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	if b.Key, err = b.openKey(ctx, config); err == nil {
		err = b.followStore(b.life)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.background.Go(func() { b.relist(b.life) })
	return b, nil
}

func openStore(ctx context.Context, config Config) (store.Store, error) {
	given := config.Limits
	limits := store.Limits{Instances: cmp.Or(given.Instances, DefaultLimit), Bindings: cmp.Or(given.Bindings, DefaultLimit), Bytes: cmp.Or(given.Bytes, DefaultMaxBytes)}
	switch {
	case config.DataDir == "" && (config.DatabaseURL == "" || config.KeyFile == ""):
		return nil, errors.New("the broker needs a data folder, or a database and a key file")
	case config.DatabaseURL != "":
		return pgstore.Open(ctx, config.DatabaseURL, limits)
	default:
		return boltstore.Open(config.DataDir, limits)
	}
}

// followStore keeps the revocations and the peers' notes in memory, and logs each outage.
// A revocation that the store loses by going back in time stays in force here.
func (b *Broker) followStore(ctx context.Context) error {
	var away atomic.Bool
	b.Store.Feed().Subscribe(ctx, func(news store.News) {
		b.Cutoffs.Add(news.Revocations)
		switch wasAway := away.Swap(news.Away != nil); {
		case news.Away != nil:
			b.Log.ErrorContext(ctx, "the database is away; only catalogs are served", "error", news.Away.Error())
		case wasAway:
			b.Log.InfoContext(ctx, "the database is back")
		}
		if news.StartOver {
			b.Log.WarnContext(ctx, "the database has gone back in time, or is another one; reading it again")
		}
	})
	cutoffs, err := b.Store.Revocations(ctx)
	if err != nil {
		return err
	}
	b.Cutoffs.Add(cutoffs)
	b.PeerNotes, err = peers.OpenNotes(ctx, b.Store)
	return err
}

func (b *Broker) rulesOf(s *lifecycle.Snapshot) *lifecycle.Rules {
	return &lifecycle.Rules{Snapshot: s, Store: b.Store, PeerNotes: b.PeerNotes, Tenants: b.Tenants, WaitTimeout: b.waitTimeout, Log: b.Log}
}

// Rules returns Current, or nil until it has a catalog.
func (b *Broker) Rules() *lifecycle.Rules { return b.Current.Load().IfReady() }

// Publish puts a snapshot in service. It fails if the store's ids come from another
// seed than the catalog's, or if the store is away when that must be checked.
func (b *Broker) Publish(ctx context.Context, next lifecycle.Snapshot) error {
	b.publishing.Lock()
	defer b.publishing.Unlock()
	old := b.Current.Load().Snapshot
	if next.Catalog != nil && (old.Catalog == nil || old.Catalog.Seed() != next.Catalog.Seed()) {
		if err := b.Store.ClaimSeed(ctx, next.Catalog.Seed()); err != nil {
			return fmt.Errorf("taking the catalog into service: %w", err)
		}
	}
	next.Encoder, next.Revision, next.Loaded = old.Encoder, old.Revision, old.Loaded
	// A listing's key allows for the namespaces' labels, so those need no new encoder.
	sameListings := next.Catalog == old.Catalog && reflect.DeepEqual(old.Policies.All(), next.Policies.All())
	switch {
	case sameListings && old.Policies.Namespaces().Equal(next.Policies.Namespaces()):
		b.Current.Publish(b.rulesOf(&next))
		return nil
	case old.Encoder == nil:
		next.Encoder = osb.NewEncoder(next.Catalog)
	case !sameListings:
		next.Encoder = old.Encoder.Next(next.Catalog)
	}
	objects, apps := objectsOf(&next)
	next.Revision, next.Loaded = revisionOf(next.Catalog, apps, next.Policies, next.Peers), time.Now()
	b.Current.Publish(b.rulesOf(&next))
	b.logLoad(ctx, b.logged, objects)
	if old.Catalog == nil {
		b.background.Go(b.finishUpgrade)
	}
	return nil
}

// finishUpgrade takes the step of the migration to format 3 that needs a catalog.
func (b *Broker) finishUpgrade() {
	rules := b.Rules()
	pending, err := rules.Store.ReadNotes(b.life, store.Upgrades)
	if err == nil && pending[store.SidesUnrecorded] == nil {
		return
	}
	if err == nil {
		err = rules.RecordSides(b.life)
	}
	if err == nil {
		err = rules.Store.WriteNotes(b.life, store.RawNotes{store.SidesUnrecorded: nil})
	}
	if err == nil {
		b.Log.Info("the store's upgrade is finished")
	} else if b.life.Err() == nil {
		b.Log.Warn("the store's upgrade is not finished, and goes on at the next start", "error", err.Error())
	}
}

// Password issues one for a user: a namespace's name, or one of those in package auth.
func (b *Broker) Password(user string) string { return b.Key.Password(user, time.Now()) }

// Close closes the store. Stop all that uses the broker first.
func (b *Broker) Close() error {
	b.stop()
	b.background.Wait()
	return b.Store.Close()
}
