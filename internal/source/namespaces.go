package source

import (
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/manifest"
)

// unlabelled is what withNamespaces starts from, however often it is called.
type unlabelled struct {
	inFiles           map[string]map[string]string
	policies          map[catalog.Origin]*manifest.Policy // those in files
	warnings, notices catalog.Problems
}

// withNamespaces gives a load's policies the cluster's namespaces, beside those
// that only the files have. It reads no manifest.
func (r Result) withNamespaces(cluster filters.Namespaces) Result {
	all := cluster
	if len(r.base.inFiles) > 0 {
		all.Labels = maps.Clone(r.base.inFiles)
		maps.Copy(all.Labels, cluster.Labels)
	}
	r.Policies = r.Policies.WithNamespaces(all)

	warnings := r.Policies.NamespaceWarnings()
	for i, w := range warnings {
		if p := r.base.policies[w.Origin]; p != nil {
			warnings[i] = p.Locate(w)
		}
	}
	r.Warnings, r.Notices = inFileOrder(slices.Concat(r.base.warnings, warnings)), slices.Clip(r.base.notices)
	if len(all.Labels) == 0 && !all.Unread && hasSelector(r.Policies) {
		r.Notices.Addf(catalog.Origin{}, "", "no namespace is known, so each namespaceSelector's whitelist and blacklist apply to all, "+
			"and its grant to none; add Namespace manifests, or pass --kubernetes")
	}
	return r
}

// Unread has a problem while some selector waits for the cluster's namespaces.
func (r Result) Unread() (problems catalog.Problems) {
	if r.Policies.Namespaces().Unread {
		problems.Addf(catalog.Origin{}, "", "%v, so those that a namespaceSelector may cover have no catalog; "+
			"grant get, list and watch on namespaces, as the chart does", filters.ErrUnread)
	}
	return problems
}

func hasSelector(policies filters.Policies) bool {
	return slices.ContainsFunc(policies.All(), func(p filters.Policy) bool { return p.NamespaceSelector != nil })
}

// addNamespaces takes labels from the operator's files alone: a team could
// otherwise give itself any grant. A namespace whose labels are in doubt stays unknown.
func (l *load) addNamespaces(r *Files) {
	var found manifest.Findings
	first, doubted := map[string]*manifest.Namespace{}, map[string]bool{}
	for _, ns := range r.own.Namespaces {
		problems := ns.Errors
		if other := first[ns.Name]; other == nil {
			first[ns.Name] = ns
		} else if problems == nil {
			problems = ns.CheckAgainst(other)
		}
		for _, p := range problems {
			p.Message += " (so the files give this namespace no labels)"
			found.Warnings, doubted[ns.Name] = append(found.Warnings, p), true
		}
	}
	for _, u := range r.teams {
		if ignored := u.version.set().Namespaces; len(ignored) > 0 {
			found.Notices.Addf(ignored[0].Origin, "", "is ignored, like every Namespace in %s; only the operator's files give labels", u.key)
		}
	}
	if hasSelector(l.result.Policies) {
		l.Add(found)
	}

	l.result.base.inFiles = make(map[string]map[string]string, len(first))
	for name, ns := range first {
		if !doubted[name] {
			l.result.base.inFiles[name] = ns.Labels
		}
	}
	l.result.base.policies = make(map[catalog.Origin]*manifest.Policy, len(r.own.Policies))
	for _, p := range r.own.Policies {
		l.result.base.policies[p.Origin] = p
	}
}
