package source

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/source/files"
	"github.com/depbroker/depbroker/internal/source/watch"
)

// operatorsFiles are the parsed content of --manifests and the parameters.
type operatorsFiles struct {
	*watch.Group
	manifest.Set
	roots        []string
	params       map[string]string
	paramOrigins map[string]catalog.Origin // where each of params was given

	// parsed has the files with nothing wrong, by their stamps, for the next reading.
	parsed map[watch.Fingerprint]*parsedFile
	polled *files.Listing // the Group's latest, or nil
	intact bool           // none changed between the last poll and the end of the reading

	policyFiles   notes
	looksCutShort bool             // one of the files does, whether or not it ever held a policy
	heldBack      catalog.Problems // the policy files whose last good version was read instead
}

// A parsedFile depends on the file and the parameters alone, and never changes.
type parsedFile struct {
	manifest.Set
	cutShort bool
	kept     *version // if it has a policy or a Peer
}

// readOperators reads the operator's files. From previous, if there is one, it takes the
// listing of the last poll, and the parsed form of each file that has not changed.
func readOperators(options Options, last notes, previous *operatorsFiles) *operatorsFiles {
	tree := files.Tree{Paths: options.Manifests, Exclude: options.Exclude, Pipes: options.Pipes}
	previous = cmp.Or(previous, &operatorsFiles{Group: &watch.Group{}})
	o := &operatorsFiles{policyFiles: notes{}, parsed: make(map[watch.Fingerprint]*parsedFile, len(previous.parsed))}
	o.Group = newGroup(func() *files.Listing {
		o.polled = nil // in case of a panic
		o.polled = tree.List()
		return o.polled
	}, options.ParamFiles...)
	o.HasNamespace = options.DefaultNamespace != ""
	problems := catch(catalog.Origin{}, func() {
		o.Seen = watch.Files(options.ParamFiles...)
		o.readParams(options)
		listing, parsed := previous.polled, previous.parsed
		if listing == nil {
			listing = tree.List()
		}
		if !maps.Equal(previous.params, o.params) {
			parsed = nil
		}
		o.Seen, o.roots = o.Seen+listing.Fingerprint, listing.Roots
		known := func(stamp watch.Fingerprint) bool { return parsed[stamp] != nil }
		read := func(file files.Content) { o.addFile(file, parsed[file.Stamp], last) }
		var unreadable catalog.Problems
		for file := range listing.Each(&unreadable, known) {
			read(file)
		}
		o.intact = watch.Files(options.ParamFiles...)+listing.Fingerprint == previous.Seen && listing.Intact(known)
		if options.Example != nil {
			unreadable = append(unreadable, files.EachIn(options.Example, "examples/manifests", options.Exclude, read)...)
		}
		o.Errors = append(o.Errors, unreadable...)
	})
	o.Errors = append(o.Errors, problems...)
	return o
}

func (o *operatorsFiles) readParams(options Options) {
	o.params, o.paramOrigins = map[string]string{}, map[string]catalog.Origin{}
	for _, name := range options.ParamFiles {
		data, problems := options.Pipes.Read(name)
		if problems == nil && len(bytes.TrimSpace(data)) == 0 {
			o.Warnings.Addf(catalog.Origin{File: name}, "", "the file is empty, so it sets no parameter; restore it, or drop its --param-file")
		}
		o.Errors = slices.Concat(o.Errors, problems, manifest.ReadParams(name, data, o.params, o.paramOrigins))
	}
	for _, param := range options.Params {
		name, value, _ := strings.Cut(param, "=")
		o.params[name], o.paramOrigins[name] = value, catalog.Origin{Object: "--param"}
	}
}

func (o *operatorsFiles) parse(file files.Content) *parsedFile {
	p := &parsedFile{Set: manifest.Set{HasNamespace: o.HasNamespace}}
	hasContent := readFile(&p.Set, file, o.params)
	p.cutShort = !hasContent || slices.ContainsFunc(p.Policies, func(p *manifest.Policy) bool { return p.LooksCutShort && p.Errors == nil })
	if len(p.Policies)+len(p.Peers) > 0 {
		again, kept := manifest.Set{Extract: &manifest.Extract{}}, &manifest.Archive{} // few files need this second reading
		again.Read(file.Name, file.Data, o.params)
		kept.Add(file.Name, again.Extract)
		p.kept = versionOf(kept)
	}
	return p
}

// addLastGood adds a policy file's last good version. That lacks the values of a Source's
// params, so those come from the Source's own last good version.
func (o *operatorsFiles) addLastGood(good *version, last notes) {
	params, earlier := map[string]string{}, len(o.Sources)
	maps.Copy(params, good.Params)
	maps.Copy(params, o.params)
	good.readInto(&o.Set, params)
	for _, s := range o.Sources[earlier:] {
		if its := last[s.Origin.Object].Good; its != nil {
			maps.DeleteFunc(s.Spec.Params, func(name, _ string) bool { _, used := its.Params[name]; return !used })
			for name := range s.Spec.Params {
				s.Spec.Params[name] = its.Params[name]
			}
		}
	}
}

// addFile adds a file, and parses it if p is nil. A save that was cut short must not drop
// a policy or a Peer, so for such a file it reads the last good version instead.
func (o *operatorsFiles) addFile(file files.Content, p *parsedFile, last notes) {
	id := "file " + file.Name
	good := last[id].Good
	if p == nil {
		file.Named = file.Named || good != nil // so that it is never skipped
		p = o.parse(file)
	}
	// A file that has errors or looks cut short is parsed again each time, because the
	// result also depends on whether it has a last good version.
	if file.Stamp != 0 && p.Errors == nil && !p.cutShort {
		o.parsed[file.Stamp] = p
	}
	o.looksCutShort = o.looksCutShort || p.cutShort || p.Skipped != nil
	if p.cutShort && fallBack(o.policyFiles, id, good, func(v *version) bool { return p.kept == nil || p.kept.text() != v.text() }) == LastGood {
		o.addLastGood(good, last)
		const message = "the file held a policy or a Peer, and now is empty or has a blank list, as if a save were cut short; " +
			lastGoodStays + ". To drop that, delete the file; for an empty list, write []"
		if i := slices.IndexFunc(p.Policies, func(p *manifest.Policy) bool { return p.BlankList != "" }); i >= 0 {
			o.heldBack = append(o.heldBack, p.Policies[i].Problemf(p.Policies[i].BlankList, message))
		} else {
			o.heldBack.Addf(catalog.Origin{File: file.Name}, "", message)
		}
		return
	}
	if o.Join(&p.Set); p.kept != nil {
		o.policyFiles[id] = note{Good: p.kept}
	}
}
