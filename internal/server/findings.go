package server

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

// announce logs what is new in a step. It runs after the snapshot is published, so
// whoever waits for a line finds the metrics set.
func (l *loop) announce(ctx context.Context, in inputs, failure catalog.Problems, old *lifecycle.Snapshot) {
	log, now := l.broker.Log, l.broker.Current.Load()
	in.ca.logFailure(ctx, log, l.seen.ca)
	in.certificate.logFailure(ctx, log, l.seen.certificate)
	if ca := now.CABundle; ca != old.CABundle {
		if time.Now().After(ca.Expires) {
			log.WarnContext(ctx, "every certificate of the CA has expired")
		}
		log.InfoContext(ctx, "CA loaded", "expires", ca.Expires)
	}
	if now.Certificate != old.Certificate {
		log.InfoContext(ctx, "serving certificate loaded", "expires", now.Certificate.Leaf.NotAfter)
	}

	// On a cluster, any object's change is a load, so a finding is logged only when it is new.
	// The errors of refused files are logged again after each save.
	found := map[catalog.Problem]bool{}
	each := func(problems catalog.Problems, again bool, level slog.Level, message string) {
		for _, p := range problems {
			if found[p] = true; again || !l.found[p] {
				log.Log(ctx, level, message, "problem", p.String()) //nolint:sloglint // each caller passes a constant
			}
		}
	}
	each(slices.Concat(failure, l.loaded.Refused), in.files != l.seen.files, slog.LevelError, "reload failed; the last good catalog stays")
	each(l.loaded.Unread(), false, slog.LevelError, "selectors wait for Namespaces")
	each(l.loaded.Notices, false, slog.LevelInfo, "manifest notice")
	each(l.loaded.Warnings, false, slog.LevelWarn, "manifest warning")
	each(l.loaded.HeldBack, false, slog.LevelError, "source held back")
	l.found = found

	switch {
	case now.Catalog != old.Catalog, l.unsaved && !l.loaded.Unsaved: // the second ends a warning
		log.InfoContext(ctx, "catalog loaded", "apps", len(now.Catalog.Offerings()), "revision", now.Revision, "seconds", time.Since(l.loaded.Began).Seconds())
	case !now.Policies.Namespaces().Equal(old.Policies.Namespaces()):
		log.InfoContext(ctx, "namespaces loaded", "namespaces", len(now.Policies.Namespaces().Labels), "revision", now.Revision)
	}
}
