package broker

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

// logRequest writes a request's one line. It has no header that could hold a
// password, and no query.
func (b *Broker) logRequest(r *request, operation string, status int, failed *failure, took time.Duration) {
	attrs := make([]slog.Attr, 0, 16)
	attrs = append(attrs, slog.String("operation", operation), slog.Int("status", status))
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("user", r.user)
	if in := r.instance; in == nil {
		add("namespace", clip(r.ref.Base))
	} else {
		add("namespace", in.Namespace)
		add("app", in.App)
		add("plan", in.Plan)
		add("consumer", in.Parameters.Consumer)
	}
	add("instance", clip(r.ref.Instance))
	add("binding", clip(r.ref.Binding))
	add("request_identity", clip(r.Header.Get(requestIdentityHeader)))
	if failed = cmp.Or(failed, r.gone); failed != nil {
		add("reason", cmp.Or(failed.reason, failed.body.Description))
	}
	attrs = append(attrs, slog.Float64("seconds", took.Seconds()))

	level := slog.LevelInfo
	if status >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	b.log.LogAttrs(r.Context(), level, "request", attrs...)
}

// clip shortens a caller's text that is kept only to be shown.
func clip(text string) string {
	if len(text) <= maxIDBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxIDBytes], "") + "…"
}
