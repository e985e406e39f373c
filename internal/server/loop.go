package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/store"
)

// inputs are the latest of all that a snapshot is made of. Each has a goroutine that watches it.
type inputs struct {
	files       *source.Files
	cluster     *source.Cluster // nil with no Kubernetes, and until it has been read
	ca          reread[certs.Bundle]
	certificate reread[tls.Certificate]
	// These are about the targets of moves, by the app's name.
	checks    map[string]checked
	tokenless map[string]serving.Dependencies
}

// A loop turns inputs into the snapshot in service, at a start as at every change.
type loop struct {
	broker                              *core.Broker
	loader                              *source.Loader
	caPath                              string
	hasCluster, seesPods, checksTargets bool

	changed broadcast.Signal
	mu      sync.Mutex
	latest  inputs

	// Only step uses these.
	seen    inputs
	loaded  source.Result            // the one in service
	waiting bool                     // for the store to take a catalog
	unsaved bool                     // the store has not taken the last good manifests
	found   map[catalog.Problem]bool // what has been logged
}

func (c Config) newLoop(b *core.Broker, first inputs) *loop {
	return &loop{
		broker: b, loader: source.NewLoader(c.Sources), caPath: c.CAPath, changed: broadcast.NewSignal(), latest: first,
		hasCluster: c.Cluster != nil, seesPods: c.Cluster.seesPods(), checksTargets: c.CheckTargets,
	}
}

// recall makes the store's notes an input, until ctx ends: the last good versions, and the peers' replies.
func (l *loop) recall(ctx context.Context) error {
	notes := l.broker.PeerNotes
	offers := notes.Offers()
	notes.Changed().Subscribe(ctx, func(store.Cause) {
		if now := notes.Offers(); !maps.Equal(now, offers) { // most notes are about the lease, or a peer's last answer
			offers = now
			l.changed.Raise()
		}
	})
	notes.WatchExports(ctx, func() peers.Set { return l.broker.Current.Load().Peers }, func(*peers.Peer) { l.changed.Raise() })
	if err := l.loader.Recall(ctx, l.broker.Store, l.changed.Raise); err != nil {
		return err
	}
	l.latest.files = l.loader.Read(l.latest.files)
	return nil
}

// set changes some inputs. It never waits for a load.
func (l *loop) set(change func(*inputs)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.latest)
	l.changed.Raise()
}

func (l *loop) watchFiles(ctx context.Context) {
	l.loader.Watch(ctx, l.inputs().files, func(files *source.Files) { l.set(func(in *inputs) { in.files = files }) })
}

func (l *loop) inputs() inputs {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest
}

// run takes a step after each change, until ctx ends.
func (l *loop) run(ctx context.Context, retry time.Duration) (err error) {
	for err == nil && l.changed.Wait(ctx, retry) {
		retry, err = l.step(ctx)
	}
	return err
}

// step publishes the snapshot of the latest inputs. It returns how soon to try again if the
// store is away, and an error if the broker can never serve them.
func (l *loop) step(ctx context.Context) (retry time.Duration, _ error) {
	in, old := l.inputs(), l.broker.Current.Load().Snapshot

	err := l.load(ctx, in)
	_, wrongSeed := errors.AsType[*store.SeedError](err)
	failure, badInput := errors.AsType[catalog.Problems](err)
	if wrongSeed || badInput && old.Catalog == nil && !l.hasCluster {
		return 0, err
	}
	storeAway := err != nil && !badInput
	if storeAway || l.loaded.Unsaved {
		retry = source.SavePause
	}
	if err != nil {
		_ = l.publish(ctx, in, l.loaded, err) // only a new catalog can fail
	}
	if storeAway && !l.waiting {
		l.broker.Log.WarnContext(ctx, "the catalog waits for the store", "error", err.Error())
	}
	l.announce(ctx, in, failure, old)
	l.seen, l.waiting, l.unsaved = in, storeAway, l.loaded.Unsaved
	return retry, nil
}

func (l *loop) load(ctx context.Context, in inputs) error {
	if l.hasCluster && in.cluster == nil { // no catalog may be served without the cluster's policies
		return l.publish(ctx, in, source.Result{}, nil)
	}
	loaded, err := l.loader.Load(ctx, source.Inputs{Files: in.files, Cluster: in.cluster, Offers: l.broker.PeerNotes.Offers()})
	if err == nil {
		err = l.loader.Serve(func() error { return l.publish(ctx, in, loaded, nil) })
	}
	if err == nil {
		l.loaded = loaded
	}
	return err
}

// publish leaves the snapshot in service alone if nothing in it would change, since
// each new one makes work for the controllers.
func (l *loop) publish(ctx context.Context, in inputs, loaded source.Result, failure error) error {
	next := lifecycle.Snapshot{
		Catalog: loaded.Catalog, Policies: loaded.Policies, Peers: loaded.Peers, Outcomes: loaded.Outcomes, Services: loaded.Services,
		CA: bindings.CA{Path: l.caPath}, CABundle: in.ca.good, Certificate: in.certificate.good, Warnings: loaded.Warnings,
		Problems: slices.Concat(source.Problems(in.ca.err), source.Problems(failure), loaded.Refused, loaded.HeldBack, source.Problems(in.certificate.err), loaded.Unread()),
	}
	if in.ca.good != nil {
		next.CA.PEM = string(in.ca.good.PEM)
	}
	withhold := func(is bool, what, how string) {
		if is {
			next.Withheld.Addf(catalog.Origin{Object: what}, "", "%s", how)
		}
	}
	withhold(failure != nil && next.Catalog != nil || loaded.Refused != nil, "Every change to the files", "they stay in service as they were when they last had no error")
	withhold(in.ca.err != nil, "The new CA", "the last good one, if there was one, stays in service")
	withhold(in.certificate.err != nil, "The new certificate", "the last good one, if there was one, stays in service")
	next.Withheld = append(next.Withheld, slices.SortedStableFunc(slices.Values(loaded.Withheld), func(a, b catalog.Problem) int { return cmp.Compare(a.Object, b.Object) })...)

	old := l.broker.Current.Load()
	if next.Targets = l.targets(&next, in); next.Catalog == old.Catalog && maps.EqualFunc(next.Targets, old.Targets, func(a, b serving.Target) bool { return reflect.DeepEqual(a, b) }) &&
		next.Policies.Namespaces().Equal(old.Policies.Namespaces()) &&
		next.CABundle == old.CABundle && next.Certificate == old.Certificate &&
		slices.Equal(next.Problems, old.Problems) && slices.Equal(next.Withheld, old.Withheld) && slices.Equal(next.Warnings, old.Warnings) {
		return nil
	}
	return l.broker.Publish(ctx, next)
}
