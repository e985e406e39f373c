package cluster

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/client-go/tools/events"
)

type slowSink struct {
	events.EventSink
	begun  atomic.Int32
	answer chan struct{}
}

func (s *slowSink) Create(_ context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.begun.Add(1)
	<-s.answer
	return event, nil
}

func TestABurstOfEventsIsSentAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const burst = 100
		server := &slowSink{answer: make(chan struct{})}
		sink := narrow(server)
		for range burst {
			go func() { _, _ = sink.Create(t.Context(), &eventsv1.Event{}) }()
		}
		synctest.Wait()
		if got := server.begun.Load(); got != eventsAtOnce {
			t.Errorf("%d were sent before any answer, want %d", got, eventsAtOnce)
		}
		close(server.answer)
		synctest.Wait()
		if got := server.begun.Load(); got != burst {
			t.Errorf("%d were sent in all, want %d", got, burst)
		}
	})
}
