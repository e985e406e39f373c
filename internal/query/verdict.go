package query

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/humanize"
)

// Remedy says what takes a consumer further from a step.
func (m Move) Remedy(s Step) string {
	switch {
	case s == Stuck && m.NotStarted:
		return "change the consumer to a plan that a gateway carries, or unbind it"
	case (s == Stuck || s == Waiting) && m.RemoteMissing:
		return "bring the remote app back or, to keep the consumer on the local one, have a Peer of that cluster whose serves leaves it out"
	case s == NotYet && (m.NotStarted || m.RemoteMissing && m.ServesIn == ""):
		return "once the app also runs in another cluster, import it with a Peer, and add the consumer to that Peer's serves"
	case s == NotYet && m.ServesIn != "":
		return "add the consumer to " + m.ServesIn
	}
	return remedies[s]
}

var remedies = map[Step]string{
	Stuck:      "give the remote app what it lacks, or change or unbind the consumer",
	Waiting:    "mend what its note names; it keeps the local app until then, and needs no further change to serves",
	Behind:     "bind again, or wait for a Dependency's pods; `depbroker stale` has the details",
	NotYet:     "add the consumer to the remote app's serves",
	NeverBound: "it may call the local app by an address from elsewhere; bind it, with its name as the consumer, or take the dependency out of its manifest",
}

// A verdict gathers what a local app waits for, and the sentences that explain it.
type verdict struct{ waits, notes []string }

func (v *verdict) wait(what, format string, args ...any) {
	v.waits, v.notes = append(v.waits, what), append(v.notes, fmt.Sprintf(format, args...))
}

// judged adds the verdict.
func (p Platform) judged(ctx context.Context, m Move, movers []Mover, doubt string, d *deletion, audiences func() ([]audience, error)) Move {
	var v verdict
	o := p.Catalog.Offering("", m.App)
	if !p.IsMoving(o) {
		v.waits = append(v.waits, "there is no remote app")
	}
	if doubt != "" {
		v.wait("some consumers may be unknown", "That is because %s.", doubt)
	}
	if from := p.Peers.Moving(m.App); from != nil && o.Remote == nil {
		v.wait("its import is missing", "The peer %s has withdrawn it, or has not answered; the Peer's condition and the console say which. Each consumer keeps what it has.", from.Name)
	}
	for _, step := range Steps {
		if step != Followed && m.Consumers[step] > 0 {
			v.waits = append(v.waits, fmt.Sprint(m.Consumers[step], " ", step.Words()))
		}
	}

	if from := p.Peers.Importing(m.App); from != nil && (from.HeldBack[m.App] || p.PeerNotes.Contact(from.Name).Reason != "") {
		v.wait("its import is not current", "The peer %s may have changed or withdrawn it; the Peer's condition and the console say what is wrong.", from.Name)
	}

	if o.Remote != nil {
		p.judgeTarget(&v, o, movers)
		m.Assumed = p.assumed(o)
	}
	m.HardCoded = p.judgePods(ctx, &v, o.Local)

	byPeer := map[string]int{}
	for consumer := range p.reported(m.App) {
		byPeer[consumer.Peer]++
	}
	for _, peer := range slices.Sorted(maps.Keys(byPeer)) {
		v.waits = append(v.waits, "the peer "+peer+" has "+humanize.Count(byPeer[peer], "consumer")+" of it")
	}
	if len(byPeer) > 0 {
		v.notes = append(v.notes, "An import is not exported again: have each peer's consumers served from elsewhere, or take the app out of its Peer's export.")
	}

	for _, to := range p.Peers {
		if to.Exports(m.App) && p.PeerNotes.Report(to).At.IsZero() {
			v.wait("the peer "+to.Name+" may have consumers of it", "The peer %s has never reported who uses it there, or the store has lost that. If it has no broker, check that cluster, and take the app out of its Peer's export.", to.Name)
		}
	}
	switch gainers, err := d.gainers(audiences); {
	case err != nil:
		v.wait("there is no telling who would see it then", "The remote app's own scope and labels would hold, and %v.", err)
	case gainers != nil:
		v.wait("more namespaces would see it", "The remote app's own scope and labels would hold, and show it to: %s. Give it the local app's, or change the policies.", humanize.List(gainers, maxNamed))
	}

	m.Verdict = fmt.Sprintf("The local %s can't go yet: %s.", m.App, strings.Join(v.waits, ", "))
	if m.CanGo = v.waits == nil; m.CanGo {
		m.Verdict = fmt.Sprintf("The local %s can go.", m.App)
	}
	if m.CanGo && m.Assumed != nil {
		v.notes = append(v.notes, fmt.Sprintf("It is taken on trust that %s.", strings.Join(m.Assumed, "; that ")))
	}
	if m.OnTrust > 0 {
		v.notes = append(v.notes, fmt.Sprintf("This takes %s on trust, whose pods the broker can't see.", humanize.Count(m.OnTrust, "binding")))
	}
	m.Verdict = strings.Join(append([]string{m.Verdict}, v.notes...), " ")
	return m
}
