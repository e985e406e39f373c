package query

import (
	"errors"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/peers"
)

// Offline is the snapshot that a broker would make of some manifests, if it had a
// CA. Manifests cannot change the CA's certificates, so any text can stand for them.
func Offline(c *catalog.Catalog, policies filters.Policies, all peers.Set, caPath string) *lifecycle.Snapshot {
	return &lifecycle.Snapshot{Catalog: c, Policies: policies, Peers: all, CA: bindings.CA{Path: caPath, PEM: "(the cluster's CA)"}}
}

// DeclarationOf is what a cluster would have, if d were applied to it.
func DeclarationOf(d *manifest.Dependency) lifecycle.Declaration {
	return lifecycle.Declaration{Namespace: d.Namespace, Name: d.Name, DependencySpec: d.Spec}
}

// CheckDependencies says what a cluster would make of the Dependencies in files.
// If s has no catalog, it reports only what needs none.
func CheckDependencies(s *lifecycle.Snapshot, all []*manifest.Dependency) (found manifest.Findings) {
	names, secrets := map[[2]string]catalog.Origin{}, map[[2]string]catalog.Origin{}
	for _, d := range all {
		if found.Add(d.Findings); len(d.Errors) > 0 {
			continue
		}
		name, secret := [2]string{d.Namespace, d.Name}, [2]string{d.Namespace, d.Spec.SecretName}
		if other, taken := names[name]; taken {
			found.Warnings = append(found.Warnings, d.Problemf("metadata.name", "is also the name of %s; a cluster would keep only one", other))
		} else if other, taken := secrets[secret]; taken {
			out := manifest.OutputOf(d.Spec.SecretName)
			found.Warnings = append(found.Warnings, d.Problemf(out.Field,
				"%s is also the %s of %s, so one of them would be %s; give each its own", out.Name, out.Kind, other, v1.ReasonSecretNotOwned))
		}
		names[name], secrets[secret] = d.Origin, d.Origin
		if s.Catalog != nil {
			found.Add(checkDependency(s, d))
		}
	}
	return found
}

func checkDependency(s *lifecycle.Snapshot, d *manifest.Dependency) (found manifest.Findings) {
	_, _, err := s.Resolve(DeclarationOf(d))
	refusal, refused := errors.AsType[*lifecycle.Error](err)
	if !refused || refusal.Kind == lifecycle.Unavailable { // the unreadable policy has an error of its own
		return found
	}
	problem := func(reason string) catalog.Problems {
		why := refusal.Message
		if refusal.Reason != "" {
			why += " (" + refusal.Reason + ")"
		}
		return catalog.Problems{d.Problemf(strings.TrimSuffix("spec."+refusal.Field, "."), "would be %s in the namespace %s: %s", reason, d.Namespace, why)}
	}
	switch {
	case mayBeImported(s, d, refusal):
		found.Notices = catalog.Problems{d.Problemf("spec", "is not checked, since it needs an app or a plan that may be imported")}
	case refusal.Kind == lifecycle.NotInCatalog:
		found.Warnings = problem(v1.ReasonNotInCatalog)
	case refusal.Kind == lifecycle.MissingDependencies:
		found.Warnings = problem(v1.ReasonWaiting)
	default:
		found.Errors = problem(v1.ReasonInvalid)
	}
	return found
}

// mayBeImported reports whether a refused Dependency might work once the peers' apps are
// imported. An offline snapshot has no imports.
func mayBeImported(s *lifecycle.Snapshot, d *manifest.Dependency, refusal *lifecycle.Error) bool {
	settled := func(app, plan string) bool {
		o := s.Catalog.Offering(d.Namespace, app)
		if o != nil {
			if _, listed := o.Plan(plan); listed || plan == "" || KindOf(o) != LocalApp {
				return true
			}
		}
		return !s.Peers.MayOffer(app)
	}
	switch {
	case refusal.Kind == lifecycle.MissingDependencies:
		return !slices.ContainsFunc(refusal.Missing, func(app string) bool { return settled(app, "") })
	case refusal.Kind != lifecycle.NotInCatalog:
		return false
	case d.Spec.App == catalog.BundleName: // it is listed only where an app is
		for range s.View(d.Namespace, d.Namespace).Plans() {
			return false
		}
		return slices.ContainsFunc(s.Peers, func(p *peers.Peer) bool { return p.Spec.Import != nil })
	}
	return !settled(d.Spec.App, d.Spec.Plan)
}
