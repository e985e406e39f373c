//go:build e2e

package console

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

type app struct{ namespace, name, tier, description, needs string }

var shop = []app{
	{"platform", "rbac", "core", "Role-based access control", "audit-log"},
	{"platform", "audit-log", "core", "Append-only record of who did what", ""},
	{"platform", "notifications", "core", "Email, SMS and webhooks", "rbac"},
	{"platform", "feature-flags", "core", "Gradual roll-outs", ""},
	{"payments", "billing", "product", "Invoices and payments", "rbac tax ledger"},
	{"payments", "ledger", "product", "Double-entry books", "audit-log"},
	{"shop", "storefront", "edge", "The web shop", "checkout search reviews"},
	{"shop", "checkout", "product", "Turns a basket into an order", "billing inventory rbac"},
	{"shop", "search", "product", "Finds products", "inventory"},
	{"warehouse", "inventory", "product", "Stock levels by site", "rbac"},
	{"warehouse", "shipping", "product", "Labels and tracking", "inventory notifications"},
	{"support", "helpdesk", "edge", "Tickets and refunds", "billing shipping ledger"},
}

const header = "---\napiVersion: depbroker.dev/v1\nkind: App\n"

func (a app) manifest() string {
	text := fmt.Sprintf(header+`metadata: {name: %s, namespace: %s, labels: {tier: %s}}
spec:
  description: %q
  dependencies: [%s]
  deployments: [{name: api, public: {port: 8000, tlsPort: 8443}, private: {port: 10000}}]
`, a.name, a.namespace, a.tier, a.description, strings.ReplaceAll(a.needs, " ", ", "))
	if a.name == "billing" {
		text += "  routing: {hostname: billing.example.com, routes: [{pathPrefix: /api}], publicRoutes: [{pathPrefix: /healthz}]}\n"
	}
	return text
}

func remote(name, serves string) string {
	return fmt.Sprintf(header+`metadata: {name: %s, namespace: payments}
spec:
  remote: {cluster: eu-west, serves: [%s]}
  deployments: [{name: api, hostname: %[1]s.eu.example.com, public: {tlsPort: 443}}]
`, name, serves)
}

const changes = header + `metadata: {name: search, namespace: dev-search}
spec:
  scope: Namespace
  deployments: [{name: api, public: {port: 8000}}]
---
apiVersion: depbroker.dev/v1
kind: CatalogPolicy
metadata: {name: support}
spec:
  namespaces: [support]
  blacklist: [ledger, "*/*.private", legder]
` + header + `metadata: {name: nightly-report, namespace: finance, labels: {tier: core-batch}}
spec:
  description: Sums up billing
  dependencies: [billing, warehouse-db]
`

// changingShop is a platform on which, since its consumers bound, billing has
// begun to move, reviews has gone and a policy has hidden ledger. Only month-end has
// followed billing. nightly-report has no plan, and has never bound.
func changingShop(t *testing.T) *harness.Broker {
	t.Helper()
	w := harness.New(t)
	apps := remote("tax", "")
	for _, a := range shop {
		apps += a.manifest()
	}
	w.Write("manifests/apps.yaml", apps)
	w.Write("manifests/changes.yaml", app{"shop", "reviews", "product", "Ratings", ""}.manifest())
	b := w.Serve("--manifests", "manifests")
	b.AwaitReady()
	clients := map[string]*harness.Client{}
	for _, a := range append([]app{{namespace: "finance", name: "month-end", needs: "billing"}, {namespace: "dev-search", name: "load-test", needs: "search"}}, shop...) {
		if clients[a.namespace] == nil {
			clients[a.namespace] = b.Client(a.namespace)
		}
		for needed := range strings.FieldsSeq(a.needs) {
			c := clients[a.namespace]
			c.Depend(a.name+"-"+needed, c.Plan(needed+"/api"), a.name)
		}
	}
	w.Write("manifests/changes.yaml", remote("billing", "checkout, month-end")+changes)
	b.Await("reviews to go", func() bool {
		_, listed := clients["shop"].Plans()["reviews/api"]
		return !listed
	})
	finance := clients["finance"]
	plan := finance.Plan("billing/api")
	finance.Bind("month-end-billing", "month-end-billing", plan, nil).Want(http.StatusOK)
	finance.Depend("month-end-again", plan, "month-end")
	named := harness.Request{Plan: finance.Plan("tax/api"), Context: map[string]string{"platform": "kubernetes", "instance_name": "vat-returns"}}
	finance.Do(http.MethodPut, harness.InstancePath("8c1f"), named).Want(http.StatusCreated)
	return b
}

func breakReload(b *harness.Broker) {
	b.Write("manifests/sandboxes.yaml", "apiVersion: depbroker.dev/v1\nkind: CatalogPolicy\nmetadata: {name: sandboxes}\nspec:\n  blaklist: [billing]\n")
	b.Await("the reload to fail", func() bool { return b.Metric("depbroker_reload_success") == 0 })
}

// tiered has apps in five tiers of one size. Each needs a few from the tiers below.
func tiered(size, leastNeeds int) func(*testing.T) *harness.Broker {
	teams := strings.Fields("identity billing catalog orders search media fraud pricing reports partner loyalty returns mobile ads fleet stock tax chat risk geo")
	parts := strings.Fields("store cache queue index rules ledger events sync core policy export import engine worker router stats jobs admin hooks feed api web portal app edge")
	teams = teams[:min(len(teams), size/5)]
	random, tier := rand.New(rand.NewPCG(1, 2)), size/5
	var apps []app
	var manifests strings.Builder
	for i := range size {
		team := teams[i%len(teams)]
		a := app{namespace: team, name: team + "-" + parts[i/len(teams)], tier: "product"}
		for range min(i/tier, 1) * (leastNeeds + random.IntN(3)) {
			a.needs += apps[random.IntN(i/tier*tier)].name + " "
		}
		if size >= 500 && i >= tier && i%7 < 3 && !strings.Contains(a.needs, "billing-store ") { // the busiest, with some 170 callers
			a.needs += "billing-store "
		}
		if apps = append(apps, a); i < tier && i%12 == 3 {
			manifests.WriteString(strings.Replace(remote(a.name, ""), "payments", team, 1))
		} else {
			manifests.WriteString(app{a.namespace, a.name, a.tier, "", ""}.manifest())
		}
	}
	return func(t *testing.T) *harness.Broker {
		t.Helper()
		w := harness.New(t)
		w.Write("apps.yaml", manifests.String())
		b := w.Serve("--manifests", "apps.yaml")
		b.AwaitReady()
		admin := b.Admin()
		plans := admin.Plans()
		for _, a := range apps {
			admin.URL = b.URL + "/namespaces/" + a.namespace
			for i, needed := range strings.Fields(a.needs) {
				admin.Depend(fmt.Sprint(a.name, i), plans[needed+"/api"], a.name)
			}
		}
		return b
	}
}
