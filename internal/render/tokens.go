package render

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// Audience is that of the tokens which an app's callers send.
func Audience(app string) string { return v1.Group + "/apps/" + app }

// An Issuer signs the tokens of a Peer's pods.
type Issuer struct {
	Peer string
	v1.Tokens
}

// The headers in which the gateway tells an app whose token it has checked.
const (
	issuerHeader  = "X-Depbroker-Issuer"
	subjectHeader = "X-Depbroker-Subject"
)

// maxProviders is the most that the SecurityPolicy CRD takes.
const maxProviders = 16

// A SecurityPolicy is the little that we set of Envoy Gateway's kind.
type SecurityPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		TargetRefs []gatewayv1.LocalPolicyTargetReference `json:"targetRefs"`
		JWT        struct {
			Optional  bool          `json:"optional"` // always written, so that an apply undoes an edit
			Providers []jwtProvider `json:"providers"`
		} `json:"jwt,omitzero"`
		Authorization struct {
			DefaultAction string `json:"defaultAction"`
		} `json:"authorization,omitzero"`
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
	ClaimToHeaders []claimToHeader `json:"claimToHeaders"`
}

type claimToHeader struct {
	Claim  string `json:"claim"`
	Header string `json:"header"`
}

// tokenPolicy makes the policy that lets only the issuers' tokens through app's
// route. The app's team can read it, so neither it nor its error names a Peer.
func tokenPolicy(app *catalog.App, issuers []Issuer) (*SecurityPolicy, error) {
	p := &SecurityPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: envoyAPIVersion, Kind: "SecurityPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: app.Name + TokensSuffix, Namespace: app.Namespace},
	}
	p.Spec.TargetRefs = []gatewayv1.LocalPolicyTargetReference{routeTarget(app.Name + RouteSuffix)}
	all := distinct(issuers)
	switch {
	case len(all) == 0:
		p.Spec.Authorization.DefaultAction = "Deny" // jwt needs a provider
	case len(all) > maxProviders:
		return nil, refusef(app, "its Peers have %d issuers, and a SecurityPolicy takes at most %d; export it to fewer Peers with tokens", len(all), maxProviders)
	}
	for i, tokens := range all {
		provider := jwtProvider{
			Name: fmt.Sprint("issuer-", i+1), Issuer: tokens.Issuer, Audiences: []string{Audience(app.Name)},
			ClaimToHeaders: []claimToHeader{{"iss", issuerHeader}, {"sub", subjectHeader}},
		}
		if provider.RemoteJWKS.URI = tokens.JWKSURI; tokens.JWKS != "" {
			keys, err := keysAlone(tokens.JWKS)
			if err != nil {
				return nil, refusef(app, "reading the keys of %s: %v", tokens.Issuer, err)
			}
			provider.LocalJWKS.Type, provider.LocalJWKS.Inline = "Inline", keys
		}
		p.Spec.JWT.Providers = append(p.Spec.JWT.Providers, provider)
	}
	return p, nil
}

func distinct(issuers []Issuer) (all []v1.Tokens) {
	for _, issuer := range issuers {
		if !slices.Contains(all, issuer.Tokens) {
			all = append(all, issuer.Tokens)
		}
	}
	return all
}

// keysAlone leaves out whatever else was pasted in with a set of keys.
func keysAlone(jwks string) (string, error) {
	var set jose.JSONWebKeySet
	if err := json.Unmarshal([]byte(jwks), &set); err != nil {
		return "", err
	}
	text, err := json.Marshal(set)
	return string(text), err
}

// stripClaims keeps a caller from sending the two headers on a route that checks no
// token. The checked route must not have it: there Envoy's JWT filter replaces the
// caller's headers, and a route's filters run later and would remove the true ones.
func stripClaims(route *gatewayv1.HTTPRoute) {
	for i := range route.Spec.Rules {
		route.Spec.Rules[i].Filters = []gatewayv1.HTTPRouteFilter{{
			Type:                  gatewayv1.HTTPRouteFilterRequestHeaderModifier,
			RequestHeaderModifier: &gatewayv1.HTTPHeaderFilter{Remove: []string{issuerHeader, subjectHeader}},
		}}
	}
}

func tokenWarnings(app *catalog.App, issuers []Issuer) (all []string) {
	if len(issuers) == 0 {
		return []string{fmt.Sprintf("%s is exported to no Peer that has spec.tokens, so %s lets nobody in", app.Name, app.Name+TokensSuffix)}
	}
	for i, issuer := range issuers {
		if at := slices.IndexFunc(issuers[:i], func(other Issuer) bool { return other.Issuer == issuer.Issuer }); at >= 0 && issuers[at].Tokens != issuer.Tokens {
			all = append(all, fmt.Sprintf("the Peers %s and %s have the same issuer, so %s can't tell their callers apart", issuers[at].Peer, issuer.Peer, app.Name))
		}
	}
	return all
}
