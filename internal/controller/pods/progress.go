package pods

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
)

// Progress says how far a Secret's values have got.
type Progress struct {
	Running int // the pods in which a container has started
	// The running pods that are behind, by what they wait for.
	Refreshing, Rolling, Stuck, Renamed []string
	// Partitions hold back some more, which no roll will reach.
	Partitions []Partition
	// Next is how soon time alone will change this, or 0.
	Next time.Duration
}

// A Partition is that of a StatefulSet's rolling update, with the pods below it that are behind.
type Partition struct {
	StatefulSet string
	Ordinal     int32
	Pods        []string
}

// Behind is the number of running pods that may have older values.
func (p Progress) Behind() int {
	behind := len(p.Refreshing) + len(p.Rolling) + len(p.Stuck) + len(p.Renamed)
	for _, partition := range p.Partitions {
		behind += len(partition.Pods)
	}
	return behind
}

// ProgressOf counts the running pods that use a Secret.
func ProgressOf(ctx context.Context, env *controller.Env, secret client.ObjectKey, use Use) (p Progress, _ error) {
	pods, err := env.PodsUsing(ctx, secret)
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	var sets []string
	for i := range pods {
		pod := &pods[i]
		if _, started := cluster.FirstStart(pod); !started {
			continue
		}
		use.Use = cluster.SecretUses(&pod.Spec)[secret.Name]
		p.add(pod, use, time.Now())
		if owner := metav1.GetControllerOfNoCopy(pod); use.Replaces(pod) && owner.Kind == "StatefulSet" && use.Predates(pod) {
			sets = append(sets, owner.Name)
		}
	}
	slices.Sort(sets)
	for _, name := range slices.Compact(sets) {
		// If it can't be read, its pods still count as behind.
		if set := (&appsv1.StatefulSet{}); env.Client.Get(ctx, client.ObjectKey{Namespace: secret.Namespace, Name: name}, set) == nil {
			p.holdBack(set)
		}
	}
	return p, err
}

// holdBack moves the pods below a StatefulSet's partition from Rolling to Partitions.
func (p *Progress) holdBack(set *appsv1.StatefulSet) {
	update := set.Spec.UpdateStrategy.RollingUpdate
	if update == nil || update.Partition == nil {
		return
	}
	held, first := Partition{StatefulSet: set.Name, Ordinal: *update.Partition}, 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	var rolling []string
	for _, pod := range p.Rolling {
		suffix, its := strings.CutPrefix(pod, set.Name+"-")
		if ordinal, err := strconv.Atoi(suffix); its && err == nil && ordinal-first < int(held.Ordinal) {
			held.Pods = append(held.Pods, pod)
		} else {
			rolling = append(rolling, pod)
		}
	}
	if held.Pods != nil {
		p.Rolling, p.Partitions = rolling, append(p.Partitions, held)
	}
}

func (p *Progress) add(pod *corev1.Pod, use Use, now time.Time) {
	p.Running++
	mark := MarkIn(pod.Annotations)
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	wait := currentAfter - now.Sub(mark.At)
	switch {
	case cluster.IsPartial(pod):
		p.Stuck = append(p.Stuck, pod.Name)
	case !use.Predates(pod):
	case use.Replaces(pod):
		p.Rolling = append(p.Rolling, pod.Name)
	case use.Fixed:
		p.Stuck = append(p.Stuck, pod.Name)
	case ready && mark.Refreshed.After(use.Since()) && now.Sub(mark.Refreshed) >= currentAfter:
	case !ready || mark.Step != Second || mark.At.Before(use.Since()):
		p.Refreshing = append(p.Refreshing, pod.Name)
	case wait > 0:
		p.Refreshing, p.Next = append(p.Refreshing, pod.Name), max(p.Next, wait)
	}
}
