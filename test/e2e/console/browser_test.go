//go:build e2e

package console

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
)

// A tab is signed in to one broker's console, and notes all that goes wrong.
type tab struct {
	t      *testing.T
	ctx    context.Context
	origin string

	mu      sync.Mutex
	faults  []string
	refused map[string]bool // the URLs that are meant to fail
	typed   []harness.Login // at the next prompts for a password; after them, it cancels
	prompts int
}

// openTab starts a broker, and signs in as the viewer.
func openTab(t *testing.T, start func(*testing.T) *harness.Broker) (*tab, *harness.Broker) {
	t.Helper()
	program := browser(t)
	b := start(t)
	page := newTab(t, program, b)
	page.signIn(http.StatusOK, viewer(t, b))
	return page, b
}

func browser(t *testing.T) string {
	t.Helper()
	return need.Program(t, "chromium", "chromium-browser", "google-chrome")
}

func viewer(t *testing.T, b *harness.Broker) (login harness.Login) {
	t.Helper()
	if err := json.Unmarshal([]byte(b.Run("credentials", "--data-dir", harness.DataDir, "--viewer", "-o", "json").Stdout), &login); err != nil {
		t.Fatal(err)
	}
	return login
}

// trusting makes the browser accept the key of the certificate in a file.
func trusting(t *testing.T, file string) chromedp.ExecAllocatorOption {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(file, strings.TrimSuffix(file, ".crt")+".key")
	if err != nil {
		t.Fatal(err)
	}
	digest := sha256.Sum256(pair.Leaf.RawSubjectPublicKeyInfo)
	return chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(digest[:]))
}

func newTab(t *testing.T, program string, b *harness.Broker, options ...chromedp.ExecAllocatorOption) *tab {
	t.Helper()
	options = append(options, chromedp.ExecPath(program), chromedp.UserDataDir(t.TempDir()), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	// The browser must outlive the test's context, to close before its folder goes.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*harness.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	page := &tab{t: t, origin: b.URL, refused: map[string]bool{}}
	page.ctx, _ = chromedp.NewContext(ctx, chromedp.WithListener(page.notice))
	t.Cleanup(func() {
		if err := chromedp.Cancel(page.ctx); err != nil {
			t.Log("closing the browser:", err)
		}
		for _, fault := range page.takeFaults() {
			t.Error(fault)
		}
	})
	page.do()
	_, err := chromedp.Call(page.ctx, emulation.SetScrollbarsHidden, emulation.SetScrollbarsHiddenParams{Hidden: true})
	page.must(err)
	page.do(chromedp.EmulateViewport(1280, 640))
	page.prefer("light")
	return page
}

// signIn opens the console, types the logins at the browser's prompts, and returns
// how many prompts there were. The browser keeps a login that works.
func (p *tab) signIn(status int, logins ...harness.Login) int {
	p.t.Helper()
	p.mu.Lock()
	p.typed, p.prompts = logins, 0
	p.mu.Unlock()
	_, err := chromedp.Call(p.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true), Patterns: []*fetch.RequestPattern{{URLPattern: "*/console/"}}})
	p.must(err)
	p.visitFor(status, "/")
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.prompts
}

func (p *tab) answerPrompt(id fetch.RequestID) {
	answer := &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseCancelAuth}
	if p.prompts++; len(p.typed) > 0 {
		answer = &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseProvideCredentials, Username: p.typed[0].Username, Password: p.typed[0].Password}
		p.typed = p.typed[1:]
	}
	go inform(p.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: id, AuthChallengeResponse: answer})
}

// inform drops an error, since the page that then never loads fails the test.
func inform[P any](ctx context.Context, command cdp.Command[P, cdp.Empty], params P) {
	_, _ = chromedp.Call(ctx, command, params)
}

func (p *tab) notice(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *fetch.EventRequestPaused:
		go inform(p.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID})
	case *fetch.EventAuthRequired:
		p.answerPrompt(e.RequestID)
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, "script error: "+e.ExceptionDetails.Text)
	case *log.EventEntryAdded: // where CSP violations and failed loads go
		if e.Entry.Level == "error" && !p.refused[e.Entry.URL] {
			p.faults = append(p.faults, e.Entry.URL+": "+e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, p.origin+"/") {
			p.faults = append(p.faults, "a request to another origin: "+e.Request.URL)
		}
	}
}

func (p *tab) takeFaults() (faults []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	faults, p.faults = p.faults, nil
	return faults
}

func (p *tab) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	p.must(chromedp.Do(p.ctx, steps...))
}

// load runs a step that leads to another page.
func (p *tab) load(step chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	p.loadFor(http.StatusOK, step)
}

func (p *tab) loadFor(status int, step chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	response, err := chromedp.RunResponse(p.ctx, step)
	p.must(err)
	if int(response.Status) != status {
		p.t.Fatalf("%s: status %d, want %d", response.URL, response.Status, status)
	}
}

func (p *tab) visit(path string) {
	p.t.Helper()
	p.visitFor(http.StatusOK, path)
}

func (p *tab) visitFor(status int, path string) {
	p.t.Helper()
	url := p.origin + "/console" + path
	if status != http.StatusOK {
		p.mu.Lock()
		p.refused[url] = true
		if status == http.StatusUnauthorized { // that page names no icon, so the browser guesses
			p.refused[p.origin+"/favicon.ico"] = true
		}
		p.mu.Unlock()
	}
	p.loadFor(status, chromedp.Navigate(url))
}

// reads checks the visible text of all that a selector finds, with " | " between them.
func (p *tab) reads(selector, want string) {
	p.t.Helper()
	p.expect(textsOf(selector), want)
}

// says checks that the text of what a selector finds has each of some parts.
func (p *tab) says(selector string, parts ...string) {
	p.t.Helper()
	got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](textsOf(selector)))
	p.must(err)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			p.t.Errorf("%s lacks %q: %s", selector, part, got)
		}
	}
}

func textsOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => (e.innerText ?? e.textContent).trim().replace(/\s+/g, " ")).join(" | ")`, selector)
}

// expect checks the value of a JavaScript expression, as text.
func (p *tab) expect(expression, want string) {
	p.t.Helper()
	got, err := chromedp.Run(p.ctx, chromedp.Evaluate[[]string]("[String("+expression+"), location.href]"))
	p.must(err)
	if got[0] != want {
		p.t.Errorf("on %s, %s = %q, want %q", got[1], expression, got[0], want)
	}
}

func (p *tab) prefer(scheme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	p.must(err)
}

// shoot saves a picture of the page in $CONSOLE_SCREENSHOTS, if that is set.
func (p *tab) shoot(name string) {
	p.t.Helper()
	if folder := os.Getenv("CONSOLE_SCREENSHOTS"); folder != "" {
		png, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		p.must(err)
		p.must(os.WriteFile(filepath.Join(folder, name+".png"), png, 0o644))
	}
}
