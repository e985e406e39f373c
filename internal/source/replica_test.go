package source

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/store"
)

// A replica is a Loader with its latest inputs, as a broker's loop has them.
type replica struct {
	*Loader
	mu    sync.Mutex
	in    Inputs
	heard atomic.Bool // of another's notes
}

func newReplica(options Options) *replica { return &replica{Loader: NewLoader(options)} }

// with loads after a change to the inputs. Files that are refused count as an error.
func (l *replica) with(change func(*Inputs)) (Result, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	files := l.in.Files
	change(&l.in)
	result, err := l.Loader.Load(context.Background(), l.in)
	if err == nil && result.Refused != nil && files != l.in.Files {
		err = result.Refused
	}
	return result, err
}

// Load reads the files again.
func (l *replica) Load() (Result, error) { return l.with(func(in *Inputs) { in.Files = l.Read(nil) }) }

// Apply gives the cluster these objects.
func (l *replica) Apply(objects []*Object, report func(Result, error)) {
	report(l.with(func(in *Inputs) { in.Cluster = &Cluster{Objects: objects} }))
}

func (l *replica) Import(offers map[string]*peers.Offer) { l.in.Offers = offers }

func (l *replica) Watch(ctx context.Context, report func(Result, error)) {
	l.Loader.Watch(ctx, l.in.Files, func(files *Files) { report(l.with(func(in *Inputs) { in.Files = files })) })
}

// exchange hears of the notes that others have written, and reports whether there were any.
func (l *replica) exchange(t *testing.T, s store.Store) bool {
	t.Helper()
	must(t, s.Sync(t.Context()))
	if !l.heard.Swap(false) || l.last.given == nil {
		return false
	}
	_, err := l.with(func(*Inputs) {})
	must(t, err)
	return true
}
