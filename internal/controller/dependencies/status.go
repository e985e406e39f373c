package dependencies

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/store"
)

const fieldManager = "depbroker-dependencies"

// A dependency is one object, and the status that it is about to get.
type dependency struct {
	lifecycle.Declaration
	object   *cluster.Object
	problems catalog.Problems
	merged   string // the Secret that its file is laid over

	before, status v1.DependencyStatus
	again          time.Duration      // how soon to requeue, if sooner than usual
	silent         bool               // the status stays as it is until then
	changes        string             // of its addresses, that were just written
	cause          string             // of its refusal, for the operator alone
	inSecret       *store.Fingerprint // of the credentials; nil unless its Secret is as it should be
	wrote          bool               // its Secret was written in this reconcile
	answer         lifecycle.Answer   // nil if any new snapshot may change it
}

func read(object *cluster.Object) *dependency {
	d := &dependency{object: object, Declaration: lifecycle.Declaration{Namespace: object.GetNamespace(), Name: object.GetName(), UID: string(object.GetUID())}}
	var set manifest.Set
	set.ReadObject("", object.Text)
	d.problems = set.Errors
	for _, read := range set.Dependencies {
		d.DependencySpec, d.problems = read.Spec, append(d.problems, read.Errors...)
	}
	if d.problems != nil {
		var lines []string
		for _, p := range d.problems {
			p.Origin = catalog.Origin{} // it is shown on the object
			lines = append(lines, p.String())
		}
		d.Fault = strings.Join(lines, "\n")
	}
	d.startFrom(statusOf(object))
	return d
}

// statusOf leaves out the conditions of other controllers.
func statusOf(object *cluster.Object) v1.DependencyStatus {
	status := object.Status
	status.Conditions = controller.Conditions(object, v1.ConditionReady, v1.ConditionPodsCurrent, v1.ConditionTargetServing)
	return status
}

func (d *dependency) startFrom(status v1.DependencyStatus) {
	d.before, d.status = status, status
	d.status.Pods, d.status.Conditions = "", nil
}

// keepPlan recalls the plan that a Dependency was given before.
func (d *dependency) keepPlan(records store.State) {
	app, plan := d.before.App, d.before.Plan
	if records.Binding != nil && records.Instance.Owner == d.Name {
		app, plan = records.Instance.App, records.Instance.Plan
	}
	if d.App == app {
		d.Chosen = plan
	}
}

func (d *dependency) set(kind string, ok bool, reason, message string) {
	status := metav1.ConditionFalse
	if ok {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&d.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: controller.Clip(message, controller.MaxNote), ObservedGeneration: d.object.GetGeneration(),
	})
}

func (d *dependency) refuse(reason, message string) { d.set(v1.ConditionReady, false, reason, message) }

// retryLater requeues a refused Dependency when no watch event will say that the cause has
// gone. The delay grows with the age of the refusal, so that many refused objects don't
// slow down the others.
func (d *dependency) retryLater() {
	d.again = retry
	if last := meta.FindStatusCondition(d.before.Conditions, v1.ConditionReady); last != nil && last.Status == metav1.ConditionFalse {
		d.again = min(max(time.Since(last.LastTransitionTime.Time)/10, retry), recheck)
	}
}

// judge sets the condition Ready.
func (d *dependency) judge(result lifecycle.Result, out manifest.Output) {
	gone, kept := result.Gone, "the "+out.Kind+" keeps its last values"
	wasBound := result.Binding != nil && result.Instance.App == d.App && result.Instance.Plan == cmp.Or(d.Plan, d.Chosen)
	if gone != nil {
		d.cause = lifecycle.Cause(gone)
	}
	switch {
	case gone == nil:
		d.set(v1.ConditionReady, true, v1.ReasonBound, out.String()+" is up to date")
	case gone.Kind == lifecycle.NotInCatalog && wasBound && gone.Field == "plan":
		d.refuse(v1.ReasonWithdrawn, kept+" until spec.plan names a plan that exists: "+gone.Message)
	case gone.Kind == lifecycle.NotInCatalog && wasBound:
		d.refuse(v1.ReasonWithdrawn, fmt.Sprintf("%s has left this namespace's catalog, and %s; ask the platform team for access, or delete this Dependency", path.Join(d.App, result.Instance.Plan), kept))
	case gone.Kind == lifecycle.NotInCatalog:
		d.refuse(v1.ReasonNotInCatalog, gone.Message)
	case gone.Kind == lifecycle.NotImported && wasBound:
		d.refuse(v1.ReasonWithdrawn, gone.Message+"; "+kept)
	case gone.Kind == lifecycle.MissingDependencies && wasBound && result.KeepsMissing():
		d.refuse(v1.ReasonWithdrawn, gone.Message+"; the missing apps keep their last values, and the others are up to date")
	case gone.Kind == lifecycle.MissingDependencies, gone.Kind == lifecycle.NotImported:
		d.refuse(v1.ReasonWaiting, gone.Message)
	default:
		d.refuse(v1.ReasonInvalid, gone.Message)
	}
}

// count sets the condition PodsCurrent.
func (d *dependency) count(p pods.Progress) {
	d.status.Pods = fmt.Sprintf("%d/%d", p.Running-p.Behind(), p.Running)
	var lines []string
	reason, kind := "Current", manifest.OutputOf(d.status.Binding.Name).Kind
	type group struct {
		reason, text string
		pods         []string
	}
	groups := []group{
		{"Refreshing", "not Ready, or their files are being refreshed", p.Refreshing},
		{"Restarting", "wait for their workload's rollout; resume it if it is paused, or delete the pods if it uses OnDelete", p.Rolling},
		{"RestartNeeded", "read the " + kind + " only at their start; restart them, or set spec.restart: true", p.Stuck},
		{"RestartNeeded", "use the " + kind + " under its former name, which is no longer updated; give them the new name", p.Renamed},
	}
	for _, held := range p.Partitions {
		text := fmt.Sprintf("held back by the partition %d of the StatefulSet %s; lower spec.updateStrategy.rollingUpdate.partition, or delete them", held.Ordinal, held.StatefulSet)
		groups = append(groups, group{"RestartNeeded", text, held.Pods})
	}
	for _, group := range groups {
		if group.pods != nil {
			reason, lines = group.reason, slices.Insert(lines, 0, humanize.List(group.pods, 5)+": "+group.text)
		}
	}
	d.set(v1.ConditionPodsCurrent, lines == nil, reason, cmp.Or(strings.Join(lines, "\n"), "every running pod that uses the "+kind+" has its values"))
}

// report writes the status if it has changed, and an Event if Ready has a new reason or the Secret a new address.
func (b *binder) report(ctx context.Context, d *dependency) error {
	if b.anotherAnswered(d) {
		return nil
	}
	d.status.Broker, d.status.ObservedGeneration = b.Identity(), controller.Observed(d.object, d.object.GetGeneration())
	if d.status.Binding.Name == "" {
		d.status.App = controller.Clip(d.App, 63)
	}
	if d.status.Conditions, _ = controller.Merge(d.before.Conditions, d.status.Conditions); reflect.DeepEqual(d.status, statusOf(d.object)) {
		return nil
	}
	if err := b.ApplyStatus(ctx, d.object, fieldManager, &d.status); err != nil {
		return err
	}
	b.reported.Set(d.object, report{d.object.GetResourceVersion(), time.Now()})
	ready := meta.FindStatusCondition(d.status.Conditions, v1.ConditionReady)
	last := meta.FindStatusCondition(d.before.Conditions, v1.ConditionReady)
	if d.cause != "" && (last == nil || last.Message != ready.Message) {
		b.Log.WarnContext(ctx, "a Dependency is refused", "namespace", d.Namespace, "dependency", d.Name, "app", controller.Clip(d.App, 63), "reason", controller.Clip(d.cause, controller.MaxNote))
	}
	if last == nil || last.Reason != ready.Reason {
		kind := corev1.EventTypeWarning
		if ready.Status == metav1.ConditionTrue {
			kind = corev1.EventTypeNormal
		}
		b.Events.Eventf(d.object, nil, kind, ready.Reason, "Bind", "%s", ready.Message)
	}
	if d.changes != "" {
		b.Tell(d.object, corev1.EventTypeNormal, "AddressChanged", "Bind", "served by "+d.status.ServedBy+"; "+d.changes)
	}
	return nil
}

// A report is a write of a Dependency's status.
type report struct {
	over string // the resource version that it replaced
	at   time.Time
}

// cachePatience is bounded, since the watch may be down.
const cachePatience = time.Second

// cacheLags reports whether the cache has yet to see the last status write. The Secret's watch
// event often comes first, and a reconcile then would cost three requests and end in a conflict.
func (b *binder) cacheLags(object *cluster.Object) bool {
	last, _ := b.reported.Get(object)
	if last.over == object.GetResourceVersion() && time.Since(last.at) < cachePatience {
		return true
	}
	b.reported.Forget(client.ObjectKeyFromObject(object))
	return false
}
