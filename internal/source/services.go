package source

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

const serviceKind = "Service"

// joinServices makes one app of the Services that name it in one namespace. It has
// the labels and description of the oldest, and the narrowest of their scopes. It is
// isolated if any of them asks, and on the gateway by the oldest that has a hostname.
//
// Services that may be published are joined apart from those that may not, so that
// no namespace can add a plan to a published app, or take that app from its consumers.
func joinServices(entries []entry) []entry {
	type group struct {
		namespace, app string
		publishable    bool
	}
	var services []*entry
	for i := range entries {
		if isService(entries[i].app) {
			services = append(services, &entries[i])
		}
	}
	slices.SortStableFunc(services, func(a, b *entry) int { return cmp.Compare(a.precedence(), b.precedence()) })
	apps, declared := map[group]*entry{}, map[[3]string]*entry{}
	for _, e := range services {
		key, service := group{e.app.Namespace, e.app.Name, e.publishable()}, [3]string{e.app.Namespace, e.app.Name, e.serviceName()}
		switch earlier := declared[service]; {
		case earlier != nil && earlier.standsFor(*e):
			earlier.siblings, e.app = append(earlier.siblings, *e), nil
		case earlier != nil: // the catalog reports the conflict
		case apps[key] == nil:
			apps[key], declared[service] = e, e
		default:
			apps[key].join(*e)
			declared[service], e.app = apps[key], nil
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return e.app == nil })
}

// serviceName is "" for a Service with errors, which has no deployments.
func (e entry) serviceName() string {
	if len(e.offered.Deployments) == 0 {
		return ""
	}
	return e.offered.Deployments[0].Service
}

func (e entry) publishable() bool {
	return e.unit == nil || e.unit.publishesAll || slices.Contains(e.unit.publishes, e.app.Name)
}

// precedence says which counts of two declarations of one Service: one that may be
// published, and then the cluster's, which has the ports that calls really reach.
func (e entry) precedence() (order int) {
	if !e.publishable() {
		order = 2
	}
	if e.object() == nil {
		order++
	}
	return order
}

// standsFor reports whether an app takes the place of a second declaration of one of its
// Services. Two files that disagree are a conflict, since neither is known to be right.
func (e entry) standsFor(again entry) bool {
	return slices.ContainsFunc(append([]entry{e}, e.siblings...), func(part entry) bool {
		was := *part.offered
		was.Origin = again.app.Origin
		return part.serviceName() == again.serviceName() && ((part.object() == nil) != (again.object() == nil) || reflect.DeepEqual(&was, again.app))
	})
}

func (e *entry) join(other entry) {
	app := e.app
	if app == e.offered { // which its unit still needs
		app = new(*app)
		app.Deployments = slices.Clone(app.Deployments)
	}
	app.Deployments = append(app.Deployments, other.app.Deployments...)
	app.Isolate = app.Isolate || other.app.Isolate
	app.Routing = joinRouting(app.Routing, other.app.Routing)
	if other.private() || other.app.Scope == catalog.ScopeGranted && !e.private() {
		app.Scope = other.app.Scope
	}
	e.app, e.siblings = app, append(e.siblings, other)
}

// joinRouting checks tokens if either Service asks for that.
func joinRouting(older, newer *catalog.Routing) *catalog.Routing {
	if older == nil || newer == nil {
		return cmp.Or(older, newer)
	}
	joined := *older
	joined.EnforceAtGateway = older.EnforceAtGateway || newer.EnforceAtGateway
	return &joined
}

// ignoredHostnames finds the Services whose app is on the gateway by an older one.
func (l *load) ignoredHostnames(entries []entry) (warnings catalog.Problems) {
	for _, e := range entries {
		for _, sibling := range e.siblings {
			if own, used := sibling.app.Routing, e.app.Routing; own != nil && used != nil && own.Deployment != used.Deployment {
				warnings.Addf(sibling.app.Origin, "spec.routing.hostname",
					"is ignored, because an app's routes lead to one Service, and the older %s has a hostname too; remove one of the two", used.Deployment)
			}
		}
	}
	return l.locate(warnings)
}

// checkPorts finds the routes whose Service lacks their port.
func (l *load) checkPorts(services manifest.Services, apps []catalog.App) (problems catalog.Problems) {
	for i := range apps {
		problems = append(problems, services.Check(&apps[i])...)
	}
	return l.locate(problems)
}

// servicesWith gives the operator's Services, and those that each of the units
// has in its own namespace.
func (l *load) servicesWith(units ...*unit) manifest.Services {
	if !slices.ContainsFunc(units, func(u *unit) bool { return u.services != nil }) {
		return l.services
	}
	all := maps.Clone(l.services)
	for _, u := range units {
		for _, s := range u.services {
			if s.Namespace == "" || s.Namespace == u.namespace {
				all.Add(u.namespace, s)
			}
		}
	}
	return all
}

// portWarnings checks the apps in service against every Source's Services. As
// errors, these would let one team's file break an app that is not theirs.
func (l *load) portWarnings(units []*unit) (warnings catalog.Problems) {
	units = slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.held() })
	all := l.servicesWith(units...)
	l.result.Services = all
	check := func(apps []catalog.App) {
		warnings = append(warnings, l.checkPorts(all, apps)...)
		for i := range apps {
			warnings = append(warnings, l.locate(all.CheckHeadless(&apps[i]))...)
		}
	}
	check(l.operators.apps)
	for _, u := range units {
		check(u.offer.apps)
	}
	return warnings
}
