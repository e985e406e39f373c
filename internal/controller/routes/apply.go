package routes

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/render"
)

// noVersion is a resourceVersion that no stored object has. An apply that names
// it can create an object, but conflicts with one that is there already.
const noVersion = "1"

// carryOut brings the cluster in line with p, and records in p what stood in
// the way. It returns the errors that another try may mend.
func (a *applier) carryOut(ctx context.Context, o owner, p *plan) error {
	var errs []error
	liveIsSafe := !p.enforce
	if p.enforce {
		checked, err := a.guard(ctx, o, p)
		if liveIsSafe, errs = checked, append(errs, err); apierrors.IsConflict(err) {
			return err
		}
	}
	// Routes are deleted first, so that a failure to apply another leaves none open.
	if !p.keepPublicRoute {
		errs = append(errs, a.remove(ctx, cluster.HTTPRoute, o, render.PublicRouteSuffix))
	}
	if !p.keepRoute {
		errs = append(errs, a.remove(ctx, cluster.HTTPRoute, o, render.RouteSuffix))
	}
	routesAreOurs, applied := true, 0
	for i, route := range p.apply.Routes {
		done, err := a.apply(ctx, cluster.HTTPRoute, o, withDefaults(route), p)
		errs, routesAreOurs = append(errs, err), routesAreOurs && (done || err != nil)
		if done {
			applied++
		} else if p.enforce {
			if !apierrors.IsConflict(err) { // an old one may pass on a caller's own headers
				errs = append(errs, a.remove(ctx, cluster.HTTPRoute, o, render.PublicRouteSuffix))
				if i == 0 && !liveIsSafe {
					errs = append(errs, a.remove(ctx, cluster.HTTPRoute, o, render.RouteSuffix))
				}
			}
			break
		}
	}
	for _, check := range checks {
		if check != p.check && !p.keepTokens {
			errs = append(errs, a.unguard(ctx, check, o, applied > 0 && applied == len(p.apply.Routes)))
		}
	}
	// A policy targets routes by name, so it would also apply to someone else's route of that name.
	if !p.keepStreaming || !routesAreOurs {
		errs = append(errs, a.remove(ctx, cluster.BackendTrafficPolicy, o, render.StreamingSuffix))
	} else if policy := p.apply.Streaming; policy != nil {
		err := a.streamingSchema.Refresh(ctx, a.Cluster, cluster.BackendTrafficPolicy)
		if err == nil {
			policy.Fit(a.streamingSchema.Lacks)
			_, err = a.apply(ctx, cluster.BackendTrafficPolicy, o, policy, p)
		}
		errs = append(errs, err)
	}
	err := errors.Join(errs...)
	if err != nil {
		p.fail("ApplyFailed", fmt.Sprintf("%.2000s", err))
	}
	return err
}

// mayHave reports whether o may write the object of a name, which is live if it
// exists. If not, it says why in p.
func (a *applier) mayHave(k *cluster.Kind, o owner, live *unstructured.Unstructured, name string, p *plan) bool {
	if a.State(k) == cluster.Absent {
		p.fail("CRDMissing", fmt.Sprintf("%s needs the CRD %s, with version %s; it is applied once that is installed", name, k, k.Version))
		return false
	}
	if live == nil || o.owns(live) {
		return true
	}
	other := metav1.GetControllerOf(live)
	if other != nil && (other.APIVersion == v1.APIVersion || live.GetLabels()[cluster.ManagedLabel] != "") && (other.Kind != o.Kind || other.Name != o.GetName()) {
		p.fail("Conflict", fmt.Sprintf("the %s %s already owns the %s %s, and this %s would create one with that name; rename one of the two apps", other.Kind, other.Name, k.Kind, name, o.Kind))
	} else {
		p.fail("NotOwned", fmt.Sprintf("the %s %s exists, and this %s does not own it; delete it to let depbroker make its own", k.Kind, name, o.Kind))
	}
	return false
}

// apply reports whether the object now has the wanted spec. It fails with a conflict
// unless the object is as the cache has it.
func (a *applier) apply(ctx context.Context, k *cluster.Kind, o owner, wanted metav1.Object, p *plan) (done bool, _ error) {
	name := wanted.GetName()
	live, err := a.GetUnstructured(ctx, k, client.ObjectKey{Namespace: o.GetNamespace(), Name: name})
	if err != nil || !a.mayHave(k, o, live, name, p) {
		return false, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
	if err != nil {
		return false, err
	}
	done = live != nil && includes(live.Object["spec"], fields["spec"])
	if done && !slices.ContainsFunc(wanted.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return !slices.Contains(live.GetOwnerReferences(), ref) }) {
		return true, nil
	}
	delete(fields, "status")
	object := &unstructured.Unstructured{Object: fields}
	object.SetOwnerReferences(append([]metav1.OwnerReference{o.reference()}, wanted.GetOwnerReferences()...))
	if !o.isApp() {
		object.SetLabels(map[string]string{cluster.ManagedLabel: "true"})
	}
	if object.SetResourceVersion(noVersion); live != nil {
		object.SetResourceVersion(live.GetResourceVersion())
	}
	if err := a.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(fieldManager), client.ForceOwnership); err != nil {
		return done, fmt.Errorf("applying the %s %s: %w", k.Kind, name, err)
	}
	p.checkWritten, p.routeWritten = p.checkWritten || k == p.check && !done, p.routeWritten || k == cluster.HTTPRoute && !done
	a.Log.InfoContext(ctx, "gateway object applied", "kind", k.Kind, "namespace", o.GetNamespace(), "name", name)
	return true, nil
}

func (a *applier) remove(ctx context.Context, k *cluster.Kind, o owner, suffix string) error {
	live, err := a.GetUnstructured(ctx, k, o.key(suffix))
	if !o.owns(live) || live.GetDeletionTimestamp() != nil {
		return err
	}
	switch err := a.Client.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}); {
	case err == nil:
		a.Log.InfoContext(ctx, "gateway object deleted", "kind", k.Kind, "namespace", o.GetNamespace(), "name", live.GetName())
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("deleting the %s %s: %w", k.Kind, live.GetName(), err)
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
