package broker_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

func TestUnreadablePolicyGives503WhereItMayApply(t *testing.T) {
	f := open(t, app("rbac"))
	f.expect(201, "PUT", instance, f.body("rbac/api"))
	f.expect(201, "PUT", binding, f.body("rbac/api"))
	f.load([]catalog.App{remote("rbac")}, filters.Policy{Name: "bad", Namespaces: []string{"sh*"}, Unreadable: true})

	f.expect(200, "GET", "/v2/catalog", "", "rbac")
	f.expect(200, "GET", "/namespaces/lab/v2/catalog", "", "rbac")
	f.expect(503, "GET", shop+"/v2/catalog", "")
	f.equal(f.expect(503, "PUT", instance+"2", f.body("no/such")), f.expect(503, "PUT", instance+"2", f.body("rbac/api")))
	f.expect(503, "PUT", shared, f.body("rbac/api", in("shop")))
	f.expect(503, "PUT", binding+"2", f.body("rbac/api"))
	f.equal(localRBAC, f.expect(200, "PUT", binding, f.body("rbac/api")))
	f.expect(200, "DELETE", instance+anyIDs, "")

	f.load([]catalog.App{app("rbac")}, filters.Policy{Name: "bad", Unreadable: true})
	f.expect(503, "GET", "/v2/catalog", "")
	f.expect(503, "GET", "/namespaces/lab/v2/catalog", "")
}

// reviewToken takes "valid-NS" for a token of NS.
func reviewToken(_ context.Context, token string) (string, error) {
	if token == "away" {
		return "", errors.New("the API server is away")
	}
	if namespace, valid := strings.CutPrefix(token, "valid-"); valid {
		return namespace, nil
	}
	return "", nil
}

func TestTokenOpensItsNamespaceAlone(t *testing.T) {
	f := open(t, app("rbac"))
	for _, c := range []struct {
		header, base string
		want         int
	}{
		{"Bearer valid-shop", shop, 200},
		{"bearer valid-shop", shop, 200},
		{"Bearer valid-lab", shop, 403},
		{"Bearer valid-shop", "", 403},
		{"Bearer valid-_admin", shop, 401},
		{"Bearer forged", shop, 401},
		{"Bearer ", shop, 401},
		{"Bearer away", shop, 503},
	} {
		r := f.request("GET", c.base+"/v2/catalog", "")
		r.Header.Set("Authorization", c.header)
		if got := f.send(r).Code; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestRedeliverHandsOverAStaleBindingOnce(t *testing.T) {
	f := open(t, app("rbac"))
	f.expect(201, "PUT", shared, f.body("rbac/api", in("shop")))
	f.expect(201, "PUT", shared+"/service_bindings/b", f.body("rbac/api"))
	ref := lifecycle.Request{Ref: store.Ref{Key: store.Key{Instance: "i"}, Binding: "b"}, Namespace: "shop", ServiceID: f.catalog.OfferingID("rbac")}
	redeliver := func(ref lifecycle.Request, fail error) (moves string) {
		err := f.broker.Rules().Deliver(t.Context(), ref, func(r lifecycle.Result) error {
			if !r.IsStale() {
				return nil
			}
			moves += r.Binding.Delivered.Endpoints[0].Host + " to " + r.Delivery.Endpoints[0].Host
			return fail
		})
		if !errors.Is(err, fail) {
			t.Errorf("got %v, want %v", err, fail)
		}
		return moves
	}
	f.equal("", redeliver(ref, nil))

	f.load([]catalog.App{remote("rbac")})
	stranger, foreign := ref, ref
	stranger.Namespace, foreign.ServiceID = "lab", "another broker's"
	f.equal("", redeliver(stranger, nil)+redeliver(foreign, nil))
	f.equal("rbac-api.platform.svc to rbac.eu.example", redeliver(ref, errors.New("no such Secret")))
	f.equal("rbac-api.platform.svc to rbac.eu.example", redeliver(ref, nil))
	f.equal("", redeliver(ref, nil))

	f.load([]catalog.App{app("rbac")}, blacklist("shop", "rbac"))
	f.equal("", redeliver(ref, nil))
}
