package cluster

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// The other replicas wait for leaseDuration after a renewal, and the leader stops
// at renewDeadline. The difference is for writes that are on their way.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
)

var errNotLeader = errors.New("this replica does not hold the Lease")

// A lease is the Lease for one term, which ends when a renewal is late. client-go's
// elector counts its deadline from the first renewal that fails, so after a freeze
// it would lead for that long again, and then release the next leader's Lease.
type lease struct {
	resourcelock.Interface
	end func() // the term

	mu      sync.Mutex
	renewed time.Time // when the last renewal that succeeded was sent
	lapsed  bool
}

// check returns nil while no other replica can have the Lease.
func (l *lease) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hasLapsed() || l.renewed.IsZero() {
		return errNotLeader
	}
	return nil
}

// hasLapsed also asks the wall clock, since the monotonic one stops while a machine is suspended.
func (l *lease) hasLapsed() bool {
	if !l.renewed.IsZero() && max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) >= renewDeadline {
		l.lapsed = true
		l.end()
	}
	return l.lapsed
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	l.mu.Lock()
	sent, lapsed := time.Now(), l.hasLapsed()
	l.mu.Unlock()
	if lapsed {
		return errNotLeader
	}
	if err := send(ctx, record); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = sent
	l.lapsed = l.lapsed || record.HolderIdentity == "" // it was released
	return nil
}

// leaderOnly refuses each write of a replica that stands for the Lease and doesn't hold it.
type leaderOnly struct {
	http.RoundTripper
	cluster *Cluster
}

func (t leaderOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if l := t.cluster.lease.Load(); l != nil && request.Method != http.MethodGet {
		if err := l.check(); err != nil {
			if request.Body != nil {
				_ = request.Body.Close() // as a RoundTripper must
			}
			return nil, err
		}
	}
	return t.RoundTripper.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the connections.
func (t leaderOnly) WrappedRoundTripper() http.RoundTripper { return t.RoundTripper }
