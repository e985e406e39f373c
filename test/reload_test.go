package test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func awaitCredentials(t *testing.T, c *harness.Client, id string, want harness.Credentials) {
	t.Helper()
	harness.Eventually(t, "the binding "+id+" to follow", func() bool { return reflect.DeepEqual(want, c.FetchBinding(id, id)) })
}

func TestAppMovesToAnotherClusterWhileTheBrokerRuns(t *testing.T) {
	t.Parallel()
	remoteServing := func(consumers string) string {
		return app("rbac", "remote: {cluster: eu, serves: "+consumers+"}, deployments: [{name: service, hostname: rbac.eu.example.com, public: {tlsPort: 443}}]")
	}
	here, there := rbacPublic, harness.Credentials{"uri": "https://rbac.eu.example.com:443", "authenticated": true}

	b := serve(t, rbac)
	c := b.Client("shop")
	plan := c.Plan("rbac/service")
	for id, consumer := range map[string]string{"checkout": "checkout", "cart": "cart", "unnamed": ""} {
		same(t, id+" before the move", here, c.Depend(id, plan, consumer))
	}
	check := func(stage string, want map[string]harness.Credentials) {
		t.Helper()
		same(t, stage+": ids", plan, c.Plan("rbac/service"))
		for id, credentials := range want {
			same(t, stage+": fetch by "+id, credentials, c.FetchBinding(id, id))
			same(t, stage+": repeat by "+id, credentials, c.Bind(id, id, plan, nil).Want(http.StatusOK).Credentials())
			same(t, stage+": new binding by "+id, credentials, c.Bind(id, stage, plan, nil).Want(http.StatusCreated).Credentials())
		}
	}

	b.Write("manifests/remote.yaml", remoteServing("[checkout]"))
	awaitCredentials(t, c, "checkout", there)
	check("one consumer", map[string]harness.Credentials{"checkout": there, "cart": here, "unnamed": here})
	refusal := c.Provision("private", c.Plan("rbac/service.private"), map[string]string{"consumer": "checkout"}).Want(http.StatusBadRequest)
	if text := refusal.Description(); !strings.Contains(strings.ReplaceAll(text, "service.private", ""), "service") {
		t.Errorf("the refusal of a plan that has not moved does not name the one that has: %s", text)
	}

	b.Write("manifests/remote.yaml", remoteServing(`["*"]`))
	awaitCredentials(t, c, "cart", there)
	allMoved := map[string]harness.Credentials{"checkout": there, "cart": there, "unnamed": there}
	check("all consumers", allMoved)

	b.Remove(appsFile)
	awaitPlans(t, c, "rbac/service")
	check("local half gone", allMoved)
}

func TestBindingFollowsAPrivateCopyAndReturns(t *testing.T) {
	t.Parallel()
	b := serve(t, rbac)
	ann, bob := b.Client("ann"), b.Client("bob")
	plan := ann.Plan("rbac/service")
	ann.Depend("i", plan, "")
	bob.Depend("i", plan, "")

	b.Write("manifests/ann.yaml", manifest("App", "name: rbac, namespace: ann", "scope: Namespace, deployments: [{name: service, public: {port: 80}}]"))
	awaitCredentials(t, ann, "i", harness.Credentials{"uri": "http://rbac-service.ann.svc:80", "authenticated": false})
	same(t, "another namespace's credentials", rbacPublic, bob.FetchBinding("i", "i"))

	b.Remove("manifests/ann.yaml")
	awaitCredentials(t, ann, "i", rbacPublic)
}

func TestBrokenReloadKeepsTheLastGoodCatalog(t *testing.T) {
	t.Parallel()
	const success, timestamp = "depbroker_reload_success", "depbroker_reload_timestamp_seconds"
	const policyFile = "manifests/policy.yaml"
	for name, broken := range map[string]string{
		"not YAML":       "kind: [",
		"misspelt field": policy("all", "blaklist: [rbac]"),
		"emptied":        "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.Write(appsFile, rbac+audit)
			w.Write(policyFile, policy("all", "blacklist: [rbac]"))
			b := w.Serve("--manifests", "manifests")
			c := b.Client("team-a")
			same(t, success, 1, b.Metric(success))
			started := b.Metric(timestamp)

			b.Write(policyFile, broken)
			harness.Eventually(t, success+" to be 0", func() bool { return b.Metric(success) == 0 })
			harness.Eventually(t, "the log to name the file", func() bool { return strings.Contains(b.Logs(), "policy.yaml") })
			same(t, "plans", []string{"audit/api"}, planNames(c))
			b.Anonymous().Do(http.MethodGet, "/readyz", nil).Want(http.StatusOK)

			b.Write(policyFile, policy("all", "blacklist: [rbac/*.private]"))
			awaitPlans(t, c, "audit/api", "rbac/service")
			harness.Eventually(t, "the metrics to show the reload", func() bool { return b.Metric(success) == 1 && b.Metric(timestamp) > started })
		})
	}
}
