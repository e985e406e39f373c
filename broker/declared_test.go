package broker_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cli/client"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

var declared = lifecycle.Declaration{Namespace: "shop", Name: "access", DependencySpec: v1.DependencySpec{App: "rbac", Consumer: "checkout"}}

func (f *fixture) declare() lifecycle.Result {
	f.Helper()
	result, err := f.broker.Rules().Declare(f.Context(), declared, nil)
	f.must(err)
	return result
}

func (f *fixture) asAdmin(path string) string {
	f.Helper()
	r := f.request("GET", "/admin/v1"+path, "")
	r.SetBasicAuth("_admin", f.broker.Password("_admin"))
	w := f.send(r)
	f.equal(200, w.Code)
	return w.Body.String()
}

func TestRecordsOfADependencyAreReadOnly(t *testing.T) {
	f := open(t, app("rbac"))
	f.declare()
	in := shop + "/v2/service_instances/" + declared.Ref().Instance
	b := in + "/service_bindings/" + declared.Ref().Binding
	before := f.asAdmin("/instances")

	const refusal = "belongs to the Dependency access"
	f.expect(400, "PUT", in, f.body("rbac/api", asCheckout), refusal)
	f.expect(400, "PATCH", in, f.body("rbac/api.private"), refusal)
	f.expect(400, "PUT", b, f.body("rbac/api"), refusal)
	f.expect(400, "PUT", b+"2", f.body("rbac/api"), refusal)
	f.expect(400, "DELETE", b+anyIDs, "", refusal)
	f.expect(400, "DELETE", in+anyIDs, "", refusal)

	server := httptest.NewServer(f.broker)
	defer server.Close()
	c, err := client.New(client.Config{URL: server.URL, Namespace: "shop", Username: "shop", Password: f.broker.Password("shop")})
	f.must(err)
	removed, err := c.Unbind(client.Dependency{App: "rbac", Consumer: "checkout"})
	f.must(err)
	f.equal(false, removed)

	f.equal(before, f.asAdmin("/instances"))
	f.expect(200, "GET", in, "")
	f.expect(200, "GET", b, "", "rbac-api")
}

func TestOperatorsSeeADependencyAndItsPods(t *testing.T) {
	f := open(t, app("rbac"))
	first := f.declare()
	has := func(path, text string) {
		t.Helper()
		if got := f.asAdmin(path); !strings.Contains(got, text) {
			t.Errorf("%s lacks %s:\n%s", path, text, got)
		}
	}
	has("/instances", `"dependency":"access"`)
	has("/apps/rbac/dependents", `"dependency":"access"`)

	f.must(f.broker.Rules().Arrived(t.Context(), declared, first.Delivery, false))
	has("/stale", `"state":"stale","underway":true`)
	for page, text := range map[string]string{"apps/rbac": "Dependency <code>access</code>", "bindings": "Some pods have older values"} {
		r := f.request("GET", "/console/"+page, "")
		r.SetBasicAuth("_admin", f.broker.Password("_admin"))
		f.equal(true, strings.Contains(f.send(r).Body.String(), text))
	}

	f.load([]catalog.App{appOn("rbac", 8001)})
	second := f.declare()
	has("/stale", `:8001"}],"underway":true`)
	f.must(f.broker.Rules().Arrived(t.Context(), declared, second.Delivery, true))
	has("/stale", `"items":[]`)
}
