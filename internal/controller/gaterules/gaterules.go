// Package gaterules leaves the gate its rules: a ConfigMap for each exported app, in the
// broker's namespace. The gate reads those, and so works while the broker is down.
package gaterules

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/source"
)

// Controller keeps the rules. Its keys are the names of their ConfigMaps.
func Controller(notes *peers.Notes, board *serving.Board) controller.Controller {
	var current atomic.Pointer[keeper] // of this term as the leader
	return controller.Controller{
		Name: "gate-rules", Parallel: 4,
		All: func(context.Context, *controller.Env) []client.ObjectKey { return current.Load().all() },
		Listen: func(ctx context.Context, _ *controller.Env, add func(...client.ObjectKey)) {
			current.Load().listen(ctx, add)
		},
		Start: func(env *controller.Env) controller.Reconciler {
			live, _ := env.NewConfigMapInformer(callers.RulesLabel) // the cluster's other clients have the same Config
			current.Store(&keeper{env, notes, board, live})
			return current.Load().reconcile
		},
	}
}

type keeper struct {
	*controller.Env
	notes *peers.Notes
	board *serving.Board
	live  toolscache.SharedIndexInformer
}

func keyOf(app string) client.ObjectKey { return client.ObjectKey{Name: callers.RulesName(app)} }

func (k *keeper) listen(ctx context.Context, add func(...client.ObjectKey)) {
	k.notes.WatchCallers(ctx, k.Peers, func(app *catalog.App) { add(keyOf(app.Name)) })
	changed := func(item any) {
		if name, err := toolscache.DeletionHandlingObjectToName(item); err == nil {
			add(client.ObjectKey{Name: name.Name})
		}
	}
	// It fails only for an informer that has stopped.
	_, _ = k.live.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, item any) { changed(item) }, DeleteFunc: changed})
	go k.live.RunWithContext(ctx)
}

// all names the rules that are wanted, and those that are there.
func (k *keeper) all() (keys []client.ObjectKey) {
	for _, p := range k.Peers() {
		for _, app := range p.ExportedApps() {
			keys = append(keys, keyOf(app))
		}
	}
	for _, item := range k.live.GetStore().List() {
		keys = append(keys, client.ObjectKey{Name: item.(*corev1.ConfigMap).Name})
	}
	return keys
}

func (k *keeper) reconcile(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
	if !k.live.HasSynced() {
		return 100 * time.Millisecond, nil
	}
	item, _, _ := k.live.GetStore().GetByKey(k.Namespace + "/" + key.Name) // an informer's store never fails
	live, _ := item.(*corev1.ConfigMap)
	var kept callers.Learned
	if live != nil {
		kept = callers.LearnedIn(live.Annotations)
	}
	name := strings.TrimPrefix(key.Name, callers.RulesName(""))
	rules, err := callers.ReadRules(cmp.Or(live, &corev1.ConfigMap{})) // what can't be read is no app's
	if err == nil {
		k.board.GateRules.Post(name, rules.Issuers) // as the gate sees them too
	} else {
		k.board.GateRules.Remove(name)
	}
	o := s.Catalog.Offering("", name)
	if key != keyOf(name) || o == nil || o.Local == nil || s.Peers.ExportedTo(o.Local) == nil {
		if live == nil || s.Peers.Hides(kept) || isBroken(s, rules) {
			return 0, nil
		}
		return 0, client.IgnoreNotFound(k.Client.Delete(ctx, live, client.Preconditions{ResourceVersion: &live.ResourceVersion}))
	}
	who := s.Peers.Callers(o.Local, k.notes, kept)
	wanted := callers.Rules{Namespace: o.Local.Namespace, App: name, Issuers: who.Allowed}.ConfigMap(k.Namespace)
	wanted.Annotations = who.Learned.Annotations()
	switch {
	case live == nil:
		if err := k.Client.Create(ctx, wanted); !apierrors.IsAlreadyExists(err) {
			return 0, err
		}
		return time.Second, k.Client.Update(ctx, wanted) // it has lost its label, or the cache has yet to see it
	case who.Unsure, maps.EqualFunc(live.BinaryData, wanted.BinaryData, bytes.Equal):
		return 0, nil
	}
	wanted.ResourceVersion = live.ResourceVersion
	return 0, k.Client.Update(ctx, wanted)
}

// isBroken reports whether the app of some rules has errors and no good version. Its
// routes then stay as they are, and so must its rules.
func isBroken(s *lifecycle.Rules, rules callers.Rules) bool {
	for _, o := range s.Outcomes {
		// A Service's own name need not be its app's.
		if o.State == source.Nothing && !o.Conflict && o.Namespace == rules.Namespace && (o.Name == rules.App || o.Kind == cluster.Service.Kind) {
			return true
		}
	}
	return false
}
