package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/auth/tokens"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/internal/controller/gaterules"
	"github.com/depbroker/depbroker/internal/controller/health"
	"github.com/depbroker/depbroker/internal/controller/imports"
	"github.com/depbroker/depbroker/internal/controller/keys"
	"github.com/depbroker/depbroker/internal/controller/namespaces"
	"github.com/depbroker/depbroker/internal/controller/networkpolicies"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/controller/restarts"
	"github.com/depbroker/depbroker/internal/controller/routes"
	"github.com/depbroker/depbroker/internal/controller/secrets"
	"github.com/depbroker/depbroker/internal/controller/status"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/peers/importer"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/internal/web/admission"
)

// Cluster says what the broker does on Kubernetes.
type Cluster struct {
	*cluster.Cluster
	Name           string // of the broker's Service, if it has accounts for operators
	Replicated     bool   // so one replica must be elected to write
	RefreshSecrets bool
	ApplyRoutes    bool
	Parent         render.Parent // of the routes, with the gate's URL if there is one
	// ProxiesNamespace is where the gateway's pods run. Without it, that is worked out from the Gateway.
	ProxiesNamespace string

	ApplyNetworkPolicies bool

	Release                                 string
	Dependencies                            bool
	DependencySecrets, DependencyConfigMaps bool // what Dependencies may write
	UpdatePods                              bool
	RestartsPerMinute                       int

	CAKey string // in the CAConfigMap, if there is one

	ForgetDeletedNamespaces bool
}

// controllers lists all that write to the cluster.
func (c *Cluster) controllers(b *core.Broker, seen query.Cluster, tenants *namespaces.Tenants) []controller.Controller {
	board := &serving.Board{}
	all := append(status.Controllers(), health.Controller(board, b.PeerNotes, c.ApplyRoutes), imports.Controller(b.PeerNotes, seen.Unrecorded))
	if tenants != nil {
		all = append(all, tenants.Controller())
	}
	if c.ApplyRoutes {
		all = append(all, routes.Controller(c.Parent, b.PeerNotes, board))
	}
	if c.Parent.GateURL != "" {
		all = append(all, gaterules.Controller(b.PeerNotes, board))
	}
	if c.ApplyRoutes || c.Parent.GateURL != "" {
		all = append(all, keys.Controller(b.PeerNotes, http.DefaultTransport))
	}
	if c.RefreshSecrets {
		all = append(all, secrets.Controller())
	}
	if c.ApplyNetworkPolicies {
		policies := networkpolicies.Controller(seen.Network, seen.Unrecorded)
		if c.findsProxies() {
			policies.Watches = append(policies.Watches, controller.GatewayWatches(c.Parent.Namespace, policies.All)...)
		}
		if c.UpdatePods {
			policies.Watches = append(policies.Watches, networkpolicies.Callers)
		}
		all = append(all, policies)
	}
	if c.Dependencies {
		options := dependencies.Options{
			NoSecrets: !c.DependencySecrets, ConfigMaps: c.DependencyConfigMaps, CountPods: c.UpdatePods, NetworkPolicies: c.ApplyNetworkPolicies, Board: board,
		}
		all = append(all, dependencies.Controller(options), dependencies.Sweeper())
	}
	if c.UpdatePods {
		all = append(all, pods.Controller(c.Dependencies))
	}
	if c.seesPods() {
		all = append(all, restarts.Controller(c.RestartsPerMinute))
	}
	return all
}

// seesPods reports whether the broker knows the pods of Dependencies. c may be nil.
func (c *Cluster) seesPods() bool { return c != nil && c.UpdatePods && c.Dependencies }

// findsProxies reports whether the broker tells from a Gateway where its pods run. Only with
// ApplyRoutes does it have the right to read one.
func (c *Cluster) findsProxies() bool { return c.ApplyRoutes && c.ProxiesNamespace == "" }

// namespacesPatience is how long the first catalog waits for Namespaces, so that a
// new replica refuses nobody. No longer, since the broker may lack the right to read them.
const namespacesPatience = 3 * time.Second

// connect tells the web routes and the importer what they can ask of the cluster. It returns
// the jobs that keep the cache, feed the loop and run the controllers.
func (c *Cluster) connect(ctx context.Context, l *loop, site *web.Options, asker *importer.Importer) ([]job, error) {
	reviewer, err := tokens.NewReviewer(c.Config, c.Log)
	if err != nil {
		return nil, err
	}
	if c.Name != "" {
		reviewer.AdmitOperators(c.Namespace, c.Name)
	}
	c.ViewConfigMaps, c.SkipSecrets = c.DependencyConfigMaps, !c.DependencySecrets && (!c.RefreshSecrets || !c.UpdatePods)
	site.ReviewToken, site.Webhook, asker.Secret = reviewer.Review, admission.New(c.Dependencies), c.readSecret
	site.Cluster.TracksPods, site.Cluster.Network.Service = c.UpdatePods, c.Service // the cluster counts for more than any manifest
	if c.UpdatePods {
		site.Cluster.HardCoded = c.HardCoded
	}
	if c.findsProxies() {
		site.Cluster.Network.Gateway = func(r *catalog.Routing) string { return c.ProxiesOf(ctx, c.Parent.Reference(r)) }
	}
	var jobs []job
	if site.JudgesApps = true; c.seesPods() {
		site.Cluster.Tokenless = c.PodsWithoutToken
		jobs = append(jobs, always(func(ctx context.Context) { c.followTokenless(ctx, l) }))
	}
	if c.Dependencies {
		site.Cluster.Unrecorded = dependencies.Unrecorded(c.Cluster, l.broker.Store)
		site.Cluster.Refused = dependencies.Refused(c.Cluster)
		asker.Unrecorded = site.Cluster.Unrecorded
	}
	var tenants *namespaces.Tenants
	if c.ForgetDeletedNamespaces {
		if tenants, err = namespaces.Open(ctx, c.Cluster, l.broker.Store); err != nil {
			return nil, err
		}
		l.broker.Tenants = tenants.Of
	}

	controllers := c.controllers(l.broker, site.Cluster, tenants)
	kinds := append(slices.Clone(cluster.Manifests), cluster.Namespace)
	for _, each := range controllers {
		kinds = append(kinds, each.Kinds()...)
	}
	if c.CAConfigMap != "" {
		kinds = append(kinds, cluster.ConfigMap)
	}
	env := controller.NewEnv(c.Cluster, l.broker.Store.Feed(), &l.broker.Current)
	env.Release = c.Release
	write := func(ctx context.Context) error { return env.Run(ctx, controllers) }
	return append(jobs,
		func(ctx context.Context) error { return c.Follow(ctx, kinds) },
		func(ctx context.Context) error { return c.feed(ctx, l) },
		func(ctx context.Context) error {
			if c.Replicated {
				return c.Lead(ctx, write)
			}
			return write(ctx)
		},
	), nil
}

// feed keeps the cluster's part of the loop's inputs current until ctx ends. The first
// catalog waits for the CA, or Secrets would lose it at each start.
func (c *Cluster) feed(ctx context.Context, l *loop) error {
	group, ctx := errgroup.WithContext(ctx)
	awaitCA, gotCA := context.WithCancel(ctx)
	group.Go(func() error { return c.followCA(ctx, l, gotCA) })

	latest := filters.Namespaces{Unread: true} // the loop's lock guards it
	awaitNamespaces, gotNamespaces := context.WithTimeout(ctx, namespacesPatience)
	group.Go(func() error {
		return c.WatchNamespaces(ctx, func(all filters.Namespaces) {
			l.set(func(in *inputs) {
				if latest = all; in.cluster != nil {
					in.cluster = &source.Cluster{Objects: in.cluster.Objects, Namespaces: all}
				}
			})
			gotNamespaces()
		})
	})
	<-awaitCA.Done()
	<-awaitNamespaces.Done()
	group.Go(func() error {
		return c.WatchManifests(ctx, func(objects []*source.Object) {
			l.set(func(in *inputs) { in.cluster = &source.Cluster{Objects: objects, Namespaces: latest} })
		})
	})
	return group.Wait()
}

// readSecret asks the API server, so that the right to that one Secret is enough.
func (c *Cluster) readSecret(ctx context.Context, name string) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var secret corev1.Secret
	switch err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: name}, &secret); {
	case err == nil:
		return secret.Data, nil
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no Secret %s in the namespace %s", name, c.Namespace)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("the broker may not read the Secret %s; add it to the chart's value peerSecrets", name)
	default:
		return nil, fmt.Errorf("reading the Secret %s: %w: %w", name, importer.ErrAway, err)
	}
}
