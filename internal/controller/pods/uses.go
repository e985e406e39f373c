package pods

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	// WrittenAt is zero unless a Dependency's status has it.
	WrittenAt time.Time
	// Dependency owns the Secret. It is nil for one of service-catalog's.
	Dependency *cluster.Object
	Restart    bool // as that Dependency asks
	Foreign    bool // another broker keeps the Secret, and updates its pods
}

// UseIn returns the Use of the Secret that a Dependency's status names.
func UseIn(status v1.DependencyStatus, restart bool) Use {
	written, _ := time.Parse(time.RFC3339, status.WrittenAt) // release 0.2.0 did not set it
	return Use{Stamp: controller.StampIn(status.Binding), WrittenAt: written, Restart: restart}
}

// Since is the time from which the API server is known to have had the values.
func (u Use) Since() time.Time {
	if u.WrittenAt.IsZero() {
		return u.ChangedAt
	}
	return u.WrittenAt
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

// UseOf returns the part of a Use that is the same for every pod. A Dependency's Secret
// counts as changed only once its status says when the API server took the write.
func UseOf(ctx context.Context, env *controller.Env, secret *corev1.Secret) (use Use, err error) {
	use.Stamp, use.Foreign = controller.StampOf(secret), env.IsAnother(secret.Annotations[controller.BrokerAnnotation])
	owner := DependencyOf(secret)
	if owner.Name == "" {
		return use, nil
	}
	d, err := env.Get(ctx, cluster.Dependency, owner)
	if foreign := use.Foreign; d != nil && d.Status.Binding.Name == secret.Name {
		use = UseIn(d.Status, !foreign && AsksForRestart(d))
		use.Dependency, use.Foreign = d, foreign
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

// AsksForRestart reports whether a Dependency, which may be nil, has spec.restart.
func AsksForRestart(object *cluster.Object) bool {
	if object == nil || !strings.Contains(object.Text, `"restart"`) {
		return false
	}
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

// Predates reports whether a pod may have read older values, or none. A pod's times
// have whole seconds, so one that started in the second of a write counts as older.
func (u Use) Predates(pod *corev1.Pod) bool {
	if mark := MarkIn(pod.Annotations); pod.CreationTimestamp.After(u.Since()) || mark.Step == Roll && mark.At.After(u.Since()) {
		return false // this holds even if its node's clock is behind
	}
	read, started := cluster.FirstStart(pod)
	switch {
	case u.Revision < 2 && !u.Optional:
		// It can't start without the Secret, so it either waited for this one or had an earlier one of this name.
		return started && read.Add(time.Second).Before(u.ChangedAt)
	case u.Revision > 1 && u.Volume && pod.Status.StartTime != nil:
		// The kubelet may have filled the volume as soon as it took the pod, and then pulled an image for minutes.
		return !pod.Status.StartTime.After(u.Since())
	}
	return started && !read.After(u.Since())
}

// Rolls reports whether the workloads of pods that predate the values are rolled. Release 0.2.0
// rolled none for a Secret's first values, and an upgrade must not make up for that.
func (u Use) Rolls() bool { return u.Restart && (u.Revision > 1 || !u.WrittenAt.IsZero()) }

// Replaces reports whether a change reaches a pod by a roll of its workload. Of the
// ReplicaSets, only a Deployment's can be rolled, and its pods have a label that says so.
func (u Use) Replaces(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return u.Rolls() && owner != nil && owner.APIVersion == "apps/v1" &&
		(owner.Kind != "ReplicaSet" || metav1.HasLabel(pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey))
}
