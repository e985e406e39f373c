package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
)

// NewConfigMapInformer returns an informer for the ConfigMaps in c's namespace that have
// a label. It is not part of the cache: the caller runs it, and needs no right but to
// list and watch there.
func (c *Cluster) NewConfigMapInformer(label string) (toolscache.SharedIndexInformer, error) {
	api, err := corev1client.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	labelled := func(options *metav1.ListOptions) { options.LabelSelector = label }
	from := toolscache.NewFilteredListWatchFromClient(api.RESTClient(), ConfigMap.plural, c.Namespace, labelled)
	return c.newInformer(from, ConfigMap.cached(), 0, nil), nil
}
