package source

import (
	"fmt"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// A unit is some apps that are not the operator's. They enter the catalog
// together or not at all, and their errors hold back nothing else.
type unit struct {
	id       string  // the same from one load to the next
	key      string  // for people
	object   *Object // nil for a Source
	apps     []*manifest.App
	services []manifest.Service
	manifest.Findings

	// The operator's terms, which today's apps and the last good ones both meet.
	namespace    string
	publishes    []string
	publishesAll bool
	granted      bool // what it publishes needs a grant

	// What becomes of it in this load.
	offer      batch
	held       bool
	conflicted bool // with another app, though good on its own
	why        catalog.Problems
	fellBack   bool // offer is its last good version
	dropped    map[*catalog.App]bool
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
	case !u.publishesAll && !published[app.Name] || app.Scope == catalog.ScopeNamespace:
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

func (l *load) resolve(apps []*manifest.App, owner string, place func(*manifest.App, *manifest.Findings) string) (r batch) {
	for _, a := range apps {
		if notice, skipped := a.Skipped(l.env); skipped {
			r.Notices = append(r.Notices, notice)
			r.skipped++
			continue
		}
		app, found := a.Resolve(l.env, place(a, &r.Findings))
		if r.Add(found); app != nil {
			// An origin must lead to one app, and two Sources may read one folder.
			if other, taken := l.objects[app.Origin]; taken && other.owner != owner {
				app.Origin.Object += " in " + owner
			}
			r.apps = append(r.apps, *app)
			l.objects[app.Origin] = declaration{a.Object, owner}
		}
	}
	return r
}

// judge resolves one version of a unit on today's terms.
func (l *load) judge(u *unit, apps []*manifest.App) batch {
	r := l.resolve(apps, u.key, u.place)
	published := map[string]bool{}
	for _, name := range u.publishes {
		published[name] = true
	}
	for i := range r.apps {
		r.apps[i].Scope = u.scope(&r.apps[i], published)
	}
	return r
}

// propose offers today's version of a unit, unless that has errors of its own.
func (l *load) propose(u *unit) {
	u.offer = l.judge(u, u.apps)
	u.offer.Errors = append(u.offer.Errors, l.checkPorts(l.servicesWith(u), u.offer.apps)...)
	if u.offer.Add(u.Findings); u.offer.Errors != nil {
		l.holdBack(u, u.offer.Errors)
	}
}

// holdBack offers a unit's last good version instead.
func (l *load) holdBack(u *unit, why catalog.Problems) {
	u.held, u.why, u.offer = true, why, batch{}
	if apps, found := l.last.units[u.id]; found {
		if last := l.judge(u, apps); last.Errors == nil {
			u.offer, u.fellBack = last, true
		}
	}
}

// drop leaves out one app of a last good version, which no longer fits.
func (u *unit) drop(app *catalog.App) {
	if u.dropped == nil {
		u.dropped = map[*catalog.App]bool{}
	}
	u.dropped[app] = true
}

// settle records what became of a unit. It returns the names that the unit
// publishes and, being held back, has no app for.
func (l *load) settle(u *unit) (withheld []string) {
	l.note(u.offer)
	if !u.held {
		l.next.units[u.id] = u.apps
		return nil
	}
	if apps, found := l.last.units[u.id]; found {
		l.next.units[u.id] = apps
	}
	if !u.fellBack {
		l.Notices.Addf(catalog.Origin{Object: u.key}, "", "held back: it has no good version, so it offers nothing")
		return u.publishes
	}
	l.Notices.Addf(catalog.Origin{Object: u.key}, "", "held back: its last good version stays in service")
	for app := range u.dropped {
		// An object's name is not its own for good: an older one may have it now.
		if app.Scope != catalog.ScopeNamespace && u.object == nil {
			withheld = append(withheld, app.Name)
		}
	}
	return withheld
}

func (l *load) note(r batch) {
	l.Add(manifest.Findings{Warnings: r.Warnings, Notices: r.Notices})
	l.skipped += r.skipped
}

func appsLike(count int) string {
	if count == 1 {
		return "this app"
	}
	return fmt.Sprintf("%d apps, this among them", count)
}
