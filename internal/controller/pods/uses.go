package pods

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
)

// A Use is a pod's use of one of the broker's Secrets.
type Use struct {
	cluster.Use
	controller.Stamp
	// Dependency owns the Secret. It is nil for one of service-catalog's.
	Dependency *cluster.Object
	Restart    bool // as that Dependency asks
}

// Uses lists how a pod or a template uses the broker's Secrets, in the order of their names.
func Uses(ctx context.Context, env *controller.Env, namespace string, pod *corev1.PodSpec) (all []Use, _ error) {
	uses := cluster.SecretUses(pod)
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		var secret corev1.Secret
		if err := env.Cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); err != nil {
			if cluster.IgnoreAbsent(err) != nil {
				return nil, err
			}
			continue
		}
		use, err := UseOf(ctx, env, &secret)
		if err != nil {
			return nil, err
		}
		use.Use = uses[name]
		all = append(all, use)
	}
	return all, nil
}

// UseOf returns the part of a Use that is the same for every pod.
func UseOf(ctx context.Context, env *controller.Env, secret *corev1.Secret) (use Use, err error) {
	use.Stamp = controller.StampOf(secret)
	if owner := DependencyOf(secret); owner.Name != "" {
		use.Dependency, err = env.Get(ctx, cluster.Dependency, owner)
		use.Restart = use.Dependency != nil && asksForRestart(use.Dependency)
	}
	return use, err
}

// DependencyOf names a Secret's owner, if that is a Dependency.
func DependencyOf(secret client.Object) (key client.ObjectKey) {
	if owner := metav1.GetControllerOfNoCopy(secret); owner != nil && owner.APIVersion == v1.APIVersion && owner.Kind == cluster.Dependency.Kind {
		key = client.ObjectKey{Namespace: secret.GetNamespace(), Name: owner.Name}
	}
	return key
}

func asksForRestart(object *cluster.Object) bool {
	var d v1.Dependency
	_ = json.Unmarshal([]byte(object.Text), &d) // its own controller reports an error
	return d.Spec.Restart
}

// HashOf covers the values of all of a pod's Secrets, and nothing else.
func HashOf(uses []Use) string {
	sum := sha256.New()
	for _, use := range uses {
		sum.Write([]byte(use.Hash))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// Predates reports whether a pod may have started with older values. A pod's times
// have whole seconds, so one that was made in the second of a change counts as older.
func (u Use) Predates(pod *corev1.Pod) bool {
	if u.Revision < 2 {
		// Pods wait for a new Secret. One that was Ready has had an earlier Secret of this name.
		since, ready := readySince(pod)
		return ready && since.Add(time.Second).Before(u.ChangedAt)
	}
	mark := MarkIn(pod.Annotations)
	return !pod.CreationTimestamp.After(u.ChangedAt) && (mark.Step != Roll || !mark.At.After(u.ChangedAt))
}

func readySince(pod *corev1.Pod) (_ time.Time, ready bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c.LastTransitionTime.Time, c.Status == corev1.ConditionTrue
		}
	}
	return time.Time{}, false
}

// Replaces reports whether a change reaches a pod by a roll of its workload. Of the
// ReplicaSets, only a Deployment's can be rolled, and its pods have a label that says so.
func (u Use) Replaces(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return u.Restart && u.Revision > 1 && owner != nil && owner.APIVersion == "apps/v1" &&
		(owner.Kind != "ReplicaSet" || metav1.HasLabel(pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey))
}
