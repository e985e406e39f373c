package source

import (
	"cmp"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/peers"
)

// offers are the peers' last good replies, by name. They are nil in a command that asks no broker.
type offers map[string]offer

type offer struct {
	etag string
	apps map[string]*version
}

func (l *load) addPeer(p *manifest.Peer) {
	l.peers = append(l.peers, &peers.Peer{Name: p.Name, Origin: p.Origin, Spec: p.Spec, Export: p.Export, Imported: map[string]*catalog.App{}, HeldBack: map[string]bool{}})
	l.declaredPeers[p.Origin] = p
}

// addPeers takes those in the files, and then the cluster's.
func (l *load) addPeers(inFiles []*manifest.Peer, objects []*Object) {
	taken := map[string]catalog.Origin{}
	for _, p := range inFiles {
		l.Add(p.Findings)
		if other, repeated := taken[p.Name]; repeated && p.Name != "" {
			l.Errors = append(l.Errors, p.Problemf("metadata.name", "is already taken by %s; one Peer says all about one cluster, so join the two", other))
		} else if taken[p.Name] = p.Origin; p.Errors == nil {
			l.addPeer(p)
		}
	}
	for _, o := range objects {
		if o.Kind != manifest.PeerKind {
			continue
		}
		if other, repeated := taken[o.Name]; repeated {
			l.record(o, Nothing, catalog.Problems{{Origin: o.origin(), Field: "metadata.name", Message: "is already taken by " + other.String()}})
		} else if good := l.inService(o); good != nil {
			l.addPeer(good.Peers[0])
		} else {
			l.peers = append(l.peers, &peers.Peer{Name: o.Name, Origin: o.origin(), Unreadable: true})
		}
	}
	slices.SortFunc(l.peers, func(a, b *peers.Peer) int { return cmp.Compare(a.Name, b.Name) })
}

// importUnits makes a unit of each offered app that spec.import.apps allows. An import
// lives in a namespace named after its Peer, so that a peer can't pick one of ours.
func (l *load) importUnits(all offers) (units []*unit) {
	for _, p := range l.peers {
		in := p.Spec.Import
		if in == nil {
			continue
		}
		p.ETag, p.LeftOut = all[p.Name].etag, all == nil
		if p.LeftOut {
			l.Notices = append(l.Notices, l.declaredPeers[p.Origin].Problemf("spec.import",
				"left out: the apps that this peer offers (%s), since only a running broker asks it", humanize.List(in.Apps, maxListed)))
		}
		var ignored []string
		for _, name := range slices.Sorted(maps.Keys(all[p.Name].apps)) {
			if !p.MayOffer(name) {
				ignored = append(ignored, name)
				continue
			}
			v, id := all[p.Name].apps[name], "Import "+p.Name+"/"+name
			units = append(units, &unit{
				id: id, key: id, peer: p, version: v, apps: v.set().Apps, Findings: v.set().Findings,
				namespace: p.Name, publishesAll: true, granted: catalog.Scope(in.Scope) == catalog.ScopeGranted,
			})
		}
		if ignored != nil {
			p.Refused = append(p.Refused, l.declaredPeers[p.Origin].Problemf("spec.import.apps", "the peer also offers %s, which this list ignores", humanize.List(ignored, maxListed)))
			l.Warnings = append(l.Warnings, p.Refused...)
		}
	}
	return units
}

// admitImport checks an imported app against its Peer's current spec, and copies
// spec.import.serves into the app.
func (u *unit) admitImport(app *catalog.App) (problems catalog.Problems) {
	in := u.peer.Spec.Import
	app.Remote = &catalog.Remote{Cluster: u.peer.Name, Serves: in.Serves[app.Name], Unchecked: slices.Contains(in.Unchecked, app.Name)}
	if app.Scope == catalog.ScopeNamespace {
		problems.Addf(app.Origin, "spec.scope", "is Namespace, which no peer may offer")
	}
	if app.Routing == nil {
		problems.Addf(app.Origin, "", "%v", peers.ErrNoAddress)
		return problems
	}
	hosts := []string{app.Routing.Hostname}
	for _, d := range app.Deployments {
		hosts = append(hosts, d.Hostname)
	}
	for _, host := range hosts {
		if host != "" && !u.peer.MayUse(host) {
			problems.Addf(app.Origin, "", "the hostname %s is not among spec.import.hostnames of %s", host, u.peer.Origin)
			break
		}
	}
	return problems
}

// pairImports gives each import the app of its name that also runs here, and that app's scope.
func pairImports(byRank []entry) {
	local := map[string]*catalog.App{}
	for i, e := range byRank {
		switch ours := local[e.app.Name]; {
		case ours != nil && e.imported():
			byRank[i].app, byRank[i].local = new(*e.app), ours
			byRank[i].app.Scope = ours.Scope
		case ours == nil && e.app.Remote == nil && !e.private():
			local[e.app.Name] = e.app
		}
	}
}

// strangePlans finds each import with a plan that the app which also runs here lacks.
// No consumer could move to that plan, and with a second plan on offer, a consumer
// that names none would no longer have a default.
func strangePlans(entries []entry) (problems catalog.Problems) {
	for _, e := range entries {
		if e.local == nil {
			continue
		}
		for _, theirs := range e.app.Endpoints() {
			if _, found := e.local.Endpoint(theirs.Plan); !found && theirs.Kind != catalog.Gateway {
				problems.Addf(e.app.Origin, "", "has the plan %s, which %s lacks; give the deployment one name in both clusters", theirs.Plan, e.local.Origin)
				break
			}
		}
	}
	return problems
}

// concludePeers says what became of each peer's apps, and what it gets of ours.
func (l *load) concludePeers(c *catalog.Catalog, units []*unit, asked bool) {
	for _, u := range units {
		if u.peer == nil {
			continue
		}
		u.peer.Refused = append(u.peer.Refused, u.why...)
		for _, app := range u.offer.apps {
			if served := inCatalog(c, &app); served != nil {
				u.peer.Imported[app.Name], u.peer.HeldBack[app.Name] = new(*served), u.held()
				u.peer.Imported[app.Name].Scope = cmp.Or(app.Scope, catalog.ScopeCluster)
				if served.HasEndpoint(func(e catalog.Endpoint) bool { return e.Authenticated && !e.TLS }) {
					l.Warnings.Addf(app.Origin, "", "asks for a token over plain http, where others can read it; give it TLS in the other cluster")
				}
			}
		}
	}
	for _, p := range l.peers {
		if p.Spec.Import != nil {
			l.warnOfIdleServes(c, p, asked)
		}
	}
	set, warnings := peers.NewSet(c, l.peers)
	for _, w := range warnings {
		l.Warnings = append(l.Warnings, l.declaredPeers[w.Origin].Locate(w))
	}
	l.result.Peers = set
}

func (l *load) warnOfIdleServes(c *catalog.Catalog, p *peers.Peer, asked bool) {
	for _, app := range slices.Sorted(maps.Keys(p.Spec.Import.Serves)) {
		field := "spec.import.serves[" + app + "]"
		switch o := c.Offering("", app); {
		case o == nil || o.Local == nil:
			l.Notices = append(l.Notices, l.declaredPeers[p.Origin].Problemf(field, "has no effect: no such app runs here, so the imported one serves everybody"))
		case asked && p.Imported[app] == nil && len(p.Spec.Import.Serves[app]) > 0:
			l.Warnings = append(l.Warnings, l.declaredPeers[p.Origin].Problemf(field, "waits: the app is not imported from this peer. Each consumer that this names keeps what it has, and a new one gets nothing"))
		}
	}
}
