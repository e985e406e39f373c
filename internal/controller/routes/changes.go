package routes

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/source"
)

// advance makes s the snapshot that reconciles go by, and queues the apps whose routes may
// differ from the last one's. Every snapshot that a reconcile has used passes through here,
// so an edit that is soon undone is not missed.
func (a *applier) advance(ctx context.Context, s *lifecycle.Rules) {
	last, lastClaims := cmp.Or(a.of, &lifecycle.Rules{Snapshot: &lifecycle.Snapshot{}}), a.claims
	a.of, a.claims, a.services = s, claimsOf(s), servicesOf(s.Outcomes)
	anyBroken := lastClaims.broken != nil || a.claims.broken != nil
	for uid, now := range s.Outcomes {
		if was := last.Outcomes[uid]; MayOwn(now.Kind) && (dependsOnOthers(now, anyBroken) || !sameInputs(last, was, s, now)) {
			a.requeue(a.appsOf(ctx, was, now)...)
		}
	}
	for uid, was := range last.Outcomes {
		if _, stays := s.Outcomes[uid]; !stays && MayOwn(was.Kind) {
			a.requeue(a.appsOf(ctx, was)...)
		}
	}
}

// dependsOnOthers reports whether another app may outrank this one outside the catalog.
func dependsOnOthers(o source.Outcome, anyBroken bool) bool {
	return o.State == source.Nothing || anyBroken && o.App != nil && o.App.Routing != nil && o.App.Scope == catalog.ScopeNamespace
}

// sameInputs compares all that a reconcile reads of one owner from a snapshot.
func sameInputs(last *lifecycle.Rules, was source.Outcome, s *lifecycle.Rules, now source.Outcome) bool {
	switch {
	case was.Meta != now.Meta || was.State != now.State || was.Conflict != now.Conflict || (was.App == nil) != (now.App == nil):
		return false
	case now.App == nil || was.App.Routing == nil && now.App.Routing == nil:
		return true
	case !reflect.DeepEqual(was.App, now.App):
		return false
	}
	isUnreadable := func(p *peers.Peer) bool { return p.Unreadable }
	return !now.App.Routing.EnforceAtGateway || !slices.ContainsFunc(slices.Concat(last.Peers, s.Peers), isUnreadable) &&
		reflect.DeepEqual(last.Peers.Callers(was.App, nil, nil), s.Peers.Callers(now.App, nil, nil))
}

// appsOf names the apps that some versions of an owner declare.
func (a *applier) appsOf(ctx context.Context, versions ...source.Outcome) (apps []client.ObjectKey) {
	for _, o := range versions {
		key := client.ObjectKey{Namespace: o.Namespace, Name: o.Name}
		switch {
		case o.Kind == "": // the owner is new
			continue
		case o.App != nil:
			key.Name = o.App.Name
		case o.Kind == cluster.Service.Kind: // the snapshot doesn't say which app a broken one is
			apps = append(apps, appsWithObjects(ctx, a.Env, o.Namespace)...)
			if service, _ := a.Get(ctx, cluster.Service, key); service != nil {
				key.Name, _ = written(service)
			}
		}
		apps = append(apps, key)
	}
	return apps
}
