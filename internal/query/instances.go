package query

import (
	"context"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/store"
)

// An Instance is all that decides what a consumer gets, so that another program
// can work out what it would get from another catalog.
type Instance struct {
	Who
	App        string                 `json:"app"`
	Plan       string                 `json:"plan"`
	Parameters osb.InstanceParameters `json:"parameters"`
	Pending    bool                   `json:"pending"`
	Failure    string                 `json:"failure,omitempty"` // of a pending one, which then never completes
	Bindings   []Binding              `json:"bindings"`
}

// A Binding is one of an Instance's.
type Binding struct {
	ID         string              `json:"id"`
	Parameters bindings.Parameters `json:"parameters"`
}

// Instances lists every instance. One whose bindings' ids and parameters overfill a
// page is on the next again, with the rest of them.
func (p Platform) Instances(ctx context.Context, paging Paging) (Page[Instance], error) {
	return list(paging, func(at position, add func(position, Instance) bool) error {
		var in *Instance
		var size int
		more := true
		err := p.each(ctx, store.Position{Key: at.Key, Binding: at.Item}, func(r store.Record, _ filters.View) bool {
			if in != nil && (r.Key != at.Key || size >= pageBytes) {
				more, in = add(at, *in), nil
			}
			if in == nil {
				in, at, size = instanceOf(r), position{Key: r.Key}, 0
				if r.Continued && len(r.Bindings) > 0 {
					at.Item = r.Bindings[0].ID
				}
			}
			for _, b := range r.Bindings {
				in.Bindings = append(in.Bindings, Binding{ID: b.ID, Parameters: lifecycle.PublicParameters(b.Value.Parameters)})
				size += len(b.ID) + len(b.Value.Parameters.MountPath) + len(b.Value.Parameters.Route)
				for name, template := range b.Value.Parameters.Keys {
					size += len(name) + len(template)
				}
			}
			return more
		})
		if err == nil && more && in != nil {
			add(at, *in)
		}
		return err
	})
}

func instanceOf(r store.Record) *Instance {
	return &Instance{
		Who: WhoseIs(r), App: r.Value.App, Plan: r.Value.Plan, Parameters: osb.InstanceParameters(r.Value.Parameters),
		Pending: r.Value.Pending, Failure: r.Value.Failure, Bindings: []Binding{},
	}
}

// Record converts back to a store record, without its bindings.
func (in Instance) Record() store.Record {
	return store.Record{
		Key:   in.key(),
		Value: &store.Instance{Namespace: in.Namespace, Name: in.InstanceName, Owner: in.Dependency, App: in.App, Plan: in.Plan, Parameters: store.InstanceParameters(in.Parameters), Pending: in.Pending},
	}
}
