package routes

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/source"
)

// An owner is an App, a ClowdApp or a Service that has or wants an app's gateway objects.
type owner struct {
	*cluster.Object
	app string // the name that its gateway objects start with; a Service has it in its label
}

func (o owner) isApp() bool { return o.Kind == cluster.App.Kind }

// fronts reports whether o is the one that has, or should have, an app's routes. app may be nil.
func (o owner) fronts(app *catalog.App) bool {
	return app != nil && app.Routing != nil && app.Remote == nil && app.Name == o.app && (o.Kind != cluster.Service.Kind || o.GetName() == app.Routing.Deployment)
}

func (o owner) key(suffix string) client.ObjectKey {
	return client.ObjectKey{Namespace: o.GetNamespace(), Name: o.app + suffix}
}

// owns also requires our label if the owner is a ClowdApp or a Service, since other
// controllers may make routes that those own.
func (o owner) owns(live *unstructured.Unstructured) bool {
	return live != nil && metav1.IsControlledBy(live, o) && (o.isApp() || live.GetLabels()[cluster.ManagedLabel] != "")
}

// reference sets blockOwnerDeletion only for an App. On another project's kind, that would
// need the right to update its finalizers.
func (o owner) reference() metav1.OwnerReference {
	ref := metav1.NewControllerRef(o, o.GroupVersionKind())
	if !o.isApp() {
		ref.BlockOwnerDeletion = nil
	}
	return *ref
}

// MayOwn reports whether the broker keeps routes for objects of a kind.
func MayOwn(kind string) bool {
	return kind == cluster.App.Kind || kind == cluster.ClowdApp.Kind || kind == cluster.Service.Kind
}

// servicesOf lists the Services of each app that is on a gateway.
func servicesOf(outcomes map[string]source.Outcome) map[client.ObjectKey][]string {
	services := map[client.ObjectKey][]string{}
	for _, o := range outcomes {
		if o.Kind == cluster.Service.Kind && o.App != nil && o.App.Routing != nil {
			key := client.ObjectKey{Namespace: o.Namespace, Name: o.App.Name}
			services[key] = append(services[key], o.Name)
		}
	}
	return services
}

// owners finds the objects that declare an app, and any Service that still owns one of
// the app's gateway objects.
func (a *applier) owners(ctx context.Context, app client.ObjectKey) (all []owner, err error) {
	services := slices.Clone(a.services[app])
	for _, made := range gatewayObjects {
		live, err := a.GetUnstructured(ctx, made.kind, client.ObjectKey{Namespace: app.Namespace, Name: app.Name + made.suffix})
		if err != nil {
			return nil, err
		}
		if live == nil {
			continue
		}
		if ref := metav1.GetControllerOf(live); ref != nil && ref.Kind == cluster.Service.Kind {
			services = append(services, ref.Name)
		}
	}
	add := func(k *cluster.Kind, name string) {
		var object *cluster.Object
		if err == nil {
			object, err = a.Get(ctx, k, client.ObjectKey{Namespace: app.Namespace, Name: name})
		}
		if object != nil && object.GetDeletionTimestamp() == nil { // the garbage collector removes the objects of an owner that is being deleted
			all = append(all, owner{object, app.Name})
		}
	}
	add(cluster.App, app.Name)
	add(cluster.ClowdApp, app.Name)
	slices.Sort(services)
	for _, name := range slices.Compact(services) {
		add(cluster.Service, name)
	}
	return all, err
}

// written reads what it can of an owner, which may have errors.
func written(object *cluster.Object) (app string, _ *v1.Routing) {
	var read v1.App
	_ = json.Unmarshal([]byte(object.Text), &read) // a field of the wrong type is skipped
	if app = object.GetName(); object.Kind == cluster.Service.Kind {
		app = read.Labels[manifest.AppLabel]
	}
	if object.Kind == cluster.App.Kind {
		return app, read.Spec.Routing
	}
	hostname, routed := read.Annotations[manifest.HostnameAnnotation]
	if !routed {
		return app, nil
	}
	return app, &v1.Routing{Hostname: hostname, EnforceAtGateway: manifest.MayEnforce(read.Annotations)}
}
