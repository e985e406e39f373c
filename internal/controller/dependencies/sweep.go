package dependencies

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// Sweeper removes the records of the Dependencies that went while no broker led.
func Sweeper() controller.Controller {
	return controller.Controller{
		Name: "dependencies-sweep", Watches: []controller.Watch{{Kind: cluster.Dependency}},
		All:   func(context.Context, *controller.Env) []client.ObjectKey { return []client.ObjectKey{{}} },
		Start: func(env *controller.Env) controller.Reconciler { return (&sweeper{Env: env}).reconcile },
	}
}

type sweeper struct {
	*controller.Env
	// A sweep reads the whole store, so a new snapshot is no reason for one.
	next  time.Time
	state cluster.State
	epoch uint64 // a store that goes back in time brings deleted records back
}

func (w *sweeper) reconcile(ctx context.Context, s *lifecycle.Rules, _ client.ObjectKey) (time.Duration, error) {
	if state, epoch := w.State(cluster.Dependency), s.Store.Feed().Epoch(); state != w.state || epoch != w.epoch || !time.Now().Before(w.next) {
		if err := w.sweep(ctx, s); err != nil {
			return 0, err
		}
		w.state, w.epoch, w.next = state, epoch, time.Now().Add(recheck)
	}
	return time.Until(w.next) + time.Millisecond, nil
}

func (w *sweeper) sweep(ctx context.Context, s *lifecycle.Rules) error {
	for record, err := range store.Scan(ctx, s.Store, store.Position{}) {
		if err != nil {
			return err
		}
		if record.Value.Owner == "" {
			continue
		}
		object, err := w.Get(ctx, cluster.Dependency, client.ObjectKey{Namespace: record.Base, Name: record.Value.Owner})
		if object == nil && err == nil {
			err = s.Release(ctx, lifecycle.Declaration{Namespace: record.Base, Name: record.Value.Owner})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
