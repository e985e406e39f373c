package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/names"
)

// tokenAudiences lists the audiences of the tokens that a pod's containers mount for apps.
func tokenAudiences(pod *corev1.PodSpec) (audiences []string) {
	mounted := map[string]bool{}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range c.VolumeMounts {
			mounted[mount.Name] = true
		}
	}
	for _, v := range pod.Volumes {
		if v.Projected == nil || !mounted[v.Name] {
			continue
		}
		for _, source := range v.Projected.Sources {
			if token := source.ServiceAccountToken; token != nil {
				if app, found := strings.CutPrefix(token.Audience, callers.Audience("")); found && names.IsLabel(app) {
					audiences = append(audiences, token.Audience)
				}
			}
		}
	}
	return audiences
}

// tokenVolume puts all of a pod's tokenAudiences in one volume, for trimPod. That names
// the other volumes after their Secrets, so this one has a name that no Secret can have.
func tokenVolume(pod *corev1.PodSpec) (v corev1.Volume, needed bool) {
	var sources []corev1.VolumeProjection
	for _, audience := range tokenAudiences(pod) {
		sources = append(sources, corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: audience}})
	}
	return corev1.Volume{Name: "/", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}}, sources != nil
}

// PodsWithoutToken names, in order, the pods that use a Dependency's Secret and
// mount no token for an audience.
func (c *Cluster) PodsWithoutToken(ctx context.Context, namespace, dependency, audience string) (found []string, _ error) {
	if slices.ContainsFunc([]*Kind{Dependency, Secret, Pod}, func(k *Kind) bool { return c.State(k) != Cached }) {
		return nil, errors.New("the broker has not read the cluster's Dependencies, Secrets and pods")
	}
	owner, err := c.Get(ctx, Dependency, client.ObjectKey{Namespace: namespace, Name: dependency})
	if owner == nil {
		return nil, err
	}
	var secrets corev1.SecretList
	if err := c.Cache.List(ctx, &secrets, client.InNamespace(namespace), client.MatchingFields{ByOwner: string(owner.GetUID())}); err != nil {
		return nil, err
	}
	for _, secret := range secrets.Items {
		pods, err := c.PodsUsing(ctx, client.ObjectKeyFromObject(&secret))
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			if !slices.Contains(tokenAudiences(&pod.Spec), audience) {
				found = append(found, pod.Name)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}
