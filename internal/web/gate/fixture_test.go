package gate

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	cachetesting "k8s.io/client-go/tools/cache/testing"

	"github.com/depbroker/depbroker/internal/callers"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A signer is one key of a cluster's issuer.
type signer struct {
	t         *testing.T
	algorithm jose.SignatureAlgorithm
	key       jose.JSONWebKey
}

const issuerName = "https://kubernetes.default.svc"

func newSigner(t *testing.T, id string) signer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return signer{t, jose.ES256, jose.JSONWebKey{Key: key, KeyID: id}}
}

func keySet(t *testing.T, keys ...jose.JSONWebKey) string {
	text, err := json.Marshal(jose.JSONWebKeySet{Keys: keys})
	must(t, err)
	return string(text)
}

func (s signer) admitting(namespaces ...string) callers.Issuer {
	return callers.Issuer{Name: issuerName, Keys: keySet(s.t, s.key.Public()), Namespaces: namespaces}
}

// token is that of a pod which calls rbac, and is good for an hour.
func (s signer) token(namespace string, edits ...func(*claims)) string {
	c := claims{Claims: jwt.Claims{
		Issuer: issuerName, Subject: "system:serviceaccount:" + namespace + ":web", Audience: jwt.Audience{callers.Audience("rbac")},
		NotBefore: after(0), Expiry: after(time.Hour),
	}}
	c.Kubernetes.Namespace = namespace
	for _, edit := range edits {
		edit(&c)
	}
	with, err := jose.NewSigner(jose.SigningKey{Algorithm: s.algorithm, Key: s.key}, nil)
	must(s.t, err)
	token, err := jwt.Signed(with).Claims(c).Serialize()
	must(s.t, err)
	return token
}

func after(d time.Duration) *jwt.NumericDate { return jwt.NewNumericDate(time.Now().Add(d)) }

func rulesOf(app string, issuers ...callers.Issuer) *corev1.ConfigMap {
	return callers.Rules{Namespace: "auth", App: app, Issuers: issuers}.ConfigMap("platform")
}

// A fixture is a gate on a fake API server. It runs in a synctest bubble.
type fixture struct {
	*Gate
	t    *testing.T
	api  *cachetesting.FakeControllerSource
	logs bytes.Buffer
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, api: cachetesting.NewFakeControllerSource()}
	t.Cleanup(f.api.Shutdown)
	var err error
	f.Gate, err = following(toolscache.NewSharedIndexInformer(f.api, &corev1.ConfigMap{}, 0, nil), "platform", slog.New(slog.NewTextHandler(&f.logs, nil)))
	must(t, err)
	return f
}

func (f *fixture) start() (stop func()) {
	ctx, stop := context.WithCancel(f.t.Context())
	go f.Run(ctx)
	for !f.ready.Load() {
		time.Sleep(time.Millisecond)
	}
	synctest.Wait()
	return stop
}

// withGate runs test on a gate that is ready, and has no rules yet.
func withGate(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		defer f.start()()
		test(t, f)
	})
}

func (f *fixture) write(rules *corev1.ConfigMap) {
	f.api.Modify(rules)
	synctest.Wait()
}

func (f *fixture) ask(method, path string, authorization ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header["Authorization"] = authorization
	f.ServeHTTP(reply, request)
	return reply
}

// want asks about rbac twice, since the second answer may be a remembered one.
func (f *fixture) want(status int, what, token string) {
	f.t.Helper()
	for _, time := range []string{"first", "second"} {
		if got := f.ask(http.MethodGet, "/check/auth/rbac", "Bearer "+token).Code; got != status {
			f.t.Errorf("%s, the %s time: got %d, want %d", what, time, got, status)
		}
	}
}
