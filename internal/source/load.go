package source

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/watch"
)

// A load is one pass over all the files.
type load struct {
	options    Options
	last, next memory
	inputs     inputs
	params     map[string]string
	env        *manifest.Environment

	operators batch
	services  manifest.Services // the operator's
	objects   map[catalog.Origin]declaration
	skipped   int

	manifest.Findings // its errors are the operator's
	result            Result
}

// A declaration is the object behind an app, and the key of its unit.
type declaration struct {
	*manifest.Object
	owner string
}

func run(options Options, last memory) *load {
	l := &load{
		options: options, last: last,
		next:    memory{policyFiles: map[string]bool{}, units: map[string][]*manifest.App{}, claims: map[claim]bool{}},
		objects: map[catalog.Origin]declaration{}, services: manifest.Services{},
	}
	l.readParams()
	files := l.list(tree{paths: options.Manifests, exclude: options.Exclude})
	set := l.readOperators(files)
	l.Add(set.Findings)

	var found manifest.Findings
	l.env, found = set.Environment(options.Environment)
	l.Add(found)
	l.addOperators(set)
	l.buildPolicies(set.Policies)
	l.finish(l.readSources(set.Sources, files.reaches))
	return l
}

func (l *load) readParams() {
	l.params = map[string]string{}
	l.inputs.paramFiles = l.options.ParamFiles
	l.inputs.fingerprint += watch.Files(l.options.ParamFiles...)
	for _, name := range l.options.ParamFiles {
		data, err := file{resolved: name}.read()
		if err != nil {
			l.Errors = append(l.Errors, unreadable(name, err))
			continue
		}
		l.Errors = append(l.Errors, manifest.ReadParams(name, data, l.params)...)
	}
	for _, param := range l.options.Params {
		name, value, _ := strings.Cut(param, "=")
		l.params[name] = value
	}
}

// list lists a tree, and has it watched from now on.
func (l *load) list(t tree) *listing {
	files := t.list()
	l.inputs.trees = append(l.inputs.trees, t)
	l.inputs.fingerprint += files.fingerprint
	return files
}

// each calls use on every file that can be read, and returns the problems of the rest.
func (l *listing) each(use func(name string, data []byte)) catalog.Problems {
	problems := l.problems
	for _, f := range l.files {
		if data, err := f.read(); err != nil {
			problems = append(problems, unreadable(f.name, err))
		} else {
			use(f.name, data)
		}
	}
	return problems
}

func (l *load) readOperators(files *listing) *manifest.Set {
	set := &manifest.Set{}
	read := func(name string, data []byte) {
		before := len(set.Policies)
		if hasContent := set.Read(name, data, l.params); !hasContent && l.last.policyFiles[name] {
			set.Errors.Addf(catalog.Origin{File: name}, "", "the file held a policy and is now empty, as if a save were cut short; to drop the policy, delete the file")
		}
		if len(set.Policies) > before {
			l.next.policyFiles[name] = true
		}
	}
	problems := files.each(read)
	if l.options.Example != nil {
		if err := l.readExample(read); err != nil {
			problems = append(problems, unreadable(exampleFolder, err))
		}
	}
	set.Errors = append(set.Errors, problems...)
	return set
}

const exampleFolder = "examples/manifests"

func (l *load) readExample(use func(name string, data []byte)) error {
	return fs.WalkDir(l.options.Example, ".", func(inner string, entry fs.DirEntry, err error) error {
		name := path.Join(exampleFolder, inner)
		if err != nil || entry.IsDir() || !isManifest(name) || isSkipped(name, l.options.Exclude) {
			return err
		}
		data, err := fs.ReadFile(l.options.Example, inner)
		use(name, data)
		return err
	})
}

func (l *load) addOperators(set *manifest.Set) {
	guess := cmp.Or(l.env.TargetNamespace, "default")
	var homeless []*manifest.App
	r := l.resolve(set.Apps, "", func(a *manifest.App, _ *manifest.Findings) string {
		namespace := cmp.Or(a.Namespace(), l.options.DefaultNamespace)
		if namespace == "" {
			homeless = append(homeless, a)
		}
		return cmp.Or(namespace, guess)
	})
	if len(homeless) > 0 {
		l.Warnings = append(l.Warnings, homeless[0].Problemf("metadata.namespace",
			"is not set, so %q is a guess for %s; pass --default-namespace", guess, appsLike(len(homeless))))
	}
	l.services.Add(cmp.Or(l.options.DefaultNamespace, guess), set.Services...)
	l.Errors = slices.Concat(l.Errors, r.Errors, l.checkPorts(l.services, r.apps))
	l.operators = r
	l.note(r)
}

func (l *load) buildPolicies(all []*manifest.Policy) {
	var valid []filters.Policy
	first := map[string]catalog.Origin{}
	for _, p := range all {
		if l.Add(p.Findings); p.Errors != nil {
			continue
		}
		valid = append(valid, p.Spec)
		if other, repeated := first[p.Name]; repeated {
			l.Warnings = append(l.Warnings, p.Problemf("metadata.name", "is also the name of %s; both apply, but a cluster would keep only one", other))
		} else {
			first[p.Name] = p.Origin
		}
	}
	var err error
	l.result.Policies, err = filters.New(valid...)
	l.Errors = append(l.Errors, Problems(err)...)
}

func (l *load) finish(units []*unit) {
	c, problems := l.admit(units)
	for _, u := range units {
		l.result.HeldBack = append(l.result.HeldBack, inFileOrder(u.why)...)
	}
	if l.Errors = inFileOrder(append(l.Errors, problems...)); l.Errors == nil {
		if l.skipped > 0 && len(c.Offerings()) == 0 {
			l.Warnings.Addf(catalog.Origin{}, "", "every app was skipped, because none is for the environment %q; check --environment", l.env.Name)
		}
		l.result.Catalog = c
		l.Warnings = slices.Concat(l.Warnings, l.locate(c.Warnings()), l.portWarnings(units), l.result.Policies.Warnings(c))
	}
	l.result.Warnings, l.result.Notices = inFileOrder(l.Warnings), inFileOrder(l.Notices)
}

// locate moves the catalog's problems from an app's first line to their field's.
func (l *load) locate(problems catalog.Problems) catalog.Problems {
	for i, p := range problems {
		if o, found := l.objects[p.Origin]; found {
			problems[i] = o.Locate(p)
		}
	}
	return problems
}

// Problems lists the problems in err. Any other error counts as one.
func Problems(err error) catalog.Problems {
	problems, ok := errors.AsType[catalog.Problems](err)
	if !ok && err != nil {
		problems.Addf(catalog.Origin{}, "", "%v", err)
	}
	return problems
}

func inFileOrder(problems catalog.Problems) catalog.Problems {
	slices.SortStableFunc(problems, func(a, b catalog.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return problems
}
