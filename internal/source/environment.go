package source

import (
	"cmp"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// brokenApps are the operator's apps that the cluster's ClowdEnvironment, or the lack of
// one, leaves with errors. It has those errors by the app's name.
type brokenApps map[string]catalog.Problems

// addBrokenByCluster adds each app that an error of the load is about, if the cluster
// may be its cause. It reports whether any is new.
func (l *load) addBrokenByCluster(broken brokenApps, may func(name string) bool) (added bool) {
	type place struct{ file, object string }
	names := map[place]string{}
	for _, a := range l.needCluster {
		if broken[a.Declared.Name] == nil && may(a.Declared.Name) {
			names[place{a.Origin.File, a.Origin.Object}] = a.Declared.Name
		}
	}
	for _, p := range l.Errors {
		if name := cmp.Or(names[place{p.File, p.Object}], names[place{p.Other.File, p.Other.Object}]); name != "" {
			broken[name], added = append(broken[name], p), true
		}
	}
	return added
}

// withoutBroken leaves out the operator's apps that the cluster's ClowdEnvironment can't
// serve. Their names stay out of the catalog, so that no other app gets their consumers.
func (l *load) withoutBroken(apps []*manifest.App, broken brokenApps, envInFiles bool) []*manifest.App {
	for _, name := range slices.Sorted(maps.Keys(broken)) {
		l.result.HeldBack = append(l.result.HeldBack, broken[name]...)
		l.result.Withheld.Addf(catalog.Origin{Object: "The app " + name}, "", "it does not fit the cluster's ClowdEnvironment, so it is in no catalog")
	}
	return slices.DeleteFunc(slices.Clone(apps), func(a *manifest.App) bool {
		problem, left := a.Blocked(l.env)
		if left {
			l.result.HeldBack = append(l.result.HeldBack, problem)
		}
		takesItsNamespace := a.Declared.Namespace == "" && l.options.DefaultNamespace == "" && l.env.TargetNamespace != ""
		if !envInFiles && a.Errors == nil && (a.NeedsEnvironment() || takesItsNamespace) {
			l.needCluster = append(l.needCluster, a)
			left = left || broken[a.Declared.Name] != nil
		}
		if left && a.Declared.Scope != catalog.ScopeNamespace {
			l.brokenNames = append(l.brokenNames, a.Declared.Name)
		}
		return left
	})
}
