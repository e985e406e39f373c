package networkpolicies

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/store"
)

// Awaited says how far the cluster is from having the rules of a record's bindings.
type Awaited struct {
	Unmade bool // a policy is yet to be made, so for now its pods are open
	Shut   bool // a policy lacks a rule
}

// Awaiting compares a record's bindings with the cached NetworkPolicies. Its caller must
// watch Services and NetworkPolicies.
func Awaiting(ctx context.Context, env *controller.Env, s *lifecycle.Rules, r store.Record) (a Awaited, _ error) {
	grants, err := query.Grants(s.Snapshot, asksForIsolation)(r)
	if err != nil {
		return a, err
	}
	for _, g := range grants {
		service, err := env.Service(ctx, g.Service)
		if err != nil {
			return a, err
		}
		if service == nil || len(service.Selector) == 0 {
			continue // no rule will come
		}
		live := &networkingv1.NetworkPolicy{}
		if env.Cache.Get(ctx, keyOf(g.Service), live) != nil {
			a.Unmade = true
		} else if port, found := service.Target(g.Port); found && !render.AllowedBy(live).Admits(g.From, port) {
			a.Shut = true
		}
	}
	return a, nil
}
