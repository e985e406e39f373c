package cluster

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/names"
)

// Kubernetes can't watch a part of a namespace, and whoever may make objects there
// could fill the cache. So what comes from the API server is trimmed and weighed
// before an informer sees it, and a large object that doesn't fit its namespace's share
// is cut down. None is dropped, since controllers would take it for deleted.
var shareBytes = 64 << 20

const (
	objectBytes = 2 << 10             // what the cache needs for any object
	smallBytes  = objectBytes + 4<<10 // the weight up to which an object is always kept whole
)

// Manifests and NetworkPolicies have a share of their own, so that a namespace's pods
// and Secrets can't use up their room.
type share struct {
	namespace string
	declared  bool
}

func shareOf(k *Kind, key client.ObjectKey) share {
	return share{key.Namespace, k.isCompacted() || k == NetworkPolicy}
}

type shares struct {
	limit int

	mu    sync.Mutex
	sizes map[*Kind]map[client.ObjectKey]int
	used  map[share]int
	over  map[share]bool // those that have been reported
}

// set gives an object a size, or with 0 takes it out. One that doesn't fit counts as small.
func (s *shares) set(k *Kind, key client.ObjectKey, size int) (fits, report bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	its, before := shareOf(k, key), s.sizes[k][key]
	if fits = size <= max(before, smallBytes) || s.used[its]+size-before <= s.limit; !fits {
		size, report, s.over[its] = smallBytes, !s.over[its], true
	}
	s.resize(k, key, size)
	return fits, report
}

func (s *shares) resize(k *Kind, key client.ObjectKey, size int) {
	its := shareOf(k, key)
	used := s.used[its] + size - s.sizes[k][key]
	if s.sizes[k][key] = size; size == 0 {
		delete(s.sizes[k], key)
	}
	if s.used[its] = used; used == 0 {
		delete(s.used, its)
	}
	if used < s.limit/2 {
		delete(s.over, its)
	}
}

// reset is for a kind that is about to be read anew.
func (s *shares) reset(k *Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.sizes[k] {
		s.resize(k, key, 0)
	}
	s.sizes[k] = map[client.ObjectKey]int{}
}

func weigh(trimmed client.Object) int {
	switch o := trimmed.(type) {
	case *unstructured.Unstructured:
		return objectBytes + 10*len(encode(o))
	case *Object: // without the status, which the broker writes: that must not change what it sees
		return objectBytes + len(o.Text) + len(encode([]any{o.ObjectMeta, o.Service}))
	}
	return objectBytes + len(encode(trimmed))
}

// admit trims an object to what the cache may hold of it.
func (c *Cluster) admit(k *Kind, event watch.EventType, object client.Object) {
	k.trim(object)
	key := client.ObjectKeyFromObject(object)
	if key.Namespace == "" || key.Namespace == c.Namespace || names.MatchAny(c.Publishers, key.Namespace) {
		return
	}
	size := 0
	if event != watch.Deleted {
		size = weigh(object)
	}
	fits, report := c.shares.set(k, key, size)
	if !fits {
		k.cutDown(object)
	}
	if report {
		c.Log.Error("a namespace's objects are over their limit, so its large manifests are held back, and its large pods count as behind",
			"namespace", key.Namespace, "limit_bytes", c.shares.limit, "kind", k.Kind, "name", key.Name)
	}
}

func (c *Cluster) admitList(k *Kind, list runtime.Object) error {
	return meta.EachListItem(list, func(object runtime.Object) error {
		c.admit(k, watch.Added, object.(client.Object))
		return nil
	})
}

// admitWatch is watch.Filter, but ends once it is stopped, with events unread.
func (c *Cluster) admitWatch(k *Kind, from watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	filtered := watch.NewProxyWatcher(events)
	go func() {
		<-filtered.StopChan()
		from.Stop()
	}()
	go func() {
		defer close(events)
		for event := range from.ResultChan() {
			if event.Object = k.view(event.Object); event.Type != watch.Bookmark && event.Type != watch.Error {
				c.admit(k, event.Type, event.Object.(client.Object))
			}
			select {
			case events <- event:
			case <-filtered.StopChan():
				return
			}
		}
	}()
	return filtered
}
