package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/store"
)

// Provision makes an instance, or finds that it is made already.
func (r Rules) Provision(ctx context.Context, q Request) (Result, error) {
	namespace := cmp.Or(q.Base, q.Namespace)
	made, err := r.made(ctx, namespace)
	if err != nil {
		return Result{}, err
	}
	// Worked out here, where no other writer waits for it, but it counts only
	// if the id turns out to be new.
	fresh, freshRefusal := r.newInstance(q, namespace, made)

	wanted, isNew := fresh, false
	result, err := r.change(ctx, q, func(s *Result) error {
		refusal := freshRefusal
		wanted, isNew = fresh, false // the store may call again, with another state
		switch {
		case s.Instance == nil:
		case s.Instance.Failure != "" && checkNamespace(q, s.Instance, Conflict) == nil:
			wanted, refusal = r.newInstance(q, s.Instance.Namespace, s.Instance.Made) // a second try
		default:
			return r.provisionAgain(q, s)
		}
		if s.Instance, isNew = wanted, true; KindOf(refusal) != MissingDependencies {
			return refusal
		}
		wanted.Pending = true
		r.settle(q, s)
		return checkCanWait(q, s)
	})
	if result.Instance = cmp.Or(result.Instance, wanted); isNew && err == nil {
		result.Change = Created
	}
	return result, err
}

func (r Rules) newInstance(q Request, namespace string, made store.Made) (*store.Instance, error) {
	in := &store.Instance{Namespace: namespace, Made: made, Platform: cmp.Or(q.Platform, q.IdentityPlatform)}
	err := r.configure(in, q, true)
	if refusal, refused := errors.AsType[*Error](err); refused && refusal.Kind == NotInCatalog {
		r.explainUnlisted(q, in, refusal)
	}
	return in, err
}

// provisionAgain tells a repeat of the provision that made an instance, as it is
// now, from a conflict.
func (r Rules) provisionAgain(q Request, s *Result) error {
	in := s.Instance
	if err := checkNamespace(q, in, Conflict); err != nil {
		return err
	}
	if !r.isPlanOf(q, in) {
		return refusef(Conflict, "an instance with this id exists, on the plan %s/%s; update it, or choose another id", in.App, in.Plan)
	}
	if !hasParameters(q, in) {
		return refusef(Conflict, "an instance with this id exists, with other parameters; update it, or choose another id")
	}
	r.settle(q, s)
	return checkCanWait(q, s)
}

// configure gives an instance the plan and parameters that a request asks for,
// if the caller's catalog allows them.
func (r Rules) configure(in *store.Instance, q Request, setParameters bool) (err error) {
	view := r.view(q, in)
	if q.PlanID != "" {
		plan, err := r.Plan(view, q.ServiceID, q.PlanID)
		if plan.Offering != nil {
			in.App, in.Plan = plan.Offering.Name, plan.Name
		}
		if err != nil {
			return err
		}
	}
	if q.MaintenanceVersion != "" {
		return refusef(MaintenanceConflict, "maintenance_info.version is %.63q, and no plan here has a version; fetch the catalog again", q.MaintenanceVersion)
	}
	if setParameters {
		if in.Parameters, err = instanceParameters(q, in); err != nil {
			return err
		}
	}
	in.Name = cmp.Or(q.InstanceName, in.Name)
	return r.Check(view, in)
}

func instanceParameters(q Request, in *store.Instance) (store.InstanceParameters, error) {
	parameters, err := osb.SchemasOf(in.App).Instance.Parse(q.Parameters)
	return store.InstanceParameters(parameters), orInvalid(err)
}

func hasParameters(q Request, in *store.Instance) bool {
	parameters, err := instanceParameters(q, in)
	return err == nil && reflect.DeepEqual(parameters, in.Parameters)
}

// checkNamespace holds a request to the namespace that its instance was made
// in. One that names none is taken to mean that one.
func checkNamespace(q Request, in *store.Instance, kind Kind) error {
	if q.Namespace != "" && q.Namespace != in.Namespace {
		return refusef(kind, "the instance with this id does not belong to the namespace %q", q.Namespace)
	}
	return nil
}

// Update changes an instance's plan or parameters. Its bindings follow.
func (r Rules) Update(ctx context.Context, q Request) (Result, error) {
	return r.change(ctx, q, func(s *Result) error {
		if err := r.checkUsable(q, s); err != nil {
			return err
		}
		in, setParameters := s.Instance, !osb.IsEmpty(q.Parameters)
		if q.ServiceID != r.Catalog.OfferingID(in.App) {
			return refusef(Invalid, "service_id is not that of %s, and an instance cannot change its offering; provision a new one", in.App)
		}
		if r.isPlanOf(q, in) && q.MaintenanceVersion == "" && (!setParameters || hasParameters(q, in)) {
			return nil // changes nothing, so it works whatever has left the catalog
		}
		s.Instance = new(*in)
		return r.configure(s.Instance, q, setParameters)
	})
}

// checkUsable says whether an instance is there to be updated or bound.
func (r Rules) checkUsable(q Request, s *Result) error {
	if s.Instance == nil {
		return noInstance(Invalid)
	}
	if err := checkNamespace(q, s.Instance, Invalid); err != nil {
		return err
	}
	r.settle(q, s)
	return notProvisioned(s, InProgress, Invalid)
}

// Instance reads an instance that is provisioned.
func (r Rules) Instance(ctx context.Context, q Request) (Result, error) {
	result, err := r.Progress(ctx, q)
	if err == nil {
		err = notProvisioned(&result, NotFound, NotFound)
	}
	return result, err
}

// Deprovision deletes an instance, if it exists, and its bindings.
func (r Rules) Deprovision(ctx context.Context, q Request) (Result, error) {
	return r.change(ctx, q, func(s *Result) error {
		s.Instance = nil
		return nil
	})
}
