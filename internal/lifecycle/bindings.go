package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/store"
)

// Bind makes a binding, or finds that it is made already. Either way it counts
// the Result's credentials as delivered.
//
// A repeat is answered even if its namespace has no room to record today's
// credentials. The binding then stays stale.
func (r Rules) Bind(ctx context.Context, q Request) (Result, error) {
	repeat := false
	result, err := r.change(ctx, q, func(s *Result) error {
		if err := r.checkUsable(q, s); err != nil {
			return err
		}
		if repeat = s.Binding != nil; repeat {
			return r.bindAgain(q, s)
		}
		return r.bindNew(q, s)
	})
	if repeat && KindOf(err) == OverLimit {
		err = nil
	}
	return result, err
}

func bindingParameters(q Request, in *store.Instance) (store.BindingParameters, error) {
	parameters, err := osb.SchemasOf(in.App).Binding.Parse(q.Parameters)
	if err == nil {
		err = parameters.Check(in.App == catalog.BundleName)
	}
	if err != nil || len(parameters.Keys) == 0 {
		parameters.Keys = nil
	}
	return StoredParameters(parameters), orInvalid(err)
}

func (r Rules) bindNew(q Request, s *Result) error {
	in := s.Instance
	if !r.isPlanOf(q, in) {
		return refusef(Invalid, "service_id and plan_id must be those of the instance, which is on the plan %s/%s", in.App, in.Plan)
	}
	parameters, err := bindingParameters(q, in)
	if err != nil {
		return err
	}
	var held []store.Given
	if q.Predecessor != "" {
		if s.Predecessor == nil {
			return refusef(Invalid, "predecessor_binding_id names no binding of this instance")
		}
		if !osb.IsEmpty(q.Parameters) && !parameters.Equal(s.Predecessor.Parameters) {
			return refusef(Invalid, "a rotation keeps its predecessor's parameters; send none, or bind without predecessor_binding_id")
		}
		parameters, held = s.Predecessor.Parameters, r.Given(in, nil, s.Predecessor.Delivered)
	}
	s.Delivery, err = r.Credentials(r.view(q, in), in, parameters, held...)
	s.Binding = &store.Binding{Parameters: parameters, Predecessor: q.Predecessor, Delivered: s.Delivery}
	return err
}

func (r Rules) bindAgain(q Request, s *Result) error {
	parameters, err := bindingParameters(q, s.Instance)
	same := err == nil && parameters.Equal(s.Binding.Parameters)
	if q.Predecessor != "" {
		same = q.Predecessor == s.Binding.Predecessor && (same || osb.IsEmpty(q.Parameters))
	}
	if !same || !r.isPlanOf(q, s.Instance) {
		return refusef(Conflict, "a binding with this id exists, with another plan, predecessor or parameters; unbind it, or choose another id")
	}
	r.addCredentials(q, s)
	s.markDelivered(s.Delivery)
	return nil
}

func (r Rules) addCredentials(q Request, s *Result) {
	var gone error
	s.Delivery, gone = r.Follow(r.view(q, s.Instance), s.Instance, s.Binding.Parameters, s.Binding.Latest())
	s.Gone, _ = errors.AsType[*Error](gone)
}

// IsStale reports whether a binding's credentials differ from those last delivered.
func (s *Result) IsStale() bool { return !s.Delivery.Equal(s.Binding.Delivered) }

// OptionalKeys lists the keys that a binding's credentials have at some times and
// not at others, as when its app moves.
func (s *Result) OptionalKeys() []string {
	p := PublicParameters(s.Binding.Parameters)
	return slices.DeleteFunc(p.OptionalKeys(s.Instance.App == catalog.BundleName), func(key string) bool { return key == "ca.crt" && p.MountPath == "" })
}

func (s *Result) markDelivered(d store.Delivery) {
	if s.Delivery = d; !d.Same(s.Binding.Delivered) {
		s.Binding = new(*s.Binding)
		s.Binding.Delivered = d
	}
}

// Binding reads a binding and its credentials. It does not record them as delivered.
func (r Rules) Binding(ctx context.Context, q Request) (Result, error) {
	result, err := r.get(ctx, q.Ref)
	if err == nil {
		r.addCredentials(q, &result)
	}
	return result, err
}

// Deliver is Bind for a caller that hands the credentials on, as into a Secret:
// they count as delivered only if handOver succeeds. That is called for a current
// binding too, since the store can't know what became of the last delivery.
//
// Deliver does nothing for a binding that is absent, a Dependency's, not of the
// request's namespace and offering, or gone with nothing left to follow.
func (r Rules) Deliver(ctx context.Context, q Request, handOver func(Result) error) error {
	seen, err := r.Binding(ctx, q)
	switch {
	case KindOf(err) == NotFound:
		return nil
	case err != nil, seen.Gone != nil && !seen.IsStale(), seen.Instance.Owner != "",
		seen.Instance.Namespace != q.Namespace, r.Catalog.OfferingID(seen.Instance.App) != q.ServiceID:
		return err
	}
	if err := handOver(seen); err != nil || !seen.IsStale() {
		return err
	}
	r.Audit(ctx, "redeliver", q.Ref, Result{State: seen.State, Change: Updated, Delivery: seen.Delivery})
	_, err = r.update(ctx, q.Ref, func(s *Result) error {
		// A bind that came in between has delivered something newer.
		if s.Binding != nil && s.Binding.Delivered.Equal(seen.Binding.Delivered) {
			s.markDelivered(seen.Delivery)
		}
		return nil
	})
	return err
}

// Unbind deletes a binding, if it exists.
func (r Rules) Unbind(ctx context.Context, q Request) (Result, error) {
	return r.change(ctx, q, func(s *Result) error {
		s.Binding = nil
		return nil
	})
}
