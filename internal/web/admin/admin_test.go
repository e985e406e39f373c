package admin

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/storetest"
)

func TestOpenAPIFileHasExactlyTheRoutes(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	described, served := map[string][]string{}, map[string][]string{}
	for path, item := range spec.Paths.Map() {
		described[path] = slices.Sorted(maps.Keys(item.Operations()))
	}
	for path, handlers := range (api{}).routes() {
		served[path] = slices.Sorted(maps.Keys(handlers))
	}
	if diff := cmp.Diff(described, served); diff != "" {
		t.Errorf("(-described +served):\n%s", diff)
	}
	for name, schema := range spec.Components.Schemas {
		if more := schema.Value.AdditionalProperties.Has; schema.Value.Type.Is("object") && (more == nil || *more) {
			t.Errorf("the schema %s would let an undescribed field pass", name)
		}
	}
}

func TestPeersAreAsDescribed(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	spec, err := openapi3.NewLoader().LoadFromData(openAPI)
	must(err)
	records, err := boltstore.Open(t.TempDir(), storetest.Roomy)
	must(err)
	defer records.Close()
	book, err := peers.OpenNotes(t.Context(), records)
	must(err)
	rbac := catalog.App{Name: "rbac", Namespace: "a", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{Port: 80}}}, Routing: &catalog.Routing{Hostname: "rbac.example.com"}, Isolate: true}
	apps, err := catalog.New(catalog.Config{Apps: []catalog.App{rbac}})
	must(err)
	set, _ := peers.NewSet(apps, []*peers.Peer{{Name: "idle"}, {Name: "eu", Export: []filters.Entry{{Pattern: "rbac"}}, Spec: v1.PeerSpec{Import: &v1.Import{}}}})
	contact := peers.Contact{Answered: time.Now(), Failing: time.Now(), Reason: "Refused", Error: "no"}
	must(book.SaveContact(t.Context(), "eu", contact, &peers.Offer{ETag: "1", Apps: map[string]string{"vault": "{}"}}))
	must(book.SaveReport(t.Context(), "eu", []peers.Dependent{{App: "rbac", Namespace: "shop", Holds: "none"}}))
	handler := New(func() query.Platform {
		return query.Platform{Snapshot: &lifecycle.Snapshot{Catalog: apps, Peers: set}, Store: records, PeerNotes: book}
	}, nil, nil)

	for path, want := range map[string]string{
		"/peers": `"age_seconds":`, "/peers/offers": `"vault":"{}"`, "/peers/dependents": `"peer":"eu"`, "/graph": `"peer":"eu"`,
		"/apps/{app}/dependents": `"peer":"eu"`, "/apps/{app}/impact": `"peer":"eu"`, "/apps/{app}/move": "rbac is isolated, but",
	} {
		r, w := httptest.NewRequest(http.MethodGet, prefix+strings.Replace(path, "{app}", "rbac", 1), nil), httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		var reply any
		must(json.Unmarshal(w.Body.Bytes(), &reply))
		schema := spec.Paths.Find(path).Get.Responses.Status(http.StatusOK).Value.Content.Get("application/json").Schema.Value
		if err := schema.VisitJSON(reply); err != nil || !IsRead(r) || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%s: want %s, got %s: %v", path, want, w.Body, err)
		}
	}
}

func TestStoreThatIsAwayGives503(t *testing.T) {
	records, openErr := boltstore.Open(t.TempDir(), storetest.Roomy)
	apps, err := catalog.New(catalog.Config{})
	if err := errors.Join(openErr, err); err != nil {
		t.Fatal(err)
	}
	if err := records.Close(); err != nil {
		t.Fatal(err)
	}
	handler := New(
		func() query.Platform {
			return query.Platform{Snapshot: &lifecycle.Snapshot{Catalog: apps}, Store: records}
		},
		func(ctx context.Context, user string) (time.Time, error) {
			return time.Now(), records.Revoke(ctx, user, time.Now())
		}, nil,
	)
	for _, route := range []string{"GET /apps/a/dependents", "GET /instances", "GET /graph", "GET /stale", "GET /status", "GET /backup", "GET /revocations", "POST /revocations"} {
		method, path, _ := strings.Cut(route, " ")
		r, w := httptest.NewRequest(method, prefix+path, strings.NewReader(`{"user":"a"}`)), httptest.NewRecorder()
		r.Header.Set("Content-Type", "application/json")
		handler.ServeHTTP(w, r)
		if w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") == "" || !strings.HasPrefix(w.Body.String(), `{"description":`) {
			t.Errorf("%s: got %d %v %s", route, w.Code, w.Header(), w.Body)
		}
	}
}
