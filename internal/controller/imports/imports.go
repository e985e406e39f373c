// Package imports reports in each Peer's condition Imported whether its import is current.
package imports

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/store"
)

const (
	fieldManager = "depbroker-imports"
	// overdue is well past the longest that a good request takes.
	overdue = time.Minute
	// healthRest keeps an app that flaps from causing a write of its Peer each time.
	healthRest = 10 * time.Second
	// searchRest keeps each change of a note from reading every consumer of a move.
	searchRest = 5 * time.Second
	// maxLines bounds each list in the message.
	maxLines = 20
)

// Controller goes by the store's notes, since another replica may be the one that asks. unrecorded may be nil.
func Controller(notes *peers.Notes, unrecorded query.Unrecorded) controller.Controller {
	return controller.Controller{
		Name: "imports", For: cluster.Peer,
		Listen: func(ctx context.Context, env *controller.Env, add func(...client.ObjectKey)) {
			notes.Changed().Subscribe(ctx, func(store.Cause) { add(env.Keys(ctx, cluster.Peer)...) })
		},
		Start: func(env *controller.Env) controller.Reconciler {
			index, health, searches := query.NewIndex(), healthLines{}, map[string]search{}
			return func(ctx context.Context, s *lifecycle.Rules, key client.ObjectKey) (time.Duration, error) {
				object, err := env.Get(ctx, cluster.Peer, key)
				if object == nil {
					delete(health, key.Name)
					delete(searches, key.Name)
					return 0, err
				}
				var wanted []metav1.Condition
				var again time.Duration
				outcome := s.Outcomes[string(object.GetUID())]
				if p := s.Peers.Get(key.Name); p != nil && p.Spec.Import != nil && outcome.State != source.Nothing {
					contact := notes.Contact(p.Name)
					if last := searches[p.Name]; last.peer != p || time.Since(last.at) >= searchRest {
						lines, err := query.Platform{Snapshot: s.Snapshot, Store: s.Store, Index: index, PeerNotes: notes, Cluster: query.Cluster{Unrecorded: unrecorded}}.Unmatched(ctx, p)
						if err != nil { // the rest of the condition is still worth writing
							env.Log.WarnContext(ctx, "the entries of serves could not be checked", "peer", p.Name, "error", err)
						}
						searches[p.Name] = search{p, lines, time.Now()}
					}
					down, held := health.of(p.Name, notServing(p, notes.Exports(p.Name)))
					wanted = append(wanted, condition(p, contact, down, searches[p.Name].lines))
					again = cmp.Or(held, max(0, overdue+time.Second-contact.Age())) // for a replica that has stopped asking
					wanted[0].ObservedGeneration = outcome.Generation
				}
				if err := env.KeepConditions(ctx, object, fieldManager, wanted, v1.ConditionImported); err != nil {
					return 0, err
				}
				return again, nil
			}
		},
	}
}

// A search is what was last found of the entries of a Peer's serves that match no consumer.
type search struct {
	peer  *peers.Peer
	lines []string
	at    time.Time
}

// healthLines remembers what each Peer's message last said of its apps' health, and since when.
type healthLines map[string]said

type said struct {
	lines []string
	since time.Time
}

// of returns the lines to write. If newer ones are held back, it also says for how long.
func (h healthLines) of(peer string, lines []string) (_ []string, held time.Duration) {
	last := h[peer]
	if slices.Equal(last.lines, lines) {
		return lines, 0
	}
	if held = healthRest - time.Since(last.since); !last.since.IsZero() && held > 0 {
		return last.lines, held
	}
	h[peer] = said{lines, time.Now()}
	return lines, 0
}

// notServing has a line for each imported app that its exporter says is down.
func notServing(p *peers.Peer, exports peers.Exports) (lines []string) {
	for _, app := range slices.Sorted(maps.Keys(p.Imported)) {
		if e := exports.Apps[app]; e.IsDown() {
			lines = append(lines, fmt.Sprintf("%s: The peer says that it is not serving (%s).", app, e.Reason))
		}
	}
	return lines
}

// condition gives a time only while the import is old, so that a healthy Peer is never written.
func condition(p *peers.Peer, contact peers.Contact, down, unmatched []string) metav1.Condition {
	apps, age := humanize.Count(len(p.Imported), "app"), "It has never answered, so nothing is imported."
	if !contact.Answered.IsZero() {
		age = fmt.Sprintf("The last import, fetched at %s, stays in service, with %s.", contact.Answered.Format(time.RFC3339), apps)
	}
	c := metav1.Condition{Type: v1.ConditionImported, Status: metav1.ConditionFalse}
	switch {
	case contact.Reason != "":
		c.Reason, c.Message = contact.Reason, contact.Error+"\n"+age
	case contact.Answered.IsZero() || contact.Age() > overdue:
		c.Status, c.Reason, c.Message = metav1.ConditionUnknown, "Asking", "The peer is being asked.\n"+age
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "Current", "The import is less than a minute old, and has "+apps+"."
		if len(p.Refused) > 0 {
			c.Reason = "SomeRefused"
		}
	}
	var refused []string
	for _, problem := range p.Refused {
		refused = append(refused, problem.String())
	}
	for _, line := range slices.Concat(humanize.Some(refused, maxLines), humanize.Some(down, maxLines), humanize.Some(unmatched, maxLines)) {
		c.Message += "\n" + controller.Clip(line, controller.MaxNote)
	}
	return c
}
