//go:build e2e

// Package console walks the built broker's console in headless Chromium. With
// CONSOLE_SCREENSHOTS set to a folder, it saves each page there: overview.png is
// docs/console.png.
package console

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/depbroker/depbroker/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryPageWorksInABrowser(t *testing.T) {
	page, b := openTab(t, changingShop)
	page.visit("/graph")
	page.shoot("overview")
	breakReload(b)

	for _, p := range []struct{ name, path, heading string }{
		{"apps", "/", "Apps"},
		{"app", "/apps/billing", "billing"},
		{"app-missing", "/apps/reviews", "reviews"},
		{"catalog", "/catalog?namespace=support", "Catalog of support"},
		{"graph", "/graph", "Dependency graph"},
		{"graph-app", "/graph?app=billing", "Around billing"},
		{"moves", "/moves", "Moves"},
		{"peers", "/peers", "Peers"},
		{"move", "/moves/billing", "billing is moving to eu-west"},
		{"bindings", "/bindings", "Stale and gone bindings"},
		{"reload", "/reload", "Last reload"},
	} {
		page.visit(p.path)
		page.expect(`document.querySelector("h1").textContent`, p.heading)
		page.expect(`document.querySelectorAll(".banner, [aria-current]").length`, "2")
		page.expect(`[...document.querySelectorAll("input, select")].every(field => field.labels.length)`, "true")
		for scheme, background := range map[string]string{"light": "rgb(246, 247, 249)", "dark": "rgb(15, 18, 23)"} {
			page.prefer(scheme)
			page.expect(`getComputedStyle(document.body).backgroundColor`, background)
			page.shoot(p.name + "-" + scheme)
		}
		page.do(chromedp.EmulateViewport(380, 640))
		page.expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
		page.expect(`[...document.querySelectorAll("tbody :is(th, td)")].filter(cell => cell.getBoundingClientRect().right > innerWidth || cell.scrollWidth > cell.clientWidth + 1).length`, "0")
		page.shoot(p.name + "-narrow")
		page.do(chromedp.EmulateViewport(1280, 640))
	}
	searchByKeyboard(page)
	for _, fault := range page.takeFaults() {
		t.Error(fault)
	}

	// The policy is enforced, and this test would notice a breach.
	page.expect(`document.head.appendChild(Object.assign(document.createElement("style"), {textContent: "h1 {}"})).sheet`, "null")
	harness.Eventually(t, "the violation to be noticed", func() bool {
		return slices.ContainsFunc(page.takeFaults(), func(fault string) bool { return strings.Contains(fault, "Content Security Policy") })
	})
}

func searchByKeyboard(page *tab) {
	const focused = `document.activeElement.textContent`
	page.visit("/")
	page.do(chromedp.KeyEvent(kb.Tab))
	page.expect(focused, "Skip to content")
	page.do(chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(strings.Repeat(kb.Tab, 6)+"invoices"))
	page.expect(`getComputedStyle(document.activeElement).outlineStyle`, "solid")
	page.load(chromedp.KeyEvent(kb.Enter))
	page.expect(`[...document.querySelectorAll("tbody th")].map(cell => cell.textContent)`, "billing")
	page.do(chromedp.KeyEvent(kb.Tab+kb.Enter), chromedp.KeyEvent(strings.Repeat(kb.Tab, 8)))
	page.expect(focused, "billing")
	page.load(chromedp.KeyEvent(kb.Enter))
	page.expect(`location.pathname`, "/console/apps/billing")
}

func TestPagesAgreeWithTheCommands(t *testing.T) {
	page, b := openTab(t, changingShop)
	b.Env = append(b.Env, "DEPBROKER_URL="+b.URL)
	lines := strings.Split(strings.TrimSpace(b.Run("moves", "billing").Stdout), "\n")
	verdict := lines[len(lines)-1]
	if !strings.HasSuffix(lines[0], "25% followed") || !strings.Contains(verdict, "can't go yet: 1 behind, 1 not yet, 1 never bound") {
		t.Fatalf("moves printed %q", lines)
	}
	page.visit("/moves")
	page.reads("tbody tr", "billing eu-west 25% "+verdict)
	page.visit("/moves/billing")
	page.reads(".verdict", verdict)
	page.reads(".figures b", "25% | 0 | 0 | 1 | 1 | 1 | 1")
	page.reads("tbody tr", "behind checkout shop api local | not yet helpdesk support api local | never bound nightly-report finance none | "+
		"followed month-end finance api remote | followed month-end finance api remote")
	page.says(".remedies", "bind again", "add the consumer to the remote app's serves")

	page.visit("/apps/billing")
	page.reads(".verdict", verdict)
	page.reads("#dependents h2", "Dependents 3 consumers, with 4 instances")
	page.reads("#dependents tbody tr:has(.stale)", "checkout stale shop api local remote checkout-billing 1")
	page.reads("#unbound tbody tr", "nightly-report finance required local")
	page.reads("#impact tbody td:last-child", "checkout → billing | month-end → billing | helpdesk → billing | storefront → checkout → billing | nightly-report → billing")
	page.load(chromedp.Click("#dependents .stale"))
	page.reads("tbody th", "checkout shop")

	page.visit("/graph?app=Audit-Log")
	hit := strings.Count(b.Run("dependents", "audit-log", "--transitive").Stdout, "→ audit-log")
	page.reads(".lead strong", fmt.Sprintf("Hit if it goes: %d by bindings, and 1 more by manifests.", hit-1))
	page.expect(`document.querySelectorAll(".graph .node:not(.centre)").length`, fmt.Sprint(hit))
	page.says(".links title", "checkout (local, in shop): depends on 3, used by 1")
	page.shoot("graph-chain")
	page.visit("/graph?app=billing&namespace=shop")
	page.reads(".graph .node text:not(.detail)", "storefront | checkout | billing")
	page.visit("/graph?app=search&namespace=dev-search")
	page.reads(".graph .centre.private .detail", "dev-search")
}

func TestSearchesAndLinksLeadToTheAnswer(t *testing.T) {
	page, b := openTab(t, changingShop)
	for path, want := range map[string]string{
		"/?q=BILLING":                 "billing | nightly-report",
		"/?q=report":                  "nightly-report",
		"/?q=s+shop":                  "search | storefront | checkout",
		"/?q=Tier%3Dcore":             "audit-log | feature-flags | notifications | rbac",
		"/bindings":                   "storefront shop | helpdesk support | load-test dev-search | checkout shop",
		"/bindings?namespace=SHOP":    "storefront shop | checkout shop",
		"/bindings?app=Ledg":          "helpdesk support",
		"/bindings?app=x&namespace=y": "",
		"/graph?app=Stor":             "storefront",
	} {
		page.visit(path)
		page.reads("tbody th", want)
	}
	page.visit("/apps/nightly-report")
	page.load(chromedp.Click(`a[href$="/warehouse-db"]`))
	page.says("main", "No manifest in service declares warehouse-db", "nightly-report finance required missing")
	page.load(chromedp.Click(`.actions a[href*="graph"]`))
	page.reads(".graph .node text:not(.detail)", "nightly-report | warehouse-db")
	page.visit("/apps/tax")
	page.says("#dependents tbody th", "(instance vat-returns)")

	page.visit("/catalog?namespace=Finance&q=nightly")
	_, reason, _ := strings.Cut(strings.TrimSpace(b.Run("explain", "nightly-report", "--manifests", "manifests").Stdout), "is hidden: ")
	page.reads("tbody tr", "nightly-report no plan hidden "+reason)
	page.visitFor(http.StatusBadRequest, "/catalog?namespace=a_b&q=rbac")
	page.says("[role=alert]", "is not a namespace")
	page.expect(`[...document.querySelectorAll("input")].map(field => field.value)`, "a_b,rbac")
}

func TestReloadSaysWhatIsInServiceAndWhatIsNot(t *testing.T) {
	began := time.Now()
	page, b := openTab(t, changingShop)
	breakReload(b)
	page.visit("/reload")
	revision, err := chromedp.Run(page.ctx, chromedp.Evaluate[string](textsOf("#revision")))
	page.must(err)
	page.says("#revision", regexp.MustCompile(`revision="(\w+)"`).FindStringSubmatch(string(b.Anonymous().Do(http.MethodGet, "/metrics", nil).Body))[1])
	page.expect(fmt.Sprintf(`Date.parse(document.querySelector("time").dateTime) >= %d`, began.Unix()*1000), "true")
	page.says("tr:has(.error)", "sandboxes.yaml", "blaklist")
	page.says("tr:has(.held)", "Every change to the files")
	page.says("tr:has(.warning)", "legder")

	b.Remove("manifests/sandboxes.yaml")
	b.Await("the reload to pass", func() bool { return b.Metric("depbroker_reload_success") == 1 })
	page.visit("/reload")
	page.reads(".error, .held, #revision", revision)
}
