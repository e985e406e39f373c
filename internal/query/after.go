package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/names"
)

// A deletion compares a moving app before and after its local App is deleted. From then
// on, policies read the remote App's scope and labels. Each catalog holds only this app.
type deletion struct {
	app           string
	before, after *catalog.Catalog
}

// deletionOf returns nil if every policy treats the local and the remote App alike.
func (p Platform) deletionOf(o *catalog.Offering) (*deletion, error) {
	alone := o.Remote
	if peer := p.Peers.Importing(o.Name); peer != nil {
		alone = peer.Imported[o.Name]
	}
	if alone == nil {
		return nil, nil
	}
	alike := alone.Paid == o.Local.Paid && maps.Equal(alone.Labels, o.Local.Labels)
	if alone.Scope == o.Local.Scope && (alike || !slices.ContainsFunc(p.Policies.All(), mayReadMoreThanNames)) {
		return nil, nil
	}
	before, errBefore := catalog.New(catalog.Config{Seed: p.Catalog.Seed(), Apps: []catalog.App{*o.Local, *o.Remote}})
	after, errAfter := catalog.New(catalog.Config{Seed: p.Catalog.Seed(), Apps: []catalog.App{*alone}})
	return &deletion{o.Name, before, after}, cmp.Or(errBefore, errAfter)
}

func mayReadMoreThanNames(p filters.Policy) bool {
	return p.Unreadable || slices.ContainsFunc(slices.Concat(p.Whitelist, p.Blacklist, p.Grant), func(e filters.Entry) bool {
		return e.Labels != "" || e.ServicePlan != nil
	})
}

func (d *deletion) views(policies filters.Policies, base, namespace string) (before, after filters.View) {
	view := func(c *catalog.Catalog) filters.View {
		return (&lifecycle.Snapshot{Catalog: c, Policies: policies}).View(base, namespace)
	}
	return view(d.before), view(d.after)
}

func (d *deletion) decide(view filters.View, plan string) filters.Decision {
	p, _ := view.Offering(d.app).Plan(plan)
	return view.Decide(p)
}

// loss says why a consumer would lose a plan that it uses, if it would.
func (d *deletion) loss(policies filters.Policies, consumer Dependency) string {
	if d == nil {
		return ""
	}
	before, after := d.views(policies, consumer.key().Base, consumer.Namespace)
	for _, e := range d.after.Offering("", d.app).Remote.Endpoints() {
		uses := consumer.uses(e)
		if then := d.decide(after, e.Plan); uses && !then.Allowed() && d.decide(before, e.Plan).Allowed() {
			return fmt.Sprintf("once the local app is deleted, %s/%s is hidden: %s", d.app, e.Plan, then.Reason())
		}
	}
	return ""
}

// gainers names those who would see a plan that is hidden from them today.
func (d *deletion) gainers(audiences func() ([]audience, error)) (who []string, _ error) {
	if d == nil {
		return nil, nil
	}
	everyone, err := audiences()
	if err != nil {
		return nil, err
	}
	gains := map[string]bool{}
	for _, a := range everyone {
		before, after := d.views(a.policies, a.namespace, a.namespace)
		if err := before.Err(); err != nil {
			return nil, err
		}
		key := before.Key()
		if _, known := gains[key]; !known {
			gains[key] = slices.ContainsFunc(after.Offering(d.app).Plans, func(p catalog.Plan) bool {
				return after.Decide(p).Allowed() && !d.decide(before, p.Name).Allowed()
			})
		}
		if gains[key] {
			who = append(who, a.name)
		}
	}
	return who, nil
}

// An audience is some callers whom the policies treat alike.
type audience struct {
	name      string
	namespace string // one of them
	policies  filters.Policies
}

// audiencesOf covers the shared catalog, each namespace with known labels, and every
// other name that a namespace could have.
func audiencesOf(policies filters.Policies) ([]audience, error) {
	all, known := []audience{{"the shared catalog", "", policies}}, policies.Namespaces()
	for _, namespace := range slices.Sorted(maps.Keys(known.Labels)) {
		all = append(all, audience{namespace, namespace, policies})
	}
	var patterns []string
	for _, p := range policies.All() {
		patterns = append(patterns, p.Namespaces...)
	}
	classes, err := names.Classes(patterns)
	if err != nil {
		return nil, err
	}
	unlabelled := policies.WithNamespaces(filters.Namespaces{Unread: known.Unread})
	for _, c := range classes[1:] {
		_, isKnown := known.Labels[c.Example]
		switch {
		case c.Patterns == nil:
			all = append(all, audience{"namespaces that no policy names", c.Example, unlabelled})
		case !slices.Contains(c.Patterns, c.Example):
			all = append(all, audience{"namespaces that match " + strings.Join(c.Patterns, " and "), c.Example, unlabelled})
		case !isKnown:
			all = append(all, audience{c.Example, c.Example, unlabelled})
		}
	}
	return all, nil
}
