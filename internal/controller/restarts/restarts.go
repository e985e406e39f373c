// Package restarts rolls the workloads that use the Secret of a Dependency with
// restart: true, while they have pods that are behind.
//
// Its queue holds namespaces, and each turn rolls one workload. So when a shared
// CA changes everywhere at once, the namespaces take turns at the limit.
package restarts

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

// DefaultPerMinute is how many workloads may be rolled in a minute, in all.
const DefaultPerMinute = 60

// Controller rolls at most perMinute workloads in a minute.
func Controller(perMinute int) controller.Controller {
	return controller.Controller{
		Name: "restarts", Outdated: controller.None,
		All: func(ctx context.Context, env *controller.Env) (namespaces []client.ObjectKey) {
			for _, secret := range pods.Secrets(ctx, env) {
				namespaces = append(namespaces, client.ObjectKey{Name: secret.Namespace})
			}
			return namespaces
		},
		// A pod that falls behind changes its Dependency's status.
		Watches: []controller.Watch{{Kind: cluster.Secret, Affects: namespace}, {Kind: cluster.Dependency, Affects: namespace}, {Kind: cluster.Pod}},
		Start: func(env *controller.Env) controller.Reconciler {
			limit := rate.NewLimiter(rate.Every(time.Minute/time.Duration(perMinute)), 1)
			return (&roller{Env: env, limit: limit, asked: map[string]map[types.UID]answer{}}).reconcile
		},
	}
}

// namespace queues that of a Dependency with spec.restart, when it or its Secret changes.
func namespace(ctx context.Context, env *controller.Env, change cluster.Change) []client.ObjectKey {
	d, isDependency := change.Object().(*cluster.Object)
	if !isDependency {
		d, _ = env.Get(ctx, cluster.Dependency, pods.DependencyOf(change.Object())) // if it can't be read yet, its own arrival queues it
	}
	if !pods.AsksForRestart(d) {
		return nil
	}
	return []client.ObjectKey{{Name: d.Namespace}}
}

type roller struct {
	*controller.Env
	limit *rate.Limiter
	// asked says when to read each workload again, since workloads are not cached. Its keys
	// are the namespace, and the UID of the old pods' owner.
	asked map[string]map[types.UID]answer
}

// An answer says when to read a workload again, unless its Secrets change once more.
type answer struct{ change, again time.Time }

// An owner is the ReplicaSet, StatefulSet or DaemonSet of pods that are behind.
type owner struct {
	*metav1.OwnerReference
	namespace string
	change    time.Time // the latest that its pods lack
}

func (r *roller) reconcile(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (next time.Duration, _ error) {
	owners, err := r.behind(ctx, key.Name)
	if err != nil {
		return 0, err
	}
	answers, rolled := map[types.UID]answer{}, false
	for uid, o := range owners {
		a := r.asked[key.Name][uid]
		if !a.change.Equal(o.change) {
			a = answer{o.change, time.Now()}
		}
		if !rolled && !a.again.After(time.Now()) {
			if rolled, a.again, err = r.roll(ctx, s, o); err != nil {
				r.Log.WarnContext(ctx, "a workload could not be rolled; trying again", "namespace", key.Name, "owner", o.Kind+"/"+o.Name, "error", err)
				a.again = time.Now().Add(lookAgain) // the namespace's other workloads are rolled meanwhile
			}
		}
		answers[uid] = a
		if wait := max(time.Until(a.again), time.Millisecond); next == 0 || wait < next {
			next = wait
		}
	}
	if r.asked[key.Name] = answers; len(answers) == 0 {
		delete(r.asked, key.Name)
	}
	return next, nil
}

// behind finds the owners of the pods that only a roll brings up to date.
func (r *roller) behind(ctx context.Context, namespace string) (map[types.UID]owner, error) {
	owners := map[types.UID]owner{}
	for _, secret := range pods.Secrets(ctx, r.Env, client.InNamespace(namespace)) {
		use, err := pods.UseOf(ctx, r.Env, &secret)
		var users []corev1.Pod
		if err == nil && use.Rolls() {
			users, err = r.PodsUsing(ctx, client.ObjectKeyFromObject(&secret))
		}
		if err != nil {
			return nil, err
		}
		for i := range users {
			pod := &users[i]
			use.Use = cluster.SecretUses(&pod.Spec)[secret.Name]
			if pod.DeletionTimestamp == nil && use.Predates(pod) && use.Replaces(pod) {
				if ref := metav1.GetControllerOfNoCopy(pod); use.Since().After(owners[ref.UID].change) {
					owners[ref.UID] = owner{ref, namespace, use.Since()}
				}
			}
		}
	}
	return owners, nil
}
