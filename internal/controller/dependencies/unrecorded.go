package dependencies

import (
	"cmp"
	"context"
	"iter"
	"maps"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

// Unrecorded compares the cached Dependencies and Secrets with the store. It needs
// no leader, so every replica gives the same answer.
func Unrecorded(c *cluster.Cluster, records store.Store) query.Unrecorded {
	return (&comparison{Cluster: c, records: records, lock: semaphore.NewWeighted(1), follower: store.Follower{ByInstance: true}, known: map[store.Key]recorded{}}).find
}

type comparison struct {
	*cluster.Cluster
	records store.Store

	lock     *semaphore.Weighted // of size 1; unlike a mutex's, its wait can be canceled
	follower store.Follower
	known    map[store.Key]recorded
}

// recorded is what the store says of one Dependency. It is zero if there is no binding.
type recorded struct {
	uid      string
	hash     string // of the Secret that every pod has
	underway bool
}

// A candidate is a Dependency that has a Secret, or has had one.
type candidate struct {
	*cluster.Object
	key    store.Key
	secret *corev1.Secret
}

func (c *comparison) find(ctx context.Context, s *lifecycle.Snapshot) (missed []store.Record, _ error) {
	if c.State(cluster.Dependency) == cluster.Unread || c.State(cluster.Secret) != cluster.Cached {
		return nil, query.ErrDependenciesUnread
	}
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.lock.Release(1)
	all, err := c.candidates(ctx)
	if err == nil {
		err = c.read(ctx, all)
	}
	if err != nil {
		return nil, err
	}
	for _, d := range all {
		if !c.known[d.key].covers(d) {
			missed = append(missed, d.record(s))
		}
	}
	return missed, nil
}

func (c *comparison) candidates(ctx context.Context) (all []candidate, _ error) {
	objects, err := c.List(ctx, cluster.Dependency)
	for _, listed := range objects {
		object, secret := listed.(*cluster.Object), &corev1.Secret{}
		name := object.Status.Binding.Name
		if name == "" { // a restore drops the status
			name = read(object).SecretName
		}
		found := c.Cache.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: name}, secret) == nil
		owner := metav1.GetControllerOfNoCopy(secret)
		// Pods keep running on a Secret that has been deleted.
		if object.Status.Binding.Name != "" || found && (owner == nil || owner.UID == object.UID) {
			all = append(all, candidate{object, lifecycle.Declaration{Namespace: object.Namespace, Name: object.Name}.Ref().Key, secret})
		}
	}
	return all, err
}

// read fetches the records that are not known, or that may have changed.
func (c *comparison) read(ctx context.Context, all []candidate) error {
	err := c.follower.CatchUp(ctx, c.records, func(stale store.Stale, _ iter.Seq2[store.Record, error]) error {
		maps.DeleteFunc(c.known, func(key store.Key, _ recorded) bool { return stale.Has(key) })
		return nil
	})
	var keys []store.Key
	for _, d := range all {
		if _, known := c.known[d.key]; !known {
			keys = append(keys, d.key)
		}
	}
	if err != nil || keys == nil {
		return err
	}
	for r, err := range store.Scan(ctx, c.records.Only(keys), store.Position{}) {
		if err != nil {
			return err
		}
		for _, b := range r.Bindings {
			c.known[r.Key] = recorded{r.Value.OwnerUID, hashOf(b.Value.Delivered), b.Value.Underway != nil}
		}
	}
	return nil
}

// covers reports whether a record says all that the cluster does. One that is
// underway claims nothing about the pods, and so can't be wrong about them.
func (r recorded) covers(d candidate) bool {
	status := d.Status
	switch {
	case r.uid != string(d.UID):
		return false
	case r.underway:
		return true
	}
	// The store never has a merged file.
	return !meta.IsStatusConditionFalse(status.Conditions, v1.ConditionPodsCurrent) && (status.MergeSecret != "" || r.hash == cmp.Or(controller.StampOf(d.secret).Hash, status.Binding.Hash))
}

// record stands in for the one that the store lacks.
func (d candidate) record(s *lifecycle.Snapshot) store.Record {
	declared := read(d.Object)
	declared.keepPlan(store.State{})
	held := store.Delivery{Apps: givenIn(d.secret)}
	in, b, _ := s.Resolve(declared.Declaration, held.Apps...) // as complete as it can be
	b.Delivered, b.Underway = held, &held
	return store.Record{Key: d.key, Value: in, Bindings: []store.BindingRecord{{Value: b}}}
}
