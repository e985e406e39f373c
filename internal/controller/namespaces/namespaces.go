// Package namespaces has a deleted namespace take its instances and passwords with it.
//
// The store has a note of each name's UID. While the API server has another UID or
// none, every replica treats the name's older records and passwords as gone. The
// leader deletes them, and only then moves the note, so a crash leaves the work to do.
package namespaces

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

const (
	batch = 500 // names that share one scan of the store, and one write of notes

	catchUp = time.Second
)

// Controller keeps the notes, and deletes what namespaces leave.
func (r *Tenants) Controller() controller.Controller {
	all := []client.ObjectKey{{}}
	return controller.Controller{
		Name: "namespaces",
		All:  func(context.Context, *controller.Env) []client.ObjectKey { return all },
		Listen: func(ctx context.Context, _ *controller.Env, add func(...client.ObjectKey)) {
			r.notes.Changed.Subscribe(ctx, func(cause store.Cause) {
				if cause == store.SavedByAnother {
					add(all...)
				}
			})
		},
		Watches: []controller.Watch{{Kind: cluster.Namespace, Affects: func(_ context.Context, _ *controller.Env, c cluster.Change) []client.ObjectKey {
			if c.Old != nil && c.New != nil && c.Old.GetUID() == c.New.GetUID() {
				return nil
			}
			return all
		}}},
		Start: func(env *controller.Env) controller.Reconciler {
			return func(ctx context.Context, s *lifecycle.Rules, _ client.ObjectKey) (time.Duration, error) {
				if err := s.Store.Sync(ctx); err != nil { // for the last leader's notes
					return 0, err
				}
				names, err := r.changed(ctx, env)
				if err == nil {
					err = r.settle(ctx, env, s, names[:min(len(names), batch)])
				}
				switch {
				case err != nil:
					return 0, err
				case len(names) > 0:
					return catchUp, nil
				}
				return 0, nil
			}
		},
	}
}

// changed lists the names on which the cache and the notes differ: first those that
// have a note, since they may have left something.
func (r *Tenants) changed(ctx context.Context, env *controller.Env) (names []string, _ error) {
	var list corev1.NamespaceList
	if err := env.Cache.List(ctx, &list); err != nil {
		return nil, err
	}
	uids := make(map[string]string, len(list.Items))
	for i := range list.Items {
		uids[list.Items[i].Name] = string(list.Items[i].UID)
	}
	here, notes := uids[metav1.NamespaceSystem], r.notes.All()
	for name, n := range notes {
		if n.Cluster == here && n.UID != uids[name] {
			names = append(names, name)
		}
	}
	for name := range uids {
		if notes[name].Cluster != here {
			names = append(names, name)
		}
	}
	return names, nil
}

// settle goes by what the API server says, never by the cache.
func (r *Tenants) settle(ctx context.Context, env *controller.Env, rules *lifecycle.Rules, names []string) error {
	next, ended := map[string]note{}, map[string]lifecycle.Tenant{}
	for _, name := range names {
		seen, err := look(ctx, env.Client, name)
		if err != nil {
			return err
		}
		n, _ := r.notes.Get(name)
		t := seen.tenant(n)
		if t.Leftovers {
			ended[name] = t
		}
		if t.Leftovers || n.Cluster != seen.cluster && seen.uid != "" {
			next[name] = note{seen.cluster, seen.uid, t.Cutoff}
		}
	}
	if len(ended) > 0 {
		if err := rules.Forget(ctx, ended); err != nil {
			return err
		}
	}
	if len(next) == 0 {
		return nil // the cache is behind
	}
	return r.notes.Save(ctx, next)
}
