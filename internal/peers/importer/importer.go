// Package importer asks each Peer's broker for its apps, and tells it who uses
// them. One replica does that and saves the replies in the store, and every
// replica loads them from there.
package importer

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
)

// tick is how often a replica looks at the lease while there is a peer to ask.
const tick = 250 * time.Millisecond

// An Importer keeps the peers' notes current.
type Importer struct {
	*core.Broker
	// Secret reads one in the broker's namespace. It is nil with no cluster.
	Secret func(ctx context.Context, name string) (map[string][]byte, error)
	// Unrecorded is query.Cluster's.
	Unrecorded query.Unrecorded
	// Replicated says that other brokers may share the store.
	Replicated bool

	served served
}

// Run works until ctx ends. With no Peer, it only waits for a change.
func (im *Importer) Run(ctx context.Context) {
	changed := broadcast.NewSignal()
	im.Current.Wake(ctx, changed)
	im.PeerNotes.Changed().Wake(ctx, changed)
	turn, links := turn{Broker: im.Broker, replica: uuid.NewString()}, map[target]func(){}
	defer turn.giveUp(ctx)
	defer im.keepLinks(ctx, links, nil)
	for ctx.Err() == nil {
		var wanted map[target]bool
		var again bool
		if rules := im.Rules(); rules != nil {
			wanted, again = im.step(ctx, &turn, rules.Peers)
		}
		im.keepLinks(ctx, links, wanted)
		if again {
			pause(ctx, tick)
		} else {
			changed.Wait(ctx, 0)
		}
	}
}

// step returns the peers that this replica is to ask, and whether it must run again after a tick.
func (im *Importer) step(ctx context.Context, turn *turn, all peers.Set) (targets map[target]bool, again bool) {
	targets = map[target]bool{}
	for _, p := range all {
		if p.Spec.Import != nil {
			targets[targetOf(p)] = true
		}
	}
	leftovers := im.PeerNotes.Leftovers(all)
	again = im.Replicated && len(targets)+len(leftovers) > 0
	if im.Replicated && !turn.hold(ctx, again, time.Now()) {
		return nil, again
	}
	err := im.PeerNotes.Delete(ctx, leftovers)
	return targets, again || err != nil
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
