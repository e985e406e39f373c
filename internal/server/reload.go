package server

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/depbroker/depbroker/broker"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/certs"
	"github.com/depbroker/depbroker/internal/inspect"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/watch"
)

// The inputs that are reloaded.
const (
	catalogInput = "catalog"
	caInput      = "CA"
)

// A reloader puts inputs in service. It keeps the problems of each apart, so
// that mending one doesn't clear another's. It reports before it logs, so that
// whoever waits for a line finds the metrics set.
type reloader struct {
	log    *slog.Logger
	broker *broker.Broker

	mu       sync.Mutex
	problems map[string]catalog.Problems // by input
}

func (r *reloader) report(input string, problems catalog.Problems) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.problems[input] = problems
	var all catalog.Problems
	for _, input := range slices.Sorted(maps.Keys(r.problems)) {
		all = append(all, r.problems[input]...)
	}
	r.broker.Report(all)
}

func (r *reloader) reloadCatalog(loaded source.Result, err error) {
	if err == nil {
		err = r.broker.Update(loaded.Catalog, loaded.Policies)
	}
	if err != nil {
		problems := source.Problems(err)
		r.report(catalogInput, problems)
		for _, p := range problems {
			r.log.Error("reload failed; the last good catalog stays", "problem", p.String())
		}
		return
	}
	r.announceCatalog(loaded)
}

func (r *reloader) announceCatalog(loaded source.Result) {
	r.report(catalogInput, loaded.HeldBack)
	inspect.Log(r.log, loaded)
	r.log.Info("catalog loaded", "apps", len(loaded.Catalog.Offerings()))
}

func (r *reloader) useCA(ca certs.Bundle) error {
	if err := r.broker.SetCA(ca.PEM); err != nil {
		return err
	}
	r.report(caInput, nil)
	if time.Now().After(ca.Expires) {
		r.log.Warn("every certificate in --ca-file has expired")
	}
	r.log.Info("CA loaded", "expires", ca.Expires)
	return nil
}

// A fileInput is a value that is read from a few files.
type fileInput[T any] struct {
	name  string
	paths []string
	parse func() (T, error)

	seen watch.Fingerprint
}

func (f *fileInput[T]) look() watch.Fingerprint { return watch.Files(f.paths...) }

func (f *fileInput[T]) read() (T, error) {
	f.seen = f.look()
	return f.parse()
}

// follow gives use each good value after the last one read, until ctx ends.
func (f *fileInput[T]) follow(ctx context.Context, r *reloader, use func(T) error) {
	for {
		quiet, ok := watch.Wait(ctx, f.seen, f.look)
		if !ok {
			return
		}
		value, err := f.parse()
		if f.look() != quiet {
			continue // a save began meanwhile, and half of it may have been read
		}
		if f.seen = quiet; err == nil {
			err = use(value)
		}
		if err != nil {
			r.report(f.name, source.Problems(err))
			r.log.ErrorContext(ctx, "reload failed; the last good file stays", "problem", err.Error())
		}
	}
}
