package source

import (
	"cmp"
	"path"
	"strings"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/names"
)

// Meta identifies an object on an API server.
type Meta struct {
	Kind, Namespace, Name, UID string
	Generation                 int64
	Created                    time.Time
}

// An Object is one version of a manifest from an API server. Each is held back
// alone when it has an error.
type Object struct {
	Meta
	*version
	// Partial says that its text is incomplete, because its namespace is over its share of the cache.
	Partial bool
	title   string // Meta's String, by which every load sorts
}

// NewObject takes an object's JSON. A Service must have manifest.AppLabel.
func NewObject(meta Meta, json string) *Object {
	return &Object{Meta: meta, version: &version{Object: json, Place: meta.place()}, title: meta.String()}
}

func (m Meta) origin() catalog.Origin {
	return catalog.Origin{File: m.place(), Object: m.Kind + " " + m.Name}
}

func (m Meta) place() string {
	if m.Namespace == "" {
		return "cluster"
	}
	return "namespace " + m.Namespace
}

func (m Meta) String() string { return m.Kind + " " + path.Join(m.Namespace, m.Name) }

func byAge(a, b *Object) int {
	if order := a.Created.Compare(b.Created); order != 0 {
		return order
	}
	return strings.Compare(a.title, b.title)
}

// clusterPolicies gives a policy with no good version a stand-in, which refuses the namespaces
// that it may cover. Leaving it out would show them apps that it was meant to hide.
func (l *load) clusterPolicies(objects []*Object) (policies []filters.Policy) {
	for _, o := range objects {
		if o.Kind != manifest.PolicyKind {
			continue
		}
		standIn := filters.Policy{Name: o.Name, Unreadable: true}
		for _, p := range o.set().Policies {
			standIn = p.StandIn()
			l.Warnings = append(l.Warnings, p.Warnings...)
		}
		if good := l.inService(o); good != nil {
			policies = append(policies, good.Policies[0].Spec)
		} else {
			policies = append(policies, standIn)
		}
	}
	return policies
}

// clusterEnvironment serves the oldest ClowdEnvironment that fits, unless the
// files have one. Creating a second one must not change every app's ports.
func (l *load) clusterEnvironment(objects []*Object) {
	var served *catalog.Origin
	if l.env.Settings().Declared {
		served = &l.env.Origin
	}
	for _, o := range objects {
		origin := o.origin()
		switch {
		case o.Kind != manifest.EnvironmentKind:
		case l.options.Environment != "" && o.Name != l.options.Environment, served != nil && o.Name == l.env.Name:
			l.record(o, Skipped, nil)
		case served != nil:
			l.record(o, Nothing, catalog.Problems{{
				Origin: origin, Field: "metadata.name",
				Message: "a broker serves one environment, and this one serves " + served.String() + "; choose with --environment (in the chart's value extraArgs)",
			}})
		default:
			served = &origin
			chosen := cmp.Or(l.inService(o), &manifest.Set{})
			var found manifest.Findings
			l.env, found = chosen.Environment(o.Name)
			l.env.Unreadable = chosen.Environments == nil
			l.Add(found)
		}
	}
}

func (l *load) clusterUnits(objects []*Object) (units []*unit) {
	published, quotas := make(map[string]bool, len(l.operators.apps)+len(objects)), map[string]*quota{}
	for _, app := range l.operators.apps {
		published[app.Name] = published[app.Name] || app.Scope != catalog.ScopeNamespace
	}
	for _, o := range objects {
		if o.Kind == manifest.PolicyKind || o.Kind == manifest.EnvironmentKind || o.Kind == manifest.PeerKind {
			continue
		}
		u := &unit{id: o.UID, key: o.title, object: o, version: o.version, namespace: o.Namespace}
		u.publishesAll = names.MatchAny(l.options.Publishers, o.Namespace)
		if !u.publishesAll && o.Namespace != l.options.Namespace && quotas[o.Namespace] == nil {
			quotas[o.Namespace] = &quota{}
		}
		if u.quota = quotas[o.Namespace]; u.quota.admit(u) {
			u.apps, u.Findings = o.set().Apps, o.set().Findings
		}
		if name, local := u.declares(); u.publishesAll && local {
			published[name] = true
		}
		units = append(units, u)
	}
	// The broker's namespace may declare the remote app of any published name, even if it is no publisher.
	for _, u := range units {
		if name, local := u.declares(); u.namespace == l.options.Namespace && !local && published[name] {
			u.publishesAll = true
		}
	}
	return units
}

// declares gives the name of the app in a unit that is one object.
func (u *unit) declares() (name string, local bool) {
	if len(u.apps) == 0 {
		return "", false
	}
	return u.apps[0].Declared.Name, u.apps[0].Declared.Remote == nil
}
