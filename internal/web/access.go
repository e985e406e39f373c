package web

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/web/respond"
)

var errCredentials = respond.Fail(http.StatusUnauthorized, "wrong or missing credentials; `depbroker credentials` prints a user name and its password")

var errToken = respond.Fail(http.StatusUnauthorized, "the token is not a valid one of a ServiceAccount, for the audience depbroker")

const operatorTokenLifetime = time.Hour

// SignIn finds out who calls one of OSB's routes, and counts the request among that user's unfinished ones.
func (s *Site) SignIn(r *Request) error {
	err := s.authenticate(r, errCredentials)
	if err == nil && r.Rules != nil {
		s.unfinished.add(r)
	}
	return err
}

// authenticate finds out who is calling, and returns wrong for a password that won't do.
// A name that fails is never logged: it may be a password in the wrong field.
func (s *Site) authenticate(r *Request, wrong *respond.Failure) error {
	if scheme, token, _ := strings.Cut(cmp.Or(r.Header.Get(auth.ProxiedHeader), r.Header.Get("Authorization")), " "); strings.EqualFold(scheme, "Bearer") {
		return s.authenticateToken(r, strings.TrimSpace(token))
	}
	user, password, given := r.BasicAuth()
	if !given {
		return wrong.Because("no credentials")
	}
	issued, valid := s.broker.Key.Verify(user, password)
	if !valid {
		return wrong.Because("wrong user name or password")
	}
	if r.User = user; s.broker.Cutoffs.Revoked(user, issued) {
		return wrong.Because("the password has been revoked")
	}
	tenant, err := s.broker.Tenants.Of(r.Context(), user)
	if err == nil && !issued.After(tenant.Cutoff) {
		return wrong.Because("the password is that of a namespace that was deleted")
	}
	return err
}

func (s *Site) authenticateToken(r *Request, token string) error {
	if s.options.ReviewToken == nil {
		return respond.Fail(http.StatusUnauthorized, "this broker takes no tokens, because it does not run with --kubernetes (the chart's value kubernetes); use a password")
	}
	namespace, err := s.options.ReviewToken(r.Context(), token)
	if err != nil {
		return respond.Fail(http.StatusServiceUnavailable, "the token could not be checked; try again shortly").Because(err.Error())
	}
	if namespace == auth.Admin || namespace == auth.Viewer {
		if issued, expires := timesOf(token); expires.Sub(issued) > operatorTokenLifetime {
			return respond.Fail(http.StatusUnauthorized, "an operator's token may last %s at most, since it outlasts the Role that it was issued to", operatorTokenLifetime)
		}
		r.User, r.byAccount = namespace, true
		return nil
	}
	if !names.IsLabel(namespace) {
		return errToken
	}
	r.User = namespace
	// Reviews are remembered, here and by the API server, for longer than a namespace takes to go.
	tenant, err := s.broker.Tenants.Of(r.Context(), namespace)
	if err == nil && !tenant.Cutoff.IsZero() && (tenant.UID == "" || issuedBefore(token, tenant.Created)) {
		return errToken.Because("the token is that of a namespace that was deleted")
	}
	return err
}

func issuedBefore(token string, t time.Time) bool {
	issued, _ := timesOf(token)
	return issued.Unix() != 0 && issued.Unix() < t.Unix()
}

// timesOf reads a token that has passed its review. A time that it lacks is the Unix epoch.
func timesOf(token string) (issued, expires time.Time) {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct {
		Issued  int64 `json:"iat"`
		Expires int64 `json:"exp"`
	}
	text, _ := base64.RawURLEncoding.DecodeString(payload)
	_ = json.Unmarshal(text, &claims) // it then has neither
	return time.Unix(claims.Issued, 0), time.Unix(claims.Expires, 0)
}
