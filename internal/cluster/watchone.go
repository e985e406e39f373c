package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WatchOne calls changed whenever one object may have changed, until ctx ends. It
// asks only for the metadata, and keeps none of it: a Secret's annotation may repeat its values.
func (c *Cluster) WatchOne(ctx context.Context, k *Kind, key client.ObjectKey, changed func()) {
	// With no resource version, the API server first waits for its cache to catch up with etcd. For a kind
	// that rarely changes, that times out on an etcd with no progress notices, and the watch would end again and again.
	options := metav1.ListOptions{ResourceVersion: "0", FieldSelector: fields.OneTermEqualSelector("metadata.name", key.Name).String()}
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		api, err := metadata.NewForConfig(c.Config) // clients of one Config share their connections
		if err != nil {
			return
		}
		w, err := persist(ctx, c, k.Kind, func() (watch.Interface, error) {
			return api.Resource(k.Resource()).Namespace(key.Namespace).Watch(ctx, options)
		})
		if err != nil {
			return
		}
		defer w.Stop()
		changed() // it may have been deleted while nothing watched
		for range w.ResultChan() {
			changed()
		}
	}, 4*retry, 1, true)
}
