package controllertest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/internal/controller"
	apiserver "github.com/depbroker/depbroker/test/cluster"
)

// Create makes an object from YAML, and fills in what the API server gave it.
func (p *Platform) Create(object client.Object, format string, args ...any) {
	p.t.Helper()
	p.Must(yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), object))
	p.Must(p.API.Create(p.t.Context(), object))
}

// Namespace makes one that can have pods. It may exist already.
func (p *Platform) Namespace(name string) {
	p.t.Helper()
	p.Must(apiserver.ApplyYAML(p.t.Context(), p.API, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}"))
	p.Must(apiserver.ApplyYAML(p.t.Context(), p.API, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: "+name+"}}"))
}

// SetRunning does what a kubelet would once a pod's containers have started.
func (p *Platform) SetRunning(pod *corev1.Pod, ready bool) {
	p.t.Helper()
	before, status := pod.DeepCopy(), corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	pod.Status.Phase = corev1.PodRunning
	if pod.Status.ContainerStatuses == nil {
		pod.Status.StartTime, pod.Status.ContainerStatuses = &pod.CreationTimestamp, started(pod.Spec.Containers)
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.Now()}}
	p.Must(p.API.Status().Patch(p.t.Context(), pod, client.MergeFrom(before)))
}

// SetInitializing does what a kubelet would once a pod's init containers have started.
func (p *Platform) SetInitializing(pod *corev1.Pod) {
	p.t.Helper()
	before := pod.DeepCopy()
	pod.Status.StartTime, pod.Status.InitContainerStatuses = &pod.CreationTimestamp, started(pod.Spec.InitContainers)
	p.Must(p.API.Status().Patch(p.t.Context(), pod, client.MergeFrom(before)))
}

func started(containers []corev1.Container) (all []corev1.ContainerStatus) {
	for _, c := range containers {
		all = append(all, corev1.ContainerStatus{Name: c.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}})
	}
	return all
}

// RunAs is Run for the broker of a release. Its identity is default/RELEASE.
func (p *Platform) RunAs(release string, first controller.Controller, others ...controller.Controller) (stop func()) {
	p.t.Helper()
	start := first.Start
	first.Start = func(env *controller.Env) controller.Reconciler {
		env.Release = release
		return start(env)
	}
	return p.Run(append([]controller.Controller{first}, others...)...)
}
