package test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

func TestAMissingImportSendsNobodyBack(t *testing.T) {
	t.Parallel()
	var offer atomic.Pointer[http.HandlerFunc]
	answer := func(reply http.HandlerFunc) { offer.Store(&reply) }
	answer(saying(http.StatusServiceUnavailable, ""))
	eu := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*offer.Load())(w, r) }))
	defer eu.Close()
	us := serve(t, rbac)
	shop := us.Client("shop")
	plan := shop.Plan("rbac/service")
	local := shop.Depend("stays", plan, "checkout")
	provision := func() int {
		return shop.Provision("new", plan, map[string]any{"consumer": "cart"}).Status
	}

	us.Write("manifests/eu.password", "any")
	us.Write(peersFile, manifest("Peer", "name: eu", importFrom("eu", eu.URL+"/peers/us", `apps: [rbac], serves: {rbac: ["*"]}`)))
	awaitLog(us, "import failed")
	same(t, "a new consumer's status before the peer has answered", http.StatusServiceUnavailable, provision())
	same(t, "what one that holds the local app gets", local, shop.FetchBinding("stays", "stays"))

	answer(appList(offered("rbac", "rbac.eu.example.com", "")))
	awaitBinding(t, shop, "stays", onGateway("rbac.eu.example.com"))
	moved := shop.Depend("moved", plan, "cart")

	answer(appList())
	awaitBinding(t, shop, "stays", local)
	same(t, "what one that has moved gets", moved, shop.FetchBinding("moved", "moved"))
	same(t, "a new consumer's status once the peer has withdrawn the app", http.StatusBadRequest, provision())
	verdict := us.Exec(us.Binary, "moves", "--exit-code", "--url", us.URL)
	same(t, "the verdict's exit status", 1, verdict.Status)
	mentions(t, "the verdict", verdict.Stdout, "stuck", "its import is missing")

	us.Write(peersFile, manifest("Peer", "name: eu", importFrom("eu", eu.URL+"/peers/us", `apps: [rbac], serves: {rbac: []}`)))
	awaitBinding(t, shop, "moved", local)
}

func TestReplicasAgreeOnAnImportAfterTheDatabaseGoesBack(t *testing.T) {
	t.Parallel()
	exports := manifest("Peer", "name: us", "export: [billing]")
	eu := serve(t, routed("billing", "old.eu.example.com", "")+exports)
	w, database := harness.New(t), pgtest.Start(t)
	url := database.NewDatabase()
	w.Write("manifests/eu.password", peerPassword(eu, "us"))
	w.Write(peersFile, manifest("Peer", "name: eu", importFrom("eu", eu.URL+"/peers/us", `apps: ["*"]`)))
	replica := func() *harness.Broker { return w.Serve("--manifests", "manifests", "--database-url", url) }
	asking := replica()
	shop := asking.Client("shop")
	awaitPlans(t, shop, "billing/service", "billing/service.gateway")
	shop.Depend("billing", shop.Plan("billing/service"), "cart")
	other := replica()

	goBack := database.Checkpoint(url)
	eu.Write(appsFile, routed("billing", "new.eu.example.com", "")+exports)
	awaitBinding(t, other.Client("shop"), "billing", onGateway("new.eu.example.com"))
	other.Stop()
	goBack()
	awaitBinding(t, replica().Client("shop"), "billing", onGateway("new.eu.example.com"))
	same(t, "what the replica that asks gives", onGateway("new.eu.example.com"), shop.FetchBinding("billing", "billing"))
}
