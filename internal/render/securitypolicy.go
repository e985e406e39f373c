package render

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/callers"
)

// maxProviders is the most that the SecurityPolicy CRD takes.
const maxProviders = 16

// A SecurityPolicy is the little that we set of Envoy Gateway's kind. What could open
// it is always written, so that an apply undoes an edit.
type SecurityPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		TargetRefs []gatewayv1.LocalPolicyTargetReference `json:"targetRefs"`
		JWT        struct {
			Optional  bool          `json:"optional"`
			Providers []jwtProvider `json:"providers"`
		} `json:"jwt,omitzero"`
		Authorization Authorization `json:"authorization"`
	} `json:"spec"`
}

type jwtProvider struct {
	Name       string   `json:"name"`
	Issuer     string   `json:"issuer"`
	Audiences  []string `json:"audiences"`
	RemoteJWKS struct {
		URI string `json:"uri"`
	} `json:"remoteJWKS,omitzero"`
	LocalJWKS struct {
		Type   string `json:"type"`
		Inline string `json:"inline"`
	} `json:"localJWKS,omitzero"`
	// Without ExtractFrom, Envoy also takes a token from the query, where logs keep it.
	ExtractFrom struct {
		Headers []tokenHeader `json:"headers"`
	} `json:"extractFrom"`
	ClaimToHeaders []claimToHeader `json:"claimToHeaders"`
}

type tokenHeader struct {
	Name        string `json:"name"`
	ValuePrefix string `json:"valuePrefix"`
}

type claimToHeader struct {
	Claim  string `json:"claim"`
	Header string `json:"header"`
}

// tokenPolicy makes the policy that lets only the allowed callers through app's route.
func tokenPolicy(app *catalog.App, allowed callers.Allowed) (*SecurityPolicy, error) {
	if len(allowed) > maxProviders {
		return nil, refusef(app, "its Peers have %d issuers, and a SecurityPolicy takes at most %d; export it to fewer Peers with tokens", len(allowed), maxProviders)
	}
	p := &SecurityPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: envoyAPIVersion, Kind: "SecurityPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: app.Name + TokensSuffix, Namespace: app.Namespace},
	}
	p.Spec.TargetRefs, p.Spec.Authorization = []gatewayv1.LocalPolicyTargetReference{routeTarget(app.Name + RouteSuffix)}, authorize(allowed)
	for i, issuer := range allowed {
		provider := jwtProvider{
			Name: providerName(i), Issuer: issuer.Name, Audiences: []string{callers.Audience(app.Name)},
			ClaimToHeaders: []claimToHeader{{"iss", callers.IssuerHeader}, {"sub", callers.SubjectHeader}},
		}
		provider.ExtractFrom.Headers = []tokenHeader{{"Authorization", "Bearer "}}
		if provider.RemoteJWKS.URI = issuer.KeysURL; issuer.Keys != "" {
			provider.LocalJWKS.Type, provider.LocalJWKS.Inline = "Inline", issuer.Keys
		}
		p.Spec.JWT.Providers = append(p.Spec.JWT.Providers, provider)
	}
	return p, nil
}

func providerName(index int) string { return fmt.Sprint("issuer-", index+1) }

func policyWarnings(app *catalog.App, allowed callers.Allowed) (all []string) {
	if len(allowed) == 0 {
		return []string{fmt.Sprintf("%s is exported to no Peer that has spec.tokens, so %s lets nobody in", app.Name, app.Name+TokensSuffix)}
	}
	for i, issuer := range allowed {
		if issuer.KeysURL != "" {
			all = append(all, fmt.Sprintf("Envoy fetches %s without checking that the certificate is for that host; give the keys as tokens.jwks, or let serve --apply-routes fetch them", issuer.KeysURL))
		}
		if slices.ContainsFunc(allowed[:i], func(other callers.Issuer) bool { return other.Name == issuer.Name }) {
			all = append(all, fmt.Sprintf("two Peers have the issuer %s; the gateway tells them apart by their keys, but %s gets the same %s from both", issuer.Name, app.Name, callers.IssuerHeader))
		}
	}
	if !allowed.Everybody() {
		all = append(all, fmt.Sprintf("%s is Granted or isolated, so %s admits only the Peers' tokens.namespaces; serve --apply-routes adds the namespaces that the peers report", app.Name, app.Name+TokensSuffix))
	}
	return all
}
