package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/admin"
	"github.com/depbroker/depbroker/internal/web/console"
)

var errOperator = fail(http.StatusUnauthorized, "wrong or missing credentials; `depbroker credentials --viewer` prints a user name and its password, and so does `--admin`")

// forAdmin lets the admin through to the admin API or the console, and the viewer
// to read them. Any other user gets refusal.
func (b *Broker) forAdmin(inner http.Handler, refusal int) handler {
	return func(r *request) (reply, error) {
		err := b.authenticate(r)
		if failed, ok := errors.AsType[*failure](err); ok && failed.body == errCredentials.body {
			err = errOperator.because(failed.reason)
		}
		switch {
		case err != nil:
			return reply{}, err
		case r.user == auth.Viewer && !admin.IsRead(r.Request):
			return reply{}, fail(http.StatusForbidden, "this is for the user %s alone; `depbroker credentials --admin` prints its password", auth.Admin)
		case r.user != auth.Admin && r.user != auth.Viewer:
			return reply{}, fail(refusal, "this is for the users %s and %s; `depbroker credentials --admin` or `--viewer` prints a password", auth.Admin, auth.Viewer)
		}
		if r.rules == nil {
			return reply{}, errNotReady
		}
		w := &statusRecorder{ResponseWriter: r.writer, status: http.StatusOK}
		inner.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r)))
		if w.status >= http.StatusBadRequest {
			r.sentFailure = fail(w.status, "%s", http.StatusText(w.status))
			_ = json.Unmarshal(w.refusal, &r.sentFailure.body) // the console's is a page
		}
		return reply{w.status, alreadySent}, nil
	}
}

// forBrowsers gives a refusal as a page to a caller that asks for one.
func forBrowsers(handle handler) handler {
	return func(r *request) (reply, error) {
		answer, err := handle(r)
		if err == nil || !strings.Contains(r.Header.Get("Accept"), "text/html") {
			return answer, err
		}
		r.sentFailure = failureOf(err)
		r.sentFailure.setHeaders(r.writer)
		console.Refuse(r.writer, r.sentFailure.status, r.sentFailure.body.Description)
		return reply{r.sentFailure.status, alreadySent}, nil
	}
}

// requestKey lets revoke, which the admin API calls, add to the audit line.
type requestKey struct{}

var alreadySent = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

type statusRecorder struct {
	http.ResponseWriter
	status  int
	refusal []byte
}

func (w *statusRecorder) Write(body []byte) (int, error) {
	if w.status >= http.StatusBadRequest && w.refusal == nil {
		w.refusal = bytes.Clone(body)
	}
	return w.ResponseWriter.Write(body)
}

func (w *statusRecorder) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (w *statusRecorder) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (b *Broker) platform() query.Platform {
	shared := lifecycle.Of(b)
	p := query.Platform{Store: b.store, Index: b.index, TracksPods: b.tracksPods, Tokenless: shared.Tokenless, Network: shared.Network, Book: shared.Book}
	if last := b.problems.Load(); last != nil {
		p.Problems = *last
	}
	if last := b.findings.Load(); last != nil {
		p.Findings = *last
	}
	if last := b.load.Load(); last != nil {
		p.Load = *last
	}
	if rules := lifecycle.Current(b); rules != nil {
		p.Snapshot = rules.Snapshot
	}
	return p
}

// revoke ends the passwords that a user has been issued so far.
func (b *Broker) revoke(ctx context.Context, user string) (cutoff time.Time, err error) {
	cutoff = time.Now().UTC().Truncate(time.Microsecond) // as exact as a password's time
	if err := b.store.Revoke(ctx, user, cutoff); err != nil {
		return cutoff, err
	}
	b.cutoffs.Add(map[string]time.Time{user: cutoff})
	if r, ok := ctx.Value(requestKey{}).(*request); ok {
		r.changed, r.revoked = "revoked", user
	}
	// A peer that has ended can't take back its dependents. One that gets a new password reports them again.
	if peer, isPeer := auth.PeerOf(user); isPeer && lifecycle.Of(b).Book != nil {
		return cutoff, lifecycle.Of(b).Book.SaveReport(ctx, peer, nil)
	}
	return cutoff, nil
}

// revocationPoll is how soon a replica learns of another's revocation.
const revocationPoll = time.Second

// followRevocations keeps the cut-offs in memory, where they cost a request
// nothing and still hold while the database is away.
func (b *Broker) followRevocations(ctx context.Context) {
	for poll, away := time.Tick(revocationPoll), false; ; {
		select {
		case <-ctx.Done():
			return
		case <-poll:
		}
		cutoffs, err := b.store.Revocations(ctx)
		switch {
		case err == nil:
			if b.cutoffs.Add(cutoffs); away {
				b.log.InfoContext(ctx, "the database is back")
			}
		case !away && ctx.Err() == nil:
			b.log.ErrorContext(ctx, "the database is away; only catalogs are served", "error", err.Error())
		}
		away = err != nil
	}
}
