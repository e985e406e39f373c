package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/depbroker/depbroker/internal/manifest"
)

// ReadWorkloads adds to a Set all that adopt looks at: the workloads, ConfigMaps and Dependencies
// of a namespace, or with "" of all but Kubernetes' own, and the Services and Apps of every namespace
// if the user may list those. It reads no Secret.
func (c *Cluster) ReadWorkloads(ctx context.Context, namespace string, set *manifest.Set) error {
	api, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	for _, k := range []*Kind{
		namespaced("apps/v1", "Deployment", "deployments"), namespaced("apps/v1", "StatefulSet", "statefulsets"), namespaced("apps/v1", "DaemonSet", "daemonsets"),
		namespaced("batch/v1", "Job", "jobs"), namespaced("batch/v1", "CronJob", "cronjobs"), ConfigMap, Dependency, Service, App,
	} {
		resource := api.Resource(k.GroupVersion().WithResource(k.plural))
		list, err := resource.Namespace(namespace).List(ctx, metav1.ListOptions{})
		if (k == Service || k == App) && namespace != "" {
			if everywhere, refused := resource.List(ctx, metav1.ListOptions{}); refused == nil {
				list = everywhere
			}
		}
		if k.Ours() && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
			continue // the broker need not be installed yet
		}
		if err != nil {
			return fmt.Errorf("listing %s: %w", k, err)
		}
		for _, object := range list.Items {
			in := object.GetNamespace()
			isAPIServer := k == Service && in == "default" && object.GetName() == "kubernetes"
			if !isAPIServer && (in == namespace || !strings.HasPrefix(in, "kube-")) {
				object.SetManagedFields(nil)
				text, _ := json.Marshal(object.Object) // it came as JSON
				set.Read("namespace "+in, text, nil)
			}
		}
	}
	return nil
}
