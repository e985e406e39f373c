// Package lifecycle has the rules for instances and bindings: provision, update,
// bind, deliver, unbind and deprovision. Each is a function of one snapshot and
// the store, so an OSB request and a controller get the same answers.
package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/store"
)

// Rules apply one snapshot to the store.
type Rules struct {
	*Snapshot
	Store     store.Store
	PeerNotes *peers.Notes
	Tenants   Tenants // nil unless deleted namespaces are forgotten
	// WaitTimeout is how long service-catalog is kept waiting for a bundle.
	WaitTimeout time.Duration
	// Log gets the audit lines of changes that no OSB request asked for.
	Log *slog.Logger
}

// A Request names an instance, or one of its bindings, and says what the caller
// wants of it. Each operation reads the fields that it needs.
type Request struct {
	store.Ref
	// Namespace is the one that the caller says it acts for, or "".
	Namespace string
	// Platform is what the caller says it is in its context, and IdentityPlatform
	// what its originating identity says. Either may be "".
	Platform, IdentityPlatform string
	InstanceName               string

	ServiceID, PlanID  string
	Parameters         json.RawMessage
	MaintenanceVersion string
	AcceptsIncomplete  bool // the caller can wait for a bundle
}

// A Result is what an operation found and did.
type Result struct {
	// State is what the request names, afterwards. For the audit log, Instance is
	// also set if it was deleted or refused.
	store.State
	Change Change
	// Waiting says why the instance is not provisioned yet, or was not in time.
	Waiting *Error

	// Delivery is a binding's credentials. If Gone says why it has none today,
	// they are those last delivered, or in a bundle, the missing apps' are.
	Delivery store.Delivery
	Gone     *Error
}

// A Change is what an operation did to the store, or "" for nothing.
type Change string

// The changes.
const (
	Created Change = "created"
	Updated Change = "updated"
	Deleted Change = "deleted"
)

func changeBetween(before, after store.State) Change {
	switch {
	case before == after:
		return ""
	case after.Instance == nil, after.Binding == nil && before.Binding != nil:
		return Deleted
	case before.Instance == nil, before.Binding == nil && after.Binding != nil:
		return Created
	default:
		return Updated
	}
}

// update makes an operation one atomic step on the store. decide edits the state
// in its Result, which is on disk when update returns, unless decide fails.
func (r Rules) update(ctx context.Context, ref store.Ref, decide func(*Result) error) (result Result, err error) {
	if err := r.vacate(ctx, ref.Key); err != nil {
		return result, err
	}
	var refusal error
	err = r.Store.Update(ctx, ref, func(before store.State) (store.State, error) {
		result = Result{State: before}
		refusal = decide(&result)
		after := result.State
		if result.Change = changeBetween(before, after); after.Instance == nil {
			result.Instance = before.Instance
		}
		return after, refusal
	})
	if err != nil {
		result.Change = ""
	}
	if err != refusal { //nolint:errorlint // the store returns decide's own error as it is
		err = storeError(err)
	}
	return result, err
}

// change is update for an OSB caller, to whom a Dependency's records are read-only.
func (r Rules) change(ctx context.Context, q Request, decide func(*Result) error) (Result, error) {
	return r.update(ctx, q.Ref, func(s *Result) error {
		if s.Instance != nil && s.Instance.Owner != "" {
			return refusef(Invalid, "the instance with this id belongs to the Dependency %s; edit or delete that, while the broker runs with --dependencies", s.Instance.Owner)
		}
		return decide(s)
	})
}

// get reads the instance that ref names, and its binding if it names one.
func (r Rules) get(ctx context.Context, ref store.Ref) (Result, error) {
	if err := r.vacate(ctx, ref.Key); err != nil {
		return Result{}, err
	}
	state, err := r.Store.Get(ctx, ref)
	switch {
	case err != nil:
		err = storeError(err)
	case state.Instance == nil:
		err = noInstance(NotFound)
	case ref.Binding != "" && state.Binding == nil:
		err = refusef(NotFound, "the instance has no binding with this id")
	}
	return Result{State: state}, err
}

// PlatformOf says who calls about an instance. Not every request says, and an
// instance from store format 1 doesn't either.
func PlatformOf(q Request, in *store.Instance) string {
	return cmp.Or(q.Platform, in.Platform, q.IdentityPlatform)
}

func (r Rules) view(q Request, in *store.Instance) filters.View { return r.View(q.Base, in.Namespace) }

// isPlanOf reports whether the ids that a request gives are those of an
// instance, even one whose plan has left the catalog.
func (r Rules) isPlanOf(q Request, in *store.Instance) bool {
	return (q.ServiceID == "" || q.ServiceID == r.Catalog.OfferingID(in.App)) &&
		(q.PlanID == "" || q.PlanID == r.planID(in))
}

// planID works out only an id that the shared catalog lacks, since that takes a hash.
func (r Rules) planID(in *store.Instance) string {
	if o := r.Catalog.Offering("", in.App); o != nil {
		if plan, listed := o.Plan(in.Plan); listed {
			return plan.ID
		}
	}
	return r.Catalog.PlanID(in.App, in.Plan)
}

// IfReady returns r if it has a catalog, and else nil.
func (r *Rules) IfReady() *Rules {
	if r == nil || r.Catalog == nil {
		return nil
	}
	return r
}
