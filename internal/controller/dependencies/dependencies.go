// Package dependencies turns each Dependency into an instance, a binding and a
// Secret, and says in its status how far the credentials have got.
//
// The cluster outranks the store. There is no finalizer: records whose Dependency has
// gone are found and removed, and a lost store is filled again from the Secrets.
package dependencies

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/serving"
)

const (
	// retry is the requeue delay for changes that cause no watch event: the store is back,
	// a limit has room again, or someone else's Secret has gone.
	retry = 5 * time.Second
	// recheck finds records that were lost under a running broker.
	recheck = 5 * time.Minute
)

// Options say what the broker may write, and which other controllers run.
type Options struct {
	// NoSecrets and ConfigMaps say which of the two a Dependency may ask for.
	NoSecrets, ConfigMaps bool
	// CountPods has credentials count as delivered only once no running pod is behind.
	CountPods bool
	// NetworkPolicies has a Secret wait for its rule.
	NetworkPolicies bool
	// Board, if set, has the health that Dependencies repeat.
	Board *serving.Board
}

// Controller keeps the Dependencies.
func Controller(options Options) controller.Controller {
	merged, bound := &inputs{}, &controller.Answers{Kind: cluster.Dependency}
	c := controller.Controller{
		Name: "dependencies", For: cluster.Dependency, Outdated: bound.Outdated, Parallel: 16,
		Listen: func(ctx context.Context, env *controller.Env, add func(...client.ObjectKey)) {
			if merged.begin(ctx, env, add); options.Board != nil {
				followHealth(ctx, env, options.Board, add)
			}
		},
		Watches: []controller.Watch{{Kind: cluster.Secret, Affects: owners}},
		Start: func(env *controller.Env) controller.Reconciler {
			bound.Clear()
			return (&binder{Env: env, Options: options, inputs: merged, bound: bound}).reconcile
		},
	}
	if options.NetworkPolicies {
		c.Watches = append(c.Watches, controller.Watch{Kind: cluster.NetworkPolicy}, controller.Watch{Kind: cluster.Service})
	}
	if options.CountPods {
		c.Watches = append(c.Watches, controller.Watch{Kind: cluster.Pod, Affects: usedBy})
	}
	return c
}

func owners(ctx context.Context, env *controller.Env, secret cluster.Change) (keys []client.ObjectKey) {
	if secret.New != nil && len(secret.New.GetOwnerReferences()) == 0 {
		return env.Keys(ctx, cluster.Dependency, client.InNamespace(secret.New.GetNamespace())) // one of them may take it back
	}
	for _, version := range []client.Object{secret.Old, secret.New} {
		if version != nil && pods.DependencyOf(version).Name != "" {
			keys = append(keys, pods.DependencyOf(version))
		}
	}
	return keys
}

func usedBy(ctx context.Context, env *controller.Env, change cluster.Change) (keys []client.ObjectKey) {
	if env.State(cluster.Secret) != cluster.Cached {
		return nil // every Dependency is queued once the cache has synced
	}
	pod := change.Object().(*corev1.Pod)
	if cluster.IsPartial(pod) || change.Old != nil && cluster.IsPartial(change.Old) {
		return env.Keys(ctx, cluster.Dependency, client.InNamespace(pod.Namespace))
	}
	for name := range cluster.SecretUses(&pod.Spec) {
		if secret := (&corev1.Secret{}); env.Cache.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, secret) == nil {
			keys = append(keys, owners(ctx, env, cluster.Change{Old: secret})...)
		}
	}
	return keys
}

type binder struct {
	*controller.Env
	Options
	inputs       *inputs
	waitingSince controller.Memory[time.Time] // for a rule
	bound        *controller.Answers
	unreported   controller.Memory[*dependency] // whose Secret has just been written
	reported     controller.Memory[report]
	left         controller.Memory[warning]
}

func (b *binder) reconcile(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
	again, err := b.keep(ctx, s, key)
	if lifecycle.KindOf(err) == lifecycle.Unavailable {
		return retry, nil // the Secret and the conditions stay as they are
	}
	return again, err
}

func (b *binder) keep(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
	b.bound.Forget(key)
	object, err := b.Get(ctx, cluster.Dependency, key)
	switch {
	case err != nil:
		return 0, err
	case object == nil:
		b.waitingSince.Forget(key)
		b.reported.Forget(key)
		b.left.Forget(key)
		b.unreported.Forget(key)
		b.inputs.watch(key, "")
		return 0, s.Release(ctx, lifecycle.Declaration{Namespace: key.Namespace, Name: key.Name})
	case object.GetDeletionTimestamp() != nil:
		return 0, nil // its Secret is being deleted first
	case b.cacheLags(object):
		return cachePatience, nil
	}
	d, resumed := b.unreported.Get(object)
	if b.unreported.Forget(key); !resumed {
		d = read(object)
		if err = b.bind(ctx, s, d); err == nil && d.wrote && !b.podsAwaitStatus(ctx, d) {
			// The API server is the limit when many Secrets change. So the rest waits for the
			// Dependency's next turn, and its namespace's queued Secrets go first.
			b.unreported.Set(object, d)
			return time.Nanosecond, nil
		}
	}
	switch err := b.conclude(ctx, s, d, err); {
	case err != nil:
		return 0, err
	case d.silent:
		return d.again, nil
	case !resumed:
		b.bound.Remember(s, object, d.answer)
	case !b.cacheLags(object):
		return time.Nanosecond, nil // anything may have changed meanwhile, and no status write will requeue it
	}
	return cmp.Or(d.again, recheck), nil
}

// podsAwaitStatus reports whether pods use d's Secret. Those are refreshed or rolled only once the status has the change.
func (b *binder) podsAwaitStatus(ctx context.Context, d *dependency) bool {
	if !b.CountPods {
		return false
	}
	users, err := b.PodsUsing(ctx, client.ObjectKey{Namespace: d.Namespace, Name: d.status.Binding.Name})
	return err != nil || len(users) > 0
}

// conclude finishes d's status and writes it. err is what bind returned.
func (b *binder) conclude(ctx context.Context, s *lifecycle.Rules, d *dependency, err error) error {
	if err == nil && d.inSecret != nil {
		err = b.track(ctx, s, d)
	}
	if refusal, refused := errors.AsType[*lifecycle.Error](err); refused && refusal.Kind != lifecycle.Unavailable {
		d.refuse(v1.ReasonInvalid, refusal.Message)
		d.retryLater()
		d.answer = nil
	} else if err != nil || d.silent {
		return err
	}
	return b.report(ctx, d)
}
