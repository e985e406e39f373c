// Package controllertest runs controllers in the test's own process, on a real
// API server, with a broker that serves that cluster's manifests.
package controllertest

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/test/brokertest"
	apiserver "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

// A Platform is an API server with our CRDs. Its one publisher is the namespace default.
type Platform struct {
	*apiserver.Cluster
	Broker *brokertest.Broker
	API    client.Client // the admin's
	// ViewConfigMaps is for Dependencies that write ConfigMaps. Set it before Run.
	ViewConfigMaps bool

	t *testing.T
}

// Start returns a Platform on which nothing runs yet.
func Start(t *testing.T) *Platform {
	t.Helper()
	p := &Platform{Cluster: apiserver.Start(t, apiserver.Current), t: t}
	p.InstallCRDs(filepath.Join(apiserver.Chart(), "crds"))
	p.API = p.Client()
	p.Broker = brokertest.Open(t, core.Config{}, web.Options{})
	return p
}

// For returns the same Platform for a subtest, with which its controllers end.
func (p *Platform) For(t *testing.T) *Platform {
	own := *p
	own.t = t
	return &own
}

// Must ends the test on an error.
func (p *Platform) Must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Run runs controllers, as one leader would, until stop is called or the test ends.
func (p *Platform) Run(controllers ...controller.Controller) (stop func()) {
	p.t.Helper()
	ctrllog.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", p.Kubeconfig)
	p.Must(err)
	api, err := cluster.New(config, "default", "", slog.New(slog.NewTextHandler(p.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	p.Must(err)
	api.ViewConfigMaps = p.ViewConfigMaps
	var current broadcast.Value[lifecycle.Rules] // a new leader has no snapshot yet
	env, kinds := controller.NewEnv(api, p.Broker.Store.Feed(), &current), slices.Clone(cluster.Manifests)
	for _, c := range controllers {
		kinds = append(kinds, c.Kinds()...)
	}
	loader := source.NewLoader(source.Options{Namespace: "default", Publishers: []string{"default"}})
	files := loader.Read(nil)
	serve := func(objects []*source.Object) {
		loaded, err := loader.Load(p.t.Context(), source.Inputs{Files: files, Cluster: &source.Cluster{Objects: objects}, Offers: p.Broker.PeerNotes.Offers()})
		if err == nil {
			next := *p.Broker.Current.Load().Snapshot
			next.Catalog, next.Policies, next.Peers, next.Outcomes = loaded.Catalog, loaded.Policies, loaded.Peers, loaded.Outcomes
			err = p.Broker.Publish(context.Background(), next)
		}
		if err != nil {
			p.t.Error(err)
		}
		current.Publish(p.Broker.Rules())
	}

	ctx, cancel := context.WithCancel(p.t.Context())
	var running errgroup.Group
	running.Go(func() error { return api.Follow(ctx, kinds) })
	running.Go(func() error {
		return api.WatchManifests(ctx, serve)
	})
	running.Go(func() error { return env.Run(ctx, controllers) })
	stop = func() {
		cancel()
		p.Must(running.Wait())
	}
	p.t.Cleanup(stop)
	return stop
}

// InstallLoose installs a CRD with no schema for another project's kind.
func (p *Platform) InstallLoose(k *cluster.Kind) {
	p.t.Helper()
	plural, _, _ := strings.Cut(k.String(), ".")
	p.Write("crd.yaml", fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s, annotations: {api-approved.kubernetes.io: "unapproved, for tests"}}
spec:
  group: %s
  names: {kind: %s, plural: %s}
  scope: Namespaced
  versions: [{name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, k, k.Group, k.Kind, plural, k.Version))
	p.InstallCRDs("crd.yaml")
}

// App applies an App in the namespace default, with the plan "api". More is added to its spec.
func (p *Platform) App(name string, port int, more string) {
	p.t.Helper()
	p.Apply(fmt.Sprintf("---\n{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: %s}, spec: {deployments: [{name: api, public: {port: %d}}], %s}}", name, port, more))
}

// Want waits until `kubectl get OBJECTS` has a text at a JSONPath.
func (p *Platform) Want(want, objects, path string) {
	p.t.Helper()
	last := want
	harness.Eventually(p.t, fmt.Sprintf("%s to have %q at %s", objects, want, path), func() bool {
		got := p.TryKubectl(append(append([]string{"get"}, strings.Fields(objects)...), "-o=jsonpath="+path)...).Stdout
		if got != last && got != want {
			p.t.Logf("%s has %q", objects, got)
		}
		last = got
		return got == want
	})
}
