package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/web/respond"
)

const maxWaitSeconds = 25 // within the server's limit on reading a request

var errPeerCredentials = respond.Fail(http.StatusUnauthorized, "wrong, missing or revoked credentials; `depbroker credentials --peer NAME` prints a password in this cluster")

// peerOf lets a peer through to its own URL, and the admin to any.
func (s *Site) peerOf(r *Request) (*peers.Peer, error) {
	name := r.Segment("peer")
	switch err := s.authenticate(r, errPeerCredentials); {
	case err != nil:
		return nil, err
	case r.User != auth.Admin && r.User != auth.Peer(name):
		return nil, respond.Fail(http.StatusForbidden, "this is for the user %.255q alone", auth.Peer(name))
	case r.Rules == nil:
		return nil, ErrNotReady
	}
	switch p := r.Rules.Peers.Get(name); {
	case p == nil:
		return nil, respond.Fail(http.StatusNotFound, "this broker has no Peer %.255q; add one, with the apps to export", name)
	case p.Unreadable:
		return nil, respond.Fail(http.StatusServiceUnavailable, "the Peer %s has errors in this cluster", name)
	default:
		return p, nil
	}
}

// exports holds a request for up to ?wait= seconds, while the peer has the current list.
func (s *Site) exports(r *Request) (Reply, error) {
	p, err := s.peerOf(r)
	if err != nil {
		return Reply{}, err
	}
	seconds := uint64(0)
	if text := r.URL.Query().Get("wait"); text != "" {
		if seconds, err = strconv.ParseUint(text, 10, 32); err != nil {
			return Reply{}, BadRequest("wait is %.20q; give a number of seconds, of which %d count", text, maxWaitSeconds)
		}
	}
	waiting, stop := context.WithTimeout(r.Context(), time.Duration(min(seconds, maxWaitSeconds))*time.Second)
	defer stop()
	changed := broadcast.NewSignal()
	s.broker.Current.Wake(waiting, changed)
	s.broker.PeerNotes.Changed().Wake(waiting, changed) // for the apps' health
	s.broker.Store.Feed().Subscribe(waiting, func(news store.News) {
		if len(news.Revocations) > 0 {
			changed.Raise()
		}
	})
	changed.Raise() // for a change before those subscriptions
	reply := p.Reply(s.broker.PeerNotes, s.options.JudgesApps)
	hasIt := func() bool { return strings.Contains(r.Header.Get("If-None-Match"), reply.ETag) }
	for hasIt() && waiting.Err() == nil {
		select {
		case <-changed:
		case <-waiting.Done():
		case <-s.options.Stopping:
			stop()
		}
		// The password is checked again too: one that was revoked meanwhile learns nothing new.
		r.Rules = s.broker.Rules()
		if p, err = s.peerOf(r); err != nil {
			return Reply{}, err
		}
		reply = p.Reply(s.broker.PeerNotes, s.options.JudgesApps)
	}
	status, body := http.StatusNotModified, []byte(nil)
	if !hasIt() {
		status, body, r.Apps = http.StatusOK, reply.Body, p.ExportedApps()
		if respond.AcceptsGzip(r.Header) {
			body = reply.Gzipped()
			r.Writer.Header().Set("Content-Encoding", "gzip")
		}
	}
	r.Writer.Header().Set("ETag", reply.ETag)
	r.Rules = nil // so that a slow reader keeps no catalog in memory
	return Reply{status, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_, _ = w.Write(body) // the client has gone
	})}, nil
}

// takeDependents answers the same whichever apps the list names.
func (s *Site) takeDependents(r *Request) (Reply, error) {
	p, err := s.peerOf(r)
	if err != nil {
		return Reply{}, err
	}
	s.unfinished.add(r)
	all, err := peers.ReadDependents(r.Body)
	switch {
	case errors.Is(err, peers.ErrTooLarge):
		return Reply{}, respond.Fail(http.StatusRequestEntityTooLarge, "the list is refused: %v", err)
	case err != nil:
		return Reply{}, BadRequest("the list is refused: %v", err)
	}
	changed := !slices.Equal(s.broker.PeerNotes.Report(p).Items, all)
	if err := s.broker.PeerNotes.SaveReport(r.Context(), p.Name, all); err != nil {
		return Reply{}, respond.Fail(http.StatusServiceUnavailable, "the store is unavailable; try again shortly").Because(err.Error())
	}
	if changed {
		r.Change = "reported"
	}
	return Reply{http.StatusOK, struct{}{}}, nil
}

var (
	importAgeDesc = prometheus.NewDesc("depbroker_peer_import_age_seconds", "How long a peer has given no good reply.", []string{"peer"}, nil)
	importUpDesc  = prometheus.NewDesc("depbroker_peer_import_success", "1 if the last request to a peer had a good reply, else 0.", []string{"peer"}, nil)
)

type importCollector struct{ platform func() query.Platform }

func (importCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- importAgeDesc
	descs <- importUpDesc
}

func (c importCollector) Collect(out chan<- prometheus.Metric) {
	platform := c.platform()

	for _, p := range platform.Peers {
		if p.Spec.Import == nil {
			continue
		}
		contact, up := platform.PeerNotes.Contact(p.Name), 0.0
		if contact.Reason == "" && !contact.Answered.IsZero() {
			up = 1
		}
		out <- gauge(importAgeDesc, contact.Age().Seconds(), p.Name)
		out <- gauge(importUpDesc, up, p.Name)
	}
}
