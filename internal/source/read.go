package source

import (
	"slices"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/source/files"
	"github.com/depbroker/depbroker/internal/source/watch"
)

// Files are the parsed content of all the files. A load does not change them, so
// the last good ones are used again when only the cluster has changed.
type Files struct {
	began   time.Time
	options Options
	own     *operatorsFiles
	folders map[string]*folder // by the name of the Source

	teams             []*unit
	skipped           []string // files that have nothing to do with us
	heldBack          catalog.Problems
	manifest.Findings // its errors are the operator's
}

// read reads the files that have settled since the previous reading, and with nil
// all. The operator's and each Source's settle apart, so none can delay another.
func read(options Options, last notes, previous *Files) *Files {
	r := &Files{began: time.Now(), options: options, folders: map[string]*folder{}}
	if previous == nil {
		previous = &Files{}
	}
	r.own = previous.own
	if r.own == nil || r.own.Settled() {
		if own := readOperators(options, last, r.own); r.own == nil || own.intact || stillSettled(r.own.Group) {
			r.own = own
		}
	}
	r.Add(r.own.Findings)
	r.skipped, r.heldBack = slices.Clone(r.own.Skipped), slices.Clone(r.own.heldBack)
	r.noteRestless(r.own.Group, catalog.Origin{Object: "--manifests"})
	panicked := catch(catalog.Origin{}, func() {
		r.readSources(previous.folders)
		r.noteSkipped()
		r.warnOfUnusedParams()
	})
	r.Errors = append(r.Errors, panicked...)
	return r
}

// stillSettled is false if a save began during the reading, which may have got half of it.
func stillSettled(g *watch.Group) bool {
	g.Poll()
	return g.Settled()
}

// newGroup watches what list finds, and some more files. A panic changes their fingerprint,
// so read runs and reports the panic.
func newGroup(list func() *files.Listing, more ...string) *watch.Group {
	return &watch.Group{Look: func() (sum watch.Fingerprint) {
		_ = catch(catalog.Origin{}, func() {
			sum = watch.Files(more...)
			sum += list().Fingerprint
		})
		return sum
	}}
}

func (r *Files) groups() []*watch.Group {
	groups := []*watch.Group{r.own.Group}
	for _, f := range r.folders {
		groups = append(groups, f.Group)
	}
	return groups
}

func (r *Files) noteRestless(g *watch.Group, origin catalog.Origin) {
	if g.Restless() {
		r.heldBack.Addf(origin, "", "its files have kept changing for %s, so they are served as they were before; "+
			"find what rewrites them more often than every %s, or skip those files with --exclude", watch.Patience, watch.Quiet)
	}
}

func readFile(set *manifest.Set, file files.Content, params map[string]string) (hasContent bool) {
	if file.Named {
		return set.Read(file.Name, file.Data, params)
	}
	return set.ReadOrSkip(file.Name, file.Data, params)
}

// noteSkipped gives one notice for all, since a checkout may have hundreds.
func (r *Files) noteSkipped() {
	if len(r.skipped) == 0 {
		return
	}
	var shown []string
	for _, name := range r.skipped {
		shown = append(shown, humanize.Printable(name))
	}
	r.Notices.Addf(catalog.Origin{}, "", "skipped %s that can't be parsed, with no group or kind that depbroker reads: %s",
		humanize.Count(len(r.skipped), "file"), humanize.List(shown, maxListed))
}

// maxListed bounds the names in one message.
const maxListed = 10
