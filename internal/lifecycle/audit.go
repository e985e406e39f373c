package lifecycle

import (
	"context"
	"log/slog"
	"strings"

	"github.com/depbroker/depbroker/internal/store"
)

// AuditMessage is the message of each log line about a change or a refusal.
const AuditMessage = "audit"

// MaxIDBytes is the longest that an instance's or a binding's id may be.
const MaxIDBytes = 255

// A Line is a log record in the making.
type Line []slog.Attr

// With adds a value, unless it is empty.
func (l Line) With(key, value string) Line {
	if value == "" {
		return l
	}
	return append(l, slog.String(key, value))
}

// About adds the records that the line is about. The instance may be nil.
func (l Line) About(ref store.Ref, in *store.Instance) Line {
	if in == nil {
		l = l.With("namespace", Clip(ref.Base, MaxIDBytes))
	} else {
		l = l.With("namespace", in.Namespace).With("app", in.App).With("plan", in.Plan).With("consumer", in.Parameters.Consumer)
	}
	return l.With("instance", Clip(ref.Instance, MaxIDBytes)).With("binding", Clip(ref.Binding, MaxIDBytes))
}

// appsInALine keeps a line below the 16 KiB at which container runtimes split it.
const appsInALine = 100

// Write logs the line, with the apps whose addresses were handed out. If they don't fit
// in one line, it logs several, and numbers them.
func (l Line) Write(ctx context.Context, log *slog.Logger, level slog.Level, message string, apps []string) {
	for part := 1; part == 1 || len(apps) > 0; part++ {
		line, some := l, apps[:min(len(apps), appsInALine)]
		if apps = apps[len(some):]; len(some) > 0 {
			line = append(line, slog.Any("apps", some))
		}
		if part > 1 || len(apps) > 0 {
			line = append(line, slog.Int("part", part))
		}
		log.LogAttrs(ctx, level, message, line...) //nolint:sloglint // each caller passes a constant
	}
}

// Apps lists those whose addresses are in the Result's Delivery.
func (s *Result) Apps() []string { return AppNames(s.Instance, s.Delivery) }

// Audit logs a change that no OSB request asked for. A request's own line has
// the same fields, and more.
func (r Rules) Audit(ctx context.Context, operation string, ref store.Ref, result Result) {
	if result.Change != "" {
		line := Line{}.With("operation", operation).With("result", string(result.Change)).About(ref, result.Instance)
		line.Write(ctx, r.Log, slog.LevelInfo, AuditMessage, result.Apps())
	}
}

// Clip shortens a caller's text that is kept only to be shown.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
