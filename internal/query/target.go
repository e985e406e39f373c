package query

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/store"
)

// A Target is the state of a move's remote app.
type Target struct {
	serving.Health
	// Reached says that the app answers this broker's own check.
	Reached bool `json:"reached"`
	// Unchecked says that the operator takes the app's health on trust.
	Unchecked bool `json:"unchecked,omitempty"`
}

// Note gives the state in sentences, or "" for the zero Target.
func (t Target) Note() (note string) {
	switch {
	case t.Reason == "":
		return ""
	case t.Reason == serving.Serving:
		note = "The remote app is serving."
	case t.IsDown():
		note = fmt.Sprintf("The remote app is not serving (%s): %s.", t.Reason, t.Message)
	default:
		note = fmt.Sprintf("It is not known whether the remote app is serving: %s.", t.Message)
	}
	if t.Reached {
		note += " Its address answers from here."
	}
	if t.Unchecked {
		note += " It is unchecked, so its health holds nobody back."
	}
	return note
}

// Failing reports whether some consumer has moved to a remote app at which calls can't arrive.
// An unchecked app is left out, since it may have scaled to zero.
func (m Move) Failing() bool { return m.OnRemote > 0 && m.Target.IsDown() && !m.Target.Unchecked }

// WaitNote says why a consumer keeps the local app though serves names it, or is "".
func (d Dependency) WaitNote() string {
	if d.Waiting.Reason == "" {
		return ""
	}
	return d.Waiting.Reason + ": " + d.Waiting.Message
}

func (w Who) asConsumer() catalog.Consumer {
	return catalog.Consumer{Namespace: w.Namespace, Name: w.Consumer, Dependency: w.Dependency}
}

// withWaits looks at a mover that has not been given the remote app, and says what it would
// wait for. If serves names it and the import is missing, it is waiting already.
func (p Platform) withWaits(m Mover) Mover {
	if m.Step != NotYet {
		return m
	}
	remote := p.Catalog.Offering("", m.App).Remote
	if from := p.Peers.Serving(m.App, m.asConsumer()); from != nil && remote == nil {
		m.Step = Waiting
		m.Waiting = serving.Wait{Reason: serving.TargetNotServing, Message: "the app is not imported from the peer " + from.Name}
	} else if remote != nil && m.maybeLocal {
		var held []store.Given
		for _, plan := range m.named() {
			held = append(held, store.Given{App: m.App, Plan: plan})
		}
		m.WouldWait = p.Wait(p.Catalog.Offering("", m.App), m.consumer(), held)
	}
	return m
}

// judgeTarget keeps the local app until the remote one can take its place.
func (p Platform) judgeTarget(v *verdict, o *catalog.Offering, movers []Mover) {
	t := p.Targets[o.Name]
	if fault := t.Fault(o.Remote); fault.Reason != "" {
		v.wait("the remote app is not known to take calls", "The reason is %s: %s.", fault.Reason, fault.Message)
	}

	var tokenless []string
	unread := false
	for _, m := range movers {
		if key := (types.NamespacedName{Namespace: m.Namespace, Name: m.Who.Dependency}); key.Name != "" && (m.Side == Remote || m.maybeRemote) {
			unread = t.PodsUnread
			if t.Tokenless[key] {
				tokenless = append(tokenless, key.String())
			}
		}
	}
	if unread {
		v.wait("some pods may have no token", "The remote app's gateway checks tokens, and the broker has not read the pods yet.")
	}
	if slices.Sort(tokenless); tokenless != nil {
		v.wait("some pods that have moved have no token", "The remote app's gateway checks tokens. Mount one for the audience %s in the pods of the %s %s.",
			callers.Audience(o.Name), humanize.Plural(len(tokenless), "Dependency"), humanize.List(tokenless, maxNamed))
	}

	if e := t.Export; peers.IsNarrow(o.Local) && e != nil && (!e.Enforced || !e.Narrow || slices.Contains(e.Admits, callers.Anywhere)) {
		v.wait("the remote app is open to more callers", "The local app is Granted or isolated. In the other cluster, set routing.enforceAtGateway, make the app Granted or isolated too, and keep * out of tokens.namespaces.")
	}
}

// judgePods keeps the local app while a pod has its address written in, and returns those pods.
func (p Platform) judgePods(ctx context.Context, v *verdict, local *catalog.App) []string {
	if p.HardCoded == nil {
		return nil
	}
	pods, err := p.HardCoded(ctx, local)
	switch {
	case err != nil:
		v.wait("some pods may have its address written in", "The pods could not be read: %v.", err)
	case len(pods) > 0:
		v.wait("its address is written into "+humanize.Count(len(pods), "pod"), "Replace it with a binding in the environment or arguments of %s.", humanize.List(pods, maxNamed))
	}
	return pods
}

// assumed lists what judgeTarget and judgePods can't check. Each can follow "it is taken on trust that".
func (p Platform) assumed(o *catalog.Offering) (all []string) {
	t := p.Targets[o.Name]
	switch {
	case t.Unchecked:
		all = append(all, "the remote app is serving and can be reached, since it is marked as unchecked")
	case t.Export == nil:
		all = append(all, "the remote app is serving, since no broker reports on it")
	case t.Export.Reason == serving.Unseen:
		all = append(all, "the remote app is serving, since the other cluster's broker can't tell")
	}
	if !t.Unchecked && t.Reached.Reason == "" {
		all = append(all, "its address can be reached, since this broker runs without --check-targets")
	}
	if t.Export == nil && peers.IsNarrow(o.Local) {
		all = append(all, "it is as closed to callers as the local app")
	}
	if p.HardCoded == nil {
		all = append(all, "no pod has the local address written in, since the broker can't see pods")
	}
	return all
}
