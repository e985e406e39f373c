package controller

import (
	"context"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

// Answers has the answer of each object of a kind whose last reconcile succeeded, so that a
// new snapshot queues only the objects that it would answer differently. A Reconciler must
// Forget an object's answer before it begins.
type Answers struct {
	Kind *cluster.Kind
	Memory[lifecycle.Answer]

	compared atomic.Pointer[catalog.Catalog] // the last one that all answers were held against
}

// Remember keeps the answer that a snapshot gave, which may be nil.
func (a *Answers) Remember(s *lifecycle.Rules, object client.Object, answer lifecycle.Answer) {
	a.compared.CompareAndSwap(nil, s.Catalog)
	a.Set(object, answer)
}

// Outdated is for a Controller's field of that name.
func (a *Answers) Outdated(ctx context.Context, env *Env, s *lifecycle.Rules) (keys []client.ObjectKey) {
	var added []string
	if last := a.compared.Swap(s.Catalog); last != nil && last != s.Catalog {
		for _, o := range s.Catalog.Listed() {
			if was := last.Offering(o.App().Namespace, o.Name); was == nil || len(was.Plans) == 0 {
				added = append(added, o.Name)
			}
		}
	}
	objects, _ := env.List(ctx, a.Kind) // it fails only as the kind's State changes, which queues everything again
	for _, object := range objects {
		if holds, _ := a.Get(object); holds == nil || !holds(s.Snapshot, added) {
			keys = append(keys, client.ObjectKeyFromObject(object))
		}
	}
	return keys
}
