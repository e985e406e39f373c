package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strings"

	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/source/watch"
)

// reread is an input that keeps its last good value while the latest is refused.
type reread[T any] struct {
	good     *T
	err      error  // of the latest attempt
	failed   string // what the log says of that
	attempts int
}

func (r *reread[T]) take(value T, err error, failed string) {
	r.err, r.failed = err, failed
	r.attempts++
	if err == nil {
		r.good = &value
	}
}

func (r *reread[T]) logFailure(ctx context.Context, log *slog.Logger, logged reread[T]) {
	if r.err != nil && r.attempts != logged.attempts {
		log.ErrorContext(ctx, r.failed, "problem", r.err.Error()) //nolint:sloglint // each caller of take passes a constant
	}
}

// A fileValue is read from a few files.
type fileValue[T any] struct {
	paths []string // the first is "" if no flag names them
	parse func() (T, error)
	files *watch.Group
}

// first reads the files once.
func (f *fileValue[T]) first() (r reread[T]) {
	if f.paths[0] != "" {
		f.watchFrom(watch.Files(f.paths...))
		value, err := f.read()
		r.take(value, err, "serving without a file until it is mended")
	}
	return r
}

func (f *fileValue[T]) watchFrom(seen watch.Fingerprint) {
	f.files = &watch.Group{Seen: seen, Look: func() watch.Fingerprint { return watch.Files(f.paths...) }}
}

// read turns a panic into an error, so that it ends nothing.
func (f *fileValue[T]) read() (_ T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("reading %s: internal error: %v", f.paths[0], p)
		}
	}()
	return f.parse()
}

// follow reads the files again after each change, until ctx ends.
func (f *fileValue[T]) follow(ctx context.Context, l *loop, its func(*inputs) *reread[T]) {
	for f.files != nil && watch.Wait(ctx, f.files) {
		var value T
		err := fmt.Errorf("%s has kept changing for %s", strings.Join(f.paths, " or "), watch.Patience)
		if f.files.Settled() {
			value, err = f.read()
			if f.files.Poll(); !f.files.Settled() {
				continue // a save began meanwhile, and half of it may have been read
			}
			f.watchFrom(f.files.Seen)
		}
		l.set(func(in *inputs) { its(in).take(value, err, "reload failed; the last good file stays") })
	}
}

func (c Config) readCA() (certs.Bundle, error) {
	ca, err := certs.ReadFile(c.CAFile)
	if err != nil {
		return ca, fmt.Errorf("--ca-file: %w (under the chart, check the values clusterCA.configMap and clusterCA.key)", err)
	}
	return ca, nil
}

func (c Config) readKeyPair() (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.TLSCertFile, c.TLSKeyFile)
	if err != nil {
		return pair, fmt.Errorf("--tls-cert-file %s and --tls-key-file %s: %w", c.TLSCertFile, c.TLSKeyFile, err)
	}
	return pair, nil
}
