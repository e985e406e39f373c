//go:build envoy

package envoy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/test/cluster"
)

var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256}

// An issuer has signed a token for chat in each of the namespaces shop, billing and lab.
type issuer struct {
	name, keys string
	tokens     map[string]string // by namespace
	// forWiki is shop's token for another app.
	forWiki string
}

// issued is shared by the tests, because a token outlives its API server.
var issued *issuer

// realIssuer returns the keys and the tokens of a real API server.
func realIssuer(t *testing.T) issuer {
	t.Helper()
	if issued != nil {
		return *issued
	}
	egctl(t)
	c := cluster.Start(t, cluster.Current)
	defer c.StopAPIServer()
	i := issuer{name: c.URL, keys: c.Kubectl("get", "--raw", "/openid/v1/jwks"), tokens: map[string]string{}}
	namespaces := []string{"shop", "billing", "lab"}
	c.CreateNamespaces(namespaces...)
	for _, namespace := range namespaces {
		c.Kubectl("create", "serviceaccount", "caller", "-n", namespace)
		i.tokens[namespace] = c.Token(namespace, "caller", callers.Audience("chat"))
	}
	i.forWiki = c.Token("shop", "caller", callers.Audience("wiki"))
	issued = &i
	return i
}

// twin returns an issuer that signs the same claims with another key, as a second
// cluster with the same issuer name does.
func (i issuer) twin(t *testing.T) issuer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	private := jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{private.Public()}})
	must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: private}, nil)
	must(t, err)

	twin := issuer{name: i.name, keys: string(keys), tokens: map[string]string{}}
	for namespace, token := range i.tokens {
		signed, err := signer.Sign(payload(t, token))
		must(t, err)
		twin.tokens[namespace], err = signed.CompactSerialize()
		must(t, err)
	}
	return twin
}

// payload returns a token's claims as JSON, and does not check its signature.
func payload(t *testing.T, token string) []byte {
	t.Helper()
	signed, err := jose.ParseSignedCompact(token, algorithms)
	must(t, err)
	return signed.UnsafePayloadWithoutVerification()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
