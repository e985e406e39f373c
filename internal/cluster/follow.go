package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A State says what the cache knows of a kind.
type State int

// The states.
const (
	Unread State = iota // nothing yet
	Absent              // its CRD is not installed
	Cached              // all of its objects
)

var errNoCRD = errors.New("the CRD is not installed; apply the chart's crds folder")

// State says what the cache knows of k.
func (c *Cluster) State(k *Kind) State {
	c.mu.RLock()
	defer c.mu.RUnlock()
	state := Cached
	for _, part := range c.partsOf(k) {
		state = min(state, c.states[part])
	}
	return state
}

// setState changes no state once ctx has ended, so that an informer which was just
// stopped cannot mark its kind as Cached.
func (c *Cluster) setState(ctx context.Context, k *Kind, state State) {
	c.mu.Lock()
	if ctx.Err() == nil {
		c.states[k] = state
	}
	c.mu.Unlock()
	c.notify(k, Change{})
}

// installed asks the API server whether k's CRD is in working order. Nothing else
// can tell: a 404 for k's objects may come from a server that is still starting.
func (c *Cluster) installed(ctx context.Context, k *Kind) (bool, error) {
	if k.builtIn() {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var found apiextensionsv1.CustomResourceDefinitionList
	err := c.Client.List(ctx, &found, client.MatchingFields{"metadata.name": k.String()})
	return slices.ContainsFunc(found.Items, k.servedBy), err
}

func (k *Kind) servedBy(crd apiextensionsv1.CustomResourceDefinition) bool {
	return crd.DeletionTimestamp == nil && apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) && apihelpers.HasServedCRDVersion(&crd, k.Version)
}

// Follow keeps each of kinds in the cache whenever its CRD is installed, until
// ctx ends. It outlasts any absence of the API server.
func (c *Cluster) Follow(ctx context.Context, kinds []*Kind) error {
	if err := c.broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
		return err
	}
	defer c.broadcaster.Shutdown()

	group, ctx := errgroup.WithContext(ctx)
	f := &follower{Cluster: c, life: ctx, kinds: map[string]*Kind{}, stop: map[*Kind]context.CancelFunc{}}
	for _, k := range append(slices.Clip(kinds), definitions) {
		for _, part := range c.partsOf(k) {
			f.kinds[part.String()] = part
		}
	}
	group.Go(func() error { return c.Cache.Start(ctx) })
	group.Go(func() error { return c.maps.Start(ctx) })
	group.Go(func() error { return c.Work(ctx, Worker{Name: "crds", Reconcile: f.reconcile, Watch: f.watch}) })
	return group.Wait()
}

// A follower starts and stops each kind's informer.
type follower struct {
	*Cluster
	life  context.Context              // of the informers
	kinds map[string]*Kind             // by their CRD's name
	stop  map[*Kind]context.CancelFunc // of those that have an informer
}

func (f *follower) watch(ctx context.Context, add func(...client.ObjectKey)) {
	f.Subscribe(ctx, definitions, func(change Change) {
		for name := range f.kinds {
			if change.Object() == nil || change.Object().GetName() == name {
				add(client.ObjectKey{Name: name})
			}
		}
	})
	add(client.ObjectKey{Name: definitions.String()})
}

func (f *follower) reconcile(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	k := f.kinds[key.Name]
	installed, err := f.installed(ctx, k)
	stop := f.stop[k]
	switch {
	case err != nil:
		return retry, nil //nolint:nilerr // the informer of CRDs logs an outage
	case installed && stop == nil:
		return 0, f.startInformer(k)
	case installed, f.State(k) == Absent:
		return 0, nil
	case k == Dependency:
		f.Log.WarnContext(ctx, "Dependencies are off until their CRD is installed; apply the chart's crds folder")
	case k == Peer:
		f.Log.WarnContext(ctx, "Peers in the cluster are off until their CRD is installed; apply the chart's crds folder")
	case k.required():
		f.Log.ErrorContext(ctx, "the cluster cannot be read", "resource", k.String(), "error", errNoCRD)
	default:
		f.Log.InfoContext(ctx, "a kind is not installed, and will be read once it is", "resource", k.String(), "version", k.Version)
	}
	if delete(f.stop, k); stop != nil {
		stop()
	}
	f.setState(ctx, k, Absent)
	return 0, f.Cache.RemoveInformer(ctx, k.cached())
}

func (f *follower) startInformer(k *Kind) error {
	f.setState(f.life, k, Unread)
	holder, shownAs := f.Cache, k
	if k == mapView {
		holder, shownAs = f.maps, Secret
	}
	informer, err := holder.GetInformer(f.life, k.cached(), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	for name, index := range indexes[shownAs] {
		if err := holder.IndexField(f.life, k.cached(), name, index); err != nil {
			return err
		}
	}
	object := func(item any) client.Object {
		if last, missed := item.(toolscache.DeletedFinalStateUnknown); missed {
			item = last.Obj
		}
		return item.(client.Object)
	}
	// Subscribers hear of the first objects all at once, by the change of state.
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(item any, initial bool) {
			if !initial {
				f.notify(k, Change{New: object(item)})
			}
		},
		UpdateFunc: func(old, item any) { f.notify(k, Change{Old: object(old), New: object(item)}) },
		DeleteFunc: func(old any) { f.notify(k, Change{Old: object(old)}) },
	})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(f.life)
	f.stop[k] = stop
	go func() {
		if toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
			f.setState(ctx, k, Cached)
		}
	}()
	return nil
}
