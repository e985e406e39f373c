// Package cluster is the broker's one connection to Kubernetes: a client, a
// cache, which CRDs are installed, and which replica leads. Every replica keeps
// its cache for as long as it runs, whether or not it leads.
package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// A Cluster is a Kubernetes API server.
type Cluster struct {
	Config *rest.Config
	// Namespace is the pod's, or that of the kubeconfig's context.
	Namespace string
	// CAConfigMap names the one ConfigMap that the cache can hold, in Namespace.
	CAConfigMap string
	// Publishers are the patterns of the namespaces whose share of the cache, like
	// that of Namespace, has no limit. Set them before Follow.
	Publishers []string
	// SkipSecrets and ViewConfigMaps say what the cache holds of the kind Secret. Set them before Follow.
	SkipSecrets, ViewConfigMaps bool
	// Client reads and writes on the API server itself.
	Client client.Client
	// Cache holds the kinds that Follow was given. Its objects are shared, and
	// must not be changed. Some may be partial: see IsPartial.
	Cache  cache.Cache
	Events events.EventRecorder
	Log    *slog.Logger

	maps        cache.Cache // of mapView
	broadcaster events.EventBroadcaster
	lease       atomic.Pointer[lease] // of the present term; nil without Lead
	shares      shares
	types       *runtime.Scheme // the cache's
	// asJSON lists and watches the kinds that become Objects. The cache's own client
	// would ask for Services in protobuf.
	asJSON map[*Kind]*toolscache.ListWatch

	mu          sync.RWMutex
	states      map[*Kind]State
	subscribers map[*subscriber]struct{}
}

// Connect finds the cluster as kubectl does: by KUBECONFIG, ~/.kube/config or the
// pod's ServiceAccount. From then on, the Kubernetes libraries write to log.
func Connect(caConfigMap string, log *slog.Logger) (*Cluster, error) {
	klog.SetSlogLogger(log)
	ctrllog.SetLogger(klog.Background())

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // they write in the home folder
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes cluster to read: set KUBECONFIG, or run in a pod that mounts its ServiceAccount's token")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return New(config, namespace, caConfigMap, log)
}

// New sends no request, so a broker can start while the API server is away.
func New(config *rest.Config, namespace, caConfigMap string, log *slog.Logger) (*Cluster, error) {
	config.UserAgent = "depbroker"
	config.QPS = -1 // the API server shares itself out fairly
	c := &Cluster{Config: config, Namespace: namespace, CAConfigMap: caConfigMap, Log: log, states: map[*Kind]State{}, subscribers: map[*subscriber]struct{}{}}
	c.shares = shares{limit: shareBytes, sizes: map[*Kind]map[client.ObjectKey]int{}, used: map[share]int{}, over: map[share]bool{}}

	types := runtime.NewScheme()
	guarded := rest.CopyConfig(config)
	guarded.Wrap(func(next http.RoundTripper) http.RoundTripper { return leaderOnly{next, c} })
	httpClient, err := rest.HTTPClientFor(guarded)
	if err = errors.Join(err, scheme.AddToScheme(types), apiextensionsv1.AddToScheme(types), v1.AddToScheme(types)); err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if c.Client, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: types, Mapper: mapper()}); err != nil {
		return nil, err
	}
	c.types, c.asJSON = cachedTypes(), map[*Kind]*toolscache.ListWatch{}
	codecs := serializer.NewCodecFactory(c.types)
	for _, k := range append(slices.Clip(Manifests), Dependency) {
		api, err := apiutil.RESTClientForGVK(k.GroupVersionKind, true, false, config, codecs, httpClient)
		if err != nil {
			return nil, err
		}
		c.asJSON[k] = toolscache.NewFilteredListWatchFromClient(api, k.plural, "", func(*metav1.ListOptions) {})
	}
	options := cache.Options{
		HTTPClient: httpClient, Scheme: c.types, Mapper: c.Client.RESTMapper(), NewInformer: c.newInformer,
		ByObject:                    cachedParts(client.ObjectKey{Namespace: namespace, Name: caConfigMap}),
		ReaderFailOnMissingInformer: true, DefaultUnsafeDisableDeepCopy: new(true),
	}
	if c.Cache, err = cache.New(config, options); err != nil {
		return nil, err
	}
	if c.maps, err = c.newViewCache(options); err != nil {
		return nil, err
	}
	c.Client, c.Cache = viewClient{c.Client}, wholeCache{viewCache{c.Cache, c.maps}, c}
	sink, err := eventsv1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	c.broadcaster = events.NewBroadcaster(narrow(&events.EventSinkImpl{Interface: sink}))
	c.Events = c.broadcaster.NewRecorder(types, v1.Group+"/depbroker")
	return c, nil
}
