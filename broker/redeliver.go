package broker

import (
	"bytes"
	"context"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/store"
)

// A BindingRef names a binding as its platform knows it.
type BindingRef struct {
	Namespace string
	Shared    bool // its instance was made on /, not under /namespaces/

	ServiceID, InstanceID, BindingID string
}

// Redeliver is for platforms that never read a binding again. If the binding is
// stale, it calls deliver with the credentials last delivered and today's, and
// when that succeeds, records today's as delivered. It does nothing for a
// binding that is current, gone, or not this broker's.
func (b *Broker) Redeliver(ctx context.Context, ref BindingRef, deliver func(last, today bindings.Binding) error) error {
	current := b.current.Load()
	if current == nil {
		return errNotReady
	}
	at := store.Ref{Key: store.Key{Base: ref.Namespace, Instance: ref.InstanceID}, Binding: ref.BindingID}
	if ref.Shared {
		at.Base = ""
	}
	s, err := b.store.Get(ctx, at)
	if err != nil || s.Binding == nil || s.Instance.Namespace != ref.Namespace || current.Catalog.OfferingID(s.Instance.App) != ref.ServiceID {
		return err
	}
	today, stale, _ := current.Compare(current.View(at.Base, ref.Namespace), s.Instance, s.Binding)
	if !stale {
		return nil
	}
	if err := deliver(s.Binding.Delivered, today); err != nil {
		return err
	}
	b.logRedelivery(ctx, at, s.Instance)
	return b.store.Update(ctx, at, func(now store.State) (store.State, error) {
		// A bind that came in between has delivered something newer.
		if now.Binding != nil && bytes.Equal(now.Binding.Delivered.Credentials, s.Binding.Delivered.Credentials) {
			now.Binding = new(*now.Binding)
			now.Binding.Delivered = today
		}
		return now, nil
	})
}
