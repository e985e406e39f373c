package source

import (
	"cmp"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

const serviceKind = "Service"

// joinServices makes one app of the Services that name it in one namespace. It has
// the labels and description of the oldest, and the narrowest of their scopes. It is
// isolated if any of them asks, and on the gateway by the oldest that has a hostname.
func joinServices(entries []entry) []entry {
	joined := make([]entry, 0, len(entries))
	first := map[claim]int{}
	for _, e := range entries {
		if e.object() != nil && e.object().Kind == serviceKind {
			key := claim{Namespace: e.app.Namespace, Name: e.app.Name}
			if i, found := first[key]; found {
				app := joined[i].app
				if joined[i].siblings == nil {
					app = new(*app)
					app.Deployments = slices.Clone(app.Deployments)
				}
				app.Deployments = append(app.Deployments, e.app.Deployments...)
				app.Isolate = app.Isolate || e.app.Isolate
				app.Routing = joinRouting(app.Routing, e.app.Routing)
				if e.private() || e.app.Scope == catalog.ScopeGranted && !joined[i].private() {
					app.Scope = e.app.Scope
				}
				joined[i].app, joined[i].siblings = app, append(joined[i].siblings, e)
				continue
			}
			first[key] = len(joined)
		}
		joined = append(joined, e)
	}
	return joined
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
func (l *load) ignoredHostnames(units []*unit) (warnings catalog.Problems) {
	routed := map[claim]string{}
	for _, u := range units {
		if u.object == nil || u.object.Kind != serviceKind || len(u.offer.apps) == 0 || u.offer.apps[0].Routing == nil {
			continue
		}
		app := &u.offer.apps[0]
		key := claim{Namespace: app.Namespace, Name: app.Name}
		if older, found := routed[key]; found {
			warnings.Addf(app.Origin, "spec.routing.hostname", "is ignored, because an app's routes lead to one Service, and the older %s has a hostname too; remove one of the two", older)
		} else {
			routed[key] = u.object.Name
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
func (l *load) portWarnings(units []*unit) catalog.Problems {
	warnings := l.ignoredHostnames(units)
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
