package source

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/source/files"
	"github.com/depbroker/depbroker/internal/source/watch"
)

// readSources checks the operator's Sources and reads each one's folder.
func (r *Files) readSources(previous map[string]*folder) {
	named, publishers := map[string]*manifest.Source{}, map[string]*manifest.Source{}
	for _, s := range r.own.Sources {
		before := len(r.Errors)
		r.Add(s.Findings)
		if other := named[s.Name]; other != nil && s.Name != "" {
			r.Errors = append(r.Errors, s.Problemf("metadata.name", "is already taken by %s; rename one", other.Origin))
		}
		named[s.Name] = s
		for i, name := range s.Spec.Publishes {
			if other := publishers[name]; other != nil && other != s {
				r.Errors = append(r.Errors, s.Problemf(publishesField(i), "%q is already published by %s; leave it to one Source", name, other.Origin))
			}
			publishers[name] = s
		}
		shown, written := folderOf(s)
		if other, overlaps := overlap(written, r.own.roots); overlaps && s.Spec.Path != "" {
			r.Errors = append(r.Errors, s.Problemf("spec.path", "overlaps %s, whose files are trusted as the operator's; keep the team's folder outside every --manifests path", other))
		}
		if len(r.Errors) == before {
			r.folders[s.Name] = r.refresh(previous[s.Name], s, shown)
			r.teams = append(r.teams, r.unitOf(s, r.folders[s.Name]))
		}
	}
}

func publishesField(i int) string { return fmt.Sprintf("spec.publishes[%d]", i) }

// folderOf gives a Source's path as it is to be shown and opened, and as an
// absolute path in which only the links on the operator's side are resolved.
func folderOf(s *manifest.Source) (shown, written string) {
	if filepath.IsAbs(s.Spec.Path) {
		return s.Spec.Path, filepath.Clean(s.Spec.Path)
	}
	folder := filepath.Dir(s.Origin.File)
	shown = filepath.Join(folder, s.Spec.Path)
	realFolder, err := files.RealPath(folder)
	if err != nil {
		return shown, shown
	}
	written = filepath.Join(realFolder, s.Spec.Path)
	// After a link, ".." leads somewhere else than the shorter name does.
	short, _ := files.RealPath(shown)
	if resolved, _ := files.RealPath(written); resolved != short {
		return written, written
	}
	return shown, written
}

func overlap(path string, others []string) (string, bool) {
	for _, other := range others {
		if files.Contains(other, path) || files.Contains(path, other) {
			return other, true
		}
	}
	return "", false
}

// A folder is the parsed content of a Source's folder.
type folder struct {
	*watch.Group
	*version
	path   string
	params map[string]string
	roots  []string
}

// refresh keeps the previous reading of a folder, unless it has new files, or the
// Source now has another path or other parameters.
func (r *Files) refresh(previous *folder, s *manifest.Source, path string) *folder {
	params := maps.Clone(r.own.params)
	maps.Copy(params, s.Spec.Params)
	if previous == nil || previous.path != path || !maps.Equal(previous.params, params) {
		return r.readFolder(path, params)
	}
	if previous.Settled() {
		if next := r.readFolder(path, params); stillSettled(previous.Group) {
			return next
		}
	}
	return previous
}

func (r *Files) readFolder(path string, params map[string]string) *folder {
	tree := files.Tree{Paths: []string{path}, Exclude: r.options.Exclude, Confined: true}
	listing, set, kept := tree.List(), &manifest.Set{HasNamespace: true}, &manifest.Archive{}
	f := &folder{Group: newGroup(tree.List), path: path, params: params, roots: listing.Roots}
	f.Seen = listing.Fingerprint
	for file := range listing.Each(&set.Errors, nil) {
		before := len(set.Apps)
		set.Extract = &manifest.Extract{}
		if set.Size.Bytes+len(file.Data) > sourceLimit.Bytes {
			set.Size.Bytes += len(file.Data) // with no need to parse it
		} else {
			panicked := catch(catalog.Origin{File: file.Name}, func() { readFile(set, file, params) })
			set.Errors = append(set.Errors, panicked...)
		}
		if set.Size.Bytes > sourceLimit.Bytes || set.Size.Fields > sourceLimit.Fields {
			*set = manifest.Set{}
			set.Errors.Addf(catalog.Origin{File: file.Name}, "", "with this file, the Source is over its limit of %s; split the Source, or skip files with --exclude", sourceLimit)
			break
		}
		if len(set.Apps) > before && set.Errors == nil {
			kept.Add(file.Name, set.Extract)
		}
	}
	f.version = versionOf(kept)
	f.parsed, set.Extract = set, nil
	return f
}

// unitOf checks a folder's content against the Source as it is now.
func (r *Files) unitOf(s *manifest.Source, f *folder) *unit {
	set := f.set()
	u := &unit{
		id: s.Origin.Object, key: s.Origin.Object, version: f.version, namespace: s.Spec.Namespace, publishes: s.Spec.Publishes,
		granted: catalog.Scope(s.Spec.Scope) == catalog.ScopeGranted,
	}
	r.noteRestless(f.Group, s.Origin)
	if len(f.roots) == 0 {
		u.Errors = append(u.Errors, s.Problemf("spec.path", "%v", set.Errors))
		return u
	}
	if other, overlaps := overlap(f.roots[0], r.own.roots); overlaps {
		u.Errors = append(u.Errors, s.Problemf("spec.path", "a link makes it overlap the operator's files in %s; replace the link with a folder", other))
		return u
	}

	u.Add(set.Findings)
	r.skipped = append(r.skipped, set.Skipped...)
	u.apps, u.services, u.dependencies = set.Apps, set.Services, set.Dependencies
	for _, o := range set.Privileged() {
		u.Errors = append(u.Errors, o.Problemf("kind", "only the operator may declare this, and the file is in %s; move it under --manifests", u.key))
	}

	eachUndeclared(s.Spec.Params, set.Parameters, func(name, message string) {
		u.Warnings = append(u.Warnings, s.Problemf("spec.params["+name+"]", "%s", message))
	})

	declared := map[string]bool{}
	for _, a := range set.Apps {
		declared[a.Declared.Name] = true
	}
	for i, name := range s.Spec.Publishes {
		if !declared[name] {
			hint := names.Hint(name, slices.Sorted(maps.Keys(declared)))
			u.Warnings = append(u.Warnings, s.Problemf(publishesField(i), "there is no app %q in %s%s", name, f.path, hint))
		}
	}
	return u
}
