package status

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/source"
)

// A report is the conditions or Events that a snapshot wants for one object.
type report struct {
	conditions []metav1.Condition // for one of our kinds; the first is Ready
	addresses  []address          // of an App, for its condition ServiceMissing
	notes      []note             // for another project's kind
}

func (r report) equal(other report) bool {
	return slices.Equal(r.conditions, other.conditions) && slices.Equal(r.addresses, other.addresses) && slices.Equal(r.notes, other.notes)
}

// A writer writes a report to the API server, and returns how soon to do so again, or 0.
type writer interface {
	write(context.Context, *cluster.Object, report) (time.Duration, error)
	forget(client.ObjectKey)
}

// reports remembers the last one for each object of a kind, so that a new snapshot
// queues only the objects whose report has changed.
type reports struct {
	kind *cluster.Kind
	last controller.Memory[report]
}

func (all *reports) on(s *lifecycle.Rules, outcome source.Outcome) report {
	if !all.kind.Ours() {
		return report{notes: notesOf(s, outcome)}
	}
	return report{
		conditions: append(conditionsOf(outcome, s.CA), dependenciesMissing(s, outcome)...),
		addresses:  addressesOf(outcome),
	}
}

func (all *reports) outdated(_ context.Context, _ *controller.Env, s *lifecycle.Rules) (keys []client.ObjectKey) {
	for uid, outcome := range s.Outcomes {
		if outcome.Kind != all.kind.Kind {
			continue
		}
		key := client.ObjectKey{Namespace: outcome.Namespace, Name: outcome.Name}
		if last, found := all.last.Find(key, types.UID(uid)); !found || !last.equal(all.on(s, outcome)) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (all *reports) reconciler(env *controller.Env, w writer) controller.Reconciler {
	all.last.Clear()
	return func(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
		object, err := env.Get(ctx, all.kind, key)
		if object != nil {
			if outcome, loaded := s.Outcomes[string(object.GetUID())]; loaded {
				r := all.on(s, outcome)
				all.last.Set(object, r) // if the write fails, the queue retries it without a new snapshot
				return w.write(ctx, object, r)
			}
		}
		all.last.Forget(key) // it is gone, too new for this snapshot, or a Service without our label
		w.forget(key)
		return 0, err
	}
}
