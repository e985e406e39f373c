package broadcast_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/internal/broadcast"
)

func TestSubscribersAreToldInOrderUntilTheirContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var topic broadcast.Topic[string]
		var told []string
		subscribe := func(ctx context.Context, name string) {
			topic.Subscribe(ctx, func(message string) { told = append(told, name+" "+message) })
		}
		short, end := context.WithCancel(t.Context())
		topic.Publish("early")
		subscribe(t.Context(), "a")
		subscribe(short, "b")
		subscribe(t.Context(), "c")
		topic.Publish("first")
		end()
		synctest.Wait()
		topic.Publish("second")
		if diff := cmp.Diff([]string{"a first", "b first", "c first", "a second", "c second"}, told); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestSubscriberAddedDuringAMessageGetsOnlyLaterOnes(t *testing.T) {
	var topic broadcast.Topic[int]
	var told []int
	topic.Subscribe(t.Context(), func(message int) {
		if message == 1 {
			topic.Subscribe(t.Context(), func(message int) { told = append(told, message) })
		}
	})
	topic.Publish(1)
	topic.Publish(2)
	if diff := cmp.Diff([]int{2}, told); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWaitEndsAtARaiseItsLimitOrItsContextsEnd(t *testing.T) {
	const life = time.Hour
	type wait struct {
		Took  time.Duration
		Alive bool
	}
	for name, c := range map[string]struct {
		messages []time.Duration // when each is published; 0 is before the first Wait
		limit    time.Duration
		want     []wait
	}{
		"no limit":              {want: []wait{{life, false}}},
		"a limit":               {limit: time.Minute, want: []wait{{time.Minute, true}}},
		"raised meanwhile":      {messages: []time.Duration{time.Second}, limit: time.Minute, want: []wait{{time.Second, true}}},
		"raised thrice earlier": {messages: []time.Duration{0, 0, 0}, want: []wait{{0, true}, {life, false}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), life)
				defer cancel()
				var topic broadcast.Topic[int]
				signal := broadcast.NewSignal()
				topic.Wake(ctx, signal)
				for _, at := range c.messages {
					time.AfterFunc(at, func() { topic.Publish(1) })
				}
				synctest.Wait()
				var got []wait
				for range c.want {
					began := time.Now()
					alive := signal.Wait(ctx, c.limit)
					got = append(got, wait{time.Since(began), alive})
				}
				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestRaisedSignalKeepsNoLoopRunningAfterItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	signal := broadcast.NewSignal()
	for range 100 { // select picks at random among the cases that are ready
		signal.Raise()
		if signal.Wait(ctx, 0) {
			t.Fatal("Wait returned true")
		}
	}
}

func TestValueIsReplacedBeforeItsSubscribersAreTold(t *testing.T) {
	var value broadcast.Value[int]
	if value.Load() != nil {
		t.Error("a new Value is not nil")
	}
	var got []int
	value.Subscribe(t.Context(), func(told *int) { got = append(got, *told, *value.Load()) })
	value.Publish(new(1))
	value.Publish(new(2))
	if diff := cmp.Diff([]int{1, 1, 2, 2}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
