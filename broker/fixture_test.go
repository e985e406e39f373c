package broker_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/test/brokertest"
)

// app has the plans api and api.private.
func app(name string) catalog.App {
	return catalog.App{Name: name, Namespace: "platform", Deployments: []catalog.Deployment{
		{Name: "api", Public: &catalog.Ports{Port: 8000}, Private: &catalog.Ports{Port: 10000}},
	}}
}

func remote(name string, serves ...string) catalog.App {
	return catalog.App{Name: name, Namespace: "platform", Remote: &catalog.Remote{Serves: serves}, Deployments: []catalog.Deployment{
		{Name: "api", Hostname: name + ".eu.example", Public: &catalog.Ports{TLSPort: 443}},
	}}
}

func blacklist(namespace, pattern string) filters.Policy {
	return filters.Policy{Name: "hide", Namespaces: []string{namespace}, Blacklist: []filters.Entry{{Pattern: pattern}}}
}

type fixture struct {
	*testing.T
	broker  *brokertest.Broker
	catalog *catalog.Catalog
	log     bytes.Buffer
}

func open(t *testing.T, apps ...catalog.App) *fixture {
	t.Helper()
	f := &fixture{T: t}
	f.broker = brokertest.Open(t, core.Config{Log: slog.New(slog.NewJSONHandler(&f.log, nil))}, web.Options{ReviewToken: reviewToken})
	if apps != nil {
		f.load(apps)
	}
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) load(apps []catalog.App, policies ...filters.Policy) {
	f.Helper()
	var err error
	f.catalog, err = catalog.New(catalog.Config{Apps: apps})
	f.must(err)
	parsed, err := filters.New(policies...)
	f.must(err)
	f.must(f.broker.Update(f.catalog, parsed))
}

// body is a request for "app/plan", with more fields given as JSON.
func (f *fixture) body(plan string, fields ...string) string {
	app, plan, _ := strings.Cut(plan, "/")
	ids := fmt.Sprintf(`"service_id":%q,"plan_id":%q,"organization_guid":"o","space_guid":"s"`, f.catalog.OfferingID(app), f.catalog.PlanID(app, plan))
	return "{" + strings.Join(append(fields, ids), ",") + "}"
}

// The paths of most tests.
const (
	shop     = "/namespaces/shop"
	instance = shop + "/v2/service_instances/i"
	binding  = instance + "/service_bindings/b"
	shared   = "/v2/service_instances/i"
	anyIDs   = "?service_id=s&plan_id=p"
)

// request is signed by the user that its path belongs to.
func (f *fixture) request(method, path, body string) *http.Request {
	r := httptest.NewRequestWithContext(f.Context(), method, path, strings.NewReader(body))
	user := "_cluster"
	if _, rest, found := strings.Cut(path, "/namespaces/"); found {
		user, _, _ = strings.Cut(rest, "/")
	}
	r.SetBasicAuth(user, f.broker.Password(user))
	r.Header.Set("X-Broker-API-Version", "2.17")
	return r
}

func (f *fixture) send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.broker.ServeHTTP(w, r)
	return w
}

// expect sends a request, and checks that the reply is a JSON object with the
// status and every one of words.
func (f *fixture) expect(status int, method, path, body string, words ...string) string {
	f.Helper()
	w := f.send(f.request(method, path, body))
	var object map[string]json.RawMessage
	if w.Code != status || json.Unmarshal(w.Body.Bytes(), &object) != nil || object == nil || w.Header().Get("Content-Type") != "application/json" {
		f.Errorf("%s %s %.200s\n got %d %s\nwant %d and a JSON object", method, path, body, w.Code, w.Body, status)
	}
	for _, word := range words {
		if !strings.Contains(w.Body.String(), word) {
			f.Errorf("%s %s %.200s\n got %s\nwant %s in it", method, path, body, w.Body, word)
		}
	}
	return w.Body.String()
}

func (f *fixture) equal(want, got any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("(-want +got):\n%s", diff)
	}
}

func (f *fixture) expectMetrics(lines ...string) {
	f.Helper()
	got := f.send(f.request(http.MethodGet, "/metrics", "")).Body.String()
	for _, line := range lines {
		if !strings.Contains(got, "\n"+line+"\n") {
			f.Errorf("/metrics lacks %q", line)
		}
	}
}
