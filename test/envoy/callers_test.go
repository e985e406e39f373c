//go:build envoy

package envoy

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/internal/callers"
)

// chatObjects are what is rendered for chat when it does not stream.
var chatObjects = []string{"chat-route", "chat-public-route", "chat-tokens"}

func TestOnlyTheProtectedRouteRequiresAToken(t *testing.T) {
	us := realIssuer(t)
	x := translate(t, rendered(t, chat(open), peer("us", us)))
	x.wantAccepted(chatObjects...)
	x.wantAnswers(
		call{name: "a namespace of the peer", token: us.tokens["shop"], want: http.StatusOK},
		call{name: "another namespace of the peer", token: us.tokens["lab"], want: http.StatusOK},
		call{name: "no token", want: http.StatusUnauthorized},
		call{name: "another app's token", token: us.forWiki, want: http.StatusUnauthorized},
		call{name: "a token of an unknown key", token: us.twin(t).tokens["shop"], want: http.StatusUnauthorized},
		call{name: "no token on the public route", path: publicPath, want: http.StatusOK},
	)

	for _, header := range []string{callers.IssuerHeader, callers.SubjectHeader} {
		if !slices.Contains(x.route(publicPath).RequestHeadersToRemove, header) {
			t.Errorf("the public route passes on a caller's %s", header)
		}
		if slices.Contains(x.route(protectedPath).RequestHeadersToRemove, header) {
			t.Errorf("the protected route removes the %s that the JWT filter has set", header)
		}
	}
}

func TestProvidersReadOnlyTheAuthorizationHeader(t *testing.T) {
	us := realIssuer(t)
	x := translate(t, rendered(t, chat(open), peer("a", us), `---
apiVersion: depbroker.dev/v1
kind: Peer
metadata: {name: b}
spec:
  export: [chat]
  tokens: {issuer: "https://oidc.example.com", jwksURI: "https://oidc.example.com/keys"}
`))
	x.wantAccepted(chatObjects...)

	// With from_headers set, Envoy no longer looks at the parameter access_token.
	inline := provider{
		Audiences:      []string{"depbroker.dev/apps/chat"},
		FromHeaders:    []tokenHeader{{"Authorization", "Bearer "}},
		ClaimToHeaders: []claimToHeader{{"iss", "X-Depbroker-Issuer"}, {"sub", "X-Depbroker-Subject"}},
	}
	remote := inline
	keys, err := callers.PublicKeys([]byte(us.keys))
	must(t, err)
	inline.Issuer, inline.PayloadInMetadata, inline.LocalJWKS.InlineString = us.name, "issuer-1", keys
	remote.Issuer, remote.PayloadInMetadata, remote.RemoteJWKS.HTTPURI.URI = "https://oidc.example.com", "issuer-2", "https://oidc.example.com/keys"
	if diff := cmp.Diff([]provider{inline, remote}, x.providers(x.route(protectedPath))); diff != "" {
		t.Errorf("providers (-want +got):\n%s", diff)
	}
}

func TestGrantedOrIsolatedAppAdmitsOnlyListedNamespaces(t *testing.T) {
	us := realIssuer(t)
	for _, access := range []string{granted, isolated} {
		t.Run(access, func(t *testing.T) {
			x := translate(t, rendered(t, chat(access), peer("us", us, "shop", "billing", "lab-2")))
			x.wantAccepted(chatObjects...)
			x.wantAnswers(
				call{name: "a listed namespace", token: us.tokens["shop"], want: http.StatusOK},
				call{name: "the other listed namespace", token: us.tokens["billing"], want: http.StatusOK},
				call{name: "an unlisted namespace", token: us.tokens["lab"], want: http.StatusForbidden},
				call{name: "another app's token", token: us.forWiki, want: http.StatusUnauthorized},
				call{name: "no token", want: http.StatusUnauthorized},
				call{name: "no token on the public route", path: publicPath, want: http.StatusOK},
			)
		})
	}
}

func TestCELHoldsOnlyForItsProvidersClaims(t *testing.T) {
	us := realIssuer(t)
	shop, lab := payload(t, us.tokens["shop"]), payload(t, us.tokens["lab"])
	for _, listed := range []string{"shop", callers.Anywhere} {
		// The second Peer keeps the first one's "*" from being the whole policy.
		x := translate(t, rendered(t, chat(granted), peer("a", us, listed), peer("b", us.twin(t), "billing")))
		rules := x.rules(x.route(protectedPath))
		for _, test := range []struct {
			name     string
			verified payloads
			want     bool
		}{
			{"an admitted namespace", payloads{"issuer-1": shop}, true},
			{"another namespace", payloads{"issuer-1": lab}, listed == callers.Anywhere},
			{"another provider", payloads{"issuer-2": shop}, false},
			{"an unknown provider", payloads{"issuer-10": shop}, false},
			{"no payload", payloads{}, false},
			{"no metadata", nil, false},
		} {
			if got := rules.allows(t, test.verified, ""); got != test.want {
				t.Errorf("with %q listed, %s: allowed is %t, want %t", listed, test.name, got, test.want)
			}
		}
	}
}

func TestPeersWithOneIssuerNameAreToldApartByKeys(t *testing.T) {
	us := realIssuer(t)
	eu, lab := us.twin(t), us.twin(t)
	x := translate(t, rendered(t, chat(granted), peer("eu", eu, "billing"), peer("lab", lab), peer("us", us, "shop")))
	x.wantAccepted(chatObjects...)
	x.wantAnswers(
		call{name: "shop of us", token: us.tokens["shop"], want: http.StatusOK},
		call{name: "billing of eu", token: eu.tokens["billing"], want: http.StatusOK},
		call{name: "billing of us", token: us.tokens["billing"], want: http.StatusForbidden},
		call{name: "shop of eu", token: eu.tokens["shop"], want: http.StatusForbidden},
		call{name: "shop of a Peer that lists no namespace", token: lab.tokens["shop"], want: http.StatusForbidden},
	)
}

func TestNobodyIsAdmitted(t *testing.T) {
	us := realIssuer(t)
	for name, manifests := range map[string]string{
		"an open app with no Peer":               chat(open),
		"a Granted app with no listed namespace": chat(granted) + peer("us", us),
	} {
		t.Run(name, func(t *testing.T) {
			x := translate(t, rendered(t, manifests))
			x.wantAccepted(chatObjects...)
			x.wantAnswers(
				call{name: "a token", token: us.tokens["shop"], want: http.StatusForbidden},
				call{name: "the public route", path: publicPath, want: http.StatusOK},
			)
			if got := x.answer(call{}); got != http.StatusUnauthorized && got != http.StatusForbidden {
				t.Errorf("no token: got %d, want a refusal", got)
			}
		})
	}
}

func TestTwoThousandNamespacesAreEachAdmitted(t *testing.T) {
	us := realIssuer(t)
	namespaces := []string{"billing", "shop"}
	for i := len(namespaces); i < 2000; i++ {
		namespaces = append(namespaces, fmt.Sprintf("n%0*d", 4+i%59, i)) // The longest have 63 bytes.
	}
	x := translate(t, rendered(t, chat(granted), peer("us", us, namespaces...)))
	x.wantAccepted(chatObjects...)
	x.wantAnswers(
		call{name: "the first namespace", token: us.tokens["billing"], want: http.StatusOK},
		call{name: "the last namespace", token: us.tokens["shop"], want: http.StatusOK},
		call{name: "an unlisted namespace", token: us.tokens["lab"], want: http.StatusForbidden},
	)

	rules, claims := x.rules(x.route(protectedPath)), payload(t, us.tokens["lab"])
	t.Logf("they take %d rules", len(rules.MatcherList.Matchers))
	for _, namespace := range namespaces {
		moved := bytes.Replace(claims, []byte(`"namespace":"lab"`), fmt.Appendf(nil, `"namespace":%q`, namespace), 1)
		if !rules.allows(t, payloads{"issuer-1": moved}, "") {
			t.Errorf("%s is refused", namespace)
		}
	}
}

// olderPolicy is on chat's route. egctl drops creation times, and then the first name counts as the oldest.
const olderPolicy = `---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: a-cors, namespace: ai}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: chat-route}]
  cors: {allowOrigins: ["https://shop.example.com"]}
`

func TestOlderPolicyDisplacesOurs(t *testing.T) {
	x := translate(t, olderPolicy, rendered(t, chat(granted), peer("us", realIssuer(t), "shop")))
	x.wantConflicted()
	// This is why the broker gives a route no backends until the policy is accepted.
	x.wantAnswers(call{name: "no token", want: http.StatusOK})
}

func (x *translation) wantConflicted() {
	x.t.Helper()
	accepted := meta.FindStatusCondition(x.tokensStatus().Conditions, "Accepted")
	if accepted == nil || accepted.Status != metav1.ConditionFalse || accepted.Reason != "Conflicted" {
		x.t.Errorf("got %+v, want Accepted=False for the reason Conflicted", accepted)
	}
}
