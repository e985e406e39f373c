package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
)

const (
	reportPeriod = time.Second
	// repeatReport is for an exporter that has lost its store.
	repeatReport = 5 * time.Minute
	// The first count after a reload reads the whole store, so the next one waits
	// restFactor times as long as it took.
	restFactor = 20
)

// served is who is served from which peer. All links share it.
type served struct {
	mu sync.Mutex
	query.Served
}

func (s *served) body(ctx context.Context, p query.Platform, peer string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	items, err := s.From(ctx, p, peer)
	if err != nil {
		return nil, err
	}
	return json.Marshal(peers.Dependents{Items: append([]peers.Dependent{}, items...)})
}

// keepReporting tells the peer of each change to its dependents, while it answers.
func (l *link) keepReporting(ctx context.Context) {
	changed := broadcast.NewSignal()
	l.Current.Wake(ctx, changed)
	l.Store.Feed().Wake(ctx, changed) // for the records, and for the note on the peer's last answer
	changed.Raise()

	var sent []byte
	var sentAt time.Time
	failed := false
	for rest := reportPeriod; pause(ctx, rest) && changed.Wait(ctx, repeatReport); {
		snapshot := l.Rules().Snapshot
		// Until the peer's reply is loaded, the catalog lacks its apps, and every consumer would read as denied.
		if from := snapshot.Peers.Get(l.peer); from == nil || l.PeerNotes.Contact(l.peer).Reason != "" || !l.PeerNotes.AnsweredSince(from, time.Time{}) {
			continue
		}
		if l.hasFailed.Swap(false) { // the peer may have dropped the list meanwhile
			sent = nil
		}
		began := time.Now()
		body, err := l.served.body(ctx, query.Platform{Snapshot: snapshot, Store: l.Store, Cluster: query.Cluster{Unrecorded: l.Unrecorded}}, l.peer)
		switch {
		case err != nil: // the store is away, or the Dependencies or a policy are unread
			changed.Raise()
			continue
		case !failed:
			rest = max(reportPeriod, restFactor*time.Since(began))
		}
		if bytes.Equal(body, sent) && time.Since(sentAt) < repeatReport {
			continue
		}
		if err = l.report(ctx, body); err == nil {
			sent, sentAt, failed = body, time.Now(), false
			continue
		}
		if !failed && ctx.Err() == nil {
			l.Log.WarnContext(ctx, "a peer has not taken the list of its dependents", "peer", l.peer, "error", err.Error())
		}
		sent, rest, failed = nil, min(2*rest, time.Minute), true
		changed.Raise()
	}
}

func (l *link) report(ctx context.Context, body []byte) error {
	r := request{method: http.MethodPut, path: "/v1/dependents", header: http.Header{"Content-Type": {"application/json"}}, body: body}
	return l.call(ctx, r, func(reply *http.Response) error {
		if reply.StatusCode != http.StatusOK {
			return refusal(reply)
		}
		return nil
	})
}
