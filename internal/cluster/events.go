package cluster

import (
	"context"

	"golang.org/x/sync/semaphore"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/client-go/tools/events"
)

// eventsAtOnce is small, so that Secrets and statuses get most of the API server.
const eventsAtOnce = 2

// A narrowSink limits how many new Events are being sent. client-go sends each in a goroutine
// of its own, so an edit that reaches a thousand Dependencies would flood the API server.
type narrowSink struct {
	events.EventSink
	slots *semaphore.Weighted
}

func narrow(sink events.EventSink) narrowSink {
	return narrowSink{sink, semaphore.NewWeighted(eventsAtOnce)}
}

func (s narrowSink) Create(ctx context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.slots.Release(1)
	return s.EventSink.Create(ctx, event)
}
