package importer

import (
	"context"
	"time"

	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/peers"
)

const (
	beatPeriod = 2 * time.Second
	turnLife   = 10 * time.Second // without a beat
)

// A turn is a lease in the store, by which the replicas choose the one that asks the
// peers. They may run without Kubernetes, and so can't use its Lease. If two claim it at
// once, both then read the later claim. No replica relies on another's clock.
type turn struct {
	*core.Broker
	replica string

	seen  peers.Turn
	held  bool
	since time.Time // when that was first read
}

// hold reports whether it is this replica's turn.
// A claim counts only once it has been read back, at the next call.
func (t *turn) hold(ctx context.Context, wanted bool, now time.Time) (holds bool) {
	defer func() { t.held = holds }()

	// The feed may be a moment behind, which matters when the lease changes hands.
	if last := t.PeerNotes.Turn(); wanted && !t.held && (last.Replica == "" || last.Replica == t.replica) && t.Store.Sync(ctx) != nil {
		return false
	}
	if current := t.PeerNotes.Turn(); current != t.seen {
		t.seen, t.since = current, now
	}
	mine, age := t.seen.Replica == t.replica, now.Sub(t.since)
	if !wanted {
		t.giveUp(ctx)
		return false
	}
	if t.seen.Replica == "" || age > turnLife || mine && age > beatPeriod {
		return t.PeerNotes.SaveTurn(ctx, peers.Turn{Replica: t.replica, Beat: t.seen.Beat + 1}) == nil && mine
	}
	return mine
}

// giveUp spares the next replica the wait for turnLife.
func (t *turn) giveUp(ctx context.Context) {
	if t.PeerNotes.Turn().Replica == t.replica {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = t.PeerNotes.SaveTurn(ctx, peers.Turn{}) // or else it runs out
	}
}
