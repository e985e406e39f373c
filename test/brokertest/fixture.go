package brokertest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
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
)

// A Fixture sends requests to a broker, and checks the replies.
type Fixture struct {
	*testing.T
	Broker  *Broker
	Catalog *catalog.Catalog
	Logged  bytes.Buffer // in JSON
}

// NewFixture opens a broker that serves apps. With none, it has no catalog yet.
func NewFixture(t *testing.T, apps ...catalog.App) *Fixture {
	t.Helper()
	f := &Fixture{T: t}
	f.Broker = Open(t, core.Config{Log: slog.New(slog.NewJSONHandler(&f.Logged, nil))}, web.Options{ReviewToken: reviewToken})
	if apps != nil {
		f.Load(apps)
	}
	return f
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

// Must ends the test on an error.
func (f *Fixture) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Load puts a catalog and its policies in service.
func (f *Fixture) Load(apps []catalog.App, policies ...filters.Policy) {
	f.Helper()
	var err error
	f.Catalog, err = catalog.New(catalog.Config{Apps: apps})
	f.Must(err)
	parsed, err := filters.New(policies...)
	f.Must(err)
	f.Must(f.Broker.Update(f.Catalog, parsed))
}

// Body is a request for "app/plan", with more fields given as JSON.
func (f *Fixture) Body(plan string, fields ...string) string {
	app, plan, _ := strings.Cut(plan, "/")
	ids := fmt.Sprintf(`"service_id":%q,"plan_id":%q,"organization_guid":"o","space_guid":"s"`, f.Catalog.OfferingID(app), f.Catalog.PlanID(app, plan))
	return "{" + strings.Join(append(fields, ids), ",") + "}"
}

// Request is signed by the user that its path belongs to.
func (f *Fixture) Request(method, path, body string) *http.Request {
	r := httptest.NewRequestWithContext(f.Context(), method, path, strings.NewReader(body))
	user := "_cluster"
	if _, rest, found := strings.Cut(path, "/namespaces/"); found {
		user, _, _ = strings.Cut(rest, "/")
	}
	r.SetBasicAuth(user, f.Broker.Password(user))
	r.Header.Set("X-Broker-API-Version", "2.17")
	return r
}

// Send gives the reply to a request.
func (f *Fixture) Send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.Broker.ServeHTTP(w, r)
	return w
}

// Expect sends a request, and checks that the reply is a JSON object with the
// status and every one of words.
func (f *Fixture) Expect(status int, method, path, body string, words ...string) string {
	f.Helper()
	w := f.Send(f.Request(method, path, body))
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

// Equal fails the test if two values differ.
func (f *Fixture) Equal(want, got any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("(-want +got):\n%s", diff)
	}
}

// ExpectMetrics checks that /metrics has each of lines.
func (f *Fixture) ExpectMetrics(lines ...string) {
	f.Helper()
	got := f.Send(f.Request(http.MethodGet, "/metrics", "")).Body.String()
	for _, line := range lines {
		if !strings.Contains(got, "\n"+line+"\n") {
			f.Errorf("/metrics lacks %q", line)
		}
	}
}

// AsAdmin reads a path of the admin API.
func (f *Fixture) AsAdmin(path string) string {
	f.Helper()
	r := f.Request(http.MethodGet, "/admin/v1"+path, "")
	r.SetBasicAuth("_admin", f.Broker.Password("_admin"))
	w := f.Send(r)
	f.Equal(http.StatusOK, w.Code)
	return w.Body.String()
}
