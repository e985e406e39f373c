package namespaces

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

const (
	timeout      = 5 * time.Second
	refusalPause = time.Second // between questions that the broker has no right to ask
)

// A note says which namespace the store's records of one name belong to. Its JSON
// is part of the store's format.
type note struct {
	Cluster string `json:"cluster"`       // the UID of kube-system
	UID     string `json:"uid,omitempty"` // "" once it has gone
	// Cutoff is also among the revocations. Here, it reaches a replica together with UID.
	Cutoff time.Time `json:"cutoff,omitzero"`
}

// Tenants tell which namespace has a name today, and whether the store knew
// another. Every replica has its own.
type Tenants struct {
	cluster *cluster.Cluster
	notes   *store.Notes[note]
	asking  singleflight.Group
	refused atomic.Int64 // when, in Unix nanoseconds
}

// Open reads the namespaces that the store has seen, and follows them until ctx ends.
func Open(ctx context.Context, c *cluster.Cluster, s store.Store) (*Tenants, error) {
	notes, err := store.OpenNotes[note](ctx, s, store.Namespaces)
	if err != nil {
		return nil, fmt.Errorf("reading the namespaces that the store has seen: %w", err)
	}
	return &Tenants{cluster: c, notes: notes}, nil
}

// DeleteNotes is for a broker that doesn't follow namespaces. The notes would go out of
// date, and if it followed them again, a new namespace would lose its records.
func DeleteNotes(ctx context.Context, s store.Store) error {
	notes, err := s.ReadNotes(ctx, store.Namespaces)
	if err != nil || len(notes) == 0 {
		return err
	}
	for name := range notes {
		notes[name] = nil
	}
	return s.WriteNotes(ctx, notes)
}

// A sighting is what the cluster has under a name.
type sighting struct {
	cluster, uid string // uid is "" for no namespace
	created      time.Time
	ending       bool
	at           time.Time // a moment before the look
}

func look(ctx context.Context, from client.Reader, name string) (sighting, error) {
	at := time.Now().UTC().Truncate(time.Microsecond) // as exact as a password's time
	var ns, system corev1.Namespace
	err := client.IgnoreNotFound(from.Get(ctx, client.ObjectKey{Name: name}, &ns))
	if err == nil {
		// This also shows that a 404 came from an API server in working order.
		err = from.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system)
	}
	return sighting{string(system.UID), string(ns.UID), ns.CreationTimestamp.UTC(), ns.DeletionTimestamp != nil, at}, err
}

// tenant compares a sighting with a note. One from another cluster says nothing.
func (s sighting) tenant(n note) lifecycle.Tenant {
	t := lifecycle.Tenant{UID: s.uid, Created: s.created}
	if n.Cluster != s.cluster {
		return t
	}
	t.Cutoff, t.Leftovers = n.Cutoff, n.UID != s.uid
	end := s.created
	if s.uid == "" {
		end = s.at
	}
	if t.Leftovers && end.After(t.Cutoff) {
		t.Cutoff = end
	}
	return t
}

// Of is a lifecycle.Tenants. It asks the API server only about a name whose
// namespace is ending or has ended, or while the cache is unread.
func (r *Tenants) Of(ctx context.Context, name string) (lifecycle.Tenant, error) {
	n, noted := r.notes.Get(name)
	var cached sighting
	read := r.cluster.State(cluster.Namespace) == cluster.Cached
	if read {
		var err error
		cached, err = look(ctx, r.cluster.Cache, name)
		read = err == nil
	}
	known := cached.tenant(n)
	switch {
	case !noted:
		return lifecycle.Tenant{UID: cached.uid}, nil
	case read && (n.Cluster != cached.cluster || !known.Leftovers && cached.uid != "" && !cached.ending):
		return known, nil
	case !read && time.Since(time.Unix(0, r.refused.Load())) < refusalPause:
		return lifecycle.Tenant{}, nil
	}
	answer, err, _ := r.asking.Do(name, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout) // others may be waiting for it
		defer cancel()
		return look(ctx, r.cluster.Client, name)
	})
	switch {
	case err == nil:
		return answer.(sighting).tenant(n), nil
	case read && !known.Leftovers:
		return known, nil
	case !read && apierrors.IsForbidden(err): // with no right to Namespaces, serve as before
		r.refused.Store(time.Now().UnixNano())
		return lifecycle.Tenant{}, nil
	}
	return lifecycle.Tenant{}, fmt.Errorf("asking for the namespace %s: %w", name, err)
}
