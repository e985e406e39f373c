package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/store"
)

// A Step is how far one consumer is with a move.
type Step string

// The steps.
const (
	Stuck      Step = "stuck"       // the remote app can't serve it, or it can't rebind
	Waiting    Step = "waiting"     // serves names it, and it keeps the local app until the remote one can take its calls
	Behind     Step = "behind"      // it is told to move, or to move back, and may still hold the old address
	NotYet     Step = "not_yet"     // serves doesn't name it
	NeverBound Step = "never_bound" // its manifest declares the app; what it calls is unknown
	Followed   Step = "followed"    // it holds the remote address, or has no binding and will get it
)

// Steps has them all, with those that need attention first.
var Steps = []Step{Stuck, Waiting, Behind, NotYet, NeverBound, Followed}

// Words gives the step as people read it, such as "not yet".
func (s Step) Words() string { return strings.ReplaceAll(string(s), "_", " ") }

// A Move is the state of an app that is both local and remote, or may become so.
type Move struct {
	App     string `json:"app"`
	Cluster string `json:"cluster"`
	// NotStarted says that the app has no remote half yet.
	NotStarted bool `json:"not_started,omitempty"`
	// RemoteMissing says that the move has begun, and that the remote half is not in the catalog now.
	RemoteMissing bool `json:"remote_missing,omitempty"`
	// Target is zero while there is no remote half.
	Target Target `json:"target,omitzero"`
	// ServesIn is the Peer's line to edit, if the remote half is an import.
	ServesIn string `json:"serves_in,omitempty"`
	// Consumers counts them by step, and has every step.
	Consumers map[Step]int `json:"consumers"`
	// Waiting counts those at the step Waiting, by reason.
	Waiting map[string]int `json:"waiting,omitempty"`
	// OnRemote counts those that may hold the remote address.
	OnRemote int `json:"on_remote"`
	// HardCoded names the pods that have the local address written in, as namespace/pod.
	HardCoded []string `json:"hard_coded,omitempty"`
	// Assumed lists what a verdict of "can go" takes on trust, because the broker can't check it.
	Assumed []string `json:"assumed,omitempty"`
	// CanGo says that all have followed, and that the local app can be deleted.
	CanGo bool `json:"can_go"`
	// OnTrust counts the bindings that have followed, but whose pods the broker can't see.
	OnTrust int    `json:"on_trust"`
	Verdict string `json:"verdict"`
}

// A Mover is one consumer of a moving app. One that has never bound has no instance.
type Mover struct {
	Dependency
	Step Step `json:"step"`
	// WouldWait says what would hold one that is NotYet, if serves named it now.
	WouldWait serving.Wait `json:"would_wait,omitzero"`
	// PodsWithoutToken use its Secret, and mount no token for the app's audience.
	PodsWithoutToken []string `json:"pods_without_token,omitempty"`
}

// Notes has all that there is to say about a mover beside its step.
func (m Mover) Notes() []string {
	notes := []string{m.WaitNote(), m.Reason, m.PodsNote()}
	if w := m.WouldWait; w.Reason != "" {
		notes[0] = fmt.Sprintf("it would wait (%s): %s", w.Reason, w.Message)
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

// Headline says in a few words where a move stands.
func (m Move) Headline() string {
	headline := m.App + " is moving to " + cmp.Or(m.Cluster, "another cluster")
	switch {
	case m.NotStarted:
		return m.App + " is not moving yet"
	case m.RemoteMissing:
		return headline + ", but its remote app is missing"
	}
	return headline
}

// IsMoving reports whether a shared app that runs here has a remote half, or a Peer's serves waits for one.
func (p Platform) IsMoving(o *catalog.Offering) bool {
	kind := KindOf(o)
	return kind == MovingApp || kind == LocalApp && p.Peers.Moving(o.Name) != nil
}

// Percent is the share of consumers that have followed. It rounds down, so that
// 100 means that none is left.
func (m Move) Percent() int {
	total := 0
	for _, count := range m.Consumers {
		total += count
	}
	switch {
	case m.NotStarted:
		return 0
	case total == 0:
		return 100
	}
	return 100 * m.Consumers[Followed] / total
}

// ErrNotMoving is for an app that lacks a shared, local half.
var ErrNotMoving = errors.New("not moving: no shared app of that name runs in this cluster")

// Moves lists the apps that are moving, by name.
func (p Platform) Moves(ctx context.Context, paging Paging) (Page[Move], error) {
	moves, err := p.moves(ctx, "", func(Mover) {})
	if err != nil {
		return Page[Move]{}, err
	}
	return pageOf(moves, paging, func(m Move) string { return m.App })
}

// A MoveDetail is a move with a page of its consumers, in the order of Steps.
type MoveDetail struct {
	Move
	Warnings []string `json:"warnings,omitempty"`
	Page[Mover]
}

// Move describes one app's move, or what stands in the way of one.
func (p Platform) Move(ctx context.Context, app string, paging Paging) (detail MoveDetail, err error) {
	var movers []Mover
	moves, err := p.moves(ctx, app, func(m Mover) { movers = append(movers, m) })
	if err != nil {
		return detail, err
	}
	if o := p.Catalog.Offering("", app); len(moves) == 0 && o != nil && KindOf(o) == RemoteApp {
		return detail, fmt.Errorf("%s is %w. It runs only in %s, so any move there is finished, though a consumer may still hold an old address", app, ErrNotMoving, cmp.Or(o.Remote.Remote.Cluster, "another cluster"))
	}
	if len(moves) == 0 {
		return detail, fmt.Errorf("%s is %w", app, ErrNotMoving)
	}
	o := p.Catalog.Offering("", app)
	detail.Move, detail.Warnings = moves[0], slices.Concat(unmatched(p.servesOf(o), movers), p.checkTokens(ctx, o, movers), p.gatewayWarnings(o))
	detail.Page, err = pageOf(movers, paging, func(m Mover) string {
		return fmt.Sprint(slices.Index(Steps, m.Step), " ", m.Namespace, " ", m.Consumer, " ", m.Shared, " ", m.InstanceID)
	})
	return detail, err
}

// moves works out one app's move, or with "" all, and shows visit each consumer.
func (p Platform) moves(ctx context.Context, app string, visit func(Mover)) ([]Move, error) {
	moves, deletions := map[string]*Move{}, map[string]*deletion{}
	for _, o := range p.Catalog.Offerings() {
		if p.IsMoving(o) && (app == "" || o.Name == app) || KindOf(o) == LocalApp && o.Name == app {
			d, err := p.deletionOf(o)
			if err != nil {
				return nil, err
			}
			moves[o.Name], deletions[o.Name] = p.newMove(o), d
		}
	}
	if len(moves) == 0 {
		return nil, nil
	}
	var movers []Mover
	doubt, err := p.doubts(ctx, func() (err error) {
		movers, err = p.movers(ctx, app, moves, deletions)
		return err
	})
	if err != nil {
		return nil, err
	}
	byApp := map[string][]Mover{}
	for _, m := range movers {
		if m.Step == Followed && (m.Who.Dependency == "" || !p.TracksPods) {
			moves[m.App].OnTrust += m.Bindings
		}
		byApp[m.App] = append(byApp[m.App], m)
		visit(m)
	}
	for _, m := range onePerConsumer(movers) {
		moves[m.App].count(m)
	}
	var all []Move
	audiences := sync.OnceValues(func() ([]audience, error) { return audiencesOf(p.Policies) })
	for _, name := range slices.Sorted(maps.Keys(moves)) {
		all = append(all, p.judged(ctx, *moves[name], byApp[name], doubt(name), deletions[name], audiences))
	}
	return all, nil
}

// onePerConsumer gives each consumer the step of its instance that most needs attention. A namespace's
// unnamed ones are one, as in the graph.
func onePerConsumer(movers []Mover) map[link]Mover {
	worst := map[link]Mover{}
	for _, m := range movers {
		id := link{m.Namespace, m.Consumer, m.App}
		other, seen := worst[id]
		maybeRemote := m.maybeRemote || other.maybeRemote
		if seen && slices.Index(Steps, other.Step) <= slices.Index(Steps, m.Step) {
			m = other
		}
		m.maybeRemote = maybeRemote
		worst[id] = m
	}
	return worst
}

func (m *Move) count(consumer Mover) {
	m.Consumers[consumer.Step]++
	if consumer.Step == Waiting {
		m.Waiting[consumer.Waiting.Reason]++
	}
	if consumer.maybeRemote {
		m.OnRemote++
	}
	if consumer.maybeRemote && m.NotStarted { // there was a remote app, though nothing declares one now
		m.NotStarted, m.RemoteMissing = false, true
	}
}

// movers lists the consumers of some moves.
func (p Platform) movers(ctx context.Context, app string, moves map[string]*Move, deletions map[string]*deletion) (movers []Mover, _ error) {
	p, _, err := p.about(ctx, false, slices.Collect(maps.Keys(moves))...)
	if err != nil {
		return nil, err
	}
	add := func(m Mover) { movers = append(movers, m) }

	left := p.declared(func(name string) bool { return moves[name] != nil })
	err = p.eachDependency(ctx, store.Key{}, app, func(_ store.Key, d Dependency, view filters.View) bool {
		if left.strike(d); moves[d.App] != nil {
			if m := moverOf(d, p.Catalog.Offering("", d.App), view); m.Step != "" {
				if loss := deletions[d.App].loss(p.Policies, d); loss != "" && d.Side != Private && !d.unasked {
					m.Step, m.Reason = Stuck, loss
				}
				add(p.withWaits(m))
			}
		}
		return true
	})
	for _, u := range left.sorted() {
		if u.Side != Private {
			who := Who{Namespace: u.Namespace, Consumer: u.Consumer}
			add(Mover{Dependency: Dependency{Who: who, App: u.App, Optional: u.Optional, Side: u.Side, Holds: None, Reason: u.Reason}, Step: NeverBound})
		}
	}

	return movers, err
}

func (p Platform) newMove(o *catalog.Offering) *Move {
	m := &Move{App: o.Name, NotStarted: !p.IsMoving(o), Consumers: map[Step]int{}, Waiting: map[string]int{}}
	m.RemoteMissing = o.Remote == nil && !m.NotStarted
	for _, step := range Steps {
		m.Consumers[step] = 0
	}
	if o.Remote != nil {
		t := p.Targets[o.Name]
		m.Cluster, m.Target = o.Remote.Remote.Cluster, Target{t.Health(), t.Reached.Reason == serving.Serving, t.Unchecked}
	}
	peer := p.Peers.Importing(o.Name)
	if o.Remote == nil {
		peer = p.Peers.Moving(o.Name)
	}
	if peer != nil {
		m.Cluster, m.ServesIn = peer.Name, fmt.Sprintf("spec.import.serves.%s in %s", o.Name, peer.Origin)
	}
	return m
}

// moverOf gives no step for a consumer that has nothing to do with the shared app.
func moverOf(d Dependency, o *catalog.Offering, view filters.View) Mover {
	isHidden := func(name string) bool {
		plan, _ := o.Plan(name)
		return !view.Decide(plan).Allowed()
	}
	elsewhere := d.unasked || view.Offering(d.App) != o
	hidden := d.Side == Missing && (d.named() == nil || slices.ContainsFunc(d.named(), isHidden))
	switch lack, fatal := lacking(d, o, view); {
	case d.Side == Missing && o.Remote == nil && d.maybeRemote && !elsewhere: // it has moved, and the import has gone
		return Mover{Dependency: d, Step: Stuck}
	case (elsewhere || hidden) && !d.maybeLocal:
		return Mover{}
	case elsewhere:
		return Mover{Dependency: d, Step: Behind}
	case hidden:
		return Mover{Dependency: d, Step: Stuck}
	case fatal:
		d.Reason = lack
		return Mover{Dependency: d, Step: Stuck}
	case d.Side == Remote && !d.maybeLocal:
		d.Reason = lack
		return Mover{Dependency: d, Step: Followed}
	case d.Side == Remote:
		d.Reason = lack
		return Mover{Dependency: d, Step: Behind}
	case d.Waiting.Reason != "":
		d.Reason = lack
		return Mover{Dependency: d, Step: Waiting}
	case d.Side == Local && d.maybeRemote:
		d.Reason = "it is to use the local app, and may still hold the remote address"
		return Mover{Dependency: d, Step: Behind}
	default:
		d.Reason = cmp.Or(d.Reason, lack)
		return Mover{Dependency: d, Step: NotYet}
	}
}

// lacking says what the remote app lacks for a consumer, and whether the consumer
// can't be bound without it.
func lacking(d Dependency, o *catalog.Offering, view filters.View) (lack string, fatal bool) {
	if o.Remote == nil {
		return uncarried(d, o, view)
	}
	if d.named() == nil {
		var lost []string
		local := slices.DeleteFunc(o.Local.Endpoints(), func(e catalog.Endpoint) bool { return e.Kind == catalog.Gateway || e.Port == 0 })
		for _, e := range local {
			plan, _ := o.Plan(e.Plan)
			if _, found := o.Remote.Endpoint(e.Plan); !found && view.Decide(plan).Allowed() {
				lost = append(lost, e.Plan)
			}
		}
		if lost == nil {
			return "", false
		}
		return "the remote app gives its bundle no " + strings.Join(lost, ", "), len(o.Remote.Endpoints()) == 0
	}
	for _, plan := range d.named() {
		e, found := o.Remote.Endpoint(plan)
		if !found {
			return "the remote app has no plan " + plan, true
		}
		for _, route := range d.routes {
			if _, err := e.Route(route); err != nil {
				return fmt.Sprintf("the remote app has no route %.255q", route), true
			}
		}
	}
	return "", false
}
