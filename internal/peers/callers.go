package peers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/broadcast"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/names"
)

// Keys are zero for a peer whose keys have not been asked for.
func (p *Notes) Keys(peer string) callers.Keys { return p.get(keysNote + peer).Keys }

// SaveKeys replaces a peer's keys.
func (p *Notes) SaveKeys(ctx context.Context, peer string, keys callers.Keys) error {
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

// Callers are who may call one app through its gateway.
type Callers struct {
	callers.Allowed
	// Learned is to be kept with the rules that are made of them.
	Learned callers.Learned
	// Unsure says that some Peer's callers can't be known yet, so rules that are in force are to stay.
	Unsure bool
}

// Callers goes by the notes, or by what the rules in force have kept if that is newer, as after a
// lost store. With nil Notes, it goes by the Peers alone.
func (s Set) Callers(app *catalog.App, notes *Notes, kept callers.Learned) Callers {
	c := Callers{Learned: callers.Learned{}, Unsure: s.Hides(kept)}
	for _, p := range s.ExportedTo(app) {
		tokens := p.Spec.Tokens
		if tokens == nil {
			continue
		}
		lesson := notes.lesson(p, app, kept[p.digest()])
		c.Learned[p.digest()] = lesson
		issuer := callers.Issuer{Name: tokens.Issuer, Namespaces: []string{callers.Anywhere}}
		if IsNarrow(app) {
			issuer.Namespaces = slices.Concat(tokens.Namespaces, lesson.Namespaces)
		}
		switch {
		case tokens.JWKS != "":
			issuer.Keys = p.inlineKeys()
		case notes == nil:
			issuer.KeysURL = tokens.JWKSURI
		case lesson.Keys.Issuer == tokens.Issuer && lesson.Keys.Set != "":
			issuer.Keys = lesson.Keys.Set
		default:
			c.Unsure = c.Unsure || lesson.Keys.Issuer != tokens.Issuer // the first fetch has yet to end
			continue
		}
		c.Allowed = c.With(issuer)
	}
	return c
}

// Hides reports whether some rules were made for a Peer that is unreadable now.
func (s Set) Hides(kept callers.Learned) bool {
	return slices.ContainsFunc(s, func(p *Peer) bool {
		_, found := kept[p.digest()]
		return p.Unreadable && found
	})
}

// digest stands for p where an app's team can read it.
func (p *Peer) digest() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(p.Name))) }

// lesson takes each part from the notes, unless kept has it from between their time and this
// broker's start. So once a peer has been heard from, no edit to an object counts.
func (p *Notes) lesson(of *Peer, app *catalog.App, kept callers.Lesson) (l callers.Lesson) {
	if p == nil {
		return l
	}
	isNewer := func(kept, noted time.Time) bool { return kept.After(noted) && kept.Before(p.opened) }
	if l.Keys = p.Keys(of.Name); kept.Keys.URL == of.KeysURL() && isNewer(kept.Keys.Fetched, l.Keys.Fetched) {
		l.Keys = kept.Keys
	}
	if IsNarrow(app) {
		a := p.admission(of.Name)
		if l.Namespaces, l.Reported = a.byApp[app.Name], a.at; isNewer(kept.Reported, a.at) {
			l.Namespaces, l.Reported = slices.DeleteFunc(slices.Clone(kept.Namespaces), func(name string) bool { return !names.IsLabel(name) }), kept.Reported
		}
	}
	return l
}

// An admission is what one report says of who may call.
type admission struct {
	at    time.Time
	byApp map[string][]string // the sorted namespaces that use each app, and that the peer's catalog allows to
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
		keys callers.Keys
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
					if was.keys != is.keys || was.at.Before(p.opened) || !slices.Equal(was.byApp[name], is.byApp[name]) {
						tell(app)
					}
				}
			}
			last = next
		}
	}()
}
