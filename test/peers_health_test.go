package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

// The health of an app, as an exporter writes it.
const (
	healthy   = `{"serving": "True", "reason": "Serving"}`
	enforcing = `{"serving": "True", "reason": "Serving", "enforced": true}`
	podless   = `{"serving": "False", "reason": "NoEndpoints", "message": "no pod is ready"}`
)

// A fakeExporter offers rbac at a host, and says of it what the test wants.
type fakeExporter struct {
	*httptest.Server
	host   string
	health atomic.Value
}

func exporterOf(t *testing.T, host, health string) *fakeExporter {
	e := &fakeExporter{host: host}
	e.health.Store(health)
	e.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"apiVersion": "depbroker.dev/v1", "kind": "AppList", "items": [%s], "health": {"rbac": %s}}`, offered("rbac", host, ""), e.health.Load())
	}))
	t.Cleanup(e.Close)
	return e
}

// serveAll asks a broker to move every consumer of rbac to e.
func (e *fakeExporter) serveAll(b *harness.Broker, more string) {
	b.Write("manifests/eu.password", "any")
	b.Write(peersFile, manifest("Peer", "name: eu",
		fmt.Sprintf(`import: {url: %q, passwordFile: eu.password, hostnames: [%q], apps: [rbac], serves: {rbac: ["*"]}, %s}`, e.URL+"/peers/us", e.host, more)))
}

func TestAChangeOfHealthLoadsNothing(t *testing.T) {
	t.Parallel()
	eu, us := exporterOf(t, "rbac.eu.example.com", podless), serve(t, rbac)
	shop := us.Client("shop")
	shop.Depend("rbac", shop.Plan("rbac/service"), "checkout")
	eu.serveAll(us, "")
	awaitLog(us, "import changed")
	awaitPlans(t, shop, "rbac/service", "rbac/service.gateway", "rbac/service.private")
	same(t, "the binding while the target has no pod", rbacPublic, shop.FetchBinding("rbac", "rbac"))
	const loaded = "depbroker_reload_timestamp_seconds"
	before := us.Metric(loaded)

	// The consumer never binds again, so it holds the local app, and what it is offered shows each change.
	for range 2 {
		eu.health.Store(healthy)
		awaitBinding(t, shop, "rbac", onGateway("rbac.eu.example.com"))
		eu.health.Store(podless)
		awaitBinding(t, shop, "rbac", rbacPublic)
	}
	same(t, "the time of the last load", before, us.Metric(loaded))
	same(t, "the changes of the import", 1, strings.Count(us.Logs(), "import changed"))
}

func TestAReplyWithHealthIsStillAManifest(t *testing.T) {
	t.Parallel()
	eu := serve(t, routed("rbac", "rbac.eu.example.com", "")+manifest("Peer", "name: us", "export: [rbac]"))
	body := string(asPeer(eu, "us").Do(http.MethodGet, "/peers/us/v1/exports", nil).Want(http.StatusOK).Body)
	mentions(t, "the reply", body, `"health"`)
	eu.Write("copy/exports.json", body)
	eu.Run("validate", "--strict", "--manifests", "copy")
	mentions(t, "the catalog", eu.Run("catalog", "--manifests", "copy").Stdout, "rbac")
}
