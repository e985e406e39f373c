package importer

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

const (
	reportPeriod = time.Second
	// repeatReport is for an exporter that has lost its store.
	repeatReport = 5 * time.Minute
	// A count reads the whole store, so the next one waits restFactor times as long as it took.
	restFactor = 20
)

// served is the last count of who is served from which peer. All links share it.
type served struct {
	mu       sync.Mutex
	rules    *lifecycle.Rules
	versions store.Versions
	next     time.Time
	bodies   map[string][]byte // by peer
}

func (s *served) body(ctx context.Context, rules *lifecycle.Rules, peer string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	if began.Before(s.next) {
		return s.bodies[peer], nil
	}
	versions, err := rules.Store.Versions(ctx)
	if err != nil || rules == s.rules && versions.Store == s.versions.Store && maps.Equal(versions.Bases, s.versions.Bases) {
		return s.bodies[peer], err
	}
	byPeer, err := query.Platform{Snapshot: rules.Snapshot, Store: rules.Store}.ServedFromPeers(ctx)
	if err != nil {
		return nil, err
	}
	s.rules, s.versions, s.bodies = rules, versions, map[string][]byte{}
	for _, p := range rules.Peers {
		s.bodies[p.Name], _ = json.Marshal(peers.Dependents{Items: append([]peers.Dependent{}, byPeer[p.Name]...)}) // our own types always encode
	}
	s.next = time.Now().Add(restFactor * time.Since(began))
	return s.bodies[peer], nil
}

// keepReporting tells the peer of each change to its dependents, while it answers.
func (l *link) keepReporting(ctx context.Context) {
	var sent []byte
	var sentAt time.Time
	failed := false
	for rest := reportPeriod; pause(ctx, rest); {
		if contact := l.Book.Contact(l.peer); contact.Answered.IsZero() || contact.Reason != "" {
			continue
		}
		if l.hasFailed.Swap(false) { // the peer may have dropped the list meanwhile
			sent = nil
		}
		body, err := l.served.body(ctx, l.Rules(), l.peer)
		if err != nil || body == nil || bytes.Equal(body, sent) && time.Since(sentAt) < repeatReport {
			continue // the broker logs an outage of the store
		}
		err = l.report(ctx, body)
		if err == nil {
			sent, sentAt, rest = body, time.Now(), reportPeriod
		} else if rest = min(2*rest, time.Minute); !failed && ctx.Err() == nil {
			l.Log.WarnContext(ctx, "a peer has not taken the list of its dependents", "peer", l.peer, "error", err.Error())
		}
		failed = err != nil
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
