package cluster

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// A Dependency may write a ConfigMap in place of a Secret. The client, the cache and a pod's uses
// all show that as a Secret named configmap/NAME, so no controller needs a second way to do anything.

// IsConfigMap reports whether the Secret of a name stands for a ConfigMap.
func IsConfigMap(name string) bool { return strings.HasPrefix(name, v1.ConfigMapPrefix) }

// mapView is the kind of those Secrets. Its subscribers and its State are Secret's.
var mapView = namespaced("v1", "Secret", "configmaps-as-secrets")

// partsOf gives the kinds that are watched for k.
func (c *Cluster) partsOf(k *Kind) (parts []*Kind) {
	if k != Secret || !c.SkipSecrets {
		parts = append(parts, k)
	}
	if k == Secret && c.ViewConfigMaps {
		parts = append(parts, mapView)
	}
	return parts
}

// newViewCache returns a cache of mapView alone, since one cache has one informer for each type.
func (c *Cluster) newViewCache(options cache.Options) (cache.Cache, error) {
	api, err := corev1client.NewForConfigAndClient(c.Config, options.HTTPClient)
	if err != nil {
		return nil, err
	}
	from := toolscache.NewFilteredListWatchFromClient(api.RESTClient(), ConfigMap.plural, "", func(o *metav1.ListOptions) { o.LabelSelector = ManagedLabel })
	options.ByObject = nil
	options.NewInformer = func(_ toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		return c.informerOf(mapView, from, example, resync, indexers)
	}
	return cache.New(c.Config, options)
}

// view converts what the API server has sent for k, if k is mapView.
func (k *Kind) view(object runtime.Object) runtime.Object {
	if k != mapView {
		return object
	}
	switch o := object.(type) {
	case *corev1.ConfigMap:
		return asSecret(o)
	case *corev1.ConfigMapList:
		list := &corev1.SecretList{ListMeta: o.ListMeta}
		for i := range o.Items {
			list.Items = append(list.Items, *asSecret(&o.Items[i]))
		}
		return list
	}
	return object
}

func asSecret(m *corev1.ConfigMap) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: m.ObjectMeta, Immutable: m.Immutable, Type: corev1.SecretTypeOpaque, Data: map[string][]byte{}}
	secret.Name = v1.ConfigMapPrefix + m.Name
	maps.Copy(secret.Data, m.BinaryData)
	for key, value := range m.Data {
		secret.Data[key] = []byte(value)
	}
	return secret
}

// throughView makes a request for an object, or for the ConfigMap that it stands for.
func throughView(object client.Object, name string, request func(_ client.Object, name string) error) error {
	secret, isSecret := object.(*corev1.Secret)
	if !isSecret || !IsConfigMap(name) {
		return request(object, name)
	}
	m := &corev1.ConfigMap{ObjectMeta: secret.ObjectMeta, Immutable: secret.Immutable, Data: map[string]string{}}
	m.Name = strings.TrimPrefix(name, v1.ConfigMapPrefix)
	for key, value := range secret.Data {
		m.Data[key] = string(value)
	}
	if err := request(m, m.Name); err != nil {
		return err
	}
	*secret = *asSecret(m)
	return nil
}

type viewClient struct{ client.Client }

func (v viewClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	return throughView(into, key.Name, func(o client.Object, name string) error {
		return v.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, o, options...)
	})
}

func (v viewClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return throughView(object, object.GetName(), func(o client.Object, _ string) error { return v.Client.Create(ctx, o, options...) })
}

func (v viewClient) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	return throughView(object, object.GetName(), func(o client.Object, _ string) error { return v.Client.Update(ctx, o, options...) })
}

func (v viewClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	return throughView(object, object.GetName(), func(o client.Object, _ string) error { return v.Client.Delete(ctx, o, options...) })
}

// A viewCache has the Secrets of two caches. Either may not be watched.
type viewCache struct {
	cache.Cache
	maps cache.Cache
}

func (v viewCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if IsConfigMap(key.Name) {
		return v.maps.Get(ctx, key, into, options...)
	}
	return v.Cache.Get(ctx, key, into, options...)
}

func (v viewCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := v.Cache.List(ctx, list, options...)
	if secrets, ofSecrets := list.(*corev1.SecretList); ofSecrets {
		var more corev1.SecretList
		err = errors.Join(IgnoreAbsent(err), IgnoreAbsent(v.maps.List(ctx, &more, options...)))
		secrets.Items = append(secrets.Items, more.Items...)
	}
	return err
}
