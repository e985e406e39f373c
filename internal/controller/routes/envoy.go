package routes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/render"
)

// A seenPolicy is what we read of a SecurityPolicy in the cluster.
type seenPolicy struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		TargetRef       target                `json:"targetRef"`
		TargetRefs      []target              `json:"targetRefs"`
		TargetSelectors []target              `json:"targetSelectors"`
		Authorization   *render.Authorization `json:"authorization"`
	} `json:"spec"`
	Status gatewayv1.PolicyStatus `json:"status"`
}

type target struct {
	Kind string `json:"kind"`
}

// read gives the zero T for nil. The API server has checked the object's types.
func read[T any](live *unstructured.Unstructured) (typed *T) {
	if typed = new(T); live != nil {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, typed)
	}
	return typed
}

func (p *seenPolicy) isForGateway() bool {
	return slices.Contains(slices.Concat([]target{p.Spec.TargetRef}, p.Spec.TargetRefs, p.Spec.TargetSelectors), target{cluster.Gateway.Kind})
}

// verdict returns the condition Accepted that a listener's Gateway has given p, or nil.
// narrow says that it is for that listener alone.
func (p *seenPolicy) verdict(listener gatewayv1.ParentReference) (_ *metav1.Condition, narrow bool) {
	for _, a := range p.Status.Ancestors {
		if from := a.AncestorRef; isFrom(from, listener) {
			return meta.FindStatusCondition(a.Conditions, string(gatewayv1.PolicyConditionAccepted)), from.SectionName != nil
		}
	}
	return nil, false
}

// accepts reports whether the Gateway has put an app's policy in force, and says in p what is
// still to come. A verdict on an earlier version counts, so a silent gateway closes nothing.
func accepts(listener gatewayv1.ParentReference, live *unstructured.Unstructured, p *plan) bool {
	policy := read[seenPolicy](live)
	switch verdict, _ := policy.verdict(listener); {
	case verdict == nil:
		p.fail("PolicyNotAccepted", "the Gateway has not accepted the SecurityPolicy yet"+staysClosed)
		return false
	case verdict.Status != metav1.ConditionTrue:
		p.fail("PolicyNotAccepted", fmt.Sprintf("the Gateway refuses the SecurityPolicy (%s: %.1000s)%s", verdict.Reason, verdict.Message, staysClosed))
		return false
	case p.checkWritten || verdict.ObservedGeneration < policy.Generation:
		p.await("the Gateway has not yet accepted the latest SecurityPolicy, so the previous one applies")
	}
	return true
}

// fitPolicy adds the Gateway's own rules to p's SecurityPolicy, and reports whether this
// Envoy Gateway can take the result.
func (a *applier) fitPolicy(ctx context.Context, listener gatewayv1.ParentReference, p *plan) (bool, error) {
	neighbours, err := a.List(ctx, cluster.SecurityPolicy, client.InNamespace(*listener.Namespace))
	if err = errors.Join(err, a.securitySchema.Refresh(ctx, a.Cluster, cluster.SecurityPolicy)); err != nil {
		return false, err
	}
	var inForce *seenPolicy // a listener's own policy replaces the Gateway's
	for _, object := range neighbours {
		policy := read[seenPolicy](object.(*unstructured.Unstructured))
		if verdict, narrow := policy.verdict(listener); policy.isForGateway() && verdict != nil && verdict.Status == metav1.ConditionTrue && (narrow || inForce == nil) {
			inForce = policy
		}
	}
	rules := &p.apply.Policy.Spec.Authorization
	if inForce != nil && inForce.Spec.Authorization != nil {
		*rules = rules.Within(*inForce.Spec.Authorization)
	}
	if rules.NeedsCEL() && a.securitySchema.Lacks("spec.authorization.rules.cel") {
		p.fail("GatewayTooOld", "to admit only some namespaces, as a Granted or isolated app does, Envoy Gateway must be 1.9 or later"+staysClosed)
		p.again = upgradePause
		return false, nil
	}
	return true, nil
}

// upgradePause is how often to look whether a CRD has been upgraded.
const upgradePause = 30 * time.Second
