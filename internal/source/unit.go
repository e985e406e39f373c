package source

import (
	"fmt"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// A unit is some apps that are not the operator's. They enter the catalog
// together or not at all, and their errors hold back nothing else.
type unit struct {
	key  string // the same from one load to the next
	apps []*manifest.App
	manifest.Findings

	// The operator's terms, which today's apps and the last good ones both meet.
	namespace string
	publishes []string
	granted   bool // what it publishes needs a grant
}

// place keeps an app in the unit's namespace.
func (u *unit) place(a *manifest.App, found *manifest.Findings) string {
	if written := a.Namespace(); written != "" && written != u.namespace {
		found.Errors = append(found.Errors, a.Problemf("metadata.namespace",
			"is %.100q, but all in %s lives in %q; remove the field", written, u.key, u.namespace))
	}
	return u.namespace
}

// scope narrows what an app asks for to what the unit may have.
func (u *unit) scope(app *catalog.App, published map[string]bool) catalog.Scope {
	switch {
	case !published[app.Name] || app.Scope == catalog.ScopeNamespace:
		return catalog.ScopeNamespace
	case u.granted:
		return catalog.ScopeGranted
	}
	return app.Scope
}

// A batch is some apps, ready for the catalog.
type batch struct {
	apps    []catalog.App
	skipped int
	manifest.Findings
}

func (l *load) resolve(apps []*manifest.App, place func(*manifest.App, *manifest.Findings) string) (r batch) {
	for _, a := range apps {
		if notice, skipped := a.Skipped(l.env); skipped {
			r.Notices = append(r.Notices, notice)
			r.skipped++
			continue
		}
		app, found := a.Resolve(l.env, place(a, &r.Findings))
		if r.Add(found); app != nil {
			r.apps = append(r.apps, *app)
			l.objects[app.Origin] = a.Object
		}
	}
	return r
}

func (l *load) add(r batch) {
	l.Add(manifest.Findings{Warnings: r.Warnings, Notices: r.Notices})
	l.skipped += r.skipped
	for _, app := range r.apps {
		at := claim{name: app.Name}
		if app.Scope == catalog.ScopeNamespace {
			at.owner = app.Namespace
		}
		l.claims[at] = append(l.claims[at], len(l.apps))
		l.apps = append(l.apps, app)
	}
}

// A claim is a name among the shared apps, or among one namespace's own.
type claim struct{ owner, name string }

// clashes asks the catalog whether apps can join those already added. It shows
// it only their namesakes, so that many units stay cheap.
func (l *load) clashes(apps []catalog.App) catalog.Problems {
	indexes := map[int]bool{}
	for _, app := range apps {
		for _, i := range slices.Concat(l.claims[claim{"", app.Name}], l.claims[claim{app.Namespace, app.Name}]) {
			indexes[i] = true
		}
	}
	var rivals []catalog.App
	for _, i := range slices.Sorted(maps.Keys(indexes)) {
		rivals = append(rivals, l.apps[i])
	}
	if len(conflicts(rivals)) > 0 {
		return nil // the operator's own clash, which fails the whole load
	}
	return l.locate(conflicts(append(rivals, apps...)))
}

func conflicts(apps []catalog.App) catalog.Problems {
	_, err := catalog.New(catalog.Config{Apps: apps})
	return asProblems(err)
}

// judge resolves one version of a unit on today's terms.
func (l *load) judge(u *unit, apps []*manifest.App) batch {
	r := l.resolve(apps, u.place)
	published := map[string]bool{}
	for _, name := range u.publishes {
		published[name] = true
	}
	for i := range r.apps {
		r.apps[i].Scope = u.scope(&r.apps[i], published)
	}
	r.Errors = append(r.Errors, l.clashes(r.apps)...)
	return r
}

// addUnits returns the names published by the units that have no good version.
func (l *load) addUnits(units []*unit) (withheld map[string]bool) {
	withheld = map[string]bool{}
	for _, u := range units {
		today := l.judge(u, u.apps)
		if today.Add(u.Findings); today.Errors == nil {
			l.next.units[u.key] = u.apps
			l.add(today)
			continue
		}
		l.result.HeldBack = append(l.result.HeldBack, inFileOrder(today.Errors)...)
		if l.addLastGood(u) {
			continue
		}
		for _, name := range u.publishes {
			withheld[name] = true
		}
	}
	return withheld
}

func (l *load) addLastGood(u *unit) bool {
	outcome := "it has no good version, so it offers nothing"
	apps, usable := l.last.units[u.key]
	if usable {
		l.next.units[u.key] = apps
		r := l.judge(u, apps)
		if usable = r.Errors == nil; usable {
			l.add(r)
			outcome = "its last good version stays in service"
		}
	}
	l.Notices.Addf(catalog.Origin{Object: u.key}, "", "held back: %s", outcome)
	return usable
}

func appsLike(count int) string {
	if count == 1 {
		return "this app"
	}
	return fmt.Sprintf("%d apps, this among them", count)
}
