package test

// Each test here is a fault that some other broker has shipped.

import (
	"bytes"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func TestCatalogHasNoNullForAnEmptyList(t *testing.T) {
	t.Parallel()
	b := serve(t, rbac+policy("locked", "namespaces: [locked], whitelist: []"))
	empty := b.Client("locked").Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusOK)
	same(t, "an empty catalog", `{"services":[]}`, string(bytes.TrimSpace(empty.Body)))

	full := b.Client("").Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusOK)
	if bytes.Contains(full.Body, []byte(":null")) {
		t.Errorf("the catalog has a null: %s", full.Body)
	}
}

func TestOfferingWithNoPlansIsNotListed(t *testing.T) {
	t.Parallel()
	b := serve(t, rbac+audit+
		app("worker", "deployments: [{name: cron}]")+
		app("grpc", "deployments: [{name: api, public: {h2cPort: 9800}}]")+
		policy("no-audit", "blacklist: [audit/api]"))
	var listed []string
	for _, offering := range b.Client("team-a").Catalog() {
		if offering.Name != harness.Bundle {
			listed = append(listed, offering.Name)
		}
	}
	same(t, "offerings", []string{"rbac"}, listed)
}

func TestIDsDoNotChange(t *testing.T) {
	t.Parallel()
	first := serve(t, rbac+audit).Client("").Plans()
	reordered := serve(t, audit+rbac).Client("team-a").Plans()
	same(t, "ids on another broker, from manifests in another order", first, reordered)
	released := harness.Plan{ServiceID: "9feded89-2123-53e8-bd6e-e3c7a92762de", PlanID: "9b3c8e53-ea4c-5bc5-bcbb-01bfbaf05d75"}
	same(t, "ids of rbac/service", released, first["rbac/service"])
}

func TestIDsDoNotCollide(t *testing.T) {
	t.Parallel()
	c := serve(t, app("a-b", "deployments: [{name: c, public: {port: 1}}]")+app("a", "deployments: [{name: b-c, public: {port: 2}}]")).Client("")
	one, two := c.Plan("a-b/c"), c.Plan("a/b-c")
	same(t, "distinct ids", 4, len(map[string]bool{one.ServiceID: true, one.PlanID: true, two.ServiceID: true, two.PlanID: true}))
	same(t, "a-b/c", any("http://a-b-c.platform.svc:1"), c.Depend("one", one, "")["uri"])
	same(t, "a/b-c", any("http://a-b-c.platform.svc:2"), c.Depend("two", two, "")["uri"])
}

func TestPlanIsRefusedUnderAnotherOffering(t *testing.T) {
	t.Parallel()
	onBothURLs(t, func(t *testing.T, c *harness.Client) {
		plan := c.Plan("rbac/service")
		mixed := harness.Plan{ServiceID: plan.ServiceID, PlanID: c.Plan("audit/api").PlanID}
		c.Provision("i", mixed, nil).Want(http.StatusBadRequest)

		c.Depend("i", plan, "")
		c.Bind("i", "b", mixed, nil).Want(http.StatusBadRequest)
		c.Do(http.MethodPatch, harness.InstancePath("i"), mixed).Want(http.StatusBadRequest)
		c.Do(http.MethodPatch, harness.InstancePath("i"), c.Plan("audit/api")).Want(http.StatusBadRequest)
		same(t, "credentials after the refusals", rbacPublic, c.FetchBinding("i", "i"))
	})
}

func TestDeleteOfAnUnknownIDIsGoneWithAnEmptyObject(t *testing.T) {
	t.Parallel()
	c := serve(t, rbac).Client("team-a")
	plan := c.Plan("rbac/service")
	c.Depend("known", plan, "")
	for what, reply := range map[string]harness.Reply{
		"an instance":                      c.Deprovision("unknown", plan),
		"a binding":                        c.Unbind("known", "unknown", plan),
		"a binding of an unknown instance": c.Unbind("unknown", "known", plan),
	} {
		same(t, what, "{}", string(bytes.TrimSpace(reply.Want(http.StatusGone).Body)))
	}
}

func TestRepeatIsNotCreatedAgain(t *testing.T) {
	t.Parallel()
	c := serve(t, rbac).Client("team-a")
	plan := c.Plan("rbac/service")
	c.Depend("i", plan, "shop")
	reordered := fmt.Sprintf(`{"parameters": {"consumer": "shop"}, "context": {}, "plan_id": %q, "service_id": %q}`, plan.PlanID, plan.ServiceID)
	c.Do(http.MethodPut, harness.InstancePath("i"), reordered).Want(http.StatusOK)
	same(t, "credentials of the repeat", rbacPublic, c.Bind("i", "i", plan, nil).Want(http.StatusOK).Credentials())
}

func TestConflictIsNotASuccess(t *testing.T) {
	t.Parallel()
	c := serve(t, rbac).Client("team-a")
	public, private := c.Plan("rbac/service"), c.Plan("rbac/service.private")
	c.Depend("i", public, "shop")
	c.Provision("i", private, map[string]string{"consumer": "shop"}).Want(http.StatusConflict)
	c.Provision("i", public, map[string]string{"consumer": "mail"}).Want(http.StatusConflict)
	c.Provision("i", public, nil).Want(http.StatusConflict)
	c.Bind("i", "i", private, nil).Want(http.StatusConflict)
	same(t, "credentials after the conflicts", rbacPublic, c.FetchBinding("i", "i"))
}

func TestAbsentParametersAreNoParameters(t *testing.T) {
	t.Parallel()
	c := serve(t, rbac).Client("team-a")
	plan := c.Plan("rbac/service")
	forms := []string{``, `, "parameters": null`, `, "parameters": {}`}
	body := func(form string) string {
		return fmt.Sprintf(`{"service_id": %q, "plan_id": %q, "organization_guid": "o", "space_guid": "s"%s}`, plan.ServiceID, plan.PlanID, form)
	}
	for i, first := range forms {
		id := fmt.Sprint(i)
		for _, path := range []string{harness.InstancePath(id), harness.BindingPath(id, id)} {
			c.Do(http.MethodPut, path, body(first)).Want(http.StatusCreated)
			for _, repeat := range forms {
				c.Do(http.MethodPut, path, body(repeat)).Want(http.StatusOK)
			}
		}
		c.Do(http.MethodPatch, harness.InstancePath(id), body(first)).Want(http.StatusOK)
	}
}

// A broker registered with a slash at the end of its URL gets such paths.
func TestDoubledSlashIsServedWithNoRedirect(t *testing.T) {
	t.Parallel()
	onBothURLs(t, func(t *testing.T, c *harness.Client) {
		want := c.Plans()
		c.URL += "/"
		same(t, "plans", want, c.Plans())
		same(t, "credentials", rbacPublic, c.Depend("i", want["rbac/service"], ""))
	})
}

func TestEveryErrorIsJSON(t *testing.T) {
	t.Parallel()
	b := serve(t, rbac)
	c, trespasser, future := b.Client("team-a"), b.Client("team-b"), b.Client("team-a")
	trespasser.URL = c.URL
	future.Header.Set("X-Broker-API-Version", "3.0")
	for what, reply := range map[string]harness.Reply{
		"malformed body":      c.Do(http.MethodPut, harness.InstancePath("i"), "<xml/>").Want(http.StatusBadRequest),
		"no body":             c.Do(http.MethodPut, harness.InstancePath("i"), nil).Want(http.StatusBadRequest),
		"no credentials":      b.Anonymous().Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusUnauthorized),
		"another's URL":       trespasser.Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusForbidden),
		"unknown route":       c.Do(http.MethodGet, "/v2/nothing", nil).Want(http.StatusNotFound),
		"route outside OSB":   b.Admin().Do(http.MethodGet, "/nothing", nil).Want(http.StatusNotFound),
		"wrong method":        c.Do(http.MethodPost, "/v2/catalog", nil).Want(http.StatusMethodNotAllowed),
		"wrong method, probe": b.Anonymous().Do(http.MethodPost, "/healthz", nil).Want(http.StatusMethodNotAllowed),
		"unknown version":     future.Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusPreconditionFailed),
	} {
		if media, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type")); media != "application/json" || reply.Description() == "" {
			t.Errorf("%s: want JSON with a description, got %s: %s", what, media, reply.Body)
		}
	}
}

func TestInstanceCanBeDeletedAfterItsPlanHasGone(t *testing.T) {
	t.Parallel()
	for name, manifests := range map[string]string{
		"removed": audit,
		"hidden":  audit + rbac + policy("no-rbac", "blacklist: [rbac]"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := serve(t, audit+rbac)
			c := b.Client("team-a")
			plan := c.Plan("rbac/service")
			c.Depend("i", plan, "")

			b.Write(appsFile, manifests)
			awaitPlans(t, c, "audit/api")

			c.Bind("i", "new", plan, nil).Want(http.StatusBadRequest)
			same(t, "the credentials last delivered", rbacPublic, c.FetchBinding("i", "i"))
			c.Unbind("i", "i", plan).Want(http.StatusOK)
			c.Deprovision("i", plan).Want(http.StatusOK)
			c.Deprovision("i", plan).Want(http.StatusGone)
		})
	}
}

func TestMisspeltDependencyIsReported(t *testing.T) {
	t.Parallel()
	b := serve(t, audit+app("shop", "dependencies: [audti]"))
	validated := b.Run("validate", "--manifests", "manifests")
	for where, text := range map[string]string{"validate": validated.Stdout + validated.Stderr, "the broker's log": b.Logs()} {
		if text = strings.ReplaceAll(text, `\"`, `"`); !strings.Contains(text, `"audti"; did you mean "audit"?`) {
			t.Errorf("%s does not suggest audit for audti:\n%s", where, text)
		}
	}
	same(t, "exit status with --strict", 1, b.Exec(b.Binary, "validate", "--strict", "--manifests", "manifests").Status)
}
