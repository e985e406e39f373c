package harness

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// DataDir is where, in its workspace, a broker keeps its store and key.
const DataDir = ".depbroker"

// A Broker is a running `depbroker serve`.
type Broker struct {
	*Workspace
	URL string

	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
	ended   bool // by the test, which has seen its exit status
}

// Serve starts a broker on a free loopback port and waits until it listens.
// When the test ends, the broker must still be running and must stop cleanly;
// that also catches a data race, for which it exits with status 66.
func (w *Workspace) Serve(flags ...string) *Broker {
	w.tb.Helper()
	b := &Broker{Workspace: w, logFile: filepath.Join(w.tb.TempDir(), "log"), exited: make(chan struct{})}
	b.start(append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", DataDir}, flags...))
	w.tb.Cleanup(func() {
		if !b.ended {
			b.Stop()
		}
		if w.tb.Failed() {
			w.tb.Logf("%s logged:\n%s", b.cmd, b.Logs())
		}
	})
	Eventually(w.tb, "the broker to listen", func() bool {
		select {
		case <-b.exited:
			b.ended = true
			w.tb.Fatalf("the broker did not start: %s", b.cmd.ProcessState)
		default:
		}
		b.URL = announcedURL(b.Logs())
		return b.URL != ""
	})
	return b
}

func (b *Broker) start(args []string) {
	b.tb.Helper()
	logs, err := os.Create(b.logFile)
	if err != nil {
		b.tb.Fatal(err)
	}
	// Not the test's context, which would kill the broker before Stop can run.
	b.cmd = b.command(context.Background(), b.Binary, args)
	b.cmd.Stdout, b.cmd.Stderr = logs, logs
	if err := b.cmd.Start(); err != nil {
		b.tb.Fatal(err)
	}
	go func() {
		_ = b.cmd.Wait() // ProcessState has the outcome
		_ = logs.Close()
		close(b.exited)
	}()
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

// Logs returns all that the broker has printed.
func (b *Broker) Logs() string {
	b.tb.Helper()
	text, err := os.ReadFile(b.logFile)
	if err != nil {
		b.tb.Fatal(err)
	}
	return string(text)
}

// Signal ends the broker with a signal, and returns its exit status: -1 if the
// signal killed it.
func (b *Broker) Signal(signal os.Signal) int {
	b.tb.Helper()
	b.ended = true
	if err := b.cmd.Process.Signal(signal); err != nil {
		b.tb.Errorf("the broker had already ended: %v", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = b.cmd.Process.Kill() })()
	<-b.exited
	return b.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, on which the broker must exit with status 0.
func (b *Broker) Stop() {
	b.tb.Helper()
	if b.Signal(syscall.SIGTERM) != 0 {
		b.tb.Errorf("after SIGTERM: %s", b.cmd.ProcessState)
	}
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
	return &Client{URL: b.URL, Header: http.Header{"X-Broker-Api-Version": {"2.17"}}, tb: b.tb}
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
