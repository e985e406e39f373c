package web

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/web/admin"
	"github.com/depbroker/depbroker/internal/web/console"
	"github.com/depbroker/depbroker/internal/web/respond"
)

var errOperator = respond.Fail(http.StatusUnauthorized, "wrong or missing credentials; `depbroker credentials --viewer` prints a user name and its password, and so does `--admin`")

// forAdmin lets the admin through to the admin API or the console, and the viewer
// to read them. Any other user gets refusal.
func (s *Site) forAdmin(inner http.Handler, refusal int) Handler {
	return func(r *Request) (Reply, error) {
		switch err := s.authenticate(r, errOperator); {
		case err != nil:
			return Reply{}, err
		case r.User == auth.Viewer && !admin.IsRead(r.Request):
			return Reply{}, respond.Fail(http.StatusForbidden, "this is for the user %s alone; `depbroker credentials --admin` prints its password", auth.Admin)
		case r.User != auth.Admin && r.User != auth.Viewer:
			return Reply{}, respond.Fail(refusal, "this is for the users %s and %s; `depbroker credentials --admin` or `--viewer` prints a password", auth.Admin, auth.Viewer)
		}
		if r.Rules == nil {
			return Reply{}, ErrNotReady
		}
		w := &respond.Recorder{ResponseWriter: r.Writer, Status: http.StatusOK}
		inner.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r)))
		if w.Status >= http.StatusBadRequest {
			r.sentFailure = cmp.Or(w.Failure, respond.Fail(w.Status, "%s", http.StatusText(w.Status)))
		}
		return Reply{w.Status, alreadySent}, nil
	}
}

// forBrowsers gives a refusal as a page to a caller that asks for one.
func forBrowsers(handle Handler) Handler {
	return func(r *Request) (Reply, error) {
		answer, err := handle(r)
		if err == nil || !strings.Contains(r.Header.Get("Accept"), "text/html") {
			return answer, err
		}
		r.sentFailure = failureOf(err)
		console.Refuse(r.Writer, r.sentFailure)
		return Reply{r.sentFailure.Status, alreadySent}, nil
	}
}

// requestKey lets revoke and issue, which the admin API calls, add to the audit line.
type requestKey struct{}

var alreadySent = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

// revoke ends the passwords that a user has been issued so far.
func (s *Site) revoke(ctx context.Context, user string) (cutoff time.Time, err error) {
	cutoff = time.Now().UTC().Truncate(time.Microsecond) // as exact as a password's time
	if err := s.broker.Store.Revoke(ctx, user, cutoff); err != nil {
		return cutoff, err
	}
	if r, ok := ctx.Value(requestKey{}).(*Request); ok {
		r.Change, r.revoked = "revoked", user
	}
	return cutoff, nil
}

// issue gives a password only to an operator who has a token. If one password could get
// others, revoking it would not be enough.
func (s *Site) issue(ctx context.Context, user string) (admin.Login, error) {
	r, _ := ctx.Value(requestKey{}).(*Request)
	if r == nil || !r.byAccount {
		return admin.Login{}, respond.Fail(http.StatusForbidden, "a password can't get another; run depbroker credentials with --service, or where the key is")
	}
	login := admin.Login{Username: user, Password: s.broker.Password(user)}
	if s.options.CAFile != "" {
		ca, err := certs.ReadFile(s.options.CAFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a public CA's certificate comes without it
			return admin.Login{}, respond.Fail(http.StatusServiceUnavailable, "the broker's CA can't be read: %v", err)
		}
		login.CA = string(ca.PEM)
	}
	r.Change, r.issued = "issued", user
	return login, nil
}
