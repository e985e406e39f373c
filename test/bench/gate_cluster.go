package main

import (
	"bytes"
	"compress/gzip"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"
)

// A fleet is the apps behind a gate, and the cluster whose pods call them.
type fleet struct {
	apps, namespaces int
	key              *rsa.PrivateKey
}

const (
	fleetIssuer = "https://oidc.eks.eu-west-1.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF"
	fleetKeyID  = "Zm9ydHktdGhyZWUtY2hhcmFjdGVycy1hcy1pbi1rOHM"
)

var base64URL = base64.RawURLEncoding.EncodeToString

func callerNamespace(n int) string { return fmt.Sprintf("team-%05d-production", n) }

// admitted gives one app in a hundred every namespace by name. Each of the others
// has 100, and no two of them the same.
func (f fleet) admitted(app int) (names []string) {
	count := min(100, f.namespaces)
	if app%100 == 0 {
		count = f.namespaces
	}
	for i := range count {
		names = append(names, callerNamespace((app*f.namespaces/f.apps+i)%f.namespaces))
	}
	slices.Sort(names)
	return names
}

// configMap is an app's rules, as internal/callers writes them.
func (f fleet) configMap(app int) string {
	keys := fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":%q,"alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`, fleetKeyID, base64URL(f.key.N.Bytes()))
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprintf(packer, `{"namespace":"platform","app":"app%d","issuers":[{"issuer":%q,"keys":%q,"namespaces":["%s"]}]}`,
		app, fleetIssuer, keys, strings.Join(f.admitted(app), `","`))
	_ = packer.Close() // a buffer takes every write
	return fmt.Sprintf(`{"metadata":{"namespace":"default","name":"depbroker-gate.app%d","resourceVersion":"1"},"binaryData":{"rules.json.gz":%q}}`,
		app, base64.StdEncoding.EncodeToString(packed.Bytes()))
}

// apiServer stands in for one that lists the rules in pages, and then has no change to report.
func (f fleet) apiServer() *httptest.Server {
	const pageSize = 100
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest)
		case query.Has("watch"):
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			from, next := len(query.Get("continue"))*pageSize, ""
			if from+pageSize < f.apps {
				next = query.Get("continue") + "+"
			}
			var items []string
			for app := from; app < min(from+pageSize, f.apps); app++ {
				items = append(items, f.configMap(app))
			}
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ConfigMapList","metadata":{"resourceVersion":"1","continue":%q},"items":[%s]}`, next, strings.Join(items, ","))
		}
	}))
}

// unsigned returns the first two parts of the nth pod's token, with the claims that
// Kubernetes gives it, and the app that it calls.
func (f fleet) unsigned(n int) (token string, app int) {
	namespace, now := callerNamespace(n%f.namespaces), time.Now().Unix()
	app = n % f.namespaces * f.apps / f.namespaces
	claims := fmt.Appendf(nil, `{"aud":["depbroker.dev/apps/app%d"],"exp":%d,"iat":%d,"iss":%q,"jti":%q,"kubernetes.io":{"namespace":%q,`+
		`"node":{"name":"ip-10-0-0-1.eu-west-1.compute.internal","uid":%[5]q},"pod":{"name":"web-7d4b9c8f6d-x2x9z","uid":%[5]q},`+
		`"serviceaccount":{"name":"web","uid":%[5]q}},"nbf":%[3]d,"sub":"system:serviceaccount:%[6]s:web"}`,
		app, now+3600, now, fleetIssuer, id(uint64(n)), namespace)
	return base64URL([]byte(`{"alg":"RS256","kid":"`+fleetKeyID+`"}`)) + "." + base64URL(claims), app
}

func (f fleet) sign(unsigned string) (string, error) {
	hash := sha256.Sum256([]byte(unsigned))
	signature, err := rsa.SignPKCS1v15(rand.Reader, f.key, crypto.SHA256, hash[:])
	return base64URL(signature), err
}
