// Package pods gets a changed Secret into the files of the pods that mount it,
// and says which pods are still behind.
package pods

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

const (
	secondAfter  = 2 * time.Second // from the First step to the Second
	currentAfter = 3 * time.Second // from the Second until the files count as refreshed
)

// Controller annotates each pod that mounts a Secret which has changed. With
// dependencies, it leaves alone the pods that a Dependency has rolled instead.
func Controller(dependencies bool) controller.Controller {
	c := controller.Controller{
		Name: "pods", Parallel: 8, All: all, Outdated: controller.None,
		Watches: []controller.Watch{{Kind: cluster.Pod, Affects: controller.Itself}, {Kind: cluster.Secret, Affects: users}},
		Start:   func(env *controller.Env) controller.Reconciler { return refresher{env}.reconcile },
	}
	if dependencies {
		c.Watches = append(c.Watches, controller.Watch{Kind: cluster.Dependency, Affects: usersOfItsSecrets})
	}
	return c
}

// Secrets lists the Secrets that the broker manages, and none until they and the pods are cached.
func Secrets(ctx context.Context, env *controller.Env, options ...client.ListOption) []corev1.Secret {
	var secrets corev1.SecretList
	if env.State(cluster.Secret) == cluster.Cached && env.State(cluster.Pod) == cluster.Cached {
		_ = env.Cache.List(ctx, &secrets, options...) // it fails only as the kind's State changes, which queues everything again
	}
	return secrets.Items
}

func all(ctx context.Context, env *controller.Env) []client.ObjectKey {
	return usersOf(ctx, env, Secrets(ctx, env)...)
}

func users(ctx context.Context, env *controller.Env, secret cluster.Change) []client.ObjectKey {
	return usersOf(ctx, env, *secret.Object().(*corev1.Secret))
}

func usersOfItsSecrets(ctx context.Context, env *controller.Env, dependency cluster.Change) []client.ObjectKey {
	old, _ := dependency.Old.(*cluster.Object)
	now, _ := dependency.New.(*cluster.Object)
	if old == nil || now == nil || old.Generation == now.Generation && old.Status.Binding == now.Status.Binding {
		return nil
	}
	return usersOf(ctx, env, Secrets(ctx, env, client.MatchingFields{cluster.ByOwner: string(dependency.New.GetUID())})...)
}

func usersOf(ctx context.Context, env *controller.Env, secrets ...corev1.Secret) (keys []client.ObjectKey) {
	if env.State(cluster.Pod) != cluster.Cached {
		return nil // every pod is queued once the cache has synced
	}
	for i := range secrets {
		pods, _ := env.PodsUsing(ctx, client.ObjectKeyFromObject(&secrets[i])) // it fails only as the kind's State changes, which queues everything again
		for j := range pods {
			keys = append(keys, client.ObjectKeyFromObject(&pods[j]))
		}
	}
	return keys
}

type refresher struct{ *controller.Env }

func (r refresher) reconcile(ctx context.Context, _ *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
	var pod corev1.Pod
	if err := r.Cache.Get(ctx, key, &pod); err != nil || cluster.HasEnded(&pod) {
		return 0, cluster.IgnoreAbsent(err)
	}
	uses, err := Uses(ctx, r.Env, pod.Namespace, &pod.Spec)
	if err != nil {
		return 0, err
	}
	next, due := nextMark(&pod, uses, time.Now())
	if next.Step == "" || due > 0 {
		return due, nil
	}
	marked := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, controller.HashAnnotation, next.String())
	patch := client.MergeFromWithOptions(&pod, client.MergeFromWithOptimisticLock{})
	return 0, client.IgnoreNotFound(r.Client.Patch(ctx, marked, patch, client.FieldOwner(controller.FieldOwner)))
}

// nextMark returns what to write on a pod and how soon, or the zero Mark.
func nextMark(pod *corev1.Pod, uses []Use, now time.Time) (_ Mark, due time.Duration) {
	var changed time.Time
	for _, use := range uses {
		if use.Mounted && !use.Foreign && use.Predates(pod) && !use.Replaces(pod) && use.Since().After(changed) {
			changed = use.Since()
		}
	}
	last := MarkIn(pod.Annotations)
	next := Mark{Hash: HashOf(uses), Step: First, At: now, Refreshed: last.Refreshed}
	switch {
	case changed.IsZero():
		return Mark{}, 0
	case last.Hash != next.Hash || last.At.Before(changed):
		if last.Step == Second && changed.After(last.At) {
			next.Refreshed = last.At
		}
		return next, max(changed.Sub(now), 0) // wait for the time of the change, or the Mark would predate it and be written again
	case last.Step == First:
		next.Step = Second
		return next, max(secondAfter-now.Sub(last.At), 0)
	}
	return Mark{}, 0
}
