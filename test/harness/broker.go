package harness

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// DataDir is where, in its workspace, a broker keeps its store and key.
const DataDir = ".depbroker"

// A Broker is a running `depbroker serve`.
type Broker struct {
	*Process
	URL string

	transport http.RoundTripper
}

// Serve starts a broker on a free loopback port and waits until it listens.
func (w *Workspace) Serve(flags ...string) *Broker {
	w.tb.Helper()
	return w.StartBroker(append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", DataDir}, flags...)...)
}

// StartBroker is Serve with no argument added, not even "serve".
func (w *Workspace) StartBroker(args ...string) *Broker {
	w.tb.Helper()
	b := &Broker{Process: w.Start(w.Binary, args...)}
	b.Await("the broker to listen", func() bool {
		b.URL = announcedURL(b.Logs())
		return b.URL != ""
	})
	return b
}

// Trust makes the clients that b gives from now on trust this CA alone.
func (b *Broker) Trust(caPEM string) { b.transport = Trusting(b.tb, caPEM) }

// AwaitReady waits until the broker would pass its readiness probe.
func (b *Broker) AwaitReady() {
	b.tb.Helper()
	b.Await("the broker to be ready", func() bool {
		return b.Anonymous().Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK
	})
}

func announcedURL(logs string) string {
	for line := range strings.Lines(logs) {
		var entry struct{ Msg, URL string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" {
			return entry.URL
		}
	}
	return ""
}

// Metric returns one sample of /metrics, named with its labels as printed there.
func (b *Broker) Metric(name string) float64 {
	b.tb.Helper()
	page := string(b.Anonymous().Do(http.MethodGet, "/metrics", nil).Want(http.StatusOK).Body)
	for line := range strings.Lines(page) {
		if text, found := strings.CutPrefix(line, name+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				b.tb.Fatal(err)
			}
			return value
		}
	}
	b.tb.Fatalf("/metrics has no %s:\n%s", name, page)
	return 0
}

// Anonymous returns a client of the root URL that sends no credentials.
func (b *Broker) Anonymous() *Client {
	return &Client{URL: b.URL, Header: http.Header{"X-Broker-Api-Version": {"2.17"}}, transport: b.transport, tb: b.tb}
}

// Bearer returns a client of a namespace's URL that sends a token.
func (b *Broker) Bearer(namespace, token string) *Client {
	c := b.Anonymous()
	c.URL += "/namespaces/" + namespace
	c.Header.Set("Authorization", "Bearer "+token)
	return c
}

// Client returns a client of a namespace's URL, or with "" of the root URL,
// signed in as that URL's own user.
func (b *Broker) Client(namespace string) *Client {
	b.tb.Helper()
	if namespace == "" {
		return b.signIn()
	}
	c := b.signIn("--namespace", namespace)
	c.URL += "/namespaces/" + namespace
	return c
}

// Admin returns a client of the root URL, signed in as _admin.
func (b *Broker) Admin() *Client {
	b.tb.Helper()
	return b.signIn("--admin")
}

func (b *Broker) signIn(flags ...string) *Client {
	b.tb.Helper()
	c := b.Anonymous()
	out := b.Run(append([]string{"credentials", "--data-dir", DataDir, "-o", "json"}, flags...)...).Stdout
	if err := json.Unmarshal([]byte(out), &c.Login); err != nil || c.Password == "" {
		b.tb.Fatalf("depbroker credentials printed %q: %v", out, err)
	}
	return c
}
