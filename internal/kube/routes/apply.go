package routes

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/internal/gateway"
)

// noVersion is a resourceVersion that no stored object has. An apply that names
// it can create an object, but conflicts with one that is there already.
const noVersion = "1"

var force = metav1.ApplyOptions{FieldManager: fieldManager, Force: true}

// carryOut brings the cluster in line with p, and records in p what stood in
// the way. It returns the errors that another try may mend.
func (t *term) carryOut(ctx context.Context, app *unstructured.Unstructured, p *plan) error {
	var errs []error
	// Closing comes first, and does not wait for what may fail to open.
	if !p.keepPublicRoute {
		errs = append(errs, t.remove(ctx, &t.routes, app, gateway.PublicRouteSuffix))
	}
	if !p.keepRoute {
		errs = append(errs, t.remove(ctx, &t.routes, app, gateway.RouteSuffix))
	}
	routesAreOurs := true
	for _, route := range p.apply.Routes {
		if t.mayApply(&t.routes, app, route, p) {
			errs = append(errs, t.apply(ctx, &t.routes, app, withDefaults(route)))
		} else {
			routesAreOurs = false
		}
	}
	// A policy names its routes, and would take hold of another's.
	if !p.keepStreaming || !routesAreOurs {
		errs = append(errs, t.remove(ctx, &t.policies, app, gateway.StreamingSuffix))
	} else if policy := p.apply.Streaming; policy != nil && t.mayApply(&t.policies, app, policy, p) {
		errs = append(errs, t.apply(ctx, &t.policies, app, policy))
	}
	err := errors.Join(errs...)
	if err != nil {
		p.fail("ApplyFailed", fmt.Sprintf("%.2000s", err))
	}
	return err
}

func (t *term) mayApply(m *mirror, app *unstructured.Unstructured, wanted metav1.Object, p *plan) bool {
	switch live := m.get(types.NamespacedName{Namespace: app.GetNamespace(), Name: wanted.GetName()}); {
	case !m.installed():
		p.fail("CRDMissing", fmt.Sprintf("%s needs the CRD %s, with version %s; it is applied once that is installed", wanted.GetName(), m.name(), m.resource.Version))
	case live != nil && !metav1.IsControlledBy(live, app):
		p.fail("NotOwned", fmt.Sprintf("the %s %s exists, and this App does not own it; delete it to let depbroker make its own", live.GetKind(), live.GetName()))
	default:
		return true
	}
	return false
}

// apply fails with a conflict unless the object is as the mirror has it.
func (t *term) apply(ctx context.Context, m *mirror, app *unstructured.Unstructured, wanted any) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
	if err != nil {
		return err
	}
	delete(fields, "status")
	object := &unstructured.Unstructured{Object: fields}
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(app, app.GroupVersionKind())})
	object.SetResourceVersion(noVersion)
	if live := m.get(client.ObjectKeyFromObject(object)); live != nil && metav1.IsControlledBy(live, app) {
		if includes(live.Object["spec"], fields["spec"]) {
			return nil
		}
		object.SetResourceVersion(live.GetResourceVersion())
	}
	if _, err := m.in(app.GetNamespace()).Apply(ctx, object.GetName(), object, force); err != nil {
		return fmt.Errorf("applying the %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	t.log.InfoContext(ctx, "gateway object applied", "kind", object.GetKind(), "namespace", app.GetNamespace(), "name", object.GetName())
	return nil
}

func (t *term) remove(ctx context.Context, m *mirror, app *unstructured.Unstructured, suffix string) error {
	live := m.get(types.NamespacedName{Namespace: app.GetNamespace(), Name: app.GetName() + suffix})
	if live == nil || !metav1.IsControlledBy(live, app) || live.GetDeletionTimestamp() != nil {
		return nil
	}
	unchanged := &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}
	switch err := m.in(app.GetNamespace()).Delete(ctx, live.GetName(), metav1.DeleteOptions{Preconditions: unchanged}); {
	case err == nil:
		t.log.InfoContext(ctx, "gateway object deleted", "kind", live.GetKind(), "namespace", app.GetNamespace(), "name", live.GetName())
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("deleting the %s %s: %w", live.GetKind(), live.GetName(), err)
	}
	return nil
}

// includes reports whether applying wanted would leave live as it is. Others may
// add fields to a map, but each list in these kinds is replaced whole.
func includes(live, wanted any) bool {
	wantedFields, isMap := wanted.(map[string]any)
	if !isMap {
		return reflect.DeepEqual(live, wanted)
	}
	liveFields, _ := live.(map[string]any)
	for name, value := range wantedFields {
		if !includes(liveFields[name], value) {
			return false
		}
	}
	return true
}

// withDefaults spells out what the API server would add to a route's lists, so
// that they can be compared whole.
func withDefaults(route *gatewayv1.HTTPRoute) *gatewayv1.HTTPRoute {
	route = route.DeepCopy()
	for i := range route.Spec.ParentRefs {
		parent := &route.Spec.ParentRefs[i]
		parent.Group, parent.Kind = new(gatewayv1.Group(gatewayv1.GroupName)), new(gatewayv1.Kind("Gateway"))
	}
	for _, rule := range route.Spec.Rules {
		for i := range rule.BackendRefs {
			backend := &rule.BackendRefs[i]
			backend.Group, backend.Kind, backend.Weight = new(gatewayv1.Group("")), new(gatewayv1.Kind("Service")), new(int32(1))
		}
	}
	return route
}
