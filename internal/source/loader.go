// Package source builds the catalog and the policies from files and a cluster's
// objects, and builds them again when those change. It has three jobs:
//
//   - Reading: package files walks folders, the read*.go files parse
//     what it finds, cluster.go takes objects from an API server, and peers.go
//     the apps that other brokers offer.
//   - Deciding who keeps a name or a hostname: holders.go and conflicts.go.
//   - Remembering last good versions: lastgood.go. notes.go keeps those, and who
//     holds what, in the store.
//
// An error in the operator's files fails the whole load. An error in a Source, a cluster
// object or an imported app holds back only that one: its last good version stays in service.
package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/source/files"
	"github.com/depbroker/depbroker/internal/source/watch"
)

// Options say what to read. They mirror the commands' flags.
type Options struct {
	Manifests, Exclude []string
	// Example, if not nil, is read as the operator's files too.
	Example fs.FS
	// Pipes stand in for those of Manifests and ParamFiles that can be read only once.
	Pipes files.Pipes

	Environment, DefaultNamespace, Seed string

	// Params are "P=value", and win over the lines of ParamFiles.
	Params, ParamFiles []string

	// Namespace is the broker's own, and Publishers are the patterns of those
	// whose objects may be offered to others.
	Namespace  string
	Publishers []string
}

// Validate reports the options that are malformed.
func (o Options) Validate() error {
	var errs []error
	for _, glob := range o.Exclude {
		if _, err := path.Match(glob, ""); err != nil {
			errs = append(errs, fmt.Errorf("--exclude: %q is not a glob, such as *.json or charts/*/templates", glob))
		}
	}
	for _, pattern := range o.Publishers {
		if !names.IsPattern(pattern) {
			errs = append(errs, fmt.Errorf("--publishers: %q is not a namespace's name or pattern, such as team-*", pattern))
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
	Peers    peers.Set
	Services manifest.Services // those in files
	HeldBack catalog.Problems  // errors that held back only a Source, an object or a change
	// Withheld has an entry for each thing that one of those errors keeps out of service.
	Withheld catalog.Problems
	Warnings catalog.Problems
	Notices  catalog.Problems   // what is as it should be, but worth knowing
	Began    time.Time          // when the reading began
	Outcomes map[string]Outcome // by UID
	// Dependencies are those in files, each with its namespace and its own
	// findings. They are for validate and diff: a broker does nothing with them.
	Dependencies []*manifest.Dependency

	base unlabelled
}

// A Loader reads manifests, and remembers what was last good.
type Loader struct {
	options Options

	mu           sync.Mutex
	memory       memory
	latest, good *reading
	fileErrors   catalog.Problems // why good is not the latest
	objects      []*Object
	offers       offers
	troubled     bool // the last load failed, or held something back
}

// NewLoader returns a Loader that has read nothing yet.
func NewLoader(options Options) *Loader {
	return &Loader{options: options, memory: memory{unsaved: map[string]bool{}}}
}

// Load reads everything. Its error is a catalog.Problems with all that is wrong
// in the operator's files; the Result then has findings, but no catalog.
func (l *Loader) Load() (Result, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loadFiles(read(l.options, l.memory.known, nil))
}

func (l *Loader) loadFiles(r *reading) (Result, error) {
	result, err := l.load(r)
	result.Began = r.began
	l.latest, l.fileErrors = r, Problems(err)
	return result, err
}

// loadAgain takes the files as they were last good.
func (l *Loader) loadAgain() (Result, error) {
	began := time.Now()
	result, err := l.load(l.good)
	result.Began = began
	result.HeldBack = append(result.HeldBack, l.fileErrors...)
	return result, err
}

func (l *Loader) load(r *reading) (Result, error) {
	var done *load
	l.troubled = true
	if panicked := catch(catalog.Origin{}, func() { done = run(l.options, l.memory.known, r, l.objects, l.offers) }); panicked != nil {
		return Result{}, panicked
	}
	if done.Errors != nil {
		return done.result, done.Errors
	}
	l.good, l.troubled = r, done.result.HeldBack != nil
	// The notes are saved before the catalog is served. While that fails, share
	// tries again, and no load waits for it.
	if l.memory.take(done.next); l.memory.err == nil {
		l.memory.save(context.Background())
	}
	if err := l.memory.err; err != nil {
		for _, warnings := range []*catalog.Problems{&done.result.Warnings, &done.result.base.warnings} {
			warnings.Addf(catalog.Origin{}, "", "the store has not taken the last good manifests, so a restart would go by older ones: %v", err)
		}
	}
	return done.result, nil
}

// Apply reports a new load with these objects from the cluster, and the files
// as they were last good. Load must have succeeded once. Like Watch, it reports
// before the next load begins, so that reports come in order.
func (l *Loader) Apply(objects []*Object, report func(Result, error)) {
	l.reload(func() (Result, error) {
		l.objects = objects
		return l.loadAgain()
	}, report)
}

// Reload reports a new load with the files as they were last good, as after Import.
func (l *Loader) Reload(report func(Result, error)) { l.reload(l.loadAgain, report) }

// Watch reports a new load after each change to the files since the last one
// began, or to what other replicas remember. It blocks until ctx ends.
func (l *Loader) Watch(ctx context.Context, report func(Result, error)) {
	var sharing sync.WaitGroup
	defer sharing.Wait()
	sharing.Go(func() { l.share(ctx, report) })
	for {
		l.mu.Lock()
		latest := l.latest
		l.mu.Unlock()
		if !watch.Wait(ctx, latest.groups()...) {
			return
		}
		l.mu.Lock()
		known := l.memory.known
		l.mu.Unlock()
		r := read(l.options, known, latest)
		l.reload(func() (Result, error) { return l.loadFiles(r) }, report)
	}
}

// reload loads and reports under one lock. If report panics, the load does not
// count as good, and report is called again with that error.
func (l *Loader) reload(load func() (Result, error), report func(Result, error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	good, own := l.good, l.memory.own
	result, err := load()
	if panicked := catch(catalog.Origin{}, func() { report(result, err) }); panicked != nil {
		if l.good != good {
			l.fileErrors = panicked
		}
		l.good = good
		l.memory.take(own)
		_ = catch(catalog.Origin{}, func() { report(Result{Began: result.Began}, panicked) })
	}
}

// Import gives the next load these replies, and reports whether they are new.
func (l *Loader) Import(replies map[string]*peers.Offer) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.offers != nil && maps.EqualFunc(l.offers, replies, func(o offer, reply *peers.Offer) bool { return o.etag == reply.ETag }) {
		return false
	}
	next := offers{}
	for peer, reply := range replies {
		next[peer] = offer{reply.ETag, make(map[string]*version, len(reply.Apps))}
		for name, text := range reply.Apps {
			known := l.offers[peer].apps[name]
			if known == nil || known.Object != text {
				known = &version{Object: text, Place: "peer " + peer}
			}
			next[peer].apps[name] = known
		}
	}
	l.offers = next
	return true
}
