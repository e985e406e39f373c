package networkpolicies

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

// An index is what the store's bindings add up to. It grows with the policies, and
// not with the bindings. A new snapshot has the whole store read, and a write only
// its own base URL.
type index struct {
	query.PerBase[*opened]
	unrecorded query.Unrecorded

	// These are as of the last refresh.
	opened
	missed bool // some of the grants come from a Dependency that the store lacks
	err    error
}

// opened is what some bindings open.
type opened struct {
	grants  sets.Set[isolation.Grant]
	unknown bool // some namespace's catalog is not known
}

func asksForIsolation(app *catalog.App) bool { return app.Isolate }

// refresh reports whether anything has changed. Unless needed, it reads no record.
func (x *index) refresh(ctx context.Context, s *lifecycle.Rules, needed bool) bool {
	before := *x
	find := x.unrecorded
	if !needed {
		find = nil
	}
	var missed []store.Record
	missed, x.err = find.Beside(ctx, s.Snapshot, s.Store, func() error {
		return x.Update(ctx, s.Snapshot, s.Store, func(_ store.Stale, records iter.Seq2[store.Record, error]) error {
			if !needed {
				return nil
			}
			return x.add(s.Snapshot, records)
		})
	})
	if x.err != nil {
		return before.err == nil
	}
	x.grants, x.missed = sets.New[isolation.Grant](), missed != nil
	x.unknown = needed && (s.Policies.Namespaces().Unread || slices.ContainsFunc(s.Policies.All(), func(p filters.Policy) bool { return p.Unreadable }))
	for _, base := range x.Values {
		maps.Copy(x.grants, base.grants)
		x.unknown = x.unknown || base.unknown
	}
	grantsOf := query.Grants(s.Snapshot, asksForIsolation)
	for _, r := range missed {
		grants, err := grantsOf(r)
		x.grants.Insert(grants...)
		x.unknown = x.unknown || err != nil
	}
	return before.err != nil || before.StoreID != x.StoreID || before.unknown != x.unknown || !before.grants.Equal(x.grants)
}

func (x *index) add(s *lifecycle.Snapshot, records iter.Seq2[store.Record, error]) error {
	grantsOf := query.Grants(s, asksForIsolation)
	for r, err := range records {
		if err != nil {
			return err
		}
		grants, err := grantsOf(r)
		if grants == nil && err == nil {
			continue
		}
		if x.Values[r.Base] == nil {
			x.Values[r.Base] = &opened{grants: sets.New[isolation.Grant]()}
		}
		base := x.Values[r.Base]
		base.grants.Insert(grants...)
		base.unknown = base.unknown || err != nil
	}
	return nil
}

func (x *index) byService() map[isolation.Ref][]isolation.Grant {
	all := map[isolation.Ref][]isolation.Grant{}
	for g := range x.grants {
		all[g.Service] = append(all[g.Service], g)
	}
	return all
}

// doubt says why the index may lack a grant, in words for an app's team, or gives nil.
func (x *index) doubt() *isolation.Fault {
	switch {
	case errors.Is(x.err, query.ErrDependenciesUnread):
		return &isolation.Fault{Reason: "CatalogUnavailable", Message: x.err.Error()}
	case x.err != nil:
		return &isolation.Fault{Reason: "StoreUnavailable", Message: "the broker's store is unavailable"}
	case x.unknown:
		return &isolation.Fault{Reason: "CatalogUnavailable", Message: "a CatalogPolicy has errors, or the broker has not read the Namespaces"}
	}
	return nil
}
