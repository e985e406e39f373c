package peers

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/serving"
)

// A Finding is what the leader has seen of an exported app. Its JSON is part of the store's format.
type Finding struct {
	serving.Health
	// Admits has the namespaces that the gateway lets in, by Peer. It is nil where the broker can't tell.
	Admits map[string][]string `json:"admits,omitempty"`
}

// Finding is zero for an app that no leader has looked at.
func (p *Notes) Finding(app string) Finding { return p.get(findingNote + app).Finding }

// SaveFinding writes nothing if the store has that already.
func (p *Notes) SaveFinding(ctx context.Context, app string, f Finding) error {
	if reflect.DeepEqual(p.Finding(app), f) {
		return nil
	}
	return p.notes.Save(ctx, map[string]note{findingNote + app: {Finding: f}})
}

// Admitted picks a peer's namespaces from all who may call an app.
func (p *Notes) Admitted(of *Peer, allowed callers.Allowed) []string {
	tokens, keys := cmp.Or(of.Spec.Tokens, &v1.Tokens{}), p.Keys(of.Name).Set
	if tokens.JWKS != "" {
		keys = of.inlineKeys()
	}
	for _, issuer := range allowed {
		if issuer.Name == tokens.Issuer && (issuer.Keys == keys || keys == "") { // after a lost store, only the rules have the keys
			return append([]string{}, issuer.Namespaces...)
		}
	}
	return []string{}
}

// exportsTo says how each app is that goes to a peer. judged says that a controller leaves Findings.
func (p *Notes) exportsTo(to *Peer, judged bool) map[string]serving.Export {
	all := map[string]serving.Export{}
	for name, app := range to.exported {
		e := serving.Export{Enforced: app.Routing.EnforceAtGateway, Narrow: IsNarrow(app)}
		switch f := p.Finding(name); {
		case !judged:
			e.Health = serving.Unknown(serving.Unseen, "its broker does not watch a cluster")
		case f.Status == "":
			e.Health = serving.Unknown(serving.Pending, "its broker has not looked at it yet")
		default:
			if e.Health = f.Health; f.Admits != nil {
				e.Admits = append([]string{}, f.Admits[to.Name]...)
			}
		}
		all[name] = e
	}
	return all
}

// Exports is the part of a peer's good reply that says how its apps are. It is a note of its
// own, so that a change of health loads no manifest. Its JSON is part of the store's format.
type Exports struct {
	// ETag is that of the whole reply.
	ETag string                    `json:"etag"`
	Apps map[string]serving.Export `json:"apps,omitempty"`
}

// Exports are zero for a peer that has not answered.
func (p *Notes) Exports(peer string) Exports { return p.get(exportsNote + peer).Exports }

// Export returns what the exporter of an imported app says of it, or nil.
func (p *Notes) Export(all Set, app string) *serving.Export {
	if from := all.Importing(app); from != nil {
		if e, found := p.Exports(from.Name).Apps[app]; found {
			if p.isSilent(from.Name) && !e.IsDown() {
				e.Health = serving.Unknown(serving.Pending, "its broker has not answered for over a minute")
			}
			return &e
		}
	}
	return nil
}

// isSilent reports whether a peer's last word is too old to go by.
func (p *Notes) isSilent(peer string) bool {
	since := p.Contact(peer).Failing
	return !since.IsZero() && time.Since(since) > time.Minute
}

// WatchExports calls tell with each Peer that has given another reply, or has fallen silent, until ctx ends.
func (p *Notes) WatchExports(ctx context.Context, current func() Set, tell func(*Peer)) {
	changed, last := broadcast.NewSignal(), map[string]string{}
	p.Changed().Wake(ctx, changed)
	go func() {
		for changed.Wait(ctx, 0) {
			next := map[string]string{}
			for _, peer := range current() {
				if next[peer.Name] = fmt.Sprint(p.Exports(peer.Name).ETag, p.isSilent(peer.Name)); next[peer.Name] != last[peer.Name] {
					tell(peer)
				}
			}
			last = next
		}
	}()
}
