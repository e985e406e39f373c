package restarts

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

const (
	// together lets Secrets that change at about the same time share a roll.
	together = 2 * time.Second
	// rest keeps a Secret that flaps from making ReplicaSets without end. A move back doesn't
	// wait for it, since calls may be failing. The next move away does, so the bound holds.
	rest      = 30 * time.Second
	lookAgain = 10 * time.Second
	// longestWait bounds the wait for the rate limit, so that the reconcile has time left to roll.
	longestWait = 40 * time.Second
)

type workload struct {
	client.Object
	template *corev1.PodTemplateSpec
	paused   bool
	remote   int // how many remote apps its Secrets have
}

// find reads the workload that an owner is, or belongs to. Its Object is nil for
// what the broker can't roll, such as another controller's ReplicaSet.
func (r *roller) find(ctx context.Context, namespace string, ref *metav1.OwnerReference) (w workload, err error) {
	get := func(object client.Object) bool {
		err = r.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, object)
		return err == nil && object.GetUID() == ref.UID
	}
	switch ref.Kind {
	case "ReplicaSet":
		if set := (&appsv1.ReplicaSet{}); get(set) {
			if above := metav1.GetControllerOfNoCopy(set); above != nil && above.APIVersion == "apps/v1" && above.Kind == "Deployment" {
				return r.find(ctx, namespace, above)
			}
		}
	case "Deployment":
		if d := (&appsv1.Deployment{}); get(d) {
			w = workload{Object: d, template: &d.Spec.Template, paused: d.Spec.Paused}
		}
	case "StatefulSet":
		if set := (&appsv1.StatefulSet{}); get(set) {
			w = workload{Object: set, template: &set.Spec.Template}
		}
	case "DaemonSet":
		if set := (&appsv1.DaemonSet{}); get(set) {
			w = workload{Object: set, template: &set.Spec.Template}
		}
	}
	return w, client.IgnoreNotFound(err)
}

// roll rolls an owner's workload if that is due. It returns when to ask again.
func (r *roller) roll(ctx context.Context, s *lifecycle.Rules, o owner) (rolled bool, again time.Time, _ error) {
	w, uses, due, err := r.due(ctx, s, o)
	if err != nil || due.After(time.Now()) {
		return false, due, err
	}
	if !r.limit.Allow() {
		soon, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		if allowed := r.limit.Wait(soon) == nil; !allowed {
			return true, time.Now().Add(together), nil
		}
		if w, uses, due, err = r.due(ctx, r.Snapshot(), o); err != nil || due.After(time.Now()) {
			return true, due, err // it counts as rolled, so that the next namespace gets the rate limit
		}
	}
	// The patch names the resourceVersion, so that two leaders can't both roll the workload.
	patch := client.MergeFromWithOptions(w.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&w.template.ObjectMeta, controller.HashAnnotation, pods.Mark{Hash: pods.HashOf(uses), Step: pods.Roll, At: time.Now(), Remote: w.remote}.String())
	switch err := r.Client.Patch(ctx, w.Object, patch, client.FieldOwner(controller.FieldOwner)); {
	case apierrors.IsConflict(err):
		return true, time.Now(), nil
	case err != nil:
		return true, due, err
	}
	r.Log.InfoContext(ctx, "rolled a workload", "namespace", o.namespace, "name", w.GetName())
	return true, time.Now().Add(rest), nil
}

// due says from when an owner's workload may be rolled. One that needs no roll is
// looked at again while it has old pods, since a roll can be undone.
func (r *roller) due(ctx context.Context, s *lifecycle.Rules, o owner) (w workload, uses []pods.Use, due time.Time, err error) {
	due = time.Now().Add(rest)
	if w, err = r.find(ctx, o.namespace, o.OwnerReference); w.Object == nil {
		return w, nil, due, err
	}
	if uses, err = pods.Uses(ctx, r.Env, o.namespace, &w.template.Spec); err != nil {
		return w, nil, due, err
	}
	if w.remote, err = r.remoteApps(ctx, w); err != nil {
		return w, nil, due, err
	}
	var changed time.Time
	more := false
	for _, use := range uses {
		if use.Rolls() && use.Since().After(changed) {
			changed = use.Since()
		}
		// Wait for Secrets that are yet to be written, as when the last leader stopped between two.
		more = more || use.Restart && dependencies.WillChange(ctx, r.Env, s, use.Dependency, use.Hash)
	}
	last := pods.MarkIn(w.template.Annotations)
	switch {
	case changed.Before(o.change) || last.At.After(o.change): // the template no longer uses the Secret, or has been rolled
	case w.paused:
		due = time.Now().Add(lookAgain)
	case more:
		due = time.Now().Add(together)
	case w.remote < last.Remote: // a move back
		due = changed.Add(together)
	default:
		due = slices.MaxFunc([]time.Time{changed.Add(together), last.At.Add(rest)}, time.Time.Compare)
	}
	return w, uses, due, nil
}

// remoteApps counts the apps in a workload's Secrets that run in another cluster.
func (r *roller) remoteApps(ctx context.Context, w workload) (count int, _ error) {
	for name := range cluster.SecretUses(&w.template.Spec) {
		var secret corev1.Secret
		if err := r.Cache.Get(ctx, client.ObjectKey{Namespace: w.GetNamespace(), Name: name}, &secret); cluster.IgnoreAbsent(err) != nil {
			return 0, err
		}
		count += dependencies.RemoteApps(&secret)
	}
	return count, nil
}
