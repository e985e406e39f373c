package web

import (
	"cmp"
	"encoding/base64"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/web/respond"
)

// logRequest writes a request's one line, as an audit line if the request changed
// something or was refused. It has no header that could hold a password, and no query.
func (s *Site) logRequest(r *Request, operation string, status int, failed *respond.Failure, took time.Duration) {
	result, level := r.Change, slog.LevelInfo
	switch {
	case status >= http.StatusInternalServerError:
		result, level = "failed", slog.LevelError
	case isRefusal(status):
		result = "refused"
	}
	l := append(make(lifecycle.Line, 0, 18), slog.String("operation", operation), slog.Int("status", status)).
		With("result", result).With("user", r.User).With("revoked", r.revoked).With("issued", r.issued).
		With("originating_identity", originatingIdentity(r.Header.Get(OriginatingIdentityHeader))).
		About(r.Ref, r.Instance).
		With("request_identity", lifecycle.Clip(r.Header.Get(requestIdentityHeader), lifecycle.MaxIDBytes)).With("client", r.RemoteAddr)
	if failed == nil && r.Gone != nil {
		failed = failureOf(r.Gone)
	}
	if failed != nil {
		l = l.With("reason", lifecycle.Clip(cmp.Or(failed.Reason, failed.Body.Description), maxReasonBytes))
	}
	l = append(l, slog.Float64("seconds", took.Seconds()))
	message := lifecycle.AuditMessage
	if result == "" {
		message = "request"
	}
	l.Write(r.Context(), s.broker.Log, level, message, r.Apps)
}

// maxReasonBytes is for a bundle that lacks very many apps, each with its reason.
const maxReasonBytes = 4096

// isRefusal leaves out 404 and 410, which answer a look-up and a repeated delete.
func isRefusal(status int) bool {
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError && status != http.StatusNotFound && status != http.StatusGone
}

// maxIdentityBytes holds a Kubernetes user with a good many groups.
const maxIdentityBytes = 2048

// originatingIdentity decodes "platform base64(JSON)". It is what the caller
// says, and is not checked.
func originatingIdentity(header string) string {
	platform, value, _ := strings.Cut(header, " ")
	if text, err := base64.StdEncoding.DecodeString(value); err == nil && len(text) > 0 {
		header = platform + " " + string(text)
	}
	return lifecycle.Clip(header, maxIdentityBytes)
}
