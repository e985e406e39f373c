package store

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestFloodWaitsBehindItselfAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, release := &Gate{Width: 2}, make(chan struct{})
		var entered atomic.Int32
		var flood sync.WaitGroup
		for range 100 {
			flood.Go(func() {
				if err := gate.Pass(t.Context(), "noisy", func() error { entered.Add(1); <-release; return nil }); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if err := gate.Pass(t.Context(), "quiet", func() error { return nil }); err != nil || entered.Load() != 2 {
			t.Errorf("err = %v, with %d of the flood inside", err, entered.Load())
		}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if err := gate.Pass(gone, "noisy", func() error { return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("a caller that left got %v", err)
		}

		close(release)
		flood.Wait()
		if entered.Load() != 100 || len(gate.lanes) != 0 {
			t.Errorf("%d of 100 were served, and %d lanes are kept", entered.Load(), len(gate.lanes))
		}
	})
}
