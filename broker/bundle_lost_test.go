package broker_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/certstest"
)

func appOn(name string, port int) catalog.App {
	a := app(name)
	a.Deployments[0].Public.Port = port
	return a
}

const mounted = `"parameters":{"mountPath":"/cdapp"}`

func (f *fixture) credentialsIn(reply string) string {
	f.Helper()
	var b struct{ Credentials json.RawMessage }
	f.must(json.Unmarshal([]byte(reply), &b))
	return string(b.Credentials)
}

func (f *fixture) redeliver() (credentials string) {
	f.Helper()
	q := lifecycle.Request{Ref: store.Ref{Key: store.Key{Base: "shop", Instance: "i"}, Binding: "b"}, Namespace: "shop", ServiceID: f.catalog.OfferingID(catalog.BundleName)}
	f.must(f.broker.Rules().Deliver(f.Context(), q, func(today lifecycle.Result) error {
		if today.IsStale() {
			credentials = string(today.Delivery.Credentials)
		}
		return nil
	}))
	return credentials
}

func TestBundleKeepsALostAppAndFollowsTheRest(t *testing.T) {
	oldCA, newCA := certstest.PEM(t, time.Now().Add(time.Hour)), certstest.PEM(t, time.Now().Add(time.Hour))
	cart := checkout("ledger", "rbac")
	bound := func(t *testing.T, ca string, apps ...catalog.App) (*fixture, string) {
		t.Helper()
		f := open(t, append(apps, cart)...)
		f.must(f.broker.SetCA([]byte(ca)))
		f.expect(201, "PUT", instance, f.body(bundle, asCheckout))
		return f, f.credentialsIn(f.expect(201, "PUT", binding, f.body(bundle, mounted)))
	}
	// What a new consumer gets, from a catalog that lacks nothing.
	_, whileLost := bound(t, newCA, app("ledger"), appOn("rbac", 8001))
	_, onceBack := bound(t, newCA, appOn("ledger", 8002), appOn("rbac", 8001))

	for consumer, read := range map[string]func(*fixture) string{
		"repeat": func(f *fixture) string {
			return f.credentialsIn(f.expect(200, "PUT", binding, f.body(bundle, mounted)))
		},
		"fetch":     func(f *fixture) string { return f.credentialsIn(f.expect(200, "GET", binding, "")) },
		"redeliver": (*fixture).redeliver,
	} {
		for loss, lose := range map[string]func(*fixture){
			"absent": func(f *fixture) { f.load([]catalog.App{cart, appOn("rbac", 8001)}) },
			"hidden": func(f *fixture) {
				f.load([]catalog.App{cart, appOn("rbac", 8001), appOn("ledger", 8002)}, blacklist("shop", "ledger"))
			},
		} {
			t.Run(consumer+"/"+loss, func(t *testing.T) {
				f, _ := bound(t, oldCA, app("ledger"), app("rbac"))
				lose(f)
				f.must(f.broker.SetCA([]byte(newCA)))
				f.equal(true, strings.Contains(f.asAdmin("/stale"), `"state":"gone","changes":[{"key":"ca.crt"`))
				f.equal(whileLost, read(f))
				f.equal(bindings.Missing{"ledger"}.Error(), f.send(f.request("GET", binding, "")).Header().Get("Depbroker-Gone"))
				f.equal(consumer == "fetch", strings.Contains(f.asAdmin("/stale"), `"changes"`)) // a fetch is no delivery

				f.load([]catalog.App{cart, appOn("rbac", 8001), appOn("ledger", 8002)})
				f.equal(onceBack, read(f))
				f.equal("", f.send(f.request("GET", binding, "")).Header().Get("Depbroker-Gone"))
			})
		}
	}
}
