package test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

// A behaviour is how a target meets a call.
type behaviour struct {
	silent, untrusted bool
	status            int
}

var answering = behaviour{status: http.StatusUnauthorized}

// A moveTarget is the remote half of a move, on loopback. It fails the test at a call that
// has credentials, or that has followed a redirect.
type moveTarget struct {
	host, port  string
	ca          harness.CA
	behaviour   atomic.Value
	connections atomic.Int64
}

func targetAt(t *testing.T, listener net.Listener, first behaviour) *moveTarget {
	t.Helper()
	m := &moveTarget{}
	m.host, m.port, _ = net.SplitHostPort(listener.Addr().String())
	m.ca = harness.NewCA(t, "trusted", m.host)
	m.behaviour.Store(first)
	stranger := harness.NewCA(t, "stranger", m.host)
	server := &httptest.Server{Listener: listener, Config: &http.Server{ErrorLog: log.New(t.Output(), "", 0)}}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.URL.Path == "/redirected" {
			t.Errorf("the target got %s with the headers %v", r.URL, r.Header)
		}
		w.Header().Set("Location", "/redirected")
		w.WriteHeader(m.behaviour.Load().(behaviour).status)
	})
	server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		m.connections.Add(1)
		switch now := m.behaviour.Load().(behaviour); {
		case now.silent:
			return nil, errors.Join(errors.New("hanging up"), hello.Conn.Close())
		case now.untrusted:
			return &tls.Config{Certificates: []tls.Certificate{stranger.Server}}, nil
		}
		return &tls.Config{Certificates: []tls.Certificate{m.ca.Server}}, nil
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return m
}

func newTarget(t *testing.T, first behaviour) *moveTarget {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, "listen", err)
	return targetAt(t, listener, first)
}

// newGatewayTarget is for an imported app, whose gateway is always on port 443.
func newGatewayTarget(t *testing.T, first behaviour) *moveTarget {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprintf("127.44.%d.%d:443", rand.N(256), 1+rand.N(254)))
	if err != nil {
		t.Skipf("needs the right to listen on port 443 of a loopback address: %v", err)
	}
	return targetAt(t, listener, first)
}

func (m *moveTarget) deployments() string {
	return fmt.Sprintf("deployments: [{name: service, hostname: %s, public: {tlsPort: %s}}]", m.host, m.port)
}

func (m *moveTarget) credentials() harness.Credentials {
	return harness.Credentials{"uri": "https://" + net.JoinHostPort(m.host, m.port), "authenticated": true}
}

// serveAll asks a broker to move every consumer of rbac to m.
func (m *moveTarget) serveAll(b *harness.Broker, more string) {
	b.Write("manifests/remote.yaml", app("rbac", `remote: {serves: ["*"], `+more+"}, "+m.deployments()))
}

// awaitCheck returns once the broker has the outcome of a check that began after the call.
// It starts a check only when the one before has ended.
func (m *moveTarget) awaitCheck(t *testing.T) {
	t.Helper()
	before := m.connections.Load()
	harness.Eventually(t, "two more checks", func() bool { return m.connections.Load() >= before+2 })
}

var checkingFlags = []string{"--manifests", "manifests", "--check-targets"}

// checking starts a broker that trusts m, with a binding "rbac" that holds the local app.
func checking(t *testing.T, m *moveTarget) (*harness.Broker, *harness.Client) {
	t.Helper()
	w := harness.New(t)
	w.Write(appsFile, rbac)
	w.Write("trusted.pem", m.ca.PEM)
	w.Env = append(w.Env, "SSL_CERT_FILE="+filepath.Join(w.Dir, "trusted.pem"))
	b := w.Serve(checkingFlags...)
	shop := b.Client("shop")
	shop.Depend("rbac", shop.Plan("rbac/service"), "checkout")
	return b, shop
}

func TestAConsumerMovesOnlyOnceItsTargetAnswersAndThenStays(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]behaviour{
		"nothing answers":       {silent: true},
		"untrusted certificate": {untrusted: true, status: http.StatusOK},
		"503":                   {status: http.StatusServiceUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newTarget(t, fault)
			b, shop := checking(t, m)
			m.serveAll(b, "")
			m.awaitCheck(t)
			same(t, "the binding while the target fails", rbacPublic, shop.FetchBinding("rbac", "rbac"))

			m.behaviour.Store(answering)
			awaitBinding(t, shop, "rbac", m.credentials())
			shop.Bind("rbac", "rbac", shop.Plan("rbac/service"), nil).Want(http.StatusOK)

			m.behaviour.Store(fault)
			m.awaitCheck(t)
			same(t, "the binding once the target fails again", m.credentials(), shop.FetchBinding("rbac", "rbac"))
			b.Stop()
			shop = b.Serve(checkingFlags...).Client("shop")
			same(t, "the binding at a restart", m.credentials(), shop.FetchBinding("rbac", "rbac"))
			m.awaitCheck(t)
			same(t, "the binding after the restart's check", m.credentials(), shop.FetchBinding("rbac", "rbac"))

			b.Write("manifests/remote.yaml", app("rbac", "remote: {serves: []}, "+m.deployments()))
			awaitBinding(t, shop, "rbac", rbacPublic)
		})
	}
}

func TestAGatewayThatChecksNoTokenGetsNoConsumer(t *testing.T) {
	t.Parallel()
	m := newGatewayTarget(t, behaviour{status: http.StatusOK})
	b, shop := checking(t, m)
	exporterOf(t, m.host, enforcing).serveAll(b, "")
	m.awaitCheck(t)
	same(t, "the binding", rbacPublic, shop.FetchBinding("rbac", "rbac"))
	m.behaviour.Store(answering)
	awaitBinding(t, shop, "rbac", m.credentials())
}

func TestAnUncheckedTargetIsTakenOnTrust(t *testing.T) {
	t.Parallel()
	t.Run("remote.unchecked", func(t *testing.T) {
		t.Parallel()
		m := newTarget(t, behaviour{silent: true})
		b, shop := checking(t, m)
		m.serveAll(b, "")
		m.awaitCheck(t)
		same(t, "the binding", rbacPublic, shop.FetchBinding("rbac", "rbac"))
		m.serveAll(b, "unchecked: true")
		awaitBinding(t, shop, "rbac", m.credentials())
	})
	t.Run("import.unchecked", func(t *testing.T) {
		t.Parallel()
		m := newGatewayTarget(t, behaviour{silent: true})
		b, shop := checking(t, m)
		eu := exporterOf(t, m.host, podless)
		eu.serveAll(b, "")
		m.awaitCheck(t)
		same(t, "the binding", rbacPublic, shop.FetchBinding("rbac", "rbac"))
		eu.serveAll(b, "unchecked: [rbac]")
		awaitBinding(t, shop, "rbac", m.credentials())
	})
}

func TestTheCheckFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	m := newTarget(t, behaviour{status: http.StatusFound})
	b, shop := checking(t, m)
	m.serveAll(b, "")
	awaitBinding(t, shop, "rbac", m.credentials())
}

func TestANamespacesOwnRemoteAppIsNeverCalled(t *testing.T) {
	t.Parallel()
	shared, own := newTarget(t, answering), newTarget(t, answering)
	b, _ := checking(t, shared)
	private := func(name, spec string) string {
		return manifest("App", "name: "+name+", namespace: lab", "scope: Namespace, "+spec)
	}
	local, remote := "deployments: [{name: service, public: {port: 80}}]", `remote: {serves: ["*"]}, `+own.deployments()
	b.Write("manifests/lab.yaml", private("rbac", local)+private("rbac", remote)+private("notes", local)+private("notes", remote)+private("far", remote))
	lab := b.Client("lab")
	awaitPlans(t, lab, "far/service", "notes/service", "rbac/service")
	same(t, "the namespace's binding", own.credentials(), lab.Depend("own", lab.Plan("rbac/service"), "notebook"))

	// The checks of the shared app show that the broker has had time to make others.
	shared.serveAll(b, "")
	shared.awaitCheck(t)
	same(t, "the connections to the namespace's address", 0, own.connections.Load())
}
