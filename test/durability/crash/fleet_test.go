//go:build durability && unix

package crash

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/depbroker/depbroker/test/harness"
)

const (
	sharedInstances = 2
	// enoughAnswers is the least that a round has before its fault, and again after.
	enoughAnswers = 150
	backoff       = 5 * time.Millisecond
)

// A fleet is the brokers of one site.
type fleet struct {
	*site
	t       *testing.T
	brokers []*harness.Broker
	urls    []atomic.Pointer[string] // nil while a broker is down

	kills, databaseCrashes int
}

func newFleet(t *testing.T, w *harness.Workspace, database string, size int) *fleet {
	t.Helper()
	s, first := newSite(t, w, database)
	f := &fleet{site: s, t: t, brokers: []*harness.Broker{first}, urls: make([]atomic.Pointer[string], size)}
	for len(f.brokers) < size {
		f.brokers = append(f.brokers, s.serve())
	}
	for i, b := range f.brokers {
		f.urls[i].Store(&b.URL)
	}
	return f
}

func (f *fleet) killAndRestart(i int) {
	f.urls[i].Store(nil)
	kill(f.t, f.brokers[i])
	f.kills++
	f.brokers[i] = f.serve()
	f.urls[i].Store(&f.brokers[i].URL)
}

// record has all clients contend for a few instances, through a fault, and
// returns each instance's history. A round has ids of its own, since every
// unanswered write stays open for good and doubles the checker's search.
func (f *fleet) record(round int, fault func()) map[string][]porcupine.Operation {
	r := &recorder{fleet: f, start: time.Now(), histories: map[string][]porcupine.Operation{}}
	for i := range sharedInstances {
		r.ids = append(r.ids, fmt.Sprintf("round%d-%d", round, i))
	}
	var group sync.WaitGroup
	defer group.Wait()
	ctx, stop := context.WithCancel(f.t.Context())
	defer stop()
	for client := range clients {
		group.Go(func() { r.run(ctx, client) })
	}
	r.awaitAnswers()
	fault()
	r.awaitAnswers()
	for i, b := range f.brokers {
		b.Await(fmt.Sprint("an answer from broker ", i), func() bool {
			return r.call(clients, b.URL, operation{Verb: fetchInstance, Instance: r.ids[0]})
		})
	}
	return r.histories
}

type recorder struct {
	*fleet
	ids      []string
	start    time.Time
	answered atomic.Int64

	mu        sync.Mutex
	histories map[string][]porcupine.Operation
}

func (r *recorder) awaitAnswers() {
	want := r.answered.Load() + enoughAnswers
	harness.Eventually(r.t, fmt.Sprint(enoughAnswers, " answers"), func() bool { return r.answered.Load() >= want })
}

var (
	contendedMix = slices.Concat(writeMix, fetches, []verb{provision})
	// Few, so that repeats meet as well as conflicts.
	contendedValues = []string{"cart", "checkout", "search"}
)

// run is one client. After a failure it only fetches until it is answered, so an
// outage does not bury the history in writes that could explain anything.
func (r *recorder) run(ctx context.Context, client int) {
	for verbs := contendedMix; ctx.Err() == nil; {
		switch url := r.urls[rand.N(len(r.urls))].Load(); {
		case url == nil:
			time.Sleep(backoff)
		case r.call(client, *url, randomOperation(verbs, pick(r.ids), pick(contendedValues))):
			verbs = contendedMix
		default:
			verbs = fetches
			time.Sleep(backoff)
		}
	}
}

// call records one operation, and reports whether it was answered.
func (r *recorder) call(client int, url string, o operation) bool {
	entry := porcupine.Operation{ClientId: client, Input: o, Call: int64(time.Since(r.start)), Return: math.MaxInt64}
	got, err := r.send(url, o)
	if err == nil {
		entry.Output, entry.Return = got, int64(time.Since(r.start))
		r.answered.Add(1)
	}
	if err == nil || o.isWrite() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.histories[o.Instance] = append(r.histories[o.Instance], entry)
	}
	return err == nil
}
