// Package diff says what a change of manifests or policies would do: which
// namespaces gain or lose which plans, which endpoints and rendered objects
// change, and which consumers are affected. It decides with the same code as the broker.
package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

// A Side is the platform before or after the change.
type Side struct {
	snapshot *lifecycle.Snapshot
	declared map[store.Key]lifecycle.Declaration // the Dependencies in its files
	offers   map[string]*peers.Offer
}

// NewSide takes a snapshot, the Dependencies in its files, and the peers' offers that it was loaded with.
func NewSide(snapshot *lifecycle.Snapshot, dependencies []*manifest.Dependency, offers map[string]*peers.Offer) Side {
	s := Side{snapshot, map[store.Key]lifecycle.Declaration{}, offers}
	for _, d := range dependencies {
		declaration := query.DeclarationOf(d)
		s.declared[declaration.Ref().Key] = declaration
	}
	return s
}

// A Report lists each change once, with the namespaces that it affects.
type Report struct {
	Exposed   []Section `json:"exposed"`
	Withdrawn []Section `json:"withdrawn"`
	Changed   []Section `json:"changed"`
	Hits      []Hit     `json:"hits,omitzero"` // nil unless a broker was asked
	// Dependencies are those in the files that are hit, and are not among Hits.
	Dependencies []Hit `json:"dependencies,omitempty"`
	// Declared are the apps whose manifests name an app that is hit, and are in neither list.
	Declared []Declared   `json:"declared,omitempty"`
	Rendered []Rendered   `json:"rendered,omitempty"`
	Peers    []PeerChange `json:"peers,omitempty"`
	LeftOut  []LeftOut    `json:"left_out,omitempty"`
	// LosesAuthentication says that some change has that mark.
	LosesAuthentication bool `json:"loses_authentication,omitempty"`
}

// Empty reports whether the change makes no difference to anyone.
func (r Report) Empty() bool {
	return len(r.Exposed)+len(r.Withdrawn)+len(r.Changed)+len(r.Hits)+len(r.Dependencies)+len(r.Declared)+len(r.Rendered)+len(r.Peers) == 0
}

// A Section is the changes that reach exactly the same callers.
type Section struct {
	Shared     bool   `json:"shared"` // the shared catalog is among them
	Namespaces []Term `json:"namespaces"`
	Plans      []Plan `json:"plans"`
}

// A Plan is one that was gained, lost or changed.
type Plan struct {
	App  string `json:"app"`
	Plan string `json:"plan"`
	// SharedURL says that this holds only for requests on /, where a namespace's
	// own copy does not take the app's place.
	SharedURL bool `json:"shared_url,omitempty"`

	URIs []string `json:"uris,omitempty"` // of a gained or lost plan; two during a move

	Consumers *Consumers `json:"consumers,omitempty"` // nil for all
	Changes   []Change   `json:"changes,omitempty"`
}

// Consumers are those, in a section's namespaces, whom a change is limited to.
type Consumers struct {
	Unnamed bool   `json:"unnamed"` // those that pass no consumer parameter
	Named   []Term `json:"named"`
}

type kind int

const (
	exposed kind = iota
	withdrawn
	changed
)

// A finding is one change. Equal ones are the same pointer.
type finding struct {
	kind kind
	Plan
	classes []int // of the namespaces that it reaches
}

type comparison struct {
	from, to   Side
	candidates *candidates
	findings   map[string]*finding
	known      map[question][]*finding
}

// Compare works out what differs between two sides, for every namespace that
// there could be.
func Compare(from, to Side) (Report, error) {
	c := comparison{from, to, newCandidates(from, to), map[string]*finding{}, map[question][]*finding{}}
	namespaces, err := namespacesOf(from, to)
	if err != nil {
		return Report{}, err
	}
	byLists := map[string][]*finding{}
	for i, class := range namespaces {
		found, known := byLists[class.lists]
		if !known {
			if found, err = c.in(class.example); err != nil {
				return Report{}, err
			}
			byLists[class.lists] = found
		}
		for _, f := range found {
			f.classes = append(f.classes, i)
		}
	}
	r := Report{
		Exposed: c.sections(exposed, namespaces), Withdrawn: c.sections(withdrawn, namespaces), Changed: c.sections(changed, namespaces),
		Dependencies: dependencyHits(from, to), Rendered: renderedChanges(from, to),
	}
	r.Declared = withoutHits(declaredConsumers(from, to), r.Dependencies)
	r.Peers, r.LeftOut = comparePeers(from, to)
	r.markLoss()
	return r, nil
}

// namespacesOf has a class of its own for each namespace whose labels a selector can read.
func namespacesOf(sides ...Side) (partition, error) {
	var lists [][]string
	known := map[string]bool{}
	for _, s := range sides {
		lists = append(lists, s.namespaceLists()...)
		for name := range s.snapshot.Policies.Namespaces().Labels {
			lists, known[name] = append(lists, []string{name}), true
		}
	}
	classes, err := newPartition(slices.Concat(lists...))
	if err != nil {
		return nil, fmt.Errorf("namespaces: %w", err)
	}
	listsWith := map[string][]int{}
	for i, list := range lists {
		for _, pattern := range list {
			listsWith[pattern] = append(listsWith[pattern], i)
		}
	}
	for i := 1; i < len(classes); i++ {
		var matched []int
		for _, pattern := range classes[i].patterns {
			matched = append(matched, listsWith[pattern]...)
		}
		slices.Sort(matched)
		classes[i].known, classes[i].lists = known[classes[i].example], fmt.Sprint(slices.Compact(matched))
	}
	return classes, nil
}

// namespaceLists has every namespace name or pattern that the side mentions, with
// those of one policy together.
func (s Side) namespaceLists() (lists [][]string) {
	for _, p := range s.snapshot.Policies.All() {
		lists = append(lists, p.Namespaces)
	}
	for _, o := range s.snapshot.Catalog.Offerings() {
		if isPrivate(o) {
			lists = append(lists, []string{o.App().Namespace})
		}
		for namespace := range serves(o) {
			lists = append(lists, []string{namespace})
		}
	}
	return lists
}

func isPrivate(o *catalog.Offering) bool { return query.SideOf(o.App()) == query.Private }

// in finds what changes for one namespace, or with "" for the shared catalog.
func (c *comparison) in(namespace string) (found []*finding, err error) {
	views := func(base string) [2]filters.View {
		return [2]filters.View{c.from.snapshot.View(base, namespace), c.to.snapshot.View(base, namespace)}
	}
	own := views(namespace)
	if err := cmp.Or(own[0].Err(), own[1].Err()); err != nil {
		return nil, err
	}
	apps, err := c.candidates.in(namespace, own)
	if err != nil {
		return nil, err
	}
	if found, err = c.apps(own, namespace, apps); err != nil {
		return nil, err
	}
	if c.candidates.private[namespace] == nil {
		return found, nil
	}
	onShared, err := c.apps(views(""), namespace, c.candidates.private[namespace])
	for _, f := range onShared {
		if !slices.Contains(found, f) {
			plan := f.Plan
			plan.SharedURL = true
			found = append(found, c.intern(f.kind, plan))
		}
	}
	return found, err
}

func (c *comparison) apps(views [2]filters.View, namespace string, apps []string) (found []*finding, err error) {
	for _, app := range apps {
		more, err := c.app(views, namespace, app)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	// The bundle is visible when any app is. Checking that can mean a look at every
	// app, so it is done only when an app appears or disappears.
	if !slices.Contains(apps, catalog.BundleName) && slices.ContainsFunc(found, func(f *finding) bool { return f.kind != changed }) {
		more, err := c.app(views, namespace, catalog.BundleName)
		return append(found, more...), err
	}
	return found, nil
}

// app finds what changes about one app between two views.
func (c *comparison) app(views [2]filters.View, namespace, name string) (found []*finding, err error) {
	before, after := views[0].Offering(name), views[1].Offering(name)
	had, has := visible(views[0], before), visible(views[1], after)
	for _, plan := range union(had, has) {
		q := question{plan: plan}
		if slices.Contains(had, plan) {
			q.before, q.servedBefore = before, served(before, namespace)
		}
		if slices.Contains(has, plan) {
			q.after, q.servedAfter = after, served(after, namespace)
		}
		answer, known := c.known[q]
		if !known {
			if answer, err = c.answer(q, namespace); err != nil {
				return nil, err
			}
			c.known[q] = answer
		}
		found = append(found, answer...)
	}
	return found, nil
}

func visible(view filters.View, o *catalog.Offering) (plans []string) {
	if o == nil {
		return nil
	}
	for _, p := range o.Plans {
		if view.Decide(p).Allowed() {
			plans = append(plans, p.Name)
		}
	}
	return plans
}

func (c *comparison) intern(k kind, p Plan) *finding {
	key := fmt.Sprintln(k, p.App, p.Plan, p.SharedURL, p.URIs, p.Consumers, p.Changes) // sorts by app and plan
	if c.findings[key] == nil {
		c.findings[key] = &finding{kind: k, Plan: p}
	}
	return c.findings[key]
}

// sections groups the findings of one kind by whom they reach.
func (c *comparison) sections(k kind, namespaces partition) []Section {
	var found []*finding
	for _, key := range slices.Sorted(maps.Keys(c.findings)) {
		if f := c.findings[key]; f.kind == k && f.classes != nil {
			found = append(found, f)
		}
	}
	slices.SortStableFunc(found, func(a, b *finding) int { return slices.Compare(a.classes, b.classes) })

	sections := []Section{}
	for i, f := range found {
		if i == 0 || !slices.Equal(f.classes, found[i-1].classes) {
			shared, terms := namespaces.describe(f.classes)
			sections = append(sections, Section{Shared: shared, Namespaces: terms})
		}
		last := &sections[len(sections)-1]
		last.Plans = append(last.Plans, f.Plan)
	}
	return sections
}

// union is sorted.
func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
