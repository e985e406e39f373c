package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/humanize"
)

// maxNamed bounds the names in one message.
const maxNamed = 5

// uncarried says what a consumer would lose if an app that has no remote App yet were
// reached through its gateway. A gateway leads only to the public ports of one deployment.
// If the app has no routing, that could be any of its deployments.
func uncarried(d Dependency, o *catalog.Offering, view filters.View) (lack string, fatal bool) {
	var lost, public []string
	for _, e := range o.Local.Endpoints() {
		if e.Port == 0 || e.Kind == catalog.Gateway {
			continue
		}
		plan, _ := o.Plan(e.Plan)
		if r := o.Local.Routing; e.Kind == catalog.Public && e.Ports.OnHTTP() && (r == nil || r.Deployment == e.Deployment.Name) {
			public = append(public, e.Plan)
		} else if d.uses(e) && (d.named() != nil || view.Decide(plan).Allowed()) {
			lost = append(lost, e.Plan)
		}
	}
	switch {
	case lost != nil && d.named() == nil:
		return "a gateway can't carry its bundle's " + strings.Join(lost, ", "), public == nil
	case lost != nil:
		return "a gateway can't carry the plan " + strings.Join(lost, ", "), true
	case len(public) > 1:
		return "a gateway carries only one of " + humanize.List(public, maxNamed), false
	case d.fixedScheme && o.Local.HasEndpoint(func(e catalog.Endpoint) bool { return d.uses(e) && !e.TLS }):
		return "its keys can't tell it to use TLS; add the placeholder uri, scheme or tls", false
	}
	return "", false
}

// needsToken reports whether the remote app asks a consumer for a token. If there is no
// remote app yet, it assumes so, because a gateway asks for one by default.
func needsToken(d Dependency, o *catalog.Offering) bool {
	if o.Remote == nil {
		return true
	}
	return o.Remote.HasEndpoint(func(e catalog.Endpoint) bool {
		if !d.uses(e) {
			return false
		}
		return e.Authenticated && (d.routes == nil || slices.ContainsFunc(d.routes, func(path string) bool {
			routed, _ := e.Route(path) // a missing route is reported as an obstacle of its own
			return routed.Authenticated
		}))
	})
}

// checkTokens records in each Mover its pods that mount no token, and returns warnings.
func (p Platform) checkTokens(ctx context.Context, o *catalog.Offering, movers []Mover) (warnings []string) {
	audience, lacking, unseen := callers.Audience(o.Name), map[[2]string]bool{}, 0
	var failure error
	for i, m := range movers {
		if m.Bindings == 0 || m.unasked || m.Side == Private || !needsToken(m.Dependency, o) {
			continue
		}
		if m.Who.Dependency == "" || p.Tokenless == nil {
			unseen++
			continue
		}
		pods, err := p.Tokenless(ctx, m.Namespace, m.Who.Dependency, audience)
		if err != nil {
			failure = err
		}
		for _, pod := range pods {
			lacking[[2]string{m.Namespace, pod}] = true
		}
		movers[i].PodsWithoutToken = pods
	}
	if len(lacking) > 0 {
		warnings = append(warnings, fmt.Sprintf("No token for the audience %s is mounted in %s. Add a serviceAccountToken to the volume of the binding, or the other cluster will refuse the calls.",
			audience, humanize.Count(len(lacking), "pod")))
	}
	if failure != nil {
		warnings = append(warnings, fmt.Sprintf("The pods' tokens are not checked: %v.", failure))
	}
	if unseen > 0 && o.Remote == nil { // during a move, the verdict counts them
		warnings = append(warnings, fmt.Sprintf("The broker can't see the pods of %s. Check that they mount a token for the audience %s.", humanize.Count(unseen, "consumer"), audience))
	}
	return warnings
}

// gatewayWarnings warns that a gateway may not keep out the callers that this cluster
// does, if the app has scope Granted or is isolated. Where the exporter says how closed its
// app is, the verdict decides by that.
func (p Platform) gatewayWarnings(o *catalog.Offering) []string {
	if p.Targets[o.Name].Export != nil {
		return nil
	}
	var limits []string
	if peer := p.Peers.Importing(o.Name); o.Local.Scope == catalog.ScopeGranted || peer != nil && peer.Imported[o.Name].Scope == catalog.ScopeGranted {
		limits = append(limits, "has scope Granted")
	}
	if o.Local.Isolate {
		limits = append(limits, "is isolated")
	}
	if limits == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s %s, but its gateway admits this whole cluster unless the other cluster's app has enforceAtGateway, is Granted or isolated too, and has a broker of 0.3.0 or later.",
		o.Name, strings.Join(limits, " and "))}
}

// PodsNote names some of a mover's pods without a token, if it has any.
func (m Mover) PodsNote() string {
	if m.PodsWithoutToken == nil {
		return ""
	}
	return "no token in " + humanize.Plural(len(m.PodsWithoutToken), "pod") + " " + humanize.List(m.PodsWithoutToken, maxNamed)
}
