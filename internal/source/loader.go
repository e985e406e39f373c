// Package source builds the catalog and the policies from files, and builds
// them again when the files change.
//
// The operator's files stand or fall together. A team's come in as a unit that
// is held back alone, at its last good version, when it has an error.
package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/watch"
)

// Options say what to read. They mirror the commands' flags.
type Options struct {
	Manifests, Exclude []string
	// Example, if not nil, is read as the operator's files too.
	Example fs.FS

	Environment, DefaultNamespace, Seed string

	// Params are "P=value", and win over the lines of ParamFiles.
	Params, ParamFiles []string
}

// Validate reports the options that are malformed.
func (o Options) Validate() error {
	var errs []error
	for _, glob := range o.Exclude {
		if _, err := path.Match(glob, ""); err != nil {
			errs = append(errs, fmt.Errorf("--exclude: %q is not a glob, such as *.json or charts/*/templates", glob))
		}
	}
	for _, param := range o.Params {
		if strings.Index(param, "=") < 1 {
			errs = append(errs, fmt.Errorf("--param: %q is not NAME=value", param))
		}
	}
	return errors.Join(errs...)
}

// A Result is what one load gives.
type Result struct {
	Catalog  *catalog.Catalog
	Policies filters.Policies
	HeldBack catalog.Problems // errors that held back one Source alone
	Warnings catalog.Problems
	Notices  catalog.Problems // what is as it should be, but worth knowing
}

// A Loader reads manifests, and remembers what was last good.
type Loader struct {
	options Options

	mu     sync.Mutex
	memory memory
	inputs inputs
}

// memory is what one good load leaves for the next.
type memory struct {
	policyFiles map[string]bool
	units       map[string][]*manifest.App // the last good version of each
	claims      map[claim]bool             // of the units' apps in service
}

// inputs are the files that a load looked at, whether or not it succeeded.
type inputs struct {
	trees       []tree
	paramFiles  []string
	fingerprint watch.Fingerprint // as they were before they were read
}

func (in inputs) look() watch.Fingerprint {
	sum := watch.Files(in.paramFiles...)
	for _, t := range in.trees {
		sum += t.list().fingerprint
	}
	return sum
}

// NewLoader returns a Loader that has read nothing yet.
func NewLoader(options Options) *Loader {
	return &Loader{options: options}
}

// Load reads everything. Its error is a catalog.Problems with all that is wrong
// in the operator's files; the Result then has findings, but no catalog.
func (l *Loader) Load() (Result, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accept(run(l.options, l.memory))
}

func (l *Loader) accept(done *load) (Result, error) {
	l.inputs = done.inputs
	if done.Errors != nil {
		return done.result, done.Errors
	}
	l.memory = done.next
	return done.result, nil
}

// Watch reports a new load after each change made since the last one began. It
// blocks until ctx ends.
func (l *Loader) Watch(ctx context.Context, report func(Result, error)) {
	for {
		l.mu.Lock()
		in := l.inputs
		l.mu.Unlock()
		quiet, ok := watch.Wait(ctx, in.fingerprint, in.look)
		if !ok {
			return
		}

		l.mu.Lock()
		done := run(l.options, l.memory)
		if in.look() != quiet {
			// A save began during the load, which may have read half of it.
			l.mu.Unlock()
			continue
		}
		result, err := l.accept(done)
		l.mu.Unlock()
		report(result, err)
	}
}
