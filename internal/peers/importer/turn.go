package importer

import (
	"context"
	"time"

	"github.com/depbroker/depbroker/internal/peers"
)

const (
	beatPeriod = 2 * time.Second
	turnLife   = 10 * time.Second // without a beat
)

// A turn elects the replica that asks. It is in the store, since replicas need no
// cluster and so may have no Lease. Of two that claim it at once, both read the later
// claim. Each replica goes by its own clock alone.
type turn struct {
	book    *peers.Book
	replica string

	seen  peers.Turn
	since time.Time // when that was first read
}

// hold brings the Book up to date, and reports whether it is this replica's turn.
// A claim counts only once it has been read back, at the next call.
func (t *turn) hold(ctx context.Context, wanted bool, now time.Time) bool {
	if t.book.Fetch(ctx) != nil { // the broker logs an outage
		return false
	}
	if current := t.book.Turn(); current != t.seen {
		t.seen, t.since = current, now
	}
	mine, age := t.seen.Replica == t.replica, now.Sub(t.since)
	if !wanted {
		t.giveUp(ctx)
		return false
	}
	if t.seen.Replica == "" || age > turnLife || mine && age > beatPeriod {
		return t.book.SaveTurn(ctx, peers.Turn{Replica: t.replica, Beat: t.seen.Beat + 1}) == nil && mine
	}
	return mine
}

// giveUp spares the next replica the wait for turnLife.
func (t *turn) giveUp(ctx context.Context) {
	if t.book.Turn().Replica == t.replica {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = t.book.SaveTurn(ctx, peers.Turn{}) // or else it runs out
	}
}
