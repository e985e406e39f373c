package query

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/peers"
)

// reported yields the consumers that peers serve from here, in the order of
// reportedName. With an app's name, it leaves out the others.
func (p Platform) reported(app string) iter.Seq[Dependency] {
	return func(yield func(Dependency) bool) {
		for _, peer := range p.Peers {
			items := slices.DeleteFunc(p.PeerNotes.Report(peer).Items, func(d peers.Dependent) bool { return app != "" && d.App != app })
			for _, d := range merged(items) {
				if !yield(fromPeer(peer.Name, d)) {
					return
				}
			}
		}
	}
}

// fromPeer describes a peer's consumer from here, where its remote app is the local one.
func fromPeer(peer string, d peers.Dependent) Dependency {
	holds := Side(d.Holds)
	switch holds {
	case Local:
		holds = Remote
	case Remote:
		holds = Local
	}
	return Dependency{
		Who: Who{Peer: peer, Namespace: d.Namespace, Consumer: d.Consumer},
		App: d.App, Plan: d.Plan, Bundle: d.Plan == "" && d.Consumer != "", Optional: d.Optional, Side: Local, Holds: holds, Bindings: d.Bindings,
	}
}

func reportedName(d Dependency) string {
	return strings.Join([]string{d.Peer, d.Namespace, d.App, d.Consumer, d.Plan}, " ")
}

// addReported adds peers' consumers to a page, starting at the one whose reportedName is from.Item.
func (p Platform) addReported(app string, from position, add func(position, Dependency) bool) {
	for d := range p.reported(app) {
		if name := reportedName(d); name >= from.Item && !add(position{Item: name}, d) {
			return
		}
	}
}

// PeerDependents lists the consumers that peers have reported, of all apps.
func (p Platform) PeerDependents(_ context.Context, paging Paging) (Page[Dependency], error) {
	return list(paging, func(from position, add func(position, Dependency) bool) error {
		p.addReported("", from, add)
		return nil
	})
}

// marked adds a peer's name, if there is one, to the name of something in its cluster.
func marked(name, peer string) string {
	if peer == "" {
		return name
	}
	return name + "@" + peer
}
