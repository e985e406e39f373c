package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/depbroker/depbroker/test/harness"
)

const adminAPI = "/admin/v1"

func adminApp(name string, port int) string {
	return fmt.Sprintf("---\n{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: %s, namespace: platform}, spec: {deployments: [{name: api, public: {port: %d}}]}}\n", name, port)
}

// troubledBroker has something in every list: stale and gone bindings, a bundle,
// a move, revocations, and a reload that failed.
func troubledBroker(t *testing.T) *harness.Broker {
	t.Helper()
	w := harness.New(t)
	w.Write("apps/a.yaml", adminApp("rbac", 80)+adminApp("old", 80)+adminApp("idle", 80))
	b := w.Serve("--manifests", "apps")
	shop, cluster := b.Client("shop"), b.Client("")
	shop.Depend("a \"<b>\"\n/", shop.Plan("rbac/api"), "cart")
	cluster.Depend("b", cluster.Plan("old/api"), "")
	w.Run("bind", "rbac", "--url", b.URL, "--format", "servicebinding", "--mount-path", "/b")
	w.Run("bind", harness.Bundle, "--url", b.URL, "--consumer", "site", "--dependencies", "rbac", "--optional-dependencies", "audit")
	w.Run("revoke", "--url", b.URL, "--namespace", "x")
	w.Run("revoke", "--url", b.URL, "--namespace", "y")
	w.Write("apps/a.yaml", adminApp("rbac", 81)+strings.Replace(adminApp("idle", 80), "spec: {", "spec: {dependencies: [rbac], ", 1)+`---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: rbac, namespace: platform},
 spec: {remote: {serves: [cart]}, deployments: [{name: api, hostname: rbac.example.com, public: {port: 80}}]}}`)
	awaitPlans(t, shop, "idle/api", "rbac/api")
	w.Write("apps/a.yaml", adminApp("rbac", -1))
	harness.Eventually(t, "the reload to fail", func() bool { return b.Metric("depbroker_reload_success") == 0 })
	return b
}

func TestAdminAPI(t *testing.T) {
	t.Parallel()
	b := troubledBroker(t)
	admin, others := b.Admin(), []*harness.Client{b.Client(""), b.Client("shop")}
	spec, err := openapi3.NewLoader().LoadFromData(admin.Do(http.MethodGet, adminAPI+"/openapi.yaml", nil).Want(http.StatusOK).Body)
	must(t, "load the OpenAPI file", err)
	fits := func(what string, reply harness.Reply, response *openapi3.ResponseRef) {
		t.Helper()
		var value any
		reply.Decode(&value)
		must(t, what, response.Value.Content.Get(reply.Header.Get("Content-Type")).Schema.Value.VisitJSON(value, openapi3.MultiErrors()))
	}
	refused := spec.Components.Responses["Refused"]

	// Every route is the admin's alone, and answers as the file says.
	for route, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			what, path, body := method+" "+route, adminAPI+strings.ReplaceAll(route, "{app}", "rbac"), `{"user":"x"}`
			fits(what, b.Anonymous().Do(method, path, body).Want(http.StatusUnauthorized), refused)
			for _, other := range others {
				other.URL = b.URL
				fits(what, other.Do(method, path, body).Want(http.StatusForbidden), refused)
			}
			if route == "/passwords" { // which takes a token
				fits(what, admin.Do(method, path, body).Want(http.StatusForbidden), refused)
				continue
			}
			reply := admin.Do(method, path, body).Want(http.StatusOK)
			same(t, what, "no-store", reply.Header.Get("Cache-Control"))
			if route != "/openapi.yaml" && route != "/backup" {
				fits(what, reply, operation.Responses.Status(http.StatusOK))
			}
		}
	}
	mentions(t, "the status", string(admin.Do(http.MethodGet, adminAPI+"/status", nil).Body),
		`"apps":2,"instances":4,"bindings":4,"stale":3,"gone":1`, `"reload_errors":[{"file":"apps/a.yaml"`)

	for step, count := range map[string]float64{"behind": 1, "not_yet": 2, "never_bound": 1, "followed": 0} {
		b.Await("the metric to agree", func() bool { return b.Metric(`depbroker_move_consumers{step="`+step+`"}`) == count })
	}

	// Pages of one add up to the whole.
	for path, count := range map[string]int{
		"/apps": 2, "/apps/rbac/dependents": 3, "/apps/idle/dependents": 0, "/apps/%6fld/dependents": 1, "/instances": 4, "/stale": 4, "/revocations": 2,
		"/moves": 1, "/apps/rbac/move": 4, "/apps/rbac/unbound": 1, "/apps/rbac/impact": 4,
	} {
		whole, pages := readAdminList(admin, path, 1000)
		same(t, path+": items and pages", [2]int{count, 1}, [2]int{len(whole), pages})
		parts, pages := readAdminList(admin, path, 1)
		same(t, path, whole, parts)
		same(t, path+": pages", max(count, 1), pages)
	}

	for _, c := range []struct {
		status                   int
		method, path, body, says string
	}{
		{404, "GET", "/nothing", "", "openapi.yaml"},
		{404, "GET", "/../v1/apps", "", "no such path"},
		{404, "GET", "/apps/rabc/dependents", "", `did you mean "rbac"`},
		{404, "GET", "/apps/rabc/move", "", `did you mean "rbac"`},
		{400, "GET", "/apps/a%2Fb/dependents", "", "not an app's name"},
		{405, "DELETE", "/revocations", "", "GET, POST"},
		{400, "GET", "/stale?limit=0", "", "1 to 1000"},
		{400, "GET", "/stale?limit=1001", "", "1 to 1000"},
		{400, "GET", "/stale?page_token=x", "", "page_token"},
		{400, "GET", "/apps?page_token=x", "", "page_token"},
		{400, "GET", "/stale?pageToken=x", "", "pageToken"},
		{400, "POST", "/revocations", `{}`, "_cluster"},
		{400, "POST", "/revocations", `{"user":"Shop"}`, "lower-case"},
		{400, "POST", "/revocations", `{"user":"a","cutoff":1}`, "cutoff"},
		{400, "POST", "/revocations", `{"user":"a","user":"b"}`, "duplicate"},
		{413, "POST", "/revocations", strings.Repeat(" ", 5000), "4096"},
	} {
		reply := admin.Do(c.method, adminAPI+c.path, c.body).Want(c.status)
		fits(c.path, reply, refused)
		mentions(t, c.path, reply.Description(), c.says)
	}

	// What another site could make a browser send revokes nothing.
	admin.Do(http.MethodPost, adminAPI+"/revocations", nil).Want(http.StatusUnsupportedMediaType)
	for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "https://other.example"} {
		browser := *admin
		browser.Header = http.Header{name: {value}}
		fits(name, browser.Do(http.MethodPost, adminAPI+"/revocations", `{"user":"_admin"}`).Want(http.StatusForbidden), refused)
	}
	admin.Do(http.MethodGet, adminAPI+"/status", nil).Want(http.StatusOK)
}

func readAdminList(admin *harness.Client, path string, limit int) (items []json.RawMessage, pages int) {
	for token := ""; pages == 0 || token != ""; pages++ {
		var page struct {
			Items []json.RawMessage
			Next  string `json:"next_page_token"`
		}
		admin.Do(http.MethodGet, fmt.Sprintf("%s%s?limit=%d&page_token=%s", adminAPI, path, limit, token), nil).Want(http.StatusOK).Decode(&page)
		items, token = append(items, page.Items...), page.Next
	}
	return items, pages
}

func TestRevokeEndsOneUsersPasswordsForGood(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	b := w.Serve("--example")
	signIn := func() []*harness.Client {
		return []*harness.Client{b.Client("shop"), b.Client(""), b.Admin(), b.Client("other")}
	}
	statuses := func(clients []*harness.Client) (all []int) {
		for _, c := range clients {
			all = append(all, c.Do(http.MethodGet, "/v2/catalog", nil).Status)
		}
		return all
	}
	old, want := signIn(), []int{200, 200, 200, 200}
	for i, flag := range []string{"--namespace=shop", "--cluster", "--admin"} {
		w.Run("revoke", "--url", b.URL, flag)
		want[i] = http.StatusUnauthorized
		same(t, "old passwords after "+flag, want, statuses(old))
	}
	fresh, before := signIn(), b.URL
	b.Signal(os.Kill)
	b = w.Serve("--example")
	for _, c := range append(fresh, old...) {
		c.URL = strings.Replace(c.URL, before, b.URL, 1)
	}
	same(t, "old passwords after a restart", want, statuses(old))
	same(t, "new passwords", []int{200, 200, 200, 200}, statuses(fresh))
}
