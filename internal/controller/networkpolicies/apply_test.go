package networkpolicies

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/manifest"
)

// onlyServices is a cache with every Service, and no NetworkPolicy.
type onlyServices struct{ cache.Cache }

func (onlyServices) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if service, ok := into.(*cluster.Object); ok {
		service.Service = &manifest.ServiceSpec{Selector: map[string]string{"app": key.Name}}
		return nil
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (onlyServices) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

// allTaken is an API server on which someone else has every name.
type allTaken struct {
	client.Client
	asked map[string]int // by namespace
}

func (a allTaken) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	a.asked[key.Namespace]++
	return nil
}

func TestPrivateAppsThatKeepFailingHoldUpNoSharedApp(t *testing.T) {
	const each = 5 * triesPerPass
	api := allTaken{asked: map[string]int{}}
	k := keeper{Env: &controller.Env{Cluster: &cluster.Cluster{Cache: onlyServices{}, Client: api}}, apps: map[isolation.Ref][]*catalog.App{}}
	for namespace, scope := range map[string]catalog.Scope{"platform": catalog.ScopeCluster, "lab": catalog.ScopeNamespace, "dev": catalog.ScopeNamespace} {
		for i := range each {
			app := &catalog.App{Name: fmt.Sprint("app-", i), Namespace: namespace, Scope: scope}
			k.apps[isolation.Ref{Namespace: namespace, Name: app.Name}] = []*catalog.App{app}
		}
	}
	for pass := range 2 {
		clear(api.asked)
		faults := k.keepAll(t.Context(), nil)
		if diff := cmp.Diff(map[string]int{"platform": each, "lab": triesPerPass, "dev": triesPerPass}, api.asked); diff != "" {
			t.Errorf("the requests of pass %d (-want +got):\n%s", pass, diff)
		}
		for ref := range k.apps {
			if got := faults[ref].Reason; got != "NotOwned" && (got != "Pending" || k.faults[ref].Reason == "NotOwned") {
				t.Errorf("in pass %d, %v went from %q to %q", pass, ref, k.faults[ref].Reason, got)
			}
		}
		k.faults = faults
	}
	if k.due.IsZero() {
		t.Error("no later pass is due")
	}
}
