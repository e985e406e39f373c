package routes

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/render"
)

// guard applies p's SecurityPolicy, and takes the routes out of p unless that is in place.
// The public route goes too, or its prefixes would match the requests for protected paths.
func (a *applier) guard(ctx context.Context, o owner, p *plan) error {
	route, err := a.GetUnstructured(ctx, cluster.HTTPRoute, o.key(render.RouteSuffix))
	public, publicErr := a.GetUnstructured(ctx, cluster.HTTPRoute, o.key(render.PublicRouteSuffix))
	live, policyErr := a.GetUnstructured(ctx, cluster.SecurityPolicy, o.key(render.TokensSuffix))
	if err = errors.Join(err, publicErr, policyErr); err != nil {
		p.closeRoutes()
		return err
	}
	guarded := o.owns(live) && live.GetDeletionTimestamp() == nil
	switch wanted := p.apply.Tokens; {
	case wanted == nil: // it has no good version, so the policy stays as it is
		if !guarded {
			p.fail("NoGoodVersion", fmt.Sprintf("this %s has errors, so its SecurityPolicy can't be made, and it has no routes", o.Kind))
		}
	case !guarded && !a.mayHave(cluster.HTTPRoute, o, route, o.app+render.RouteSuffix, p):
		// A policy targets its route by name, so it would also apply to someone else's route of that name.
	case live != nil && live.GetDeletionTimestamp() != nil:
		p.fail("ApplyFailed", "the SecurityPolicy "+live.GetName()+" is being deleted, so there are no routes until it can be made again")
	default:
		o.deleteAfter(wanted, route)
		o.deleteAfter(p.apply.Routes[0], public)
		if guarded, err = a.apply(ctx, cluster.SecurityPolicy, o, wanted, p); apierrors.IsConflict(err) {
			return err
		}
	}
	if !guarded {
		p.closeRoutes()
	}
	return err
}

// deleteAfter makes first a second owner of wanted. When o goes, the garbage collector
// then deletes first before wanted, where it would take them in any order.
func (o owner) deleteAfter(wanted metav1.Object, first *unstructured.Unstructured) {
	if o.owns(first) {
		wanted.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: first.GetAPIVersion(), Kind: first.GetKind(), Name: first.GetName(), UID: first.GetUID()}})
	}
}

// unguard deletes a SecurityPolicy that is no longer wanted, once its route is gone or
// is as the app now wants it.
func (a *applier) unguard(ctx context.Context, o owner, routeApplied bool) error {
	live, err := a.GetUnstructured(ctx, cluster.SecurityPolicy, o.key(render.TokensSuffix))
	if !o.owns(live) {
		return err
	}
	if !routeApplied {
		route := cluster.HTTPRoute.New() // the cache may lack one that was just made
		if err := a.Client.Get(ctx, o.key(render.RouteSuffix), route); o.owns(route) || err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return a.remove(ctx, cluster.SecurityPolicy, o, render.TokensSuffix)
}

// withoutCacheDuration drops the default that newer CRDs add to a SecurityPolicy's list
// of providers. Older ones don't have the field, so it can't be spelt out.
func withoutCacheDuration(policy *unstructured.Unstructured) *unstructured.Unstructured {
	policy = policy.DeepCopy()
	list, _, _ := unstructured.NestedFieldNoCopy(policy.Object, "spec", "jwt", "providers")
	providers, _ := list.([]any)
	for _, provider := range providers {
		if fields, ok := provider.(map[string]any); ok {
			unstructured.RemoveNestedField(fields, "remoteJWKS", "cacheDuration")
		}
	}
	return policy
}
