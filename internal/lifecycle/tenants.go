package lifecycle

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/depbroker/depbroker/internal/store"
)

// A Tenant is the Kubernetes namespace that has a name now. A namespace can be deleted
// and its name used again, and the new one must not inherit the old one's records or
// passwords. The zero Tenant means that nothing is known, so nothing is deleted.
type Tenant struct {
	UID     string // "" if no namespace has the name now
	Created time.Time
	// Cutoff is the time up to which passwords are revoked, because they were issued
	// to a deleted namespace of this name.
	Cutoff time.Time
	// Leftovers says that the store may still have instances of a deleted namespace.
	Leftovers bool
}

// Tenants looks up the namespace that has a name. It fails if the cluster can't be asked.
type Tenants func(ctx context.Context, namespace string) (Tenant, error)

// Of looks up a namespace. If find is nil, the broker keeps the records of deleted
// namespaces, and Of returns the zero Tenant.
func (find Tenants) Of(ctx context.Context, namespace string) (Tenant, error) {
	if find == nil {
		return Tenant{}, nil
	}
	t, err := find(ctx, namespace)
	if err != nil {
		return t, refusef(Unavailable, "the broker can't tell whether this namespace was deleted; try again shortly").because(err.Error())
	}
	return t, nil
}

// disowns reports whether an instance belongs to a deleted namespace of t's name. One
// that records t's UID does not. Any other does if it is older than t. Kubernetes rounds
// Created down to the second, so an instance made in that second counts as older.
func (t Tenant) disowns(in *store.Instance) bool {
	switch {
	case !t.Leftovers:
		return false
	case t.UID == "":
		return !in.Made.At.After(t.Cutoff)
	}
	return in.Made.NamespaceUID != t.UID && in.Made.At.Before(t.Created.Add(time.Second))
}

// made returns the time and the namespace UID to record in a new instance.
func (r Rules) made(ctx context.Context, namespace string) (store.Made, error) {
	if r.Tenants == nil || namespace == "" {
		return store.Made{}, nil
	}
	t, err := r.Tenants.Of(ctx, namespace)
	return store.Made{At: time.Now().UTC(), NamespaceUID: t.UID}, err
}

// vacate deletes the instance at key if it belongs to a deleted namespace. Operations
// call it first, because the controller that cleans up may not have reached it yet.
func (r Rules) vacate(ctx context.Context, key store.Key) error {
	if r.Tenants == nil {
		return nil
	}
	namespace := key.Base
	if namespace == "" {
		state, err := r.Store.Get(ctx, store.Ref{Key: key})
		if err != nil {
			return storeError(err)
		}
		if state.Instance == nil {
			return nil
		}
		namespace = state.Instance.Namespace
	}
	t, err := r.Tenants.Of(ctx, namespace)
	if err != nil || !t.Leftovers {
		return err
	}
	if err := r.forget(ctx, map[string]Tenant{namespace: t}, &key); err != nil {
		return storeError(err)
	}
	return nil
}

// Forget deletes the instances, and revokes the passwords, of the deleted namespaces
// that had these names. It is safe to repeat, and leaves a new namespace's records alone.
func (r Rules) Forget(ctx context.Context, tenants map[string]Tenant) error {
	for namespace, t := range tenants {
		if err := r.Store.Revoke(ctx, namespace, t.Cutoff); err != nil {
			return err
		}
		line := Line{}.With("operation", forgetOperation).With("result", "revoked").With("revoked", namespace).With("namespace", namespace)
		line.Write(ctx, r.Log, slog.LevelInfo, AuditMessage, nil)
	}
	return r.forget(ctx, tenants, nil)
}

const (
	forgetOperation = "forget"
	writesAtOnce    = 16 // concurrent writes share one commit of the store
)

// forget deletes the instances of deleted namespaces. If only is not nil, it looks
// at that one instance alone.
func (r Rules) forget(ctx context.Context, tenants map[string]Tenant, only *store.Key) error {
	var from store.Position
	if only != nil {
		from.Key = *only
	}
	var deletes errgroup.Group
	deletes.SetLimit(writesAtOnce)
	var last store.Record // an instance is deleted once all its bindings have been listed
	flush := func() {
		if whole := last; whole.Value != nil && tenants[whole.Value.Namespace].disowns(whole.Value) {
			deletes.Go(func() error { return r.forgetOne(ctx, tenants, whole) })
		}
	}
	for record, err := range store.Scan(ctx, r.Store, from) {
		if err != nil {
			_ = deletes.Wait() // the scan's error is the one to report
			return err
		}
		if only != nil && record.Key != *only {
			break
		}
		if !record.Continued {
			flush()
			last = store.Record{Key: record.Key, Value: record.Value}
		}
		for _, b := range record.Bindings {
			last.Bindings = append(last.Bindings, store.BindingRecord{ID: b.ID})
		}
	}
	flush()
	return deletes.Wait()
}

func (r Rules) forgetOne(ctx context.Context, tenants map[string]Tenant, record store.Record) error {
	var gone *store.Instance
	err := r.Store.Update(ctx, store.Ref{Key: record.Key}, func(s store.State) (store.State, error) {
		// The new namespace may have taken the id since the scan.
		if gone = nil; s.Instance != nil && tenants[s.Instance.Namespace].disowns(s.Instance) {
			gone, s.Instance = s.Instance, nil
		}
		return s, nil
	})
	if err != nil || gone == nil {
		return err
	}
	for _, b := range append(record.Bindings, store.BindingRecord{}) { // the empty id logs the instance itself
		r.Audit(ctx, forgetOperation, store.Ref{Key: record.Key, Binding: b.ID}, Result{State: store.State{Instance: gone}, Change: Deleted})
	}
	return nil
}
