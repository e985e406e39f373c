package networkpolicies

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/source"
)

const (
	storeAnnotation = v1.Group + "/store" // the id of the store whose bindings it was made from
	appAnnotation   = v1.Group + "/app"
)

// triesPerPass bounds the writes for one namespace's private apps. Any team can
// declare thousands, and the rules of shared apps would wait for them.
const triesPerPass = 20

var errNoTurn = errors.New("its namespace has used up its tries")

func keyOf(ref isolation.Ref) client.ObjectKey {
	return client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name + render.PolicySuffix}
}

// keepAll returns what stands in the way, by Service.
func (k *keeper) keepAll(ctx context.Context, s *lifecycle.Rules) map[isolation.Ref]isolation.Fault {
	faults, grants, doubt := map[isolation.Ref]isolation.Fault{}, k.index.byService(), k.index.doubt()
	k.tries = map[string]int{}
	for ref, apps := range k.apps {
		fault, err := k.keep(ctx, ref, apps, grants[ref], doubt)
		if err != nil {
			k.tryAgain(err)
		}
		switch before, failed := k.faults[ref]; {
		case errors.Is(err, errNoTurn) && failed:
			fault = &before
		case errors.Is(err, errNoTurn):
			fault = &isolation.Fault{Reason: "Pending", Message: "the NetworkPolicy " + keyOf(ref).Name + " is queued behind other NetworkPolicies in this namespace"}
		case err != nil && !apierrors.IsConflict(err):
			fault = &isolation.Fault{Reason: "ApplyFailed", Message: fmt.Sprintf("the NetworkPolicy %s can't be written: %.500v", keyOf(ref).Name, err)}
		}
		if fault != nil {
			faults[ref] = *fault
		}
	}
	if err := k.removeOthers(ctx, s); err != nil {
		k.tryAgain(err)
		k.Log.WarnContext(ctx, "a NetworkPolicy that is no longer asked for can't be deleted", "error", err)
	}
	return faults
}

func (k *keeper) keep(ctx context.Context, ref isolation.Ref, apps []*catalog.App, grants []isolation.Grant, doubt *isolation.Fault) (*isolation.Fault, error) {
	service, err := k.Service(ctx, ref)
	if err != nil {
		return nil, err
	}
	policy, fault := k.network.Policy(ref, service, apps, grants)
	live, name := &networkingv1.NetworkPolicy{}, keyOf(ref).Name
	if err = k.Cache.Get(ctx, keyOf(ref), live); apierrors.IsNotFound(err) {
		switch {
		case policy.Selector == nil:
			return fault, nil
		case doubt != nil:
			return &isolation.Fault{Reason: doubt.Reason, Message: "the NetworkPolicy " + name + " is not made while " + doubt.Message}, nil
		case !k.takeTurn(apps):
			return nil, errNoTurn
		}
		return k.create(ctx, policy, apps[0], fault)
	} else if err != nil {
		return nil, err
	}

	present := render.AllowedBy(live)
	if policy.Selector == nil { // the pods stay closed, and the ports as they are
		if policy.Selector = live.Spec.PodSelector.MatchLabels; len(policy.Selector) == 0 {
			return fault, nil
		}
		policy.Allowed = narrow(present, policy.Allowed)
	}
	switch {
	case doubt != nil:
		policy.Allowed = policy.Allowed.With(present)
		fault = &isolation.Fault{Reason: doubt.Reason, Message: "the NetworkPolicy " + name + " keeps all of its rules while " + doubt.Message}
	case live.Annotations[storeAnnotation] != k.index.StoreID:
		policy.Allowed = policy.Allowed.With(present)
		fault = &isolation.Fault{Reason: "OtherStore", Message: "the NetworkPolicy " + name +
			" was written from another store, so the broker adds rules to it but removes none; once every consumer has bound again, delete it and the broker recreates it"}
	}
	wanted := render.NetworkPolicy(policy)
	if equality.Semantic.DeepEqual(live.Spec, wanted.Spec) && live.Annotations[appAnnotation] == apps[0].Name {
		return fault, nil
	}
	if !k.takeTurn(apps) {
		return nil, errNoTurn
	}
	live = live.DeepCopy()
	live.Spec = wanted.Spec
	metav1.SetMetaDataAnnotation(&live.ObjectMeta, appAnnotation, apps[0].Name)
	return fault, k.logged(ctx, "NetworkPolicy updated", live, k.Client.Update(ctx, live, client.FieldOwner(controller.FieldOwner)))
}

// takeTurn reports whether the policy of a Service's apps may be written in this pass.
func (k *keeper) takeTurn(apps []*catalog.App) bool {
	if slices.ContainsFunc(apps, func(app *catalog.App) bool { return app.Scope != catalog.ScopeNamespace }) {
		return true
	}
	k.tries[apps[0].Namespace]++
	return k.tries[apps[0].Namespace] <= triesPerPass
}

// narrow takes from present the namespaces that wanted has on no port.
func narrow(present, wanted isolation.Allowed) isolation.Allowed {
	still := sets.New[string]()
	for _, namespaces := range wanted {
		still.Insert(namespaces...)
	}
	for port, namespaces := range present {
		present[port] = slices.DeleteFunc(namespaces, func(name string) bool { return !still.Has(name) })
	}
	return present.With(isolation.Allowed{isolation.AnyPort: wanted[isolation.AnyPort]})
}

// create gives the policy no owner: the pods outlast their Service, and an app in a
// file has no object.
func (k *keeper) create(ctx context.Context, policy isolation.Policy, app *catalog.App, fault *isolation.Fault) (*isolation.Fault, error) {
	wanted := render.NetworkPolicy(policy)
	wanted.Labels = map[string]string{cluster.ManagedLabel: "true"}
	wanted.Annotations = map[string]string{storeAnnotation: k.index.StoreID, appAnnotation: app.Name}
	// The cache has only the broker's own, and may be behind.
	live := &networkingv1.NetworkPolicy{}
	switch err := k.Client.Get(ctx, client.ObjectKeyFromObject(wanted), live); {
	case apierrors.IsNotFound(err):
		return fault, k.logged(ctx, "NetworkPolicy created", wanted, k.Client.Create(ctx, wanted, client.FieldOwner(controller.FieldOwner)))
	case err != nil, metav1.HasLabel(live.ObjectMeta, cluster.ManagedLabel):
		return fault, err
	}
	k.tryAgain(nil)
	return &isolation.Fault{Reason: "NotOwned", Message: "the NetworkPolicy " + wanted.Name + " exists, and is not the broker's; delete it to let depbroker make its own"}, nil
}

// removeOthers deletes the policies that no app asks for, which opens their pods.
func (k *keeper) removeOthers(ctx context.Context, s *lifecycle.Rules) (failure error) {
	var all networkingv1.NetworkPolicyList
	if err := k.Cache.List(ctx, &all); err != nil {
		return err
	}
	for i := range all.Items {
		live := &all.Items[i]
		service, ours := strings.CutSuffix(live.Name, render.PolicySuffix)
		ref := isolation.Ref{Namespace: live.Namespace, Name: service}
		if !ours || k.apps[ref] != nil || live.DeletionTimestamp != nil || k.mayStillAsk(s, ref, live) {
			continue
		}
		err := k.Client.Delete(ctx, live, client.Preconditions{UID: &live.UID})
		if err = client.IgnoreNotFound(k.logged(ctx, "NetworkPolicy deleted", live, err)); err != nil {
			failure = err
		}
	}
	return failure
}

// mayStillAsk reports whether to keep the policy of an app that is not in the catalog. Its
// manifest may have a typo, and its last good version may have been lost with the store.
func (k *keeper) mayStillAsk(s *lifecycle.Rules, ref isolation.Ref, live *networkingv1.NetworkPolicy) bool {
	name := live.Annotations[appAnnotation]
	for _, o := range s.Outcomes {
		if o.State == source.Nothing && o.Namespace == ref.Namespace && (o.Name == name || o.Kind == cluster.Service.Kind && o.Name == ref.Name) {
			return true
		}
	}
	for _, namespace := range []string{ref.Namespace, ""} {
		if o := s.Catalog.Offering(namespace, name); o != nil && o.Local != nil && o.Local.Namespace == ref.Namespace {
			return false
		}
	}
	if k.index.err != nil {
		k.tryAgain(nil)
		return true
	}
	return live.Annotations[storeAnnotation] != k.index.StoreID
}

func (k *keeper) logged(ctx context.Context, message string, policy *networkingv1.NetworkPolicy, err error) error {
	if err == nil {
		k.Log.InfoContext(ctx, message, "namespace", policy.Namespace, "name", policy.Name) //nolint:sloglint // each caller passes a constant
	}
	return err
}
