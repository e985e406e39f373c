package query

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/store"
)

// Isolation is who may reach an app, if only its dependents are to.
type Isolation struct {
	Policies []isolation.Policy `json:"policies"`
	Warnings []string           `json:"warnings"`
}

// ErrUnknownGrants refuses to give policies that might cut off a consumer.
var ErrUnknownGrants = errors.New("some consumers' catalogs are not known")

// Isolation works out the policies of an app in this cluster, whether or not it asks for them.
func (p Platform) Isolation(ctx context.Context, app *catalog.App) (Isolation, error) {
	answer, grants := Isolation{[]isolation.Policy{}, []string{}}, map[isolation.Grant]bool{}
	apps := p.sharingWith(app)
	grantsOf := Grants(p.Snapshot, func(other *catalog.App) bool { return slices.Contains(apps, other) })
	for r, err := range store.Scan(ctx, p.Store, store.Position{}) {
		if err != nil {
			return answer, err
		}
		found, err := grantsOf(r)
		if err != nil {
			return answer, fmt.Errorf("%w: %w", ErrUnknownGrants, err)
		}
		for _, g := range found {
			grants[g] = true
		}
	}
	for _, ref := range isolation.Services(app) {
		var service *isolation.Service
		if p.Network.Service != nil { // a broker that is embedded knows none
			var err error
			if service, err = p.Network.Service(ctx, ref); err != nil {
				return answer, err
			}
		}
		own := slices.DeleteFunc(slices.Collect(maps.Keys(grants)), func(g isolation.Grant) bool { return g.Service != ref })
		policy, fault := p.Network.Policy(ref, service, apps, own)
		if fault != nil {
			answer.Warnings = append(answer.Warnings, fault.Message)
		}
		if policy.Selector != nil {
			answer.Policies = append(answer.Policies, policy)
		}
	}
	if p.HardCoded != nil {
		pods, err := p.HardCoded(ctx, app)
		if err != nil {
			answer.Warnings = append(answer.Warnings, "pods that have its address written in are not known: "+err.Error())
		} else if warning := p.Network.Unruled(app, pods); warning != "" {
			answer.Warnings = append(answer.Warnings, warning)
		}
	}
	if SideOf(app) == Private { // only its own namespace has it
		return answer, nil
	}
	unbound, err := p.unbound(ctx, app.Name)
	for _, u := range unbound {
		if u.Side != Private && u.Namespace != app.Namespace && !slices.Contains(p.Network.AlwaysAllow, u.Namespace) {
			answer.Warnings = append(answer.Warnings, fmt.Sprintf("%s declares that it depends on %s, and has not bound it, so it has no rule of its own", u.id(), app.Name))
		}
	}
	return answer, err
}

// sharingWith lists an app, and the isolated ones that share a Service with it. A
// Service has one policy, which must let in the dependents of them all.
func (p Platform) sharingWith(app *catalog.App) []*catalog.App {
	apps, services := []*catalog.App{app}, isolation.Services(app)
	isShared := func(ref isolation.Ref) bool { return slices.Contains(services, ref) }
	for _, o := range p.Catalog.Offerings() {
		if other := o.Local; other != nil && other != app && other.Isolate && slices.ContainsFunc(isolation.Services(other), isShared) {
			apps = append(apps, other)
		}
	}
	return apps
}
