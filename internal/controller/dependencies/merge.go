package dependencies

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// What spec.mergeSecret holds goes from that Secret to the Dependency's own, and
// nowhere else: the store has only the bundle.

// merge returns a Result whose Delivery is what the Secret must hold, and which is
// not for the store. It notes the Secret that it read in d.merged.
func (b *binder) merge(ctx context.Context, d *dependency, name string, result lifecycle.Result) (_ lifecycle.Result, err error) {
	if d.merged = d.MergeSecret; result.Gone != nil && result.Gone.Kind != lifecycle.MissingDependencies {
		d.merged = d.before.MergeSecret // the Secret keeps its last values, so it keeps their base file too
	}
	if cluster.IsConfigMap(name) {
		d.merged = "" // whoever may view the namespace can read it
	}
	if !b.inputs.watch(client.ObjectKeyFromObject(d.object), d.merged) {
		return result, &lifecycle.Error{Kind: lifecycle.Invalid, Message: fmt.Sprintf("at most %d Dependencies of a namespace may have spec.mergeSecret", maxMerges)}
	}
	result.Delivery, err = mergeFrom(ctx, b.Env, client.ObjectKey{Namespace: d.Namespace, Name: d.merged}, result.Delivery)
	return result, err
}

// mergeFrom lays a bundle over the file in a Secret, if that has a name.
func mergeFrom(ctx context.Context, env *controller.Env, key client.ObjectKey, bundle store.Delivery) (_ store.Delivery, err error) {
	if key.Name == "" {
		return bundle, nil
	}
	refuse := func(why string) (store.Delivery, error) {
		return store.Delivery{}, &lifecycle.Error{Kind: lifecycle.Invalid, Message: "spec.mergeSecret: the Secret " + key.Name + " " + why + "; until that is mended, this Dependency's Secret is not written"}
	}
	var secret corev1.Secret
	err = env.Client.Get(ctx, key, &secret)
	text, found := secret.Data[cdappconfig.Key]
	switch {
	case apierrors.IsNotFound(err):
		return refuse("does not exist")
	case err != nil:
		return store.Delivery{}, err
	case pods.DependencyOf(&secret).Name != "": // two could pass old values to each other for ever
		return refuse("is written by a Dependency, and so can't be merged")
	case !found:
		return refuse("has no key " + cdappconfig.Key)
	}
	base, err := cdappconfig.Parse(text)
	if err != nil {
		return refuse(fmt.Sprintf("has a %s that is %v", cdappconfig.Key, err))
	}
	bundle.Credentials, err = base.Credentials(bundle.Credentials)
	return bundle, err
}

// unmerged removes the merged fields from a Secret's values. It goes by the file alone, since
// the spec and the status may be newer or older than that. It returns nil if the store has
// the same endpoints, because the store's copy of the bundle is then complete.
func unmerged(held *lifecycle.Held, records store.State) *lifecycle.Held {
	text, isBundle := held.Files[cdappconfig.Key]
	if !isBundle {
		return held
	}
	text, wasMerged := cdappconfig.Unmerge(text)
	if held.Files[cdappconfig.Key] = text; wasMerged && records.Binding != nil {
		if stored, _ := bindings.Files(records.Binding.Latest().Credentials); cdappconfig.SameEndpoints(text, stored[cdappconfig.Key]) {
			return nil
		}
	}
	return held
}

// maxMerges bounds the watches that one namespace can have the broker keep open.
const maxMerges = 100

// inputs watches the Secret that each Dependency merges. The cache can't, since those
// have no label of ours, and it must not hold all of a cluster's.
type inputs struct {
	mu      sync.Mutex
	start   func(dependency client.ObjectKey, secret string) context.CancelFunc
	watches map[string]map[string]input // by the Dependency's namespace and name
}

type input struct {
	secret string
	stop   context.CancelFunc
}

// begin is called at the start of each term as the leader. The watches end with ctx.
func (in *inputs) begin(ctx context.Context, env *controller.Env, add func(...client.ObjectKey)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.watches = map[string]map[string]input{}
	in.start = func(dependency client.ObjectKey, secret string) context.CancelFunc {
		ctx, stop := context.WithCancel(ctx)
		go env.WatchOne(ctx, cluster.Secret, client.ObjectKey{Namespace: dependency.Namespace, Name: secret}, func() { add(dependency) })
		return stop
	}
}

// watch requeues a Dependency whenever the named Secret changes, and "" stops that. It
// reports whether the namespace is within maxMerges.
func (in *inputs) watch(dependency client.ObjectKey, secret string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	own := in.watches[dependency.Namespace]
	switch old, found := own[dependency.Name]; {
	case old.secret == secret:
		return true
	case found:
		old.stop()
	case len(own) >= maxMerges:
		return false
	case own == nil:
		own = map[string]input{}
		in.watches[dependency.Namespace] = own
	}
	if secret != "" {
		own[dependency.Name] = input{secret, in.start(dependency, secret)}
	} else if delete(own, dependency.Name); len(own) == 0 {
		delete(in.watches, dependency.Namespace)
	}
	return true
}
