package networkpolicies

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/source"
)

const fieldManager = "depbroker-network-policies"

// report logs each new fault, which is all that apps of other kinds get, and writes
// the Apps' conditions.
func (k *keeper) report(ctx context.Context, s *lifecycle.Rules, faults map[isolation.Ref]isolation.Fault) {
	if ctx.Err() != nil { // the faults may only say that the Lease was lost, or that this pass timed out
		k.tryAgain(nil)
		return
	}
	for ref, fault := range faults {
		if fault != k.faults[ref] {
			k.Log.WarnContext(ctx, "an app is not isolated as it asks", "namespace", ref.Namespace, "app", k.apps[ref][0].Name, "reason", fault.Reason, "problem", fault.Message)
		}
	}
	k.faults = faults
	cleared := s
	for _, o := range s.Outcomes {
		if o.Kind != cluster.App.Kind || k.cleared == s && (o.App == nil || !o.App.Isolate) {
			continue
		}
		if err := k.writeCondition(ctx, o); err != nil {
			k.tryAgain(err)
			if cleared = nil; !apierrors.IsConflict(err) && ctx.Err() == nil {
				k.Log.WarnContext(ctx, "an App's condition can't be written", "namespace", o.Namespace, "app", o.Name, "error", err)
			}
		}
	}
	k.cleared = cleared
}

func (k *keeper) writeCondition(ctx context.Context, o source.Outcome) error {
	app, err := k.Get(ctx, cluster.App, client.ObjectKey{Namespace: o.Namespace, Name: o.Name})
	if app == nil || string(app.GetUID()) != o.UID {
		return err
	}
	present := controller.Conditions(app, v1.ConditionIsolated)
	var wanted []metav1.Condition
	if o.App != nil && o.App.Isolate && o.App.Remote == nil {
		wanted = append(wanted, k.condition(ctx, o))
	} else if o.State == source.Nothing && len(present) > 0 {
		wanted = append(wanted, metav1.Condition{
			Type: v1.ConditionIsolated, Status: metav1.ConditionUnknown, Reason: "NoGoodVersion", ObservedGeneration: o.Generation,
			Message: "the App has errors, so any NetworkPolicies that it has stay as they are; see the condition Ready",
		})
	}
	return k.KeepConditions(ctx, app, fieldManager, wanted, v1.ConditionIsolated)
}

// unsure are the reasons for which a policy may be right, or may be too wide.
var unsure = []string{"StoreUnavailable", "CatalogUnavailable", "OtherStore", "Pending"}

func (k *keeper) condition(ctx context.Context, o source.Outcome) metav1.Condition {
	c := metav1.Condition{Type: v1.ConditionIsolated, Status: metav1.ConditionTrue, Reason: "Applied", ObservedGeneration: o.Generation}
	var names, lines []string
	for _, ref := range isolation.Services(o.App) {
		names = append(names, keyOf(ref).Name)
		if fault, found := k.faults[ref]; found {
			if lines = append(lines, fault.Message); !slices.Contains(unsure, fault.Reason) {
				c.Status, c.Reason = metav1.ConditionFalse, fault.Reason
			} else if c.Status == metav1.ConditionTrue {
				c.Status, c.Reason = metav1.ConditionUnknown, fault.Reason
			}
		}
	}
	switch {
	case names == nil:
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, "NoSuchService", "the app declares no port, so there is no Service to isolate"
	case lines == nil:
		c.Message = "only this app's dependents can reach it, if the cluster's network plugin enforces these NetworkPolicies: " + strings.Join(names, ", ")
	default:
		c.Message = strings.Join(lines, "\n")
	}
	if pods, err := k.HardCoded(ctx, o.App); err != nil { // as where the broker doesn't watch pods
		c.Message += "\npods that hard-code its address are not known, because " + err.Error()
	} else if warning := k.network.Unruled(o.App, pods); warning != "" {
		if c.Message += "\n" + warning; c.Status == metav1.ConditionTrue {
			c.Reason = "HardCodedCallers"
		}
	}
	c.Message = controller.Clip(c.Message, controller.MaxNote)
	return c
}
