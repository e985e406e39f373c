//go:build e2e

// Package console walks the built broker's console in headless Chromium. With
// CONSOLE_SCREENSHOTS set to a folder, it saves each page there: overview.png is
// the README's docs/console.png.
package console

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/depbroker/depbroker/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryPageWorksInABrowser(t *testing.T) {
	page, b := openTab(t, changingShop)
	page.do(chromedp.EmulateViewport(1280, 640))
	page.prefer("light")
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

func TestFiveHundredAppsStayReadable(t *testing.T) {
	page, _ := openTab(t, largePlatform)
	page.do(chromedp.EmulateViewport(1280, 640))
	page.prefer("light")
	page.visit("/graph")
	page.expect(`document.querySelectorAll(".graph a").length >= 500`, "true")
	page.expect(`[...document.querySelectorAll(".graph .node text")].every(text => text.getBBox().width < 136 && text.getBoundingClientRect().height >= 10)`, "true")
	page.shoot("graph-500")

	const lit = `[...document.querySelectorAll(".links path")].some(path => getComputedStyle(path).display != "none")`
	page.expect(lit, "false")
	page.do(chromedp.KeyEvent(kb.Tab)) // a headless window has no focus until a key is pressed
	page.expect(`document.querySelector(".links g:has(.in):has(.out) a").focus()`, "undefined")
	page.expect(lit, "true")
	page.prefer("dark")
	page.shoot("graph-500-lit")
	page.load(chromedp.KeyEvent(kb.Enter))
	page.expect(`document.querySelectorAll(".centre").length`, "1")
	page.prefer("light")
	page.visit("/graph?namespace=orders")
	page.shoot("graph-500-namespace")
}
