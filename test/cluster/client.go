package cluster

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// Client returns the admin's, for tests that make too many calls to start kubectl for each.
func (a *Admin) Client() client.WithWatch {
	a.tb.Helper()
	ctrllog.SetLogger(logr.Discard())
	types := runtime.NewScheme()
	config, err := clientcmd.BuildConfigFromFlags("", a.Kubeconfig)
	if err = errors.Join(err, scheme.AddToScheme(types), v1.AddToScheme(types)); err != nil {
		a.tb.Fatal(err)
	}
	config.QPS = -1
	api, err := client.NewWithWatch(config, client.Options{Scheme: types})
	if err != nil {
		a.tb.Fatal(err)
	}
	return api
}

// ApplyYAML is `kubectl apply --server-side` of one object.
func ApplyYAML(ctx context.Context, api client.Client, text string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		return err
	}
	return api.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
}
