//go:build e2e

package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const aroundIsOnScreen = `(box => box.left >= 0 && box.right <= innerWidth && box.top >= 0 && box.bottom <= innerHeight)(document.querySelector(".around").getBoundingClientRect())`

// wantReadable checks the picture as the browser has drawn it.
func wantReadable(page *tab) {
	page.t.Helper()
	const all = `const all = selector => [...document.querySelectorAll(selector)];`
	for _, check := range []string{
		`all(".graph .edge").length > 0`,
		`all(".graph .node text").every(text => text.getBBox().width < 136 && text.getBoundingClientRect().height >= 10)`,
		// Edges have their full strength, and an arrowhead.
		`all(".graph .edge").every(e => getComputedStyle(e).opacity == 1 && getComputedStyle(e).strokeOpacity == 1 && e.querySelector(".head").getBoundingClientRect().width >= 6)`,
		// None runs behind a box.
		`const boxes = all(".graph .node").map(n => n.transform.baseVal[0].matrix).map(m => [m.e, m.f]);
		all(".graph .line").every(line => {
			for (let at = 2, end = line.getTotalLength() - 2; at < end; at += 12) {
				const {x, y} = line.getPointAtLength(at);
				if (boxes.some(([left, top]) => x > left && x < left + 136 && y > top && y < top + 38)) return false;
			}
			return true;
		})`,
		// The legend has every colour.
		`const colours = selector => all(selector).map(e => getComputedStyle(e).stroke), legend = colours(".legend path");
		colours(".graph :is(.line, .lit, .node path)").every(colour => legend.includes(colour))`,
	} {
		page.expect("eval(`{"+all+check+"}`)", "true")
	}
}

func TestAnEdgeCanBeFollowedAmongThirtyFiveApps(t *testing.T) {
	page, _ := openTab(t, tiered(35, 2))
	page.visit("/graph")
	page.expect(`document.querySelectorAll(".graph a").length == 35 && document.querySelectorAll(".graph .edge").length >= 60`, "true")
	wantReadable(page)
	page.shoot("graph-35")

	const lit = `[...document.querySelectorAll(".lit")].some(path => getComputedStyle(path).display != "none")`
	page.expect(lit, "false")
	page.do(chromedp.KeyEvent(kb.Tab)) // a headless window has no focus until a key is pressed
	page.expect(`document.querySelectorAll(".links a")[14].focus()`, "undefined")
	page.expect(lit, "true")
	page.prefer("dark")
	page.shoot("graph-35-lit")
	page.load(chromedp.KeyEvent(kb.Enter))
	page.expect(`document.querySelectorAll(".graph .centre").length`, "1")
}

func TestFiveHundredAppsOpenOnNamespaces(t *testing.T) {
	page, _ := openTab(t, tiered(500, 1))
	page.visit("/graph")
	page.expect(`[document.querySelectorAll(".graph").length, document.querySelectorAll("tbody tr").length]`, "0,20")
	page.shoot("graph-500")
	page.load(chromedp.Click(`a[href$="namespace=orders"]`))
	page.expect(`document.querySelectorAll(".graph .centre").length`, "25")
	wantReadable(page)
	page.shoot("graph-500-namespace")

	page.visit("/graph?app=billing-store")
	wantReadable(page)
	page.shoot("graph-500-app")
	page.do(chromedp.Click("#fit"))
	page.expect(`(box => box.width <= innerWidth && box.height <= innerHeight)(document.querySelector(".graph").getBoundingClientRect())`, "true")

	for _, width := range []int64{1280, 390} {
		page.do(chromedp.EmulateViewport(width, 844))
		for name, path := range map[string]string{"team": "?namespace=billing", "app": "?app=billing-store"} {
			page.visit("/graph" + path)
			page.expect(aroundIsOnScreen, "true")
			page.shoot(fmt.Sprint("graph-500-", name, "-", width))
		}
	}
}

func TestAPhoneShowsWhatIsAroundAnApp(t *testing.T) {
	page, _ := openTab(t, changingShop)
	page.visit("/graph")
	wantReadable(page)
	page.do(chromedp.EmulateViewport(380, 640))
	for _, app := range []string{"storefront", "billing", "audit-log"} {
		page.visit("/graph?app=" + app)
		page.expect(aroundIsOnScreen, "true")
		page.shoot("phone-" + app)
	}
}
