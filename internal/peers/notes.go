package peers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/store"
)

// A Contact records how the requests to one peer have gone.
type Contact struct {
	// Answered is when the peer last gave a good reply, or said that it still holds.
	Answered time.Time `json:"answered,omitzero"`
	// Reason and Error are about the last attempt, if that failed.
	Reason string `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
	// Failing is since when attempts have failed.
	Failing time.Time `json:"failing,omitzero"`
}

// The reasons for which an attempt fails.
const (
	NoCredentials = "NoCredentials" // the password or the CA can't be read
	Unreachable   = "Unreachable"   // or too slow
	Refused       = "Refused"       // a 4xx
	NotReady      = "NotReady"      // a 5xx
	BadReply      = "BadReply"
)

// Age is the time since the peer's last answer or, if it has given none, since the first failure.
func (c Contact) Age() time.Duration {
	if since := cmp.Or(c.Answered, c.Failing); !since.IsZero() {
		return time.Since(since)
	}
	return 0
}

// A Report is a peer's last list of dependents.
type Report struct {
	At    time.Time   `json:"at"`
	Items []Dependent `json:"items"`
}

// A Turn is the lease by which replicas choose the one that asks the peers. Its holder
// renews it by writing a new Beat.
type Turn struct {
	Replica string `json:"replica"`
	Beat    int64  `json:"beat"`
}

// A note has one of these parts, and is named "PART PEER". Each part is a note of its
// own because it has its own writer and pace. Its JSON is part of the store's format.
type note struct {
	Offer   *Offer       `json:"offer,omitempty"`
	Contact Contact      `json:"contact,omitzero"`
	Report  Report       `json:"report,omitzero"`
	Keys    callers.Keys `json:"keys,omitzero"`
	Exports Exports      `json:"exports,omitzero"`
	Finding Finding      `json:"finding,omitzero"`
	Turn    Turn         `json:"turn,omitzero"`
}

const (
	offerNote   = "offer "
	contactNote = "contact "
	reportNote  = "report "
	keysNote    = "keys "
	exportsNote = "exports "
	findingNote = "finding " // and an app's name
	turnNote    = "turn"
)

// Notes are what the store keeps of peers, for every replica and through restarts.
// Nil Notes can be read, and are empty.
type Notes struct {
	notes  *store.Notes[note]
	opened time.Time

	mu         sync.Mutex
	admissions map[string]admission // by peer
}

// OpenNotes reads what the store has, and follows it until ctx ends.
func OpenNotes(ctx context.Context, s store.Store) (*Notes, error) {
	notes, err := store.OpenNotes[note](ctx, s, store.Peers)
	if err != nil {
		return nil, fmt.Errorf("reading the last good imports: %w", err)
	}
	return &Notes{notes: notes, opened: time.Now(), admissions: map[string]admission{}}, nil
}

// Changed is told when any note has changed.
func (p *Notes) Changed() *broadcast.Topic[store.Cause] { return &p.notes.Changed }

func (p *Notes) get(name string) (n note) {
	if p != nil {
		n, _ = p.notes.Get(name)
	}
	return n
}

// Offers has each peer's last good reply, by the peer's name.
func (p *Notes) Offers() map[string]*Offer {
	offers := map[string]*Offer{}
	if p == nil {
		return offers
	}
	for name, n := range p.notes.All() {
		if peer, found := strings.CutPrefix(name, offerNote); found {
			offers[peer] = n.Offer
		}
	}
	return offers
}

// AnsweredSince reports whether the reply that was loaded for a peer has held at some time after t.
func (p *Notes) AnsweredSince(from *Peer, t time.Time) bool {
	answered, offer := p.Contact(from.Name).Answered, p.get(offerNote+from.Name).Offer
	return answered.After(t) && offer != nil && offer.ETag == from.ETag
}

// Contact is zero for a peer that has not been asked yet.
func (p *Notes) Contact(peer string) Contact { return p.get(contactNote + peer).Contact }

// SaveContact also saves a new offer, unless that is nil.
func (p *Notes) SaveContact(ctx context.Context, peer string, contact Contact, offer *Offer) error {
	notes := map[string]note{contactNote + peer: {Contact: contact}}
	if offer != nil {
		notes[exportsNote+peer] = note{Exports: offer.Exports}
		if old := p.get(offerNote + peer).Offer; old == nil || old.ETag != offer.ETag {
			notes[offerNote+peer] = note{Offer: &Offer{ETag: offer.ETag, Apps: offer.Apps}}
		}
	}
	return p.notes.Save(ctx, notes)
}

// Report gives a peer's dependents on the apps that go to it today, and no others.
func (p *Notes) Report(from *Peer) Report {
	r := p.get(reportNote + from.Name).Report
	r.Items = slices.DeleteFunc(slices.Clone(r.Items), func(d Dependent) bool { return !from.Exports(d.App) })
	return r
}

// SaveReport replaces a peer's dependents.
func (p *Notes) SaveReport(ctx context.Context, peer string, items []Dependent) error {
	return p.notes.Save(ctx, map[string]note{reportNote + peer: {Report: Report{time.Now().UTC(), items}}})
}

// Turn is zero while no replica has it.
func (p *Notes) Turn() Turn { return p.get(turnNote).Turn }

// SaveTurn takes the turn, keeps it, or with a zero Turn gives it up.
func (p *Notes) SaveTurn(ctx context.Context, t Turn) error {
	return p.notes.Save(ctx, map[string]note{turnNote: {Turn: t}})
}

// Leftovers names the notes on Peers that have gone, and on imports, keys and exports that have ended.
func (p *Notes) Leftovers(all Set) (names []string) {
	for name := range p.notes.All() {
		_, subject, _ := strings.Cut(name, " ")
		isExported := func(p *Peer) bool { return p.Exports(subject) }
		if name != turnNote && !all.Get(subject).needs(name) && (name != findingNote+subject || all.find(isExported) == nil) {
			names = append(names, name)
		}
	}
	return names
}

// needs reports whether a note on p is still of use. p may be nil.
func (p *Peer) needs(note string) bool {
	switch {
	case p == nil, strings.HasPrefix(note, findingNote):
		return false
	case p.Unreadable, note == reportNote+p.Name:
		return true
	case note == keysNote+p.Name:
		return p.KeysURL() != ""
	}
	return p.Spec.Import != nil
}

// Delete removes some Leftovers.
func (p *Notes) Delete(ctx context.Context, names []string) error {
	return p.notes.Save(ctx, nil, names...)
}
