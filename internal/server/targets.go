package server

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/serving"
)

// checkPeriod is the time between two checks of a move's target.
const checkPeriod = 3 * time.Second

// A checked is the outcome of a Check, which counts only while the app has that Check.
type checked struct {
	serving.Check
	serving.Health
}

// moves lists the remote halves of the shared apps that also run here. A namespace's own
// remote App is never among them, so no tenant can have the broker call an address.
func moves(c *catalog.Catalog) (remotes []*catalog.App) {
	if c == nil {
		return nil
	}
	for _, o := range c.Offerings() {
		if o.Local != nil && o.Remote != nil && c.Offering("", o.Name) == o {
			remotes = append(remotes, o.Remote)
		}
	}
	return remotes
}

// targets joins what the exporters say, the checks and the pods.
func (l *loop) targets(s *lifecycle.Snapshot, in inputs) map[string]serving.Target {
	all := map[string]serving.Target{}
	for _, app := range moves(s.Catalog) {
		t := serving.Target{Imported: s.Peers.Importing(app.Name) != nil, Export: l.broker.PeerNotes.Export(s.Peers, app.Name), Unchecked: app.Remote.Unchecked}
		enforced := t.Export != nil && t.Export.Enforced
		if last := in.checks[app.Name]; l.checksTargets && !t.Unchecked {
			if t.Reached = last.Health; !reflect.DeepEqual(last.Check, serving.CheckOf(app, enforced)) || last.Status == "" {
				t.Reached = serving.Unknown(serving.Pending, "the broker has not tried its address yet")
			}
		}
		if enforced && l.seesPods {
			t.Tokenless = in.tokenless[app.Name]
			t.PodsUnread = t.Tokenless == nil
		}
		all[app.Name] = t
	}
	return all
}

// checkTargets keeps the checks current until ctx ends. Each replica makes its own, so
// they need no store, and a consumer never moves on an old one.
func (l *loop) checkTargets(ctx context.Context) {
	transport := &http.Transport{DisableKeepAlives: true} // so that each check resolves the name, and sees the certificate
	type running struct {
		serving.Check
		stop context.CancelFunc
	}
	var group sync.WaitGroup
	defer group.Wait()
	changed, last := broadcast.NewSignal(), map[string]running{}
	l.broker.Current.Wake(ctx, changed)
	for ; ctx.Err() == nil; changed.Wait(ctx, 0) {
		s, next := l.broker.Current.Load(), map[string]running{}
		for _, app := range moves(s.Catalog) {
			t := s.Targets[app.Name]
			check := serving.CheckOf(app, t.Export != nil && t.Export.Enforced)
			if old, found := last[app.Name]; found && !t.Unchecked && reflect.DeepEqual(old.Check, check) {
				next[app.Name] = old
				delete(last, app.Name)
			} else if !t.Unchecked {
				ctx, stop := context.WithCancel(ctx)
				next[app.Name] = running{check, stop}
				group.Go(func() { l.keepChecking(ctx, app.Name, check, transport) })
			}
		}
		for _, ended := range last {
			ended.stop()
		}
		last = next
	}
}

func (l *loop) keepChecking(ctx context.Context, app string, check serving.Check, transport http.RoundTripper) {
	edit := func(change func(map[string]checked)) {
		l.set(func(in *inputs) {
			in.checks = maps.Collect(maps.All(in.checks)) // the loop may be reading the old map
			change(in.checks)
		})
	}
	var last serving.Health
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if health := check.Run(ctx, transport); health != last && ctx.Err() == nil {
			last = health
			edit(func(all map[string]checked) { all[app] = checked{check, health} })
		}
	}, checkPeriod)
	edit(func(all map[string]checked) {
		if reflect.DeepEqual(all[app].Check, check) {
			delete(all, app)
		}
	})
}

// tokenlessPause bounds how often pods that come and go make a new snapshot.
const tokenlessPause = 500 * time.Millisecond

// followTokenless keeps, for each move whose gateway checks tokens, the Dependencies with a pod that has none.
func (c *Cluster) followTokenless(ctx context.Context, l *loop) {
	changed := broadcast.NewSignal()
	l.broker.Current.Wake(ctx, changed)
	for _, k := range []*cluster.Kind{cluster.Pod, cluster.Secret, cluster.Dependency} {
		c.Subscribe(ctx, k, func(change cluster.Change) {
			if dependencies.AffectsTokens(change) {
				changed.Raise()
			}
		})
	}
	last := map[string]serving.Dependencies{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		s, next := l.broker.Current.Load(), map[string]serving.Dependencies{}
		for name, t := range s.Targets {
			if t.Export != nil && t.Export.Enforced {
				next[name] = dependencies.Tokenless(ctx, c.Cluster, s.Catalog.Offering("", name).Remote)
			}
		}
		if !reflect.DeepEqual(next, last) {
			last = next
			l.set(func(in *inputs) { in.tokenless = next })
		}
		changed.Wait(ctx, 0)
	}, tokenlessPause)
}
