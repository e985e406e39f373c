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
// An error in the operator's files refuses them all. An error in a Source, a cluster
// object or an imported app holds back only that one: its last good version stays in service.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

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

	// Refused are the errors of the latest files, if the last good ones are loaded in their place.
	Refused catalog.Problems
	// Unsaved says that the store has not taken the notes, so Load should run again after SavePause.
	Unsaved bool

	base    unlabelled
	ofFiles sets.Set[catalog.Problem] // those of HeldBack and Withheld that are not about the cluster or a peer
}

// Inputs are all that a catalog is made of. The Loader must be given the same pointers
// for what has not changed.
type Inputs struct {
	Files   *Files
	Cluster *Cluster // nil without Kubernetes
	// Offers are the peers' last good replies, by name. They are nil in a command that asks no broker.
	Offers map[string]*peers.Offer
}

// Cluster is what an API server has.
type Cluster struct {
	Objects    []*Object
	Namespaces filters.Namespaces
}

// A Loader makes catalogs, and remembers what was last good. Only Watch may run beside its other methods.
type Loader struct {
	options      Options
	notes        savedNotes
	last, before goodLoad
}

// A goodLoad is one that gave a catalog.
type goodLoad struct {
	given, used *Files // they differ if those that were given are refused
	objects     []*Object
	offers      offers
	broken      brokenApps
	result      Result
	notes       notes
}

// NewLoader returns a Loader that has read nothing yet.
func NewLoader(options Options) *Loader {
	return &Loader{options: options, notes: savedNotes{unsaved: map[string]bool{}}}
}

// Read reads all the files. Those of an earlier Loader with the same options, if any, are
// returned as they are, unless one looks cut short and so may need this Loader's notes.
func (l *Loader) Read(earlier *Files) *Files {
	if earlier != nil && !earlier.own.looksCutShort {
		return earlier
	}
	return read(l.options, l.notes.known(), nil)
}

// Watch calls changed after each change to some files, until ctx ends.
func (l *Loader) Watch(ctx context.Context, files *Files, changed func(*Files)) {
	for len(l.options.Manifests)+len(l.options.ParamFiles) > 0 && watch.Wait(ctx, files.groups()...) {
		files = read(l.options, l.notes.known(), files)
		changed(files)
	}
}

// Load makes the catalog of some inputs, and saves its notes before anyone is served from
// it. If only the namespaces have changed, it reads no manifest, and gives the same catalog.
//
// Its error is a catalog.Problems with all that is wrong in the operator's files, when
// there are no earlier ones to fall back on. The Result then has findings, but no catalog.
func (l *Loader) Load(ctx context.Context, in Inputs) (Result, error) {
	began, cluster := time.Now(), cmp.Or(in.Cluster, &Cluster{})
	if in.Files != l.last.given {
		began = in.Files.began
	}
	next := goodLoad{given: in.Files, objects: cluster.Objects, offers: l.last.offers.next(in.Offers)}
	// Another replica's notes matter only to a load with a conflict or an error.
	news := l.notes.heard() && len(l.last.result.HeldBack)+len(l.last.result.Refused) > 0
	othersChanged := news || !slices.Equal(next.objects, l.last.objects) || !next.offers.same(l.last.offers)
	if l.before = l.last; othersChanged || in.Files != l.last.given {
		if err := l.fill(&next, in.Cluster != nil, othersChanged); err != nil {
			return next.result, err
		}
		l.last = next
		l.notes.take(next.notes)
	}
	var result Result
	if panicked := catch(catalog.Origin{}, func() { result = l.last.result.withNamespaces(cluster.Namespaces) }); panicked != nil {
		return Result{}, panicked
	}
	if err := l.notes.save(ctx); err != nil {
		result.Unsaved = true
		result.Warnings.Addf(catalog.Origin{}, "", "the store has not taken the last good manifests, so a restart would go by older ones: %v", err)
	}
	result.Began = began
	return result, nil
}

// Serve gives the last Result to publish. If that panics, the Load doesn't count as good,
// and the error is a catalog.Problems.
func (l *Loader) Serve(publish func() error) (err error) {
	defer func() { l.before = goodLoad{} }() // so that its catalog can be freed
	if panicked := catch(catalog.Origin{}, func() { err = publish() }); panicked != nil {
		l.last = l.before
		l.notes.take(l.last.notes)
		return panicked
	}
	return err
}

// fill gives next a catalog: of the files that it was given or, if those have errors, of
// the last good ones. If the cluster has made those bad too, it leaves out the apps
// concerned, so that the cluster's policies and all other changes still apply.
func (l *Loader) fill(next *goodLoad, hasCluster, othersChanged bool) error {
	known := l.notes.known()
	try := func(files *Files, broken brokenApps) (done *load) {
		if panicked := catch(catalog.Origin{}, func() { done = run(l.options, known, files, next.objects, next.offers, broken) }); panicked != nil {
			done = &load{Findings: manifest.Findings{Errors: panicked}}
		}
		next.used, next.broken, next.result, next.notes = files, broken, done.result, done.next
		return done
	}
	// leaveOut tries again without the apps that the cluster breaks, for as long as it may.
	leaveOut := func(done *load, may func(name string) bool) *load {
		broken := brokenApps{}
		maps.Copy(broken, next.broken)
		for hasCluster && done.addBrokenByCluster(broken, may) {
			done = try(next.used, broken)
		}
		return done
	}
	// An app that was already left out is no reason to refuse an edit to the others.
	done := leaveOut(try(next.given, nil), func(name string) bool { return l.last.broken[name] != nil })
	latest, refused := done, done.Errors != nil && l.last.used != nil && l.last.used != next.given
	if refused && !othersChanged {
		next.used, next.broken, next.result, next.notes = l.last.used, l.last.broken, l.last.result, l.last.notes
	} else {
		if refused {
			done = try(l.last.used, nil)
		}
		if done = leaveOut(done, func(string) bool { return true }); done.Errors != nil {
			return done.Errors
		}
	}
	if refused {
		next.result.refuse(latest)
	}
	return nil
}

// refuse reports the errors of the latest files in place of those of the files in service, which may have been mended.
func (r *Result) refuse(latest *load) {
	merge := func(served, found catalog.Problems) catalog.Problems {
		return append(slices.DeleteFunc(slices.Clone(served), r.ofFiles.Has),
			slices.DeleteFunc(slices.Clone(found), func(p catalog.Problem) bool {
				return !latest.result.ofFiles.Has(p) || slices.Contains(latest.Errors, p)
			})...)
	}
	r.Refused, r.HeldBack, r.Withheld = latest.Errors, merge(r.HeldBack, latest.result.HeldBack), merge(r.Withheld, latest.result.Withheld)
	r.ofFiles = latest.result.ofFiles
}
