package query

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/peers"
)

// A PeerStatus is what goes to and comes from one other cluster.
type PeerStatus struct {
	Name   string `json:"name"`
	Origin string `json:"origin"`
	// Unreadable says that the Peer has errors and no good version.
	Unreadable bool     `json:"unreadable,omitempty"`
	Exported   []string `json:"exported"`
	Issuer     string   `json:"issuer,omitempty"`
	// Reported is when the peer last listed its Dependents on the exported apps.
	Reported   time.Time     `json:"reported,omitzero"`
	Dependents int           `json:"dependents"`
	Import     *ImportStatus `json:"import,omitempty"`
}

// An ImportStatus says whether a peer answers, and which of its apps are imported.
type ImportStatus struct {
	URL     string           `json:"url"`
	Apps    []string         `json:"apps"`
	Refused catalog.Problems `json:"refused"`
	peers.Contact
	// AgeSeconds is the time since the last good answer, if there was one.
	AgeSeconds *int `json:"age_seconds,omitempty"`
}

// PeerStatuses lists the Peers, by name.
func (p Platform) PeerStatuses(_ context.Context, paging Paging) (Page[PeerStatus], error) {
	var all []PeerStatus
	for _, peer := range p.Peers {
		all = append(all, p.PeerStatus(peer))
	}
	return pageOf(all, paging, func(s PeerStatus) string { return s.Name })
}

// PeerStatus describes one Peer.
func (p Platform) PeerStatus(peer *peers.Peer) PeerStatus {
	report := p.PeerNotes.Report(peer)
	consumers := map[[2]string]bool{}
	for _, d := range report.Items {
		consumers[[2]string{d.Namespace, d.Consumer}] = true
	}
	s := PeerStatus{
		Name: peer.Name, Origin: peer.Origin.String(), Unreadable: peer.Unreadable, Exported: append([]string{}, peer.ExportedApps()...),
		Reported: report.At, Dependents: len(consumers),
	}
	if tokens := peer.Spec.Tokens; tokens != nil {
		s.Issuer = tokens.Issuer
	}
	if in := peer.Spec.Import; in != nil {
		s.Import = &ImportStatus{
			URL: in.URL, Apps: append([]string{}, slices.Sorted(maps.Keys(peer.Imported))...),
			Refused: append(catalog.Problems{}, peer.Refused...), Contact: p.PeerNotes.Contact(peer.Name),
		}
		if at := s.Import.Answered; !at.IsZero() {
			s.Import.AgeSeconds = new(max(0, int(time.Since(at).Seconds())))
		}
	}
	return s
}

// An Offer is a peer's last good reply, before its Peer has judged it.
type Offer struct {
	Peer string `json:"peer"`
	peers.Offer
}

// Offers lists them by peer, so that another program can load what the broker does.
func (p Platform) Offers(_ context.Context, paging Paging) (Page[Offer], error) {
	offers := p.PeerNotes.Offers()
	return list(paging, func(from position, add func(position, Offer) bool) error {
		for _, peer := range slices.Sorted(maps.Keys(offers)) {
			if peer >= from.Item && !add(position{Item: peer}, Offer{peer, *offers[peer]}) {
				break
			}
		}
		return nil
	})
}
