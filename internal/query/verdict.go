package query

import (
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
	case s == NotYet && m.NotStarted:
		return "once the app also runs in another cluster, import it with a Peer, and add the consumer to that Peer's serves"
	case s == NotYet && m.ServesIn != "":
		return "add the consumer to " + m.ServesIn
	}
	return remedies[s]
}

var remedies = map[Step]string{
	Stuck:      "give the remote app what it lacks, or change or unbind the consumer",
	Behind:     "bind again, or wait for a Dependency's pods; `depbroker stale` has the details",
	NotYet:     "add the consumer to the remote app's serves",
	NeverBound: "it may call the local app by an address from elsewhere; bind it, with its name as the consumer, or take the dependency out of its manifest",
}

// judged adds the verdict.
func (p Platform) judged(m Move, doubt string, d *deletion, audiences func() ([]audience, error)) Move {
	var waits, notes []string
	if m.NotStarted {
		waits = append(waits, "there is no remote app")
	}
	if doubt != "" {
		waits = append(waits, "some consumers may be unknown")
		notes = append(notes, fmt.Sprintf("That is because %s.", doubt))
	}
	if from := p.Peers.Moving(m.App); from != nil && p.Catalog.Offering("", m.App).Remote == nil {
		waits = append(waits, "its import is missing")
		notes = append(notes, fmt.Sprintf("The peer %s has withdrawn it, or has not answered; the Peer's condition and the console say which. Each consumer keeps what it has.", from.Name))
	}
	for _, step := range Steps {
		if step != Followed && m.Consumers[step] > 0 {
			waits = append(waits, fmt.Sprint(m.Consumers[step], " ", step.Words()))
		}
	}

	if from := p.Peers.Importing(m.App); from != nil && (from.HeldBack[m.App] || p.PeerNotes.Contact(from.Name).Reason != "") {
		waits = append(waits, "its import is not current")
		notes = append(notes, fmt.Sprintf("The peer %s may have changed or withdrawn it; the Peer's condition and the console say what is wrong.", from.Name))
	}

	byPeer := map[string]int{}
	for consumer := range p.reported(m.App) {
		byPeer[consumer.Peer]++
	}
	for _, peer := range slices.Sorted(maps.Keys(byPeer)) {
		waits = append(waits, "the peer "+peer+" has "+humanize.Count(byPeer[peer], "consumer")+" of it")
	}
	if len(byPeer) > 0 {
		notes = append(notes, "An import is not exported again: have each peer's consumers served from elsewhere, or take the app out of its Peer's export.")
	}

	for _, to := range p.Peers {
		if to.Exports(m.App) && p.PeerNotes.Report(to).At.IsZero() {
			waits = append(waits, "the peer "+to.Name+" may have consumers of it")
			notes = append(notes, fmt.Sprintf("The peer %s has never reported who uses it there, or the store has lost that. If it has no broker, check that cluster, and take the app out of its Peer's export.", to.Name))
		}
	}
	switch gainers, err := d.gainers(audiences); {
	case err != nil:
		waits = append(waits, "there is no telling who would see it then")
		notes = append(notes, fmt.Sprintf("The remote app's own scope and labels would hold, and %v.", err))
	case gainers != nil:
		waits = append(waits, "more namespaces would see it")
		notes = append(notes, fmt.Sprintf("The remote app's own scope and labels would hold, and show it to: %s. Give it the local app's, or change the policies.", humanize.List(gainers, maxNamed)))
	}

	m.Verdict = fmt.Sprintf("The local %s can't go yet: %s.", m.App, strings.Join(waits, ", "))
	if m.CanGo = waits == nil; m.CanGo {
		m.Verdict = fmt.Sprintf("The local %s can go.", m.App)
	}
	if m.OnTrust > 0 {
		notes = append(notes, fmt.Sprintf("This takes %s on trust, whose pods the broker can't see.", humanize.Count(m.OnTrust, "binding")))
	}
	m.Verdict = strings.Join(append([]string{m.Verdict}, notes...), " ")
	return m
}
