package source

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/render"
)

// A load makes a catalog and policies of the files, the cluster's objects and the peers' offers.
type load struct {
	options Options
	env     *manifest.Environment

	// What the previous good load left, and what this one leaves for the next.
	last, next notes
	holders    holders // according to last

	operators   batch
	services    manifest.Services // the operator's
	declared    map[catalog.Origin]declaration
	needCluster []*manifest.App // the operator's apps that depend on the cluster's ClowdEnvironment
	brokenNames []string        // of those that are left out because of it
	skipped     int
	rounds      int // of conflicts

	peers         []*peers.Peer
	declaredPeers map[catalog.Origin]*manifest.Peer // all but the unreadable ones

	manifest.Findings // its errors are the operator's
	result            Result
}

// A declaration is the object behind an app, and the unit that it came in.
type declaration struct {
	*manifest.App
	owner *unit // empty for the operator's
}

func run(options Options, last notes, r *Files, objects []*Object, imports offers, broken brokenApps) *load {
	apps := len(r.own.Apps) + len(objects) // about so many
	for _, o := range imports {
		apps += len(o.apps)
	}
	l := &load{
		options: options, last: last, next: make(notes, len(last)), holders: newHolders(last),
		declared: make(map[catalog.Origin]declaration, apps), declaredPeers: map[catalog.Origin]*manifest.Peer{}, services: manifest.Services{},
		result: Result{HeldBack: slices.Clone(r.heldBack), Outcomes: make(map[string]Outcome, len(objects))},
	}
	maps.Copy(l.next, r.own.policyFiles)
	for _, cut := range r.own.heldBack {
		l.result.Withheld.Addf(cut.Origin, "", lastGoodStays)
	}
	l.result.ofFiles = sets.New(slices.Concat(l.result.HeldBack, l.result.Withheld)...)
	l.Add(r.Findings)
	objects = slices.SortedFunc(slices.Values(objects), byAge)

	var found manifest.Findings
	l.env, found = r.own.Environment(options.Environment)
	l.Add(found)
	envInFiles := l.env.Settings().Declared
	l.clusterEnvironment(objects)
	l.addOperators(l.withoutBroken(r.own.Apps, broken, envInFiles), r.own.Services)
	l.result.Dependencies = l.placeDependencies(r)
	l.buildPolicies(r.own.Policies, l.clusterPolicies(objects))
	l.addNamespaces(r)
	l.addPeers(r.own.Peers, objects)

	var units []*unit
	for _, team := range r.teams {
		units = append(units, new(*team))
	}
	l.finish(slices.Concat(units, l.clusterUnits(objects), l.importUnits(imports)), imports != nil)
	if l.Errors != nil { // an error may be in a last good version, so say which files were replaced by theirs
		l.Errors = append(l.Errors, r.own.heldBack...)
	}
	return l
}

// guessNamespace is for an object that names none, with no --default-namespace.
func (l *load) guessNamespace() string { return cmp.Or(l.env.TargetNamespace, "default") }

func (l *load) addOperators(apps []*manifest.App, services []manifest.Service) {
	guess := l.guessNamespace()
	var guessed []*manifest.App

	r := l.resolve(apps, &unit{}, func(a *manifest.App, _ *manifest.Findings) string {
		namespace := cmp.Or(a.Declared.Namespace, l.options.DefaultNamespace)
		if namespace == "" {
			guessed = append(guessed, a)
		}
		return cmp.Or(namespace, guess)
	})
	if len(guessed) > 0 {
		l.Warnings = append(l.Warnings, guessed[0].Problemf("metadata.namespace",
			"is not set, so %q is a guess for %s; pass --default-namespace", guess, appsLike(len(guessed))))
	}
	l.services.Add(cmp.Or(l.options.DefaultNamespace, guess), services...)
	l.Errors = slices.Concat(l.Errors, r.Errors, l.checkPorts(l.services, r.apps))
	l.operators = r
	l.addWarnings(r)
}

func (l *load) buildPolicies(all []*manifest.Policy, fromCluster []filters.Policy) {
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
	l.result.Policies, err = filters.New(append(valid, fromCluster...)...)
	l.Errors = append(l.Errors, Problems(err)...)
}

func (l *load) finish(units []*unit, peersAsked bool) {
	c, problems := l.resolveConflicts(units)
	for _, u := range units {
		l.result.HeldBack = append(l.result.HeldBack, inFileOrder(u.why)...)
		if u.why != nil && u.object == nil && u.peer == nil { // a Source
			l.result.ofFiles.Insert(u.why...).Insert(slices.DeleteFunc(slices.Clone(l.result.Withheld), func(p catalog.Problem) bool { return p.Object != u.key })...)
		}
	}
	if l.Errors = inFileOrder(append(l.Errors, problems...)); l.Errors == nil {
		if l.skipped > 0 && len(c.Offerings()) == 0 {
			l.Warnings.Addf(catalog.Origin{}, "", "every app was skipped, because none is for the environment %q; check --environment", l.env.Name)
		}
		l.result.Catalog = c
		l.concludePeers(c, units, peersAsked)
		l.warnOfBrowserLogins(c)
		// A failed load gives no outcomes, because an object may then have neither an app nor an error.
		for _, u := range units {
			if u.object != nil {
				l.result.Outcomes[u.object.UID] = l.outcome(u, c)
			}
		}
		l.warnOfNames(c, peersAsked)
		l.Warnings = slices.Concat(l.Warnings, l.locate(render.NameClashes(c)), l.locate(c.ExposedPaths()), l.portWarnings(units))
	}
	l.result.base.warnings, l.result.base.notices = l.Warnings, inFileOrder(l.Notices)
	l.result = l.result.withNamespaces(filters.Namespaces{})
}

// locate moves the catalog's problems from an app's first line to their field's.
func (l *load) locate(problems catalog.Problems) catalog.Problems {
	for i, p := range problems {
		if o, found := l.declared[p.Origin]; found {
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
