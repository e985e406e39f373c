//go:build unix

package cluster

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport"

	testcluster "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// follow keeps kinds in c's cache until the test ends.
func follow(t *testing.T, c *Cluster, kinds ...*Kind) {
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- c.Follow(ctx, kinds) }()
	t.Cleanup(func() { stop(); <-ended })
	harness.Eventually(t, "the cache to be filled", func() bool {
		return !slices.ContainsFunc(kinds, func(k *Kind) bool { return c.State(k) != Cached })
	})
}

func TestCacheFollowsAnEtcdThatWasPutBack(t *testing.T) {
	server := testcluster.Start(t, testcluster.Current)
	goBack := server.Checkpoint()

	// A frozen broker sees no failed request, and one that is cut off may next see a later revision than its own.
	var frozen sync.RWMutex
	var cutOff atomic.Bool
	brokers := map[string]*Cluster{}
	for name, before := range map[string]func() error{
		"running": func() error { return nil },
		"frozen":  func() error { frozen.RLock(); defer frozen.RUnlock(); return nil },
		"cut off": func() error { return map[bool]error{true: http.ErrServerClosed}[cutOff.Load()] },
	} {
		brokers[name] = connect(t, server, transport.WrapperFunc(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if err := before(); err != nil {
					return nil, err
				}
				return next.RoundTrip(r)
			})
		}))
		follow(t, brokers[name], Namespace)
	}
	api := server.Client()
	create := func(name string, revisions int) {
		ns := &corev1.Namespace{}
		ns.Name = name
		must(t, api.Create(t.Context(), ns))
		for i := range revisions {
			ns.Labels = map[string]string{"revision": strconv.Itoa(i + 1)}
			must(t, api.Update(t.Context(), ns))
		}
	}
	want := func(broker, has string, revision int, lacks string) {
		harness.Eventually(t, "the broker that was "+broker+" to have "+has, func() bool {
			n, err := listNamespaces(t.Context(), brokers[broker].Cache)
			return err == nil && n.Labels[has]["revision"] == strconv.Itoa(revision) && n.Labels[lacks] == nil
		})
	}
	const revisions = 300
	create("lost", revisions)
	for name := range brokers {
		want(name, "lost", revisions, "")
	}

	frozen.Lock()
	thaw := sync.OnceFunc(frozen.Unlock)
	defer thaw()
	cutOff.Store(true)
	goBack()
	create("new", 1)
	thaw()
	want("running", "new", 1, "lost")
	want("frozen", "new", 1, "lost")
	create("busy", 2*revisions)
	cutOff.Store(false)
	want("cut off", "new", 1, "lost")
}
