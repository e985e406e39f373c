// Package health judges whether calls can arrive at each app. It says so in an App's condition
// Serving, in the others' Events, on the Board for Dependencies, and in the store for peers.
package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/serving"
)

const fieldManager = "depbroker-health"

// Lasting is how long a change must last before Dependencies repeat it.
const Lasting = 10 * time.Second

// recovery is how long an app must be up again before peers are told, so that one good
// second of a pod that keeps crashing moves no consumer.
const recovery = 3 * time.Second

// Controller must come before the others that use board. appliesRoutes says that one of them keeps routes.
// Its keys are apps' namespaces and names.
func Controller(board *serving.Board, notes *peers.Notes, appliesRoutes bool) controller.Controller {
	var current atomic.Pointer[judge] // of this term as the leader
	beside := func(name func(client.Object) string) func(context.Context, *controller.Env, cluster.Change) []client.ObjectKey {
		return func(_ context.Context, env *controller.Env, change cluster.Change) []client.ObjectKey {
			return current.Load().indexOf(env.Snapshot()).appsBehind(client.ObjectKey{Namespace: change.Object().GetNamespace(), Name: name(change.Object())})
		}
	}
	return controller.Controller{
		Name: "health", For: cluster.App, Parallel: 4,
		All: func(ctx context.Context, env *controller.Env) []client.ObjectKey {
			return slices.Concat(env.Keys(ctx, cluster.App), current.Load().outdated(env.Snapshot(), true))
		},
		Outdated: func(_ context.Context, _ *controller.Env, s *lifecycle.Rules) []client.ObjectKey {
			return current.Load().outdated(s, false)
		},
		Watches: []controller.Watch{
			{Kind: cluster.Service, Affects: beside(client.Object.GetName)},
			{Kind: cluster.EndpointSlice, Affects: beside(cluster.ServiceBehind)},
		},
		Listen: func(ctx context.Context, _ *controller.Env, add func(...client.ObjectKey)) {
			current.Load().listen(ctx, add)
		},
		Start: func(env *controller.Env) controller.Reconciler {
			board.Clear()
			current.Store(&judge{Env: env, board: board, notes: notes, appliesRoutes: appliesRoutes, seen: map[client.ObjectKey][]judged{}})
			return current.Load().reconcile
		},
	}
}

type judge struct {
	*controller.Env
	board         *serving.Board
	notes         *peers.Notes
	appliesRoutes bool

	mu    sync.Mutex
	index *index // of the latest snapshot that was asked about
	seen  map[client.ObjectKey][]judged
}

// judged is a subject as it was last seen.
type judged struct {
	subject
	health serving.Health
	since  time.Time // of its status and reason
	warned time.Time
}

func (j *judge) listen(ctx context.Context, add func(...client.ObjectKey)) {
	j.board.Fronts.Changed.Subscribe(ctx, func(app client.ObjectKey) { add(app) })
	j.board.GateRules.Changed.Subscribe(ctx, func(name string) {
		if s := j.Snapshot(); s != nil {
			if o := s.Catalog.Offering("", name); o != nil && o.Local != nil {
				add(keyOf(o.Local))
			}
		}
	})
	j.notes.WatchExports(ctx, j.Peers, func(peer *peers.Peer) {
		for _, app := range peer.Imported {
			add(keyOf(app))
		}
	})
	j.notes.WatchCallers(ctx, j.Peers, func(app *catalog.App) { add(keyOf(app)) })
}

// outdated names the apps that have come, gone or changed in a way that counts, or else all.
func (j *judge) outdated(s *lifecycle.Rules, all bool) (keys []client.ObjectKey) {
	subjects := j.indexOf(s).subjects
	j.mu.Lock()
	defer j.mu.Unlock()
	for key, now := range subjects {
		if all || !slices.EqualFunc(j.seen[key], now, judged.equal) {
			keys = append(keys, key)
		}
	}
	for key := range j.seen {
		if subjects[key] == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

func (j *judge) last(key client.ObjectKey) []judged {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.seen[key]
}

func (j *judge) remember(key client.ObjectKey, all []judged) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.seen[key] = all; all == nil {
		delete(j.seen, key)
	}
}

func (j *judge) reconcile(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (again time.Duration, err error) {
	var next []judged
	var condition []metav1.Condition
	last := j.last(key)
	for _, is := range j.indexOf(s).subjects[key] {
		now := judged{subject: is, since: time.Now()}
		if now.health, err = j.healthOf(ctx, s, key, is); err != nil {
			return 0, err
		}
		if at := slices.IndexFunc(last, func(was judged) bool { return was.app == is.app }); at >= 0 {
			if last[at].health.Reason == now.health.Reason {
				now.since, now.warned = last[at].since, last[at].warned
			}
			last = slices.Concat(last[:at], last[at+1:])
		}
		if soon := j.settle(ctx, &now); soon > 0 && (again == 0 || soon < again) {
			again = soon
		}
		if next = append(next, now); is.object.Kind == cluster.App.Kind {
			h := now.health
			condition = []metav1.Condition{{Type: v1.ConditionServing, Status: h.Status, Reason: h.Reason, Message: h.Message, ObservedGeneration: is.object.Generation}}
		}
	}
	for _, gone := range last {
		if !has(s.Catalog, gone.app) { // it may only have moved to another namespace
			j.board.Lasting.Remove(gone.app)
		}
	}
	j.remember(key, next)
	soon, err := j.tellPeers(ctx, s, key, next)
	if err = errors.Join(err, j.report(ctx, key, condition)); err != nil {
		return 0, err
	}
	return cmp.Or(soon, again), nil
}

// settle posts a Health that has lasted, and returns when to look again. An app's first one
// counts at once unless it is bad news, so that a new Dependency's status is written only once.
func (j *judge) settle(ctx context.Context, now *judged) time.Duration {
	lasting, found := j.board.Lasting.Get(now.app)
	isFirst := !found && !now.health.IsDown() && now.health.Reason != serving.Pending
	if left := Lasting - time.Since(now.since); left > 0 && !isFirst && lasting.Reason != now.health.Reason {
		return left
	}
	j.board.Lasting.Post(now.app, serving.Health{Status: now.health.Status, Reason: now.health.Reason})
	kind := kindNamed(now.object.Kind)
	if !now.health.IsDown() || kind == nil || kind == cluster.App {
		return 0
	}
	if time.Since(now.warned) >= controller.RepeatEvents {
		if object, _ := j.Get(ctx, kind, client.ObjectKey{Namespace: now.object.Namespace, Name: now.object.Name}); object != nil {
			j.Warn(object, now.health.Reason, v1.ConditionServing, now.health.Message)
		}
		now.warned = time.Now()
	}
	return controller.RepeatEvents - time.Since(now.warned)
}

func kindNamed(name string) *cluster.Kind {
	if at := slices.IndexFunc(cluster.Manifests, func(k *cluster.Kind) bool { return k.Kind == name }); at >= 0 {
		return cluster.Manifests[at]
	}
	return nil
}

func (j *judge) report(ctx context.Context, key client.ObjectKey, wanted []metav1.Condition) error {
	object, err := j.Get(ctx, cluster.App, key)
	if object == nil {
		return err
	}
	return j.KeepConditions(ctx, object, fieldManager, wanted, v1.ConditionServing)
}

// tellPeers leaves an exported app's Health in the store, from which every replica answers peers.
func (j *judge) tellPeers(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey, all []judged) (again time.Duration, _ error) {
	at := slices.IndexFunc(all, func(now judged) bool { return now.exportedTo != nil })
	front, found := j.board.Fronts.Get(key)
	if at < 0 || !found && j.keepsRoutesOf(all[at].subject) { // the last leader's word stands until this one has seen the routes
		return 0, nil
	}
	if left := recovery - time.Since(all[at].since); left > 0 && !all[at].health.IsDown() && j.notes.Finding(key.Name).IsDown() {
		return left, nil
	}
	finding := peers.Finding{Health: all[at].health}
	if found && all[at].enforced {
		if front.UsesGate {
			front.Allowed, _ = j.board.GateRules.Get(key.Name)
		}
		finding.Admits = map[string][]string{}
		for _, name := range all[at].exportedTo {
			finding.Admits[name] = j.notes.Admitted(s.Peers.Get(name), front.Allowed)
		}
	}
	return 0, j.notes.SaveFinding(ctx, key.Name, finding)
}
