//go:build pods

package pods

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/node"
)

const shopsGrant = `{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: shop}, spec: {namespaces: [shop], grant: [rbac]}}`

// Both namespaces have these, and only shop has a grant. The pod is there for its tokens to name.
const callerObjects = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac}, spec: {consumer: checkout}}
---
{apiVersion: v1, kind: Pod, metadata: {name: checkout}, spec: {containers: [{name: checkout, image: "checkout:1.0"}]}}
`

// usEast is a cluster that imports from the node. No pod runs there, so the
// test makes the calls, with the tokens that its pods would mount.
type usEast struct {
	*node.SecondCluster
	killBroker func()
	t          testing.TB
}

func startUSEast(eu platform) *usEast {
	eu.t.Helper()
	us := &usEast{SecondCluster: eu.SecondCluster(), t: eu.t}
	next := harness.NewCA(eu.t, "next")
	us.Write("next.key", next.KeyPEM)
	us.Write("next.crt", next.PEM)
	us.InstallCRDs(filepath.Join(cluster.Chart(), "crds"))
	us.CreateNamespaces("shop", "team-a")
	us.Apply(shopsGrant)
	us.Apply(callerObjects, "-n", "shop")
	us.Apply(callerObjects, "-n", "team-a")
	us.Kubectl("create", "clusterrolebinding", "public-keys", "--clusterrole=system:service-account-issuer-discovery", "--group=system:unauthenticated")
	return us
}

// importFrom gives each cluster its Peer, and starts us-east's broker.
func (us *usEast) importFrom(eu exporter) {
	us.t.Helper()
	eu.Apply(fmt.Sprintf(`apiVersion: depbroker.dev/v1
kind: Peer
metadata: {name: us-east}
spec:
  export: [rbac]
  tokens: {issuer: %q, jwksURI: %q}
`, us.URL, node.SecondAPIServer+"/openid/v1/jwks"))
	eu.Wait("default", "peers.depbroker.dev/us-east", "condition=Ready")
	us.Write("peers/password", eu.shell("depbroker credentials --peer us-east -o password"))
	us.Write("peers/ca.crt", eu.Secret("platform", "depbroker-tls")["ca.crt"])
	us.Write("peers/eu-west.yaml", `apiVersion: depbroker.dev/v1
kind: Peer
metadata: {name: eu-west}
spec:
  import:
    url: https://depbroker.platform.svc/peers/us-east
    passwordFile: password
    caFile: ca.crt
    apps: [rbac]
    hostnames: ["*.eu.example.com"]
`)
	us.killBroker = eu.daemonFor(us.Admin, imageBinary(), "serve", "--listen=127.0.0.1:8005", "--data-dir=data",
		"--manifests=peers/eu-west.yaml", "--kubernetes", "--dependencies")
}

// token returns what the kubelet would mount in a namespace's pod.
func (us *usEast) token(namespace, audience string) string {
	us.t.Helper()
	return strings.TrimSpace(us.Kubectl("create", "token", "default", "-n", namespace, "--audience", audience,
		"--bound-object-kind=Pod", "--bound-object-name=checkout"))
}

// signAgain signs a token's claims with one of the cluster's keys, as its API server would. The
// copy has some time left, which may be negative: an API server issues none for less than ten minutes.
func (us *usEast) signAgain(token, keyName string, left time.Duration) string {
	t := us.t
	t.Helper()
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256})
	must(t, err)
	var claims map[string]any
	must(t, parsed.UnsafeClaimsWithoutVerification(&claims))
	expiry := time.Now().Add(left).Unix()
	claims["exp"], claims["iat"], claims["nbf"] = expiry, expiry-7200, expiry-7200

	block, _ := pem.Decode(readFile(t, filepath.Join(us.Dir, keyName+".key")))
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	must(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.(*ecdsa.PrivateKey).Public())
	must(t, err)
	id := sha256.Sum256(public)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: key, KeyID: base64.RawURLEncoding.EncodeToString(id[:])}}, nil)
	must(t, err)
	signed, err := jwt.Signed(signer).Claims(claims).Serialize()
	must(t, err)
	return signed
}
