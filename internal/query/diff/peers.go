package diff

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/peers"
)

// A PeerChange is what changes between this cluster and one other.
type PeerChange struct {
	Peer    string   `json:"peer"`
	Changes []Change `json:"changes"`
}

// LeftOut is a peer whose apps neither side has, because no offer of it is at hand.
type LeftOut struct {
	Peer string   `json:"peer"`
	Apps []string `json:"apps"` // the names, or patterns, that it may offer
}

func comparePeers(from, to Side) (changed []PeerChange, left []LeftOut) {
	var names []string
	for _, p := range slices.Concat(from.snapshot.Peers, to.snapshot.Peers) {
		names = append(names, p.Name)
	}
	for _, name := range union(names) {
		if changes := peerFacts(from.snapshot.Peers.Get(name)).to(peerFacts(to.snapshot.Peers.Get(name))); changes != nil {
			changed = append(changed, PeerChange{name, changes})
		}
		if apps := union(from.unasked(name), to.unasked(name)); len(apps) > 0 {
			left = append(left, LeftOut{name, apps})
		}
	}
	return changed, left
}

// unasked lists the names that a peer may offer, if the side does not know its actual
// offer.
func (s Side) unasked(peer string) []string {
	if p := s.snapshot.Peers.Get(peer); p != nil && p.Spec.Import != nil && s.offers[peer] == nil {
		return p.Spec.Import.Apps
	}
	return nil
}

func peerFacts(p *peers.Peer) facts {
	if p == nil {
		return facts{}
	}
	f, list := facts{"Peer": "present"}, func(all []string) string { return strings.Join(union(all), " ") }
	for _, app := range p.ExportedApps() {
		f["app "+app] = "exported"
	}
	for app := range p.Imported {
		f["app "+app] = strings.TrimPrefix(f["app "+app]+" and imported", " and ")
	}
	if t := p.Spec.Tokens; t != nil {
		f["tokens.issuer"], f["tokens.jwksURI"], f["tokens.namespaces"] = t.Issuer, t.JWKSURI, list(t.Namespaces)
		if t.JWKS != "" {
			f["tokens.jwks"] = fmt.Sprintf("sha256:%.6x", sha256.Sum256([]byte(t.JWKS)))
		}
	}
	if in := p.Spec.Import; in != nil {
		f["import.url"], f["import.apps"], f["import.hostnames"] = in.URL, list(in.Apps), list(in.Hostnames)
		f["import.passwordFile"], f["import.caFile"], f["import.secretName"] = in.PasswordFile, in.CAFile, in.SecretName
		f["import.scope"] = cmp.Or(in.Scope, string(catalog.ScopeCluster))
		f["import.unchecked"] = list(in.Unchecked)
		for app, consumers := range in.Serves {
			f["import.serves."+app] = list(consumers)
		}
	}
	return f
}
