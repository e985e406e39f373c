package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/query"
)

// An app is the shared offering and the private copies of one name, with their
// consumers.
type app struct {
	Name   string
	Shared *catalog.Offering   // nil if there are only private copies, or nothing
	Copies []*catalog.Offering // of single namespaces
	Use    query.Use
}

// apps lists by name every app that exists, is used, or that a manifest needs.
func (r request) apps(uses map[string]query.Use) []*app {
	byName := map[string]*app{}
	named := func(name string) *app {
		if byName[name] == nil {
			byName[name] = &app{Name: name, Use: uses[name]}
		}
		return byName[name]
	}
	for name := range uses {
		named(name)
	}
	for _, o := range r.Catalog.Offerings() {
		if a := named(o.Name); query.KindOf(o) == query.PrivateApp {
			a.Copies = append(a.Copies, o)
		} else {
			a.Shared = o
		}
		for _, declared := range declarations(o) {
			for _, needed := range slices.Concat(declared.Dependencies, declared.OptionalDependencies) {
				named(needed)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *app) int { return cmp.Compare(a.Name, b.Name) })
}

// Offering is the one that stands for the name, or nil for a missing app.
func (a *app) Offering() *catalog.Offering {
	if a.Shared == nil && len(a.Copies) > 0 {
		return a.Copies[0]
	}
	return a.Shared
}

// Kind says where the app runs.
func (a *app) Kind() query.NodeKind {
	if o := a.Offering(); o != nil {
		return query.KindOf(o)
	}
	return query.MissingApp
}

// declarations lists the offerings' apps, each local one before its remote one.
func declarations(offerings ...*catalog.Offering) (all []*catalog.App) {
	for _, o := range offerings {
		if o != nil {
			all = append(all, o.Local, o.Remote)
		}
	}
	return slices.DeleteFunc(all, func(declared *catalog.App) bool { return declared == nil })
}

func (a *app) subject() subject {
	s := subject{name: a.Name}
	for _, declared := range append(declarations(a.Shared), declarations(a.Copies...)...) {
		s.text = append(s.text, declared.Namespace, declared.Description)
		for key, value := range declared.Labels {
			s.text, s.labels = append(s.text, key, value), append(s.labels, key+"="+value)
		}
	}
	return s
}

type appsPage struct {
	Search string
	Table  table[*app]
	Away   error // of the store; the page then has only what the manifests say

	Apps, Dependencies, Moves int
	Health                    query.Health
}

func loadApps(r request) (any, error) {
	page := appsPage{Search: r.param("q")}
	uses, err := r.Uses(r.Context(), "")
	if page.Away = err; err == nil {
		page.Health, page.Away = r.Health(r.Context())
	}
	all := r.apps(uses)
	for _, a := range all {
		page.Dependencies += a.Use.Instances
		if a.Kind() != query.MissingApp {
			page.Apps++
		}
		if a.Shared != nil && r.IsMoving(a.Shared) {
			page.Moves++
		}
	}
	page.Table, err = paged(r, find(page.Search, all, (*app).subject))
	return page, err
}
