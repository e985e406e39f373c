package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/store"
)

// A Declaration is a Dependency. It stands for one instance and one binding under
// its namespace's URL, which follow it and which nothing else may change.
type Declaration struct {
	Namespace, Name, UID string
	v1.DependencySpec
	// Chosen is the plan that it was given before, which counts if the spec names none.
	Chosen string
	// Fault says why the spec can't be read, if it can't.
	Fault string
}

// Ref names a Dependency's records. Their ids must never change, or a new
// broker would not find what an old one stored.
func (d Declaration) Ref() store.Ref {
	id := "dependency-" + uuid.NewSHA1(uuid.NameSpaceDNS, []byte(d.Name+".dependencies.depbroker.dev")).String()
	return store.Ref{Key: store.Key{Base: d.Namespace, Instance: id}, Binding: id}
}

// Resolve works out the records that a Dependency asks for, with today's
// credentials for a consumer that holds some apps. With an *Error
// they are as complete as they can be.
func (s *Snapshot) Resolve(d Declaration, held ...store.Given) (*store.Instance, *store.Binding, error) {
	in, b := &store.Instance{Namespace: d.Namespace, Name: d.Name, Owner: d.Name, OwnerUID: d.UID, App: d.App, Plan: d.Plan}, &store.Binding{}
	view := s.View(d.Namespace, d.Namespace)
	err := Available(view)
	if err == nil && d.Fault != "" {
		err = refusef(Invalid, "%s", d.Fault)
	}
	if err == nil {
		in.Parameters, err = instanceParameters(requestWith(osb.InstanceParameters{
			Consumer: d.Consumer, Dependencies: d.Dependencies, OptionalDependencies: d.OptionalDependencies,
		}), in)
	}
	if err == nil {
		b.Parameters, err = bindingParameters(requestWith(bindings.Parameters{MountPath: d.MountPath, Route: d.Route, Format: bindings.Format(d.Format), Keys: d.Keys}), in)
	}
	if err == nil && in.App == catalog.BundleName && b.Parameters.Keys != nil {
		in.Parameters.Dependencies = bindings.Keys(d.Keys).Apps()
	}
	if err == nil {
		err = s.suggest(choosePlan(view, in, d.Chosen), view, in)
	}
	if err == nil {
		b.Delivered, err = s.Credentials(view, in, b.Parameters, held...)
	}
	return in, b, err
}

func requestWith[T osb.InstanceParameters | bindings.Parameters](parameters T) Request {
	text, _ := json.Marshal(parameters) // strings always encode
	return Request{Parameters: text}
}

// Held is what a Dependency's Secret holds. Where the store disagrees, the Secret
// wins, because it is what the pods read.
type Held struct {
	App, Plan string
	ChangedAt time.Time // of its values
	Files     map[string]string
	Apps      []store.Given // nil if the Secret doesn't say
}

// Declared reads a Dependency's records. Its Instance is nil if there are none. It
// deletes those of an earlier Dependency of that name, which may hold the address
// of an app that is hidden by now.
func (r Rules) Declared(ctx context.Context, d Declaration) (store.State, error) {
	if err := r.vacate(ctx, d.Ref().Key); err != nil {
		return store.State{}, err
	}
	state, err := r.Store.Get(ctx, d.Ref())
	if err != nil {
		return state, storeError(err)
	}
	if state.Instance != nil && state.Instance.Owner == d.Name && state.Instance.OwnerUID != d.UID {
		if err := r.Release(ctx, d); err != nil {
			return state, err
		}
		state = store.State{}
	}
	return state, Available(r.View(d.Namespace, d.Namespace))
}

// Declare brings a Dependency's records in line with it. The Result's Delivery is
// what its Secret must hold, if there is a Binding, and Gone says why that is not
// what it asks for. Held may be nil.
func (r Rules) Declare(ctx context.Context, d Declaration, held *Held) (Result, error) {
	view := r.View(d.Namespace, d.Namespace)
	wanted, binding, asNew := r.Resolve(d)
	if KindOf(asNew) == Unavailable {
		return Result{}, asNew
	}
	made, err := r.made(ctx, d.Namespace)
	if err != nil {
		return Result{}, err
	}
	return r.keep(ctx, d, func(s *Result) error {
		if wanted.Made = made; s.Instance != nil {
			wanted.Made = s.Instance.Made
		}
		if s.Instance != nil && s.Instance.Owner != d.Name {
			return refusef(Invalid, "an OSB caller has made an instance with this Dependency's id, %s; delete that instance, or rename the Dependency", d.Ref().Instance)
		}
		recorded := s.Binding
		last := r.restore(s, wanted, binding, held)
		today, refusal := last, asNew
		if dependsOnWhatIsHeld(asNew) {
			today, refusal = r.Follow(view, wanted, binding.Parameters, last)
		}
		if held != nil && r.goesBackInTime(recorded, held, last, today) {
			return refusef(Unavailable, "the store's import may be older than the values last written, and waits for the peer's answer")
		}
		s.Gone, _ = errors.AsType[*Error](refusal)
		incomplete := KindOf(refusal) == MissingDependencies
		switch {
		case refusal == nil, incomplete && canKeepPart(s.State, binding):
			s.declare(wanted, binding.Parameters, today)
		case s.Binding != nil:
			s.declare(s.Instance, s.Binding.Parameters, last)
		case incomplete:
			pending := *wanted
			pending.Pending = true
			s.Instance = unlessEqual(s.Instance, &pending)
		default:
			s.Instance = nil
		}
		return nil
	})
}

// canKeepPart reports whether the last credentials have the shape that a bundle now asks for, so
// that the part for a missing app can be taken from them.
func canKeepPart(last store.State, wanted *store.Binding) bool {
	return last.Binding != nil && last.Instance.App == catalog.BundleName && (last.Binding.Parameters.Keys == nil) == (wanted.Parameters.Keys == nil)
}

// dependsOnWhatIsHeld reports whether a consumer that holds something may get another
// answer than this one, which a new consumer got.
func dependsOnWhatIsHeld(refusal error) bool {
	return refusal == nil || KindOf(refusal) == MissingDependencies || KindOf(refusal) == NotImported
}

// goesBackInTime is for a Secret that the store doesn't know, as after a restore. It reports
// whether today's values would change it on the word of an import that is older than it is.
func (r Rules) goesBackInTime(recorded *store.Binding, held *Held, last, today store.Delivery) bool {
	if holds(today, held) || recorded != nil && holds(recorded.Delivered, held) {
		return false
	}
	return slices.ContainsFunc(today.Apps, func(g store.Given) bool {
		from := r.Peers.Get(g.Peer)
		return from != nil && from.Imported[g.App] != nil && holdingOf(last.Apps, g.App).Peer == g.Peer && !r.PeerNotes.AnsweredSince(from, held.ChangedAt)
	})
}

func holds(d store.Delivery, held *Held) bool {
	files, _ := bindings.Files(d.Credentials) // what can't be read has none
	return maps.Equal(files, held.Files)
}

// Next returns what Declare would give a Dependency's Secret, unless that is to
// keep its last values. It writes nothing.
func (r Rules) Next(ctx context.Context, d Declaration) (_ store.Delivery, known bool) {
	wanted, binding, refusal := r.Resolve(d)
	if !dependsOnWhatIsHeld(refusal) {
		return store.Delivery{}, false
	}
	state, err := r.Store.Get(ctx, d.Ref())
	if err != nil || state.Binding == nil {
		return binding.Delivered, refusal == nil
	}
	today, refusal := r.Follow(r.View(d.Namespace, d.Namespace), wanted, binding.Parameters, state.Binding.Latest())
	return today, refusal == nil || KindOf(refusal) == MissingDependencies && canKeepPart(state, binding)
}

// restore makes the records of a Secret that a lost store knows nothing of, and
// returns what the consumer was last given.
func (r Rules) restore(s *Result, wanted *store.Instance, binding *store.Binding, held *Held) (last store.Delivery) {
	if held == nil {
		if s.Binding != nil {
			last = s.Binding.Latest()
		}
		return last
	}
	last.Credentials, _ = json.Marshal(held.Files) // strings always encode
	written := new(*wanted)
	written.App, written.Plan, last.Apps = held.App, held.Plan, held.Apps
	last.Apps = r.Given(written, nil, last)
	if s.Binding == nil {
		s.Instance, s.Binding = written, &store.Binding{Parameters: binding.Parameters, Delivered: last}
	}
	return last
}

// declare counts a binding's first credentials as delivered, since no pod can
// hold others. Later ones are underway until they have Arrived.
func (s *Result) declare(in *store.Instance, p store.BindingParameters, d store.Delivery) {
	b := store.Binding{Delivered: d}
	if s.Binding != nil {
		b = *s.Binding
	}
	switch b.Parameters = p; {
	case b.Underway == nil && b.Delivered.Equal(d):
		b.Delivered = d // at most its side is new
	case !b.Latest().Same(d):
		kept := AppNames(in, d)
		dropped := slices.DeleteFunc(AppNames(s.Instance, b.Latest()), func(app string) bool { return slices.Contains(kept, app) })
		b.Underway, b.Dropped = &d, slices.Compact(slices.Sorted(slices.Values(append(dropped, b.Dropped...))))
	}
	s.Instance, s.Binding, s.Delivery = unlessEqual(s.Instance, in), unlessEqual(s.Binding, &b), d
}

// unlessEqual keeps the stored record if it can, since the store writes any other.
func unlessEqual[T any](stored, wanted *T) *T {
	if reflect.DeepEqual(stored, wanted) {
		return stored
	}
	return wanted
}

// Arrived records whether every pod of a Dependency has the credentials in its Secret.
func (r Rules) Arrived(ctx context.Context, d Declaration, inSecret store.Fingerprint, arrived bool) error {
	_, err := r.keep(ctx, d, func(s *Result) error {
		if s.Binding == nil || arrived == (s.Binding.Underway == nil) || s.Binding.Latest().Fingerprint() != inSecret {
			return nil
		}
		latest := s.Binding.Latest()
		if s.Binding = new(*s.Binding); arrived {
			s.Binding.Delivered, s.Binding.Underway, s.Binding.Dropped = latest, nil, nil
		} else {
			s.Binding.Underway = &latest
		}
		return nil
	})
	return err
}

// Release deletes the records of a Dependency that has gone.
func (r Rules) Release(ctx context.Context, d Declaration) error {
	_, err := r.keep(ctx, d, func(s *Result) error {
		if s.Instance != nil && s.Instance.Owner == d.Name {
			s.Instance = nil
		}
		return nil
	})
	return err
}

// keep is update for a controller, which looks at far more records than it changes.
// It first tries decide on a read, and so decide may run twice.
func (r Rules) keep(ctx context.Context, d Declaration, decide func(*Result) error) (Result, error) {
	ref := d.Ref()
	state, err := r.Store.Get(ctx, ref)
	if err != nil {
		return Result{}, storeError(err)
	}
	result := Result{State: state}
	if err := decide(&result); err != nil || result.State == state {
		return result, err
	}
	result, err = r.update(ctx, ref, decide)
	r.Audit(ctx, "dependency", ref, result)
	return result, err
}
