package peers

import (
	"context"
	"slices"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/callers"
)

// learningTime is how long a broker that has just started may lack what its store has lost.
// By then each peer has been asked for its keys, and has sent its report again.
const learningTime = 30 * time.Second

// Keys are an issuer's last good ones, from its jwksURI. Their JSON is part of the store's format.
type Keys struct {
	Issuer string `json:"issuer"`
	URL    string `json:"url"`
	Set    string `json:"set,omitempty"`
}

// Keys are zero for a peer whose keys have not been asked for.
func (p *Notes) Keys(peer string) Keys { return p.get(keysNote + peer).Keys }

// SaveKeys replaces a peer's keys.
func (p *Notes) SaveKeys(ctx context.Context, peer string, keys Keys) error {
	return p.notes.Save(ctx, map[string]note{keysNote + peer: {Keys: keys}})
}

// KeysURL is where the keys of p's issuer must be fetched, or "".
func (p *Peer) KeysURL() string {
	if p.Spec.Tokens == nil {
		return ""
	}
	return p.Spec.Tokens.JWKSURI
}

// IsNarrow reports whether an app takes calls only from the namespaces that depend on it.
func IsNarrow(app *catalog.App) bool { return app.Scope == catalog.ScopeGranted || app.Isolate }

// Callers says who may call an app through its gateway. With nil Notes, it goes by the Peers
// alone. It is not sure while the notes may lack something only because the store was lost;
// rules that are already in the cluster are then the better ones.
func (s Set) Callers(app *catalog.App, notes *Notes) (allowed callers.Allowed, sure bool) {
	lacks := false
	for _, p := range s.ExportedTo(app) {
		tokens := p.Spec.Tokens
		if tokens == nil {
			continue
		}
		issuer := callers.Issuer{Name: tokens.Issuer, Namespaces: []string{callers.Anywhere}}
		if IsNarrow(app) {
			reported, found := notes.admitted(p.Name, app.Name)
			issuer.Namespaces, lacks = slices.Concat(tokens.Namespaces, reported), lacks || !found && tokens.Namespaces == nil
		}
		switch keys := notes.Keys(p.Name); {
		case tokens.JWKS != "":
			issuer.Keys = p.inlineKeys()
		case notes == nil:
			issuer.KeysURL = tokens.JWKSURI
		case keys.Issuer == tokens.Issuer && keys.Set != "":
			issuer.Keys = keys.Set
		default:
			lacks = true
			continue
		}
		allowed = allowed.With(issuer)
	}
	return allowed, notes == nil || !lacks || time.Since(notes.opened) > learningTime
}

// An admission is what one report says of who may call.
type admission struct {
	at    time.Time
	byApp map[string][]string // sorted namespaces
}

// admitted lists the namespaces of a peer that use an app, and that its catalog allows to.
func (p *Notes) admitted(peer, app string) (namespaces []string, reported bool) {
	if p == nil {
		return nil, false
	}
	a := p.admission(peer)
	return a.byApp[app], !a.at.IsZero()
}

// admission reads each report once, however many apps are asked about.
func (p *Notes) admission(peer string) admission {
	p.mu.Lock()
	defer p.mu.Unlock()
	report := p.get(reportNote + peer).Report
	if known := p.admissions[peer]; known.at.Equal(report.At) {
		return known
	}
	a := admission{report.At, map[string][]string{}}
	for _, d := range report.Items {
		if d.Namespace != "" && d.Bindings > 0 && !d.Denied {
			a.byApp[d.App] = append(a.byApp[d.App], d.Namespace)
		}
	}
	for app, namespaces := range a.byApp {
		slices.Sort(namespaces)
		a.byApp[app] = slices.Compact(namespaces)
	}
	p.admissions[peer] = a
	return a
}

// WatchCallers calls tell with the exported apps whose callers a new report or new keys
// have changed, until ctx ends. current gives the Peers in service.
func (p *Notes) WatchCallers(ctx context.Context, current func() Set, tell func(*catalog.App)) {
	type seen struct {
		admission
		keys Keys
	}
	changed, last := broadcast.NewSignal(), map[string]seen{}
	p.Changed().Wake(ctx, changed)
	go func() {
		for changed.Wait(ctx, 0) {
			next := map[string]seen{}
			for _, peer := range current() {
				was, is := last[peer.Name], seen{p.admission(peer.Name), p.Keys(peer.Name)}
				if next[peer.Name] = is; was.keys == is.keys && was.at.Equal(is.at) {
					continue
				}
				for name, app := range peer.exported {
					if was.keys != is.keys || was.at.IsZero() || !slices.Equal(was.byApp[name], is.byApp[name]) {
						tell(app)
					}
				}
			}
			last = next
		}
	}()
}
