package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// placeDependencies gives each Dependency in the files its namespace. What is wrong
// with one stays in its own Findings, since it is no part of the catalog.
func (l *load) placeDependencies(r *Files) (placed []*manifest.Dependency) {
	warned := false
	for _, d := range r.own.Dependencies {
		namespace := cmp.Or(d.Namespace, l.options.DefaultNamespace)
		d = inNamespace(d, cmp.Or(namespace, l.guessNamespace()))
		if namespace == "" && !warned {
			d.Warnings = append(d.Warnings, d.Problemf("metadata.namespace",
				"is not set, so %q is a guess for each Dependency without one; pass --default-namespace", d.Namespace))
			warned = true
		}
		placed = append(placed, d)
	}
	for _, u := range r.teams {
		for _, written := range u.dependencies {
			d := inNamespace(written, u.namespace)
			u.checkNamespace(d.Object, written.Namespace, &d.Findings)
			placed = append(placed, d)
		}
	}
	return placed
}

// warnOfBrowserLogins finds each Dependency that would be told to bring a token
// to a gateway that takes none.
func (l *load) warnOfBrowserLogins(c *catalog.Catalog) {
	for _, d := range l.result.Dependencies {
		o := c.Offering(d.Namespace, d.Spec.App)
		if o == nil || o.IsBundle() || !strings.HasSuffix(d.Spec.Plan, string(catalog.Gateway)) {
			continue
		}
		app := o.AppFor(catalog.Consumer{Namespace: d.Namespace, Name: d.Spec.Consumer})
		declared, found := l.declared[app.Origin]
		isPublic := func(r catalog.Route) bool { return r.Path == d.Spec.Route }
		if found && declared.BrowserLogin && app.Routing != nil && !slices.ContainsFunc(app.Routing.PublicRoutes, isPublic) {
			d.Warnings = append(d.Warnings, d.Problemf("spec.plan", "%s", manifest.BrowserLoginAdvice))
		}
	}
}

// inNamespace makes a copy, because the next load may use the same reading.
func inNamespace(d *manifest.Dependency, namespace string) *manifest.Dependency {
	object := *d.Object
	object.Errors, object.Warnings = slices.Clone(d.Errors), slices.Clone(d.Warnings)
	return &manifest.Dependency{Object: &object, Namespace: namespace, Spec: d.Spec}
}
