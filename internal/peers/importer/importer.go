// Package importer asks each Peer's broker for its apps, and tells it who uses
// them. One replica does that and writes to the peers.Book, and every replica
// loads what the Book has.
package importer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
)

const (
	tick         = 250 * time.Millisecond
	storeTimeout = 10 * time.Second
)

// An Importer keeps the Book current.
type Importer struct {
	Book *peers.Book
	// Rules returns those in service, or nil until there are any.
	Rules func() *lifecycle.Rules
	// Load puts the Book's offers in service, if they are new.
	Load func()
	// Secret reads one in the broker's namespace. It is nil with no cluster.
	Secret func(ctx context.Context, name string) (map[string][]byte, error)
	// Replicated says that other brokers may share the store.
	Replicated bool
	Log        *slog.Logger

	served served
}

// Run works until ctx ends.
func (im *Importer) Run(ctx context.Context) {
	var loading sync.WaitGroup
	defer loading.Wait()
	loading.Go(func() { // apart, so that a long load doesn't cost the turn
		for pause(ctx, tick/2) {
			if im.Rules() != nil {
				im.Load()
			}
		}
	})

	turn, links := turn{book: im.Book, replica: uuid.NewString()}, map[target]func(){}
	defer turn.giveUp(ctx)
	defer im.keepLinks(ctx, links, nil)
	for pause(ctx, tick) {
		if rules := im.Rules(); rules != nil {
			im.keepLinks(ctx, links, im.step(ctx, &turn, rules.Peers))
		}
	}
}

// step returns the peers that this replica is to ask.
func (im *Importer) step(ctx context.Context, turn *turn, all peers.Set) map[target]bool {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	targets := map[target]bool{}
	for _, p := range all {
		if p.Spec.Import != nil {
			targets[targetOf(p)] = true
		}
	}
	leftovers := im.Book.Leftovers(all)
	if im.Replicated && !turn.hold(ctx, len(targets)+len(leftovers) > 0, time.Now()) {
		return nil
	}
	if leftovers != nil {
		_ = im.Book.Delete(ctx, leftovers) // the next step tries again
	}
	return targets
}

// keepLinks ends the links that aren't wanted, and starts those that are.
func (im *Importer) keepLinks(ctx context.Context, links map[target]func(), wanted map[target]bool) {
	for t, stop := range links {
		if !wanted[t] {
			stop()
			delete(links, t)
		}
	}
	for t := range wanted {
		if links[t] == nil {
			links[t] = (&link{Importer: im, target: t}).start(ctx)
		}
	}
}

// pause returns false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
