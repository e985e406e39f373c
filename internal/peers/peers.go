// Package peers says what this cluster has to do with others: which apps go to each
// (export.go), who may call them (callers.go), what two brokers send each other (offer.go, health.go, dependents.go), and what
// the store keeps of that (notes.go). Package importer does the asking, and package
// source makes remote apps of the answers.
package peers

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/names"
)

// A Peer is another cluster, as one load found it.
type Peer struct {
	Name   string
	Origin catalog.Origin
	Spec   v1.PeerSpec
	Export []filters.Entry
	// Unreadable stands in for one that has errors and no good version. Its Spec is empty.
	Unreadable bool

	// LeftOut says that a command made the load, and asked no broker for the peer's apps.
	LeftOut bool
	// ETag is that of the reply that was loaded, or "" if the store has none.
	ETag string
	// Imported are its apps in the catalog, by name. Each has the scope that it would
	// have alone, where the catalog gives it that of a local app.
	Imported map[string]*catalog.App
	// HeldBack names those of which an earlier version is in service.
	HeldBack map[string]bool
	// Refused says which of the apps that it offers are held back or ignored, and why.
	Refused catalog.Problems

	exported   map[string]*catalog.App
	items      func() []json.RawMessage
	reply      *atomic.Pointer[Reply]
	inlineKeys func() string // of tokens.jwks
}

// Exports reports whether the shared app of a name goes to p.
func (p *Peer) Exports(app string) bool { return p.exported[app] != nil }

// MayOffer reports whether p may bring an app of a name here.
func (p *Peer) MayOffer(app string) bool {
	return p.Spec.Import != nil && names.MatchAny(p.Spec.Import.Apps, app)
}

// MayUse reports whether p's apps may be at a host.
func (p *Peer) MayUse(host string) bool {
	return slices.ContainsFunc(p.Spec.Import.Hostnames, func(pattern string) bool { return names.Match(names.Host(pattern), names.Host(host)) })
}

// A Set is all the Peers, in the order of their names. It never changes.
type Set []*Peer

// NewSet works out what each peer gets of a catalog. It warns of each entry of an
// export that gives nothing.
func NewSet(c *catalog.Catalog, all []*Peer) (_ Set, warnings catalog.Problems) {
	slices.SortFunc(all, func(a, b *Peer) int { return cmp.Compare(a.Name, b.Name) })
	for _, p := range all {
		warnings = append(warnings, p.chooseExports(c)...)
		p.inlineKeys = sync.OnceValue(func() string {
			keys, _ := callers.PublicKeys([]byte(p.Spec.Tokens.JWKS)) // the reader has checked them
			return keys
		})
	}
	return all, warnings
}

// Get returns nil for a name that no Peer has.
func (s Set) Get(name string) *Peer {
	return s.find(func(p *Peer) bool { return p.Name == name })
}

// Importing returns the Peer from which the remote app of a name comes, or nil.
func (s Set) Importing(app string) *Peer {
	return s.find(func(p *Peer) bool { return p.Imported[app] != nil })
}

// Moving returns a Peer whose serves names some consumer of an app, whether or not the app is imported, or nil.
func (s Set) Moving(app string) *Peer {
	return s.find(func(p *Peer) bool { return len(p.serves(app)) > 0 })
}

// Serving is Moving for one consumer.
func (s Set) Serving(app string, who catalog.Consumer) *Peer {
	return s.find(func(p *Peer) bool { return who.In(p.serves(app)) })
}

func (p *Peer) serves(app string) []string {
	if p.Spec.Import == nil || p.LeftOut {
		return nil
	}
	return p.Spec.Import.Serves[app]
}

// MayOffer reports whether some peer may bring an app of a name here.
func (s Set) MayOffer(app string) bool {
	return s.find(func(p *Peer) bool { return p.MayOffer(app) }) != nil
}

// Offering returns a Peer that may bring an app here at a host, or nil.
func (s Set) Offering(app, host string) *Peer {
	return s.find(func(p *Peer) bool { return p.MayOffer(app) && p.MayUse(host) })
}

func (s Set) find(match func(*Peer) bool) *Peer {
	if i := slices.IndexFunc(s, match); i >= 0 {
		return s[i]
	}
	return nil
}

// ExportedTo lists the peers that get an app. A private copy goes to none.
func (s Set) ExportedTo(app *catalog.App) (to Set) {
	for _, p := range s {
		if p.Exports(app.Name) && app.Remote == nil && app.Scope != catalog.ScopeNamespace {
			to = append(to, p)
		}
	}
	return to
}
