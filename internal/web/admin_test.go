package web_test

import (
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/test/certstest"
)

func TestNamespacesOpenNothingOfTheAdmins(t *testing.T) {
	f := open(t, app("rbac"))
	for _, path := range []string{"/admin/v1/graph", "/admin/v1/nothing", "/console", "/console/", "//console/stale"} {
		for user, want := range map[string]int{"shop": 403, "_cluster": 403, "token": 403, "nobody": 401} {
			r := f.Request("GET", path, "")
			switch r.SetBasicAuth(user, f.Broker.Password(user)); user {
			case "token":
				r.Header.Set("Authorization", "Bearer valid-shop")
			case "nobody":
				r.Header.Del("Authorization")
			}
			if strings.Contains(path, "/console") {
				want = 401 // so that a browser asks again
			}
			if got := f.Send(r).Code; got != want {
				t.Errorf("%s as %s: got %d, want %d", path, user, got, want)
			}
		}
	}
}

func TestTheViewerOnlyReads(t *testing.T) {
	f := open(t, app("rbac"))
	for request, want := range map[string]int{
		"GET /console/": 200, "GET /admin/v1/instances": 200, "GET /admin/v1/revocations": 200,
		"POST /admin/v1/revocations": 403, "GET /admin/v1/backup": 403, "HEAD /admin/v1/backup": 403,
		"GET //admin/v1/backup/": 403, "GET /admin/v1/%62ackup": 404, "GET /admin/v1/./backup": 404,
		"GET /v2/catalog": 403, "GET /namespaces/shop/v2/catalog": 403, "DELETE " + instance + anyIDs: 403,
	} {
		method, path, _ := strings.Cut(request, " ")
		r := f.Request(method, path, `{"user":"shop"}`)
		r.SetBasicAuth("_viewer", f.Broker.Password("_viewer"))
		if got := f.Send(r).Code; got != want {
			t.Errorf("%s: got %d, want %d", request, got, want)
		}
	}
}

func TestOperatorsSeeADependencyAndItsPods(t *testing.T) {
	f := open(t, app("rbac"))
	declared := lifecycle.Declaration{Namespace: "shop", Name: "access", DependencySpec: v1.DependencySpec{App: "rbac", Consumer: "checkout"}}
	declare := func() lifecycle.Result {
		result, err := f.Broker.Rules().Declare(t.Context(), declared, nil)
		f.Must(err)
		return result
	}
	first := declare()
	has := func(path, text string) {
		t.Helper()
		if got := f.AsAdmin(path); !strings.Contains(got, text) {
			t.Errorf("%s lacks %s:\n%s", path, text, got)
		}
	}
	has("/instances", `"dependency":"access"`)
	has("/apps/rbac/dependents", `"dependency":"access"`)

	f.Must(f.Broker.Rules().Arrived(t.Context(), declared, first.Delivery.Fingerprint(), false))
	has("/stale", `"state":"stale","underway":true`)
	for page, text := range map[string]string{"apps/rbac": "Dependency <code>access</code>", "bindings": "Some pods have older values"} {
		r := f.Request("GET", "/console/"+page, "")
		r.SetBasicAuth("_admin", f.Broker.Password("_admin"))
		f.Equal(true, strings.Contains(f.Send(r).Body.String(), text))
	}

	f.Load([]catalog.App{appOn("rbac", 8001)})
	second := declare()
	has("/stale", `:8001"}],"underway":true`)
	f.Must(f.Broker.Rules().Arrived(t.Context(), declared, second.Delivery.Fingerprint(), true))
	has("/stale", `"items":[]`)
}

func TestOperatorsSeeWhatAGoneBundleHasYetToBeGiven(t *testing.T) {
	oldCA, newCA := certstest.PEM(t, time.Now().Add(time.Hour)), certstest.PEM(t, time.Now().Add(time.Hour))
	cart := checkout("ledger", "rbac")
	for _, policies := range [][]filters.Policy{nil, {blacklist("shop", "ledger")}} {
		f := open(t, cart, app("ledger"), app("rbac"))
		f.Must(f.Broker.SetCA([]byte(oldCA)))
		mounted := f.Body(bundle, `"parameters":{"mountPath":"/cdapp"}`)
		f.Expect(201, "PUT", instance, f.Body(bundle, asCheckout))
		f.Expect(201, "PUT", binding, mounted)

		apps := []catalog.App{cart, appOn("rbac", 8001)}
		if policies != nil {
			apps = append(apps, appOn("ledger", 8002))
		}
		f.Load(apps, policies...)
		f.Must(f.Broker.SetCA([]byte(newCA)))
		f.Expect(200, "GET", binding, "") // a fetch is no delivery
		f.Equal(true, strings.Contains(f.AsAdmin("/stale"), `"state":"gone","changes":[{"key":"ca.crt"`))
		f.Expect(200, "PUT", binding, mounted)
		f.Equal(false, strings.Contains(f.AsAdmin("/stale"), `"changes"`))
	}
}
