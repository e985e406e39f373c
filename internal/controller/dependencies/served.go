package dependencies

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

const maxNamed = 10

// servedBy says which apps a Secret has. It names only the namespace's own objects, and is "" if no app is known.
func servedBy(c *catalog.Catalog, namespace string, apps []store.Given, bundle bool) string {
	if len(apps) == 0 {
		return ""
	}
	var others []string
	for _, g := range apps {
		words := string(g.Side)
		if g.Side == store.Private {
			words = "private copy"
			if o := c.Offering(namespace, g.App); o != nil && query.KindOf(o) == query.PrivateApp {
				words += " (" + o.App().Origin.Object + ")"
			}
		}
		if !bundle {
			return words
		}
		if words = g.App + ": " + words; g.Side != store.Local && !slices.Contains(others, words) {
			others = append(others, words)
		}
	}
	return cmp.Or(humanize.List(others, maxNamed), string(store.Local))
}

// nameSides sets d's servedBy and its answer, which then also ends when another object declares
// a private copy at the same address.
func (d *dependency) nameSides(c *catalog.Catalog, result lifecycle.Result) {
	namespace, apps, bundle := d.Namespace, result.Delivery.Apps, result.Instance.App == catalog.BundleName
	said, answer := servedBy(c, namespace, apps, bundle), d.Answer(result)
	if d.status.ServedBy = said; answer != nil {
		d.answer = func(s *lifecycle.Snapshot, added []string) bool {
			return answer(s, added) && servedBy(s.Catalog, namespace, apps, bundle) == said
		}
	}
}

// changesTo says how a Secret's addresses differ from those before. The store has no merged file, so no password is among them.
func changesTo(now store.Delivery, before *store.Binding) string {
	if before == nil {
		return ""
	}
	changes := query.Changes(before.Latest(), now)
	if changes == nil { // an earlier try has told the store, and not the Secret
		changes = query.Changes(before.Delivered, now)
	}
	var lines []string
	for _, change := range changes {
		if change.Key != "ca.crt" {
			lines = append(lines, change.String())
		}
	}
	return humanize.List(lines, maxNamed)
}

// Refused lists the Dependencies that have asked for an app and never had it, and the bundles that wait.
func Refused(c *cluster.Cluster) func(context.Context, string) ([]lifecycle.Declaration, error) {
	return func(ctx context.Context, app string) (all []lifecycle.Declaration, _ error) {
		if c.State(cluster.Dependency) == cluster.Unread {
			return nil, query.ErrDependenciesUnread
		}
		objects, err := c.List(ctx, cluster.Dependency)
		for _, listed := range objects {
			object := listed.(*cluster.Object)
			if ready := meta.FindStatusCondition(object.Status.Conditions, v1.ConditionReady); ready != nil && (ready.Reason == v1.ReasonNotInCatalog || ready.Reason == v1.ReasonWaiting) {
				if d := read(object); d.App == app || d.App == catalog.BundleName {
					all = append(all, d.Declaration)
				}
			}
		}
		return all, err
	}
}
