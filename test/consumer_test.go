package test

import (
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
	"github.com/depbroker/depbroker/test/need"
)

const (
	caFile    = "ca.pem"
	tokenFile = "token"
	token     = "a-token-for-the-gateway"
	pingPath  = "/api/rbac/ping"
)

// A tlsServer is on loopback, and can change its certificate.
type tlsServer struct {
	*httptest.Server
	ca atomic.Pointer[harness.CA]
}

func serveTLS(t *testing.T, ca harness.CA, handler http.Handler) *tlsServer {
	t.Helper()
	s := &tlsServer{Server: httptest.NewUnstartedServer(handler)}
	s.ca.Store(&ca)
	s.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{s.ca.Load().Server}}, nil
	}}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *tlsServer) deployments() string {
	return "deployments: [{name: service, hostname: 127.0.0.1, public: {tlsPort: " + strings.TrimPrefix(s.URL, "https://127.0.0.1:") + "}}]"
}

// ping answers with its name. It refuses a token, which is the gateway's alone.
func ping(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != pingPath || r.Header.Get("Authorization") != "" {
			http.Error(w, "a wrong path, or a token that was not asked for", http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, name)
	}
}

func gatewayTo(t *testing.T, handler http.Handler) http.HandlerFunc {
	t.Helper()
	backend := httptest.NewServer(handler)
	t.Cleanup(backend.Close)
	target, err := url.Parse(backend.URL)
	must(t, "parse the backend's URL", err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	}
}

// twoClusters has rbac here, under the cluster's CA, and rbac there, behind a
// gateway that the system trusts. The broker starts out knowing the first.
type twoClusters struct {
	*harness.Broker
	clusterCA, publicCA harness.CA
	here, there         *tlsServer
	mount               string
}

func newTwoClusters(t *testing.T) *twoClusters {
	t.Helper()
	if runtime.GOOS != "linux" {
		need.Absent(t, "needs Linux, where SSL_CERT_FILE sets the system's trust")
	}
	c := &twoClusters{clusterCA: harness.NewCA(t, "cluster"), publicCA: harness.NewCA(t, "public")}
	c.here = serveTLS(t, c.clusterCA, ping("here"))
	c.there = serveTLS(t, c.publicCA, gatewayTo(t, ping("there")))

	w := harness.New(t)
	w.Write(appsFile, app("rbac", c.here.deployments()))
	w.Write(caFile, c.clusterCA.PEM)
	w.Write("system.pem", c.publicCA.PEM)
	w.Env = append(w.Env, "SSL_CERT_FILE=system.pem", "CURL_CA_BUNDLE=system.pem", "no_proxy=127.0.0.1")
	c.Broker, c.mount = w.Serve("--manifests", "manifests", "--ca-file", caFile), filepath.Join(w.Dir, "binding")
	return c
}

func (c *twoClusters) move() {
	c.Write("manifests/remote.yaml", app("rbac", "remote: {cluster: eu, serves: [checkout]}, "+c.there.deployments()))
}

func (c *twoClusters) sidecar() *harness.Process {
	return c.Start(c.Binary, "bind", "rbac", "--url", c.URL, "--data-dir", harness.DataDir, "--namespace", "shop", "--consumer", "checkout",
		"--mount-path", c.mount, "--to", c.mount, "--follow", "--interval", "1s")
}

func (c *twoClusters) awaitFile(sidecar *harness.Process, key, want string) {
	sidecar.Await("the binding's "+key+" to change", func() bool {
		text, err := os.ReadFile(filepath.Join(c.mount, key))
		return err == nil && string(text) == want
	})
}

func TestConsumerLosesNoCallThroughARotationAndAMove(t *testing.T) {
	t.Parallel()
	const fromHere, fromThere = "200 OK: here\n", "200 OK: there\n"
	c := newTwoClusters(t)
	sidecar := c.sidecar()
	c.awaitFile(sidecar, "ca.crt", c.clusterCA.PEM)
	consumer := c.Start(c.Built("consumer"), "-binding", c.mount, "-token-file", tokenFile, "-path", pingPath, "-every", "50ms")
	// Of two more answers, the second's call began after what came before.
	awaitAnswers := func(stage, answer string) {
		t.Helper()
		seen := len(consumer.Logs())
		consumer.Await("answers "+stage, func() bool { return strings.Count(consumer.Logs()[seen:], answer) >= 2 })
	}
	awaitAnswers("with no token file", fromHere)

	next := harness.NewCA(t, "next")
	c.Write(caFile, c.clusterCA.PEM+next.PEM)
	c.awaitFile(sidecar, "ca.crt", c.clusterCA.PEM+next.PEM)
	awaitAnswers("with both CAs", fromHere)
	c.here.ca.Store(&next)
	awaitAnswers("with the new certificate", fromHere)
	c.Write(caFile, next.PEM)
	c.awaitFile(sidecar, "ca.crt", next.PEM)
	awaitAnswers("with the new CA alone", fromHere)

	c.Write(tokenFile, token+"\n")
	c.move()
	awaitAnswers("through the gateway", fromThere)
	c.Remove("manifests/remote.yaml")
	awaitAnswers("after the move is undone", fromHere)
	same(t, "all that the consumer printed, less repeats", []string{fromHere, fromThere, fromHere}, slices.Compact(slices.Collect(strings.Lines(consumer.Logs()))))

	c.here.ca.Store(&c.clusterCA)
	awaitAnswers("that refuse the CA that was dropped", "certificate signed by unknown authority")
}

// snippet returns the first block of docs/bindings.md in a language.
func snippet(t *testing.T, language string) string {
	t.Helper()
	for _, b := range markdown.Read(t, "docs/bindings.md").Blocks {
		if b.Info == language {
			return b.Text
		}
	}
	t.Fatalf("docs/bindings.md has no %s block", language)
	return ""
}

func TestGoSnippetIsFromTheExample(t *testing.T) {
	t.Parallel()
	source, err := fs.ReadFile(repository, "examples/consumer/main.go")
	must(t, "read the example", err)
	mentions(t, "the example", string(source), snippet(t, "go"))
}

func TestSnippetsHonourTheBinding(t *testing.T) {
	t.Parallel()
	for language, interpreter := range map[string]string{"python": "python3", "shell": "sh"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			need.Program(t, "curl")
			program, c := need.Program(t, interpreter), newTwoClusters(t)
			script := strings.NewReplacer("/bindings/rbac/token", tokenFile, "/bindings/rbac", c.mount).Replace(snippet(t, language))
			check := func(stage, want string) {
				t.Helper()
				got := c.Exec(program, "-c", script)
				if strings.TrimSpace(got.Stdout) != want || (got.Status == 0) != (want != "") {
					t.Errorf("%s: got %+v, want the answer %q", stage, got, want)
				}
			}
			sidecar := c.sidecar()
			c.awaitFile(sidecar, "authenticated", "false")
			check("in the cluster, with no token file", "here")
			c.here.ca.Store(&c.publicCA)
			check("with a certificate that is not from the binding's CA", "")

			c.move()
			c.awaitFile(sidecar, "authenticated", "true")
			c.Write(tokenFile, "expired\n")
			check("behind the gateway, with a wrong token", "")
			c.Write(tokenFile, token+"\n")
			check("behind the gateway", "there")
		})
	}
}
