package source

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/peers"
)

// A unit is the apps of one Source, of one object in the cluster, or one import. They enter
// the catalog together or not at all, and their errors hold back nothing else.
type unit struct {
	id       string      // the same from one load to the next
	key      string      // its name in messages
	object   *Object     // nil for a Source or an import
	peer     *peers.Peer // of an import
	version  *version
	apps     []*manifest.App
	services []manifest.Service
	manifest.Findings

	dependencies []*manifest.Dependency // their errors don't hold back the unit, nor the unit's them

	// What the operator allows it. This applies to its last good apps too.
	namespace    string
	publishes    []string
	publishesAll bool
	granted      bool // what it publishes needs a grant
	quota        *quota

	// What becomes of it in this load.
	offer      batch                 // the apps that it puts in the catalog
	state      State                 // which of its versions those come from
	conflicted bool                  // with another app, though good on its own
	why        catalog.Problems      // the errors for which it is held back
	dropped    map[*catalog.App]bool // the apps of a last good version that now conflict with others
}

// held reports whether the unit's current version is held back.
func (u *unit) held() bool { return u.state != Current }

// place keeps an app in the unit's namespace.
func (u *unit) place(a *manifest.App, found *manifest.Findings) string {
	u.checkNamespace(a.Object, a.Declared.Namespace, found)
	return u.namespace
}

func (u *unit) checkNamespace(o *manifest.Object, written string, found *manifest.Findings) {
	if written != "" && written != u.namespace {
		found.Errors = append(found.Errors, o.Problemf("metadata.namespace",
			"is %.100q, but all in %s lives in %q; remove the field", written, u.key, u.namespace))
	}
}

// scope narrows what an app asks for to what the unit may have.
func (u *unit) scope(app *catalog.App, published sets.Set[string]) catalog.Scope {
	switch {
	case !u.publishesAll && !published.Has(app.Name) || app.Scope == catalog.ScopeNamespace:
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

func (l *load) resolve(apps []*manifest.App, owner *unit, place func(*manifest.App, *manifest.Findings) string) (r batch) {
	r.apps = make([]catalog.App, 0, len(apps))
	for _, a := range apps {
		if notice, skipped := a.Skipped(l.env); skipped {
			r.Notices = append(r.Notices, notice)
			r.skipped++
			continue
		}
		app, found := a.Resolve(l.env, place(a, &r.Findings))
		if r.Add(found); app != nil {
			// An origin must lead to one app, and two Sources may read one folder.
			if other, taken := l.declared[app.Origin]; taken && other.owner.key != owner.key {
				app.Origin.Object += " in " + owner.key
			}
			r.apps = append(r.apps, *app)
			l.declared[app.Origin] = declaration{a, owner}
		}
	}
	return r
}

// resolveUnit gives one version of a unit's apps the namespace and scope that the
// operator allows now.
func (l *load) resolveUnit(u *unit, apps []*manifest.App) (r batch) {
	panicked := catch(catalog.Origin{Object: u.key}, func() { r = l.resolve(apps, u, u.place) })
	r.Errors = append(r.Errors, panicked...)
	published := sets.New(u.publishes...)
	for i := range r.apps {
		if u.peer != nil && r.Errors == nil {
			r.Errors = u.admitImport(&r.apps[i])
		}
		r.apps[i].Scope = u.scope(&r.apps[i], published)
	}
	return r
}

// check takes a unit's current version, or holds it back if that has errors of its own.
func (l *load) check(u *unit) {
	u.state = Current
	u.offer = l.resolveUnit(u, u.apps)
	u.offer.Errors = append(u.offer.Errors, l.checkPorts(l.servicesWith(u), u.offer.apps)...)
	if u.offer.Add(u.Findings); u.offer.Errors == nil {
		u.offer.Errors = catch(catalog.Origin{Object: u.key}, func() { l.next[u.id] = note{Good: u.version.kept()} })
	}
	if u.offer.Errors != nil {
		l.holdBack(u, u.offer.Errors)
	}
}

func (l *load) addWarnings(r batch) {
	l.Add(manifest.Findings{Warnings: r.Warnings, Notices: r.Notices})
	l.skipped += r.skipped
}

func appsLike(count int) string {
	if count == 1 {
		return "this app"
	}
	return fmt.Sprintf("%d apps, this among them", count)
}
