package dependencies

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/store"
)

// admissionPoll is the least time between two looks at whether a gateway admits a new Dependency.
const admissionPoll = 200 * time.Millisecond

// awaitsAdmission holds back a Dependency's first Secret until the gateway of each remote app in
// it admits the namespace. Its binding is in the store meanwhile, so the peer is told of it.
func (b *binder) awaitsAdmission(s *lifecycle.Rules, d *dependency, result lifecycle.Result) bool {
	if d.before.Binding.Name != "" {
		return false
	}
	for _, g := range result.Delivery.Apps {
		if g.Peer != "" && s.PeerNotes.Export(s.Peers, g.App).Refuses(d.Namespace) && needsToken(s.Catalog.Offering("", g.App).Remote, g.Plan, d.Route) {
			d.refuse(v1.ReasonWaiting, "the gateway of "+g.App+", which is in another cluster, does not admit this namespace yet; if that lasts, ask the platform team")
			d.again = min(max(time.Since(d.object.GetCreationTimestamp().Time)/10, admissionPoll), retry)
			return true
		}
	}
	return false
}

// needsToken is false for a binding of a public route.
func needsToken(remote *catalog.App, plan, route string) bool {
	e, found := remote.Endpoint(plan)
	if !found || route == "" {
		return true
	}
	e, err := e.Route(route)
	return err != nil || e.Authenticated
}

// Tokenless finds the Dependencies on a remote app, or on the local one of its name, that have a pod
// with no token for it. It returns nil until the cache can tell.
func Tokenless(ctx context.Context, c *cluster.Cluster, remote *catalog.App) serving.Dependencies {
	secrets, err := c.List(ctx, cluster.Secret)
	if err != nil || c.State(cluster.Secret) != cluster.Cached {
		return nil
	}
	found := serving.Dependencies{}
	for _, secret := range secrets {
		if !strings.Contains(secret.GetAnnotations()[givenAnnotation], remote.Name) {
			continue
		}
		apps, key := givenIn(secret.(*corev1.Secret)), pods.DependencyOf(secret)
		apps = slices.DeleteFunc(apps, func(g store.Given) bool { return g.App != remote.Name || g.Side == store.Private })
		if len(apps) == 0 || key.Name == "" {
			continue
		}
		without, err := c.PodsWithoutToken(ctx, key.Namespace, key.Name, callers.Audience(remote.Name))
		if err != nil {
			return nil
		}
		if without == nil {
			continue
		}
		// A bundle also lists its consumer's own app, which it calls through no gateway.
		if object, _ := c.Get(ctx, cluster.Dependency, key); object != nil {
			d := read(object)
			if slices.ContainsFunc(apps, func(g store.Given) bool {
				return needsToken(remote, g.Plan, d.Route) && (g.Plan != "" || d.Consumer != remote.Name)
			}) {
				found[key] = true
			}
		}
	}
	return found
}

// AffectsTokens reports whether a change to a pod, a Secret or a Dependency may change what Tokenless finds.
func AffectsTokens(change cluster.Change) bool {
	cameOrWent := change.Old == nil || change.New == nil || change.Old.GetUID() != change.New.GetUID()
	switch object := change.Object().(type) {
	case *corev1.Pod:
		return (len(cluster.SecretUses(&object.Spec)) > 0 || cluster.IsPartial(object)) && (cameOrWent || cluster.HasEnded(object))
	case *cluster.Object:
		return cameOrWent || change.Old.GetGeneration() != object.Generation
	}
	return true
}

func targetOf(namespace string, g store.Given) serving.App {
	if g.Side == store.Private {
		return serving.App{Name: g.App, Private: namespace}
	}
	return serving.App{Name: g.App, Remote: g.Side == store.Remote}
}

// repeatHealth sets the condition TargetServing to the worst Health of the apps in a Secret. It leaves out
// their messages, which are about other namespaces. While some app's is not known, as at a start, it stays.
func (b *binder) repeatHealth(d *dependency, result lifecycle.Result) {
	apps := result.Delivery.Apps
	if b.Board == nil || len(apps) == 0 || result.Gone != nil { // a withdrawn app may be hidden, and so must its health be
		return
	}
	worst, of := serving.Up(""), ""
	for _, g := range apps {
		health, known := b.Board.Lasting.Get(targetOf(d.Namespace, g))
		if !known {
			d.keepCondition(v1.ConditionTargetServing)
			return
		}
		if worst.And(health) != worst {
			worst, of = health, g.App
		}
	}
	message := "calls can arrive"
	if worst.IsDown() {
		message = "calls can't arrive at " + of + "; tell the team that runs it"
	} else if of != "" {
		message = "the broker can't see whether calls arrive at " + of
	}
	meta.SetStatusCondition(&d.status.Conditions, metav1.Condition{
		Type: v1.ConditionTargetServing, Status: worst.Status, Reason: worst.Reason, Message: message, ObservedGeneration: d.object.GetGeneration(),
	})
}

func (d *dependency) keepCondition(kind string) {
	if last := meta.FindStatusCondition(d.before.Conditions, kind); last != nil {
		d.status.Conditions = append(d.status.Conditions, *last)
	}
}

// followHealth queues the Dependencies whose Secret has an app, when that app's Health has changed and lasted.
// It rests between two passes, since at a start every app's comes at once, and one pass over the Secrets serves them all.
func followHealth(ctx context.Context, env *controller.Env, board *serving.Board, add func(...client.ObjectKey)) {
	var changed sync.Map
	signal := broadcast.NewSignal()
	board.Lasting.Changed.Subscribe(ctx, func(app serving.App) {
		changed.Store(app, true)
		signal.Raise()
	})
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		signal.Wait(ctx, 0)
		apps := map[any]bool{}
		changed.Range(func(app, _ any) bool {
			changed.Delete(app)
			apps[app] = true
			return true
		})
		secrets, _ := env.List(ctx, cluster.Secret) // it fails only as the kind's State changes, which queues everything again
		for _, secret := range secrets {
			key := pods.DependencyOf(secret)
			if key.Name != "" && slices.ContainsFunc(givenIn(secret.(*corev1.Secret)), func(g store.Given) bool { return apps[targetOf(key.Namespace, g)] }) {
				add(key)
			}
		}
	}, time.Second)
}
