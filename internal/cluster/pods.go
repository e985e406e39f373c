package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// PodsUsing lists the cached pods that use a Secret or are partial, but for those that have ended.
func (c *Cluster) PodsUsing(ctx context.Context, secret client.ObjectKey) ([]corev1.Pod, error) {
	var pods, partial corev1.PodList
	err := errors.Join(c.Cache.List(ctx, &pods, client.InNamespace(secret.Namespace), client.MatchingFields{bySecret: secret.Name}),
		c.Cache.List(ctx, &partial, client.InNamespace(secret.Namespace), client.MatchingFields{bySecret: partialKey}))
	return slices.DeleteFunc(append(pods.Items, partial.Items...), func(pod corev1.Pod) bool { return HasEnded(&pod) }), err
}

// HasEnded reports whether a pod will never run again.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// FirstStart returns when the first of a pod's containers started, init containers included.
func FirstStart(pod *corev1.Pod) (first time.Time, started bool) {
	var times []time.Time
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		for _, state := range []corev1.ContainerState{c.State, c.LastTerminationState} {
			if state.Running != nil {
				times = append(times, state.Running.StartedAt.Time)
			} else if state.Terminated != nil {
				times = append(times, state.Terminated.StartedAt.Time)
			}
		}
	}
	// A container that failed to start has no time, or the Unix epoch.
	if times = slices.DeleteFunc(times, func(t time.Time) bool { return t.Unix() <= 0 }); len(times) == 0 {
		return pod.CreationTimestamp.Time, pod.Status.Phase == corev1.PodRunning
	}
	return slices.MinFunc(times, time.Time.Compare), true
}

// A Use says how a pod takes a Secret. It may do so in several ways.
type Use struct {
	Mounted  bool // as files, which the kubelet updates
	Fixed    bool // as environment, by subPath or in init containers alone, and so only at its start
	Volume   bool // from a volume, which the kubelet fills before it pulls the images
	Optional bool // a container can start without it
}

// A reference is a pod's mention of a Secret.
type reference struct {
	secret   string
	optional *bool
}

// SecretUses lists the Secrets that a pod's containers take, by name, and its ConfigMaps as IsConfigMap has them.
func SecretUses(pod *corev1.PodSpec) map[string]Use {
	uses := map[string]Use{}
	add := func(to reference, how Use) {
		use := uses[to.secret]
		uses[to.secret] = Use{
			Mounted: use.Mounted || how.Mounted, Fixed: use.Fixed || how.Fixed, Volume: use.Volume || how.Volume,
			Optional: use.Optional || to.optional != nil && *to.optional,
		}
	}
	volumes := map[string][]reference{}
	for _, v := range pod.Volumes {
		volumes[v.Name] = secretsIn(v)
	}
	var atStart []reference
	for i, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		ends := i < len(pod.InitContainers) && (c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways)
		for _, mount := range c.VolumeMounts {
			if ends {
				atStart = append(atStart, volumes[mount.Name]...)
				continue
			}
			fixed := mount.SubPath != "" || mount.SubPathExpr != ""
			for _, to := range volumes[mount.Name] {
				add(to, Use{Mounted: !fixed, Fixed: fixed, Volume: true})
			}
		}
		for _, to := range inEnvironment(c) {
			add(to, Use{Fixed: true})
		}
	}
	for _, to := range atStart {
		add(to, Use{Fixed: !uses[to.secret].Mounted, Volume: true})
	}
	return uses
}

func inEnvironment(c corev1.Container) (all []reference) {
	for _, from := range c.EnvFrom {
		if from.SecretRef != nil {
			all = append(all, reference{from.SecretRef.Name, from.SecretRef.Optional})
		} else if from.ConfigMapRef != nil {
			all = append(all, reference{v1.ConfigMapPrefix + from.ConfigMapRef.Name, from.ConfigMapRef.Optional})
		}
	}
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			all = append(all, reference{from.SecretKeyRef.Name, from.SecretKeyRef.Optional})
		} else if from != nil && from.ConfigMapKeyRef != nil {
			all = append(all, reference{v1.ConfigMapPrefix + from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional})
		}
	}
	return all
}

func secretsIn(v corev1.Volume) (all []reference) {
	if v.Secret != nil {
		all = append(all, reference{v.Secret.SecretName, v.Secret.Optional})
	} else if v.ConfigMap != nil {
		all = append(all, reference{v1.ConfigMapPrefix + v.ConfigMap.Name, v.ConfigMap.Optional})
	}
	if v.Projected != nil {
		for _, source := range v.Projected.Sources {
			if source.Secret != nil {
				all = append(all, reference{source.Secret.Name, source.Secret.Optional})
			} else if source.ConfigMap != nil && source.ConfigMap.Name != "kube-root-ca.crt" { // which every pod has
				all = append(all, reference{v1.ConfigMapPrefix + source.ConfigMap.Name, source.ConfigMap.Optional})
			}
		}
	}
	return all
}

// trimPod replaces a pod with a minimal one that has the same owner, state and
// SecretUses, and with its list of calls. One that uses a Secret also keeps its FirstStart
// and tokenAudiences. One that calls into its own namespace keeps its labels, which tell whose it is.
func trimPod(pod *corev1.Pod) {
	var spec corev1.PodSpec
	var c corev1.Container
	for name, use := range SecretUses(&pod.Spec) {
		if !use.Volume {
			from := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Optional: &use.Optional}
			c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{SecretRef: from})
			continue
		}
		from := &corev1.SecretVolumeSource{SecretName: name, Optional: &use.Optional}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: from}})
		if use.Mounted {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name})
		}
		if use.Fixed {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, SubPath: name})
		}
	}
	var containers []corev1.ContainerStatus
	if c.VolumeMounts != nil || c.EnvFrom != nil {
		if tokens, needed := tokenVolume(&pod.Spec); needed {
			spec.Volumes, c.VolumeMounts = append(spec.Volumes, tokens), append(c.VolumeMounts, corev1.VolumeMount{Name: tokens.Name})
		}
		spec.Containers = []corev1.Container{c}
		if first, started := FirstStart(pod); started {
			containers = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(first)}}}}
		}
	}
	keepOurs(pod.Annotations)
	calls := listCalls(pod)
	if !slices.ContainsFunc(calls, func(call string) bool { return strings.HasPrefix(call, anyServiceIn(pod.Namespace)) }) {
		maps.DeleteFunc(pod.Labels, func(key, _ string) bool { return key != appsv1.DefaultDeploymentUniqueLabelKey })
	}
	*pod = corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion, OwnerReferences: pod.OwnerReferences,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp, Annotations: pod.Annotations, Labels: pod.Labels,
			GenerateName: strings.Join(calls, " "), // a field of its own would make every pod larger
		},
		Spec: spec,
		Status: corev1.PodStatus{
			Phase: pod.Status.Phase, StartTime: pod.Status.StartTime, ContainerStatuses: containers,
			Conditions: slices.Clone(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type != corev1.PodReady })),
		},
	}
}
