// Package manifest reads the files that declare apps and policies: our own
// kinds, Clowder's and Nebari's, alone or in Lists and OpenShift Templates. It
// does no I/O.
//
// Reading has two steps, because an app's ports may depend on another file.
// Set.Read turns bytes into small typed objects; then App.Resolve places each in
// the environment, and gives a catalog.App.
//
// To add a kind, write its reader in a file of its own and list it in kinds.
package manifest

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/width"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/names"
)

// A Set is the objects of any number of files.
type Set struct {
	// HasNamespace, set before reading, says that a flag or a Source gives the
	// objects a namespace.
	HasNamespace bool
	// ReadsWorkloads, set before reading, has Workloads and Settings filled.
	ReadsWorkloads bool
	// Extract, if set before one file is read, is filled with what is read of it.
	Extract *Extract
	// Parameters are the names that its Templates declare.
	Parameters []string

	Apps         []*App
	Policies     []*Policy
	Sources      []*Source
	Peers        []*Peer
	Environments []*Environment
	Services     []Service
	Namespaces   []*Namespace
	Dependencies []*Dependency
	Workloads    []*Workload
	Settings     []*Settings
	Skipped      []string // the files that ReadOrSkip passed over
	// Size is what reading has taken so far, of skipped files too.
	Size Size
	// Findings are those that belong to no object, such as a syntax error.
	Findings
}

// Join adds all that other has, as if its files had been read into s.
func (s *Set) Join(other *Set) {
	s.Parameters = append(s.Parameters, other.Parameters...)
	s.Apps = append(s.Apps, other.Apps...)
	s.Policies = append(s.Policies, other.Policies...)
	s.Sources = append(s.Sources, other.Sources...)
	s.Peers = append(s.Peers, other.Peers...)
	s.Environments = append(s.Environments, other.Environments...)
	s.Services = append(s.Services, other.Services...)
	s.Namespaces = append(s.Namespaces, other.Namespaces...)
	s.Dependencies = append(s.Dependencies, other.Dependencies...)
	s.Skipped = append(s.Skipped, other.Skipped...)
	s.Size.Bytes += other.Size.Bytes
	s.Size.Fields += other.Size.Fields
	s.Add(other.Findings)
}

// Privileged lists the objects that only the operator may declare.
func (s *Set) Privileged() (all []*Object) {
	for _, p := range s.Policies {
		all = append(all, p.Object)
	}
	for _, source := range s.Sources {
		all = append(all, source.Object)
	}
	for _, p := range s.Peers {
		all = append(all, p.Object)
	}
	for _, e := range s.Environments {
		all = append(all, e.Object)
	}
	return all
}

type kind struct {
	apiVersion string
	read       func(*decoder, *Set)
}

// The kinds that declare no app, and are cluster-scoped on an API server.
const (
	PolicyKind      = "CatalogPolicy"
	PeerKind        = "Peer"
	EnvironmentKind = "ClowdEnvironment"
)

var kinds = map[string]kind{
	"App":           {v1.APIVersion, readApp},
	PolicyKind:      {v1.APIVersion, readPolicy},
	"Source":        {v1.APIVersion, readSource},
	PeerKind:        {v1.APIVersion, readPeer},
	dependencyKind:  {v1.APIVersion, readDependency},
	"ClowdApp":      {clowderAPIVersion, readClowdApp},
	"ClowdAppRef":   {clowderAPIVersion, readClowdAppRef},
	EnvironmentKind: {clowderAPIVersion, readClowdEnvironment},
	"NebariApp":     {nebariAPIVersion, readNebariApp},
	"Service":       {coreAPIVersion, readService},
	"Namespace":     {coreAPIVersion, readNamespace},
}

// Read adds the objects in one file's bytes, with params for its Templates. It
// reports whether the file holds an object of any kind, or an error.
func (s *Set) Read(file string, data []byte, params map[string]string) (hasContent bool) {
	r := &reader{set: s, file: file, params: params}
	defer r.addSize(len(data))
	text, err := toText(data)
	if err != nil {
		r.failf(err.line, "", "", "%v", err.err)
		return true
	}
	if strings.Trim(text, " \t\n-") == "" {
		r.warnf(0, "", "", "the file is empty, as if a save were cut short; restore it, or delete it")
	}
	earlier := len(s.Apps)
	for line, document := range documents(text) {
		if r.readDocument(span{document, line - 1}); r.stopped() {
			break
		}
	}
	if r.fields > MaxFields {
		// Checking so many apps would delay the refusal, and bury it.
		s.Apps = slices.Delete(s.Apps, earlier, len(s.Apps))
	}
	if r.problems >= MaxProblems {
		r.failf(0, "", "", "reading stopped at the limit of %d errors in one file", MaxProblems)
	}
	return r.sawObject || r.problems > 0
}

// ReadObject adds one object from an API server or a peer, as JSON on one line. Its
// problems name place, and no line.
func (s *Set) ReadObject(place, json string) {
	r := &reader{set: s, file: place, live: true}
	r.readDocument(span{strings.TrimSpace(json), -1})
	r.addSize(len(json))
	if len(s.Apps)+len(s.Policies)+len(s.Environments)+len(s.Dependencies)+len(s.Peers)+len(s.Errors) == 0 {
		r.failf(0, "", "kind", "is none that the broker reads")
	}
}

// A reader reads one file.
type reader struct {
	set       *Set
	file      string
	params    map[string]string
	budget    budget
	problems  int
	warnings  int
	sawObject bool
	live      bool // it reads from an API server

	fields          int  // how many have been decoded
	aliasesTooLarge bool // aliases, not a Template, went over MaxExpansion
	// The list that was cut out of the document being read, and what stands in its place.
	cut     longList
	cutFrom *yaml.Node
}

func (r *reader) stopped() bool {
	return r.problems >= MaxProblems || r.fields > MaxFields || r.budget.exhausted()
}

func (r *reader) origin(line int, object string) catalog.Origin {
	return catalog.Origin{File: r.file, Line: line, Object: object}
}

func (r *reader) failf(line int, object, field, format string, args ...any) {
	r.problems++
	r.set.Errors.Addf(r.origin(line, object), field, format, args...)
}

func (r *reader) readDocument(document span) {
	switch {
	case countValues(document.text) <= MaxValues:
		r.readOutline(document, longList{})
	case startsAsJSON(document.text):
		if err := cutJSON(document, r.readOutline); err != nil {
			r.failf(err.line+document.linesBefore, "", "", "%v", err.err)
		}
	default:
		r.readOutline(cutYAML(document))
	}
}

// readOutline reads a document, of which list may have been cut out. It reports
// whether to read on.
func (r *reader) readOutline(outline span, list longList) bool {
	for n := range r.nodes(outline) {
		r.cut, r.cutFrom = list, list.place(n)
		switch {
		case r.cutFrom == nil:
			r.failf(n.Line, "", "", "%v", errTooMany)
		case n.Kind == yaml.SequenceNode: // a List's items, as jq prints them
			for object := range r.items(n) {
				r.readObject(object, typeMeta{}, nil)
			}
		default:
			r.readObject(n, typeMeta{}, nil)
		}
		r.cut, r.cutFrom = longList{}, nil
		if r.budget.exhausted() {
			if !r.aliasesTooLarge {
				r.failf(n.Line, "", "", "%v", errTemplate)
			}
			break
		}
	}
	return !r.stopped()
}

// nodes yields what s holds, as far as it is within the limits.
func (r *reader) nodes(s span) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		nodes, err := parse(s.text)
		anchors := map[*yaml.Node]extent{}
		for _, n := range nodes {
			if _, err = r.budget.measure(n, 0, anchors); err != nil {
				r.aliasesTooLarge = r.budget.exhausted()
				break
			}
			eachNode(n, func(n *yaml.Node) { n.Line += s.linesBefore })
			if !yield(n) {
				return
			}
		}
		if err == nil {
			return
		}
		if r.cutFrom != nil && strings.Contains(err.err.Error(), "unknown anchor") {
			err.err = errFarAlias
		}
		r.failf(err.line+s.linesBefore, "", "", "%v", err.err)
	}
}

// items yields those of a list, also of the one that was cut out.
func (r *reader) items(list *yaml.Node) iter.Seq[*yaml.Node] {
	if list != r.cutFrom || r.cut.chunks == nil {
		return slices.Values(list.Content)
	}
	return func(yield func(*yaml.Node) bool) {
		for _, chunk := range r.cut.chunks {
			if r.cut.isJSON {
				chunk.text = "[" + chunk.text + "]"
			}
			for n := range r.nodes(chunk) {
				for _, item := range n.Content {
					if !yield(item) {
						return
					}
				}
			}
			if r.stopped() {
				return
			}
		}
	}
}

type typeMeta struct{ apiVersion, kind string }

func groupOf(apiVersion string) string {
	group, _, _ := strings.Cut(apiVersion, "/")
	return group
}

func (r *reader) kindOf(is typeMeta) (_ kind, known bool) {
	if k, found := workloadKinds[is.kind]; found && r.set.ReadsWorkloads && k.apiVersion == is.apiVersion {
		return k, true
	}
	k, known := kinds[is.kind]
	return k, known
}

// readObject reads n if it is of a kind that matters. The items of a typed list
// may leave their type to be implied.
func (r *reader) readObject(n *yaml.Node, implied typeMeta, t *template) {
	top := members(n)
	if top == nil || r.stopped() {
		return
	}
	apiVersion, kindName := find(top, "apiVersion"), find(top, "kind")
	apiVersionLine, kindLine := cmp.Or(apiVersion.line, n.Line), cmp.Or(kindName.line, n.Line)
	is := typeMeta{cmp.Or(apiVersion.text(), implied.apiVersion), cmp.Or(kindName.text(), implied.kind)}
	if t != nil {
		is = typeMeta{t.expand(is.apiVersion).text, t.expand(is.kind).text}
	}
	name := find(members(find(top, "metadata").value), "name").text()
	object := strings.TrimSpace(printable(is.kind) + " " + printable(name))

	k, known := r.kindOf(is)
	itemKind, isList := strings.CutSuffix(is.kind, "List")
	r.sawObject = r.sawObject || is.kind != "" && !isList
	ours := strings.Contains(strings.ToLower(groupOf(is.apiVersion)), "depbroker")
	switch {
	case apiVersion.repeated != 0 || kindName.repeated != 0:
		m := kindName
		if m.repeated == 0 {
			m = apiVersion
		}
		r.failf(m.repeated, object, m.key, "%s, or put --- between two objects", m.repetition())
	case known && is.apiVersion == k.apiVersion:
		d := &decoder{
			Object: &Object{Origin: r.origin(n.Line, object), lines: map[string]int{}},
			kind:   is.kind, node: n, template: t, strict: ours, reader: r,
		}
		k.read(d, r.set)
		if r.set.Extract != nil {
			r.set.Extract.addObject(d, k.apiVersion)
		}
		r.set.Size.Fields += len(d.Warnings)
		if is.kind != dependencyKind { // its errors must not keep the file's apps from being read
			r.problems += len(d.Errors)
		}
		if r.fields > MaxFields {
			r.failf(n.Line, "", "", "%v", errTooManyFields)
		}
	case isList && (itemKind == "" || itemKind == "Template" || kinds[itemKind].read != nil || r.set.ReadsWorkloads && workloadKinds[itemKind].read != nil):
		implied = typeMeta{}
		if itemKind != "" {
			implied = typeMeta{is.apiVersion, itemKind}
		}
		r.warnOfNearKeys(top, object, "items")
		for item := range r.list(find(top, "items"), object) {
			r.readObject(item, implied, t)
		}
	case is == typeMeta{apiVersion: "v1"} && find(top, "items").line != 0:
		// kubectl writes a List's kind last.
		r.failf(n.Line, object, "kind", "is missing, as if the file were cut short; a list of items needs kind: List")
	case is.kind == "Template" && slices.Contains([]string{"", "v1", "template.openshift.io"}, groupOf(is.apiVersion)):
		r.readTemplate(top, object)
	case strings.EqualFold(is.kind, PolicyKind) && !ours:
		r.failf(apiVersionLine, object, "apiVersion", "must be %s, not %.100q", v1.APIVersion, is.apiVersion)
	case is.kind == dependencyKind && k.isMeantBy(is, ours, name):
		r.set.addMisversioned(r.origin(apiVersionLine, object), is.apiVersion)
	case known && k.isMeantBy(is, ours, name):
		r.failf(apiVersionLine, object, "apiVersion", "must be %s, not %.100q", k.apiVersion, is.apiVersion)
	case ours:
		ourKinds := kindsByGroup[v1.Group]
		r.failf(kindLine, object, "kind", "unknown kind %.100q (%s has %s)%s", is.kind, v1.Group, strings.Join(ourKinds, ", "), names.Hint(is.kind, ourKinds))
	case is.apiVersion != "" && width.Fold.String(is.kind) != is.kind:
		r.warnf(kindName.line, object, "kind", "has full-width letters, so the object is ignored; did you mean %.100q?", width.Fold.String(is.kind))
	case is == typeMeta{}:
		r.warnOfNearTypeKeys(top, object)
	default:
		r.warnOfNearType(is, object, apiVersionLine, kindLine)
	}
}

// isMeantBy tells a mistyped apiVersion from another project's kind of the same name.
func (k kind) isMeantBy(is typeMeta, ours bool, name string) bool {
	if k.apiVersion == coreAPIVersion {
		return false // a Service or a Namespace is never an error
	}
	if is.apiVersion == "" || is.apiVersion == "v1" {
		return name != ""
	}
	return ours || groupOf(is.apiVersion) == groupOf(k.apiVersion)
}

// list yields the items of a field that must be a list, or absent.
func (r *reader) list(m member, object string) iter.Seq[*yaml.Node] {
	switch {
	case m.repeated != 0:
		r.failf(m.repeated, object, m.key, "%s", m.repetition())
	case m.value.Kind == yaml.SequenceNode || m.value.Tag == nullTag:
		return r.items(m.value)
	default:
		r.failf(m.line, object, m.key, "must be a list, not %s", describeNode(m.value))
	}
	return slices.Values([]*yaml.Node{})
}
