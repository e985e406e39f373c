package status

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/source"
)

type eventWriter struct {
	env    *controller.Env
	repeat time.Duration
	sent   controller.Memory[warnings]
}

// warnings are the Events that an object last got.
type warnings struct {
	notes []note
	at    time.Time
}

type note struct{ reason, text string }

func notesOf(s *lifecycle.Rules, outcome source.Outcome) (notes []note) {
	for _, line := range errorLines(outcome) {
		notes = append(notes, note{reason(outcome), line})
	}
	for _, c := range dependenciesMissing(s, outcome) {
		notes = append(notes, note{c.Type, c.Message})
	}
	return notes
}

func (w *eventWriter) forget(key client.ObjectKey) { w.sent.Forget(key) }

func (w *eventWriter) write(_ context.Context, object *cluster.Object, r report) (time.Duration, error) {
	if r.notes == nil {
		w.forget(client.ObjectKeyFromObject(object))
		return 0, nil
	}
	last, _ := w.sent.Get(object)
	if time.Since(last.at) >= w.repeat {
		last = warnings{at: time.Now()}
	}
	for _, n := range r.notes {
		if !slices.Contains(last.notes, n) {
			w.env.Warn(object, n.reason, "Read", n.text)
		}
	}
	w.sent.Set(object, warnings{r.notes, last.at})
	return w.repeat - time.Since(last.at) + time.Millisecond, nil
}
