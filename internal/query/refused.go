package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

// A Refusal is a Dependency that asks for an app, by name or in a bundle, and doesn't get it.
type Refusal struct {
	Namespace  string `json:"namespace"`
	Dependency string `json:"dependency"`
	Consumer   string `json:"consumer,omitempty"`
	Reason     string `json:"reason"`          // the true one, which its team is not told
	Grant      string `json:"grant,omitempty"` // a CatalogPolicy that would grant it the app, as YAML
}

// Refusals lists the Dependencies that ask for an app, and are refused.
func (p Platform) Refusals(ctx context.Context, app string, paging Paging) (Page[Refusal], error) {
	var asking []lifecycle.Declaration
	var err error
	if p.Refused != nil {
		if asking, err = p.Refused(ctx, app); err != nil {
			return Page[Refusal]{}, err
		}
	}
	asking = slices.DeleteFunc(asking, func(d lifecycle.Declaration) bool {
		if d.App == app {
			return false
		}
		_, _, err := p.Resolve(d)
		refusal, refused := errors.AsType[*lifecycle.Error](err)
		return !refused || !slices.Contains(refusal.Missing, app)
	})
	page, err := pageOf(asking, paging, func(d lifecycle.Declaration) string { return d.Namespace + "/" + d.Name })
	refusals := Page[Refusal]{Items: []Refusal{}, Next: page.Next}
	for _, d := range page.Items {
		_, _, refusal := p.Resolve(d)
		if refusal == nil { // its status is about to say so
			continue
		}
		r, view := Refusal{Namespace: d.Namespace, Dependency: d.Name, Consumer: d.Consumer, Reason: lifecycle.Cause(refusal)}, p.View(d.Namespace, d.Namespace)
		if o := view.Offering(app); o != nil && slices.ContainsFunc(o.Plans, func(plan catalog.Plan) bool { return view.Decide(plan).NeedsGrant() }) {
			r.Grant = fmt.Sprintf("{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: %q}, spec: {namespaces: [%q], grant: [%q]}}", d.Namespace+"."+app, d.Namespace, app)
		}
		refusals.Items = append(refusals.Items, r)
	}
	return refusals, err
}
