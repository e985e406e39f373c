package controller_test

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

func TestPanicsEndNothing(t *testing.T) {
	var reconciled, watched atomic.Int32
	p := controllertest.Start(t)
	p.Run(controller.Controller{
		Name: "faulty", For: cluster.App,
		Watches: []controller.Watch{{Kind: cluster.App, Affects: func(context.Context, *controller.Env, cluster.Change) []client.ObjectKey {
			watched.Add(1)
			panic("in a watch")
		}}},
		Start: func(*controller.Env) controller.Reconciler {
			return func(context.Context, *lifecycle.Rules, client.ObjectKey) (time.Duration, error) {
				reconciled.Add(1)
				panic("in a reconciler")
			}
		},
	})
	p.App("rbac", 8000, "")
	harness.Eventually(t, "a second try", func() bool { return reconciled.Load() > 1 })
	p.App("rbac", 8001, "")
	p.App("rbac", 8002, "")
	harness.Eventually(t, "both edits to be heard of", func() bool { return watched.Load() > 1 })
}

func TestNewSnapshotReachesWhatIsOutdated(t *testing.T) {
	api, err := cluster.New(&rest.Config{}, "default", "", slog.New(slog.DiscardHandler)) // no kind is read, so it sends no request
	if err != nil {
		t.Fatal(err)
	}
	var current broadcast.Value[lifecycle.Rules]
	env, looks, goOn := controller.NewEnv(api, &store.Feed{}, &current), make(chan string), make(chan struct{})
	all, outdated := make(chan []client.ObjectKey, 1), make(chan []client.ObjectKey)
	publish := func(name string) {
		current.Publish(&lifecycle.Rules{Snapshot: &lifecycle.Snapshot{Catalog: &catalog.Catalog{}, Outcomes: map[string]source.Outcome{name: {}}}})
	}
	publish("first")
	go func() {
		_ = env.Run(t.Context(), []controller.Controller{{ // it ends with the test
			Name: "held",
			All:  func(context.Context, *controller.Env) []client.ObjectKey { return <-all },
			Outdated: func(context.Context, *controller.Env, *lifecycle.Rules) []client.ObjectKey {
				keys, open := <-outdated
				if !open {
					panic("in Outdated")
				}
				return keys
			},
			Start: func(*controller.Env) controller.Reconciler {
				return func(_ context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
					for name := range s.Outcomes {
						looks <- key.Name + " in the " + name
					}
					<-goOn
					return 0, nil
				}
			},
		}})
	}()
	// want leaves the last look unfinished, so the next snapshot comes in the middle of it.
	want := func(wanted ...string) (last string) {
		t.Helper()
		for len(wanted) > 0 {
			select {
			case goOn <- struct{}{}:
			case last = <-looks:
				i := slices.Index(wanted, last)
				if i < 0 {
					t.Fatalf("a look at %s, want %q", last, wanted)
				}
				wanted = slices.Delete(wanted, i, i+1)
			case <-time.After(harness.Patience):
				t.Fatalf("no look at %q", wanted)
			}
		}
		return last[:1]
	}
	all <- []client.ObjectKey{{Name: "a"}}
	want("a in the first")

	publish("second")
	outdated <- []client.ObjectKey{{Name: "b"}}
	held := want("a in the second", "b in the second")

	publish("third")
	close(outdated)
	all <- []client.ObjectKey{{Name: "c"}}
	want(held+" in the third", "c in the third")
	close(goOn)
}
