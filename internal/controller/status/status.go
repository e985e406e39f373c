// Package status tells each manifest in the cluster what became of it: our own
// kinds in their conditions, and other projects' in Events, since their status
// is not ours to write.
package status

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
)

// fieldManager owns the conditions Ready, CAMissing, ServiceMissing and DependenciesMissing.
const fieldManager = "depbroker-catalog"

// Controllers returns one for each kind of manifest.
func Controllers() (all []controller.Controller) {
	for _, k := range cluster.Manifests {
		all = append(all, controllerFor(k, controller.RepeatEvents))
	}
	return all
}

func controllerFor(k *cluster.Kind, repeatEvents time.Duration) controller.Controller {
	all := &reports{kind: k}
	c := controller.Controller{
		Name: "status-" + strings.ToLower(k.Kind), For: k, Outdated: all.outdated, Parallel: 8,
		Start: func(env *controller.Env) controller.Reconciler {
			if k.Ours() {
				return all.reconciler(env, &conditionWriter{env: env})
			}
			return all.reconciler(env, &eventWriter{env: env, repeat: repeatEvents})
		},
	}
	if k == cluster.App {
		c.Watches = []controller.Watch{{Kind: cluster.Service, Affects: appsBeside}}
	}
	return c
}

type conditionWriter struct {
	env *controller.Env
	// written is trusted over the cache, so that two brokers that disagree do not
	// overwrite each other without end.
	written controller.Memory[[]metav1.Condition]
}

func (w *conditionWriter) forget(key client.ObjectKey) { w.written.Forget(key) }

func (w *conditionWriter) write(ctx context.Context, object *cluster.Object, r report) (time.Duration, error) {
	present, found := w.written.Get(object)
	if !found {
		present = controller.Conditions(object, v1.ConditionReady, v1.ConditionCAMissing, v1.ConditionServiceMissing, v1.ConditionDependenciesMissing)
	}
	missing, err := serviceMissing(ctx, w.env, r)
	if err != nil {
		return 0, err
	}
	conditions, changed := controller.Merge(present, slices.Concat(r.conditions, missing))
	status := &v1.Status{Conditions: conditions}
	if ready := meta.FindStatusCondition(conditions, v1.ConditionReady); ready != nil {
		status.ObservedGeneration = controller.Observed(object, ready.ObservedGeneration)
	}
	if changed || status.ObservedGeneration > 0 && object.Status.ObservedGeneration < 0 {
		if err := w.env.ApplyStatus(ctx, object, fieldManager, status); err != nil {
			w.forget(client.ObjectKeyFromObject(object)) // the write may have landed all the same
			return 0, err
		}
		w.written.Set(object, conditions)
	}
	return 0, nil
}
