package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/depbroker/depbroker/internal/peers"
)

const (
	// wait is how long the peer may hold a request until something changes. Envoy cuts one off at 15 s.
	wait = 12 * time.Second
	// shortestPause bounds how often a peer can cause a load.
	shortestPause = 500 * time.Millisecond
	longestPause  = 15 * time.Second
)

// A link asks one peer for its apps, and reports their dependents to it.
type link struct {
	*Importer
	target
	hasFailed atomic.Bool // since the last report

	mu   sync.Mutex
	last *login // the last that could be read
}

func (l *link) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { l.keepAsking(ctx) })
	running.Go(func() { l.keepReporting(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// keepAsking slows down while the peer fails, or has no news and doesn't wait for any.
func (l *link) keepAsking(ctx context.Context) {
	var patience time.Duration // none at first, or after a failure, so that the state is soon known
	for rest := shortestPause; ; {
		began := time.Now()
		offer, err := l.ask(ctx, patience)
		if ctx.Err() != nil {
			return
		}
		saved := l.save(ctx, offer, err)
		if err == nil && saved && (offer != nil || patience == 0 || time.Since(began) > wait/2) {
			rest = shortestPause
		} else {
			rest = min(2*rest, longestPause)
		}
		if patience = wait; err != nil {
			patience = 0
			l.hasFailed.Store(true)
		}
		if !pause(ctx, rest-time.Since(began)) {
			return
		}
	}
}

// ask returns no offer if the one in the store still holds.
func (l *link) ask(ctx context.Context, patience time.Duration) (offer *peers.Offer, _ error) {
	known, header := l.PeerNotes.Exports(l.peer).ETag, http.Header{}
	if known != "" {
		header.Set("If-None-Match", known)
	}
	err := l.call(ctx, request{method: http.MethodGet, path: fmt.Sprintf("/v1/exports?wait=%.0f", patience.Seconds()), header: header, patience: patience},
		func(reply *http.Response) (err error) {
			switch {
			case reply.StatusCode == http.StatusNotModified && known != "":
			case reply.StatusCode != http.StatusOK:
				err = refusal(reply)
			default:
				offer, err = peers.ReadOffer(reply.Body)
			}
			return err
		})
	if offer != nil && offer.Exports.ETag == known {
		offer = nil
	}
	return offer, err
}

// save writes an attempt's outcome to the store, and logs what is new about it.
func (l *link) save(ctx context.Context, offer *peers.Offer, err error) bool {
	before, now := l.PeerNotes.Contact(l.peer), time.Now().UTC()
	contact, last := peers.Contact{Answered: now}, cmp.Or(l.PeerNotes.Offers()[l.peer], &peers.Offer{})
	if f, failed := errors.AsType[*failure](err); failed {
		contact = peers.Contact{Answered: before.Answered, Reason: f.reason, Error: f.Error(), Failing: cmp.Or(before.Failing, now)}
	}

	switch err := l.PeerNotes.SaveContact(ctx, l.peer, contact, offer); {
	case err != nil:
		l.Log.ErrorContext(ctx, "the store has not taken a peer's reply; the last good import stays", "peer", l.peer, "error", err.Error())
		return false
	case contact.Reason != "" && contact.Reason != before.Reason:
		l.Log.ErrorContext(ctx, "import failed; the last good one stays", "peer", l.peer, "reason", contact.Reason, "error", contact.Error)
	case offer != nil && offer.ETag != last.ETag:
		l.Log.InfoContext(ctx, "import changed", "peer", l.peer, "apps", len(offer.Apps))
	case contact.Reason == "" && before.Reason != "":
		l.Log.InfoContext(ctx, "the peer answers again", "peer", l.peer)
	}
	return true
}
