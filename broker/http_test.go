package broker_test

import (
	"compress/gzip"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/broker"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

func TestWrongRequestSaysWhyAndChangesNothing(t *testing.T) {
	f := open(t, app("rbac"))
	ids := `"service_id":"s","plan_id":"p"`
	for _, c := range []struct {
		status                   int
		method, path, body, word string
	}{
		{400, "PUT", instance, "", "JSON object"},
		{400, "PUT", instance, "null", "JSON object"},
		{400, "PUT", instance, `{"service_id":`, "not valid JSON"},
		{400, "PUT", instance, f.body("rbac/api") + "{}", "not valid JSON"},
		{400, "PUT", instance, `{"service_id":7}`, "service_id must be a string"},
		{400, "PUT", instance, `{"context":[]}`, "context must be an object"},
		{400, "PUT", instance, `{"plan_id":"p"}`, "service_id is missing"},
		{400, "PUT", instance, `{"service_id":"s"}`, "plan_id is missing"},
		{400, "PUT", instance, `{` + ids + `,"space_guid":"s"}`, "organization_guid"},
		{400, "PUT", instance, `{` + ids + `,"context":{}}`, "has no plan"},
		{400, "PUT", instance, f.body("rbac/api", `"parameters":[]`), "parameters must be"},
		{400, "PUT", instance, f.body("rbac/api", `"parameters":{"consumr":"a"}`), `did you mean \"consumer\"`},
		{400, "PUT", instance, f.body("rbac/api", `"parameters":{"consumer":"A b"}`), "DNS label"},
		{400, "PUT", instance, f.body("rbac/api", in("other")), "this URL serves"},
		{400, "PUT", shared, f.body("rbac/api", in("Not A Name")), "context.namespace"},
		{400, "PUT", instance + strings.Repeat("x", 255), f.body("rbac/api"), "limit of 255"},
		{400, "PUT", instance + "%ff", f.body("rbac/api"), "UTF-8"},
		{400, "PUT", instance, f.body("rbac/api", `"x":`+strings.Repeat("[", 64)+strings.Repeat("]", 64)), "limit of 64"},
		{400, "PUT", instance, f.body("no/such", `"x":"\"`+strings.Repeat("[", 99)+`"`), "has no plan"},
		{400, "PATCH", instance, `{}`, "service_id is missing"},
		{400, "PUT", binding, `{}`, "service_id is missing"},
		{400, "DELETE", instance + "?service_id=s", "", "plan_id is missing from the query"},
		{400, "DELETE", binding + "?plan_id=p", "", "service_id is missing from the query"},
		{413, "PUT", instance, strings.Repeat(" ", 256<<10) + f.body("rbac/api"), "256 KiB"},
		{404, "GET", "/", "", "no such path"},
		{404, "GET", shop + "/v2/nothing", "", "no such path"},
		{405, "POST", instance, "", "GET, PUT, PATCH, DELETE"},
		{405, "DELETE", "/v2/catalog", "", "only GET"},
	} {
		f.expect(c.status, c.method, c.path, c.body, c.word)
	}
	f.expectMetrics("depbroker_instances 0")
}

func TestChecksComeInOrder(t *testing.T) {
	f := open(t, app("rbac"))
	var got []int
	for fixed := range 5 {
		body := strings.Repeat("x", 300<<10)
		if fixed > 3 {
			body = "x"
		}
		r := f.request("PUT", instance, body)
		r.ContentLength = -1
		if fixed < 3 {
			r.Header.Set("X-Broker-API-Version", "3.0")
		}
		if fixed < 2 {
			r.SetBasicAuth("lab", f.broker.Password("lab"))
		}
		if fixed < 1 {
			r.Header.Del("Authorization")
		}
		got = append(got, f.send(r).Code)
	}
	f.equal([]int{401, 403, 412, 413, 400}, got)
}

func TestVersionIsAny2x(t *testing.T) {
	f := open(t, app("rbac"))
	for version, want := range map[string]int{"2.0": 200, "2.13": 200, "2.99": 200, "": 412, "2": 412, "2.": 412, "2.x": 412, "1.0": 412, "20.1": 412} {
		r := f.request("GET", "/v2/catalog", "")
		r.Header.Set("X-Broker-API-Version", version)
		if got := f.send(r).Code; got != want {
			t.Errorf("version %q: got %d, want %d", version, got, want)
		}
	}
}

func TestPasswordOpensItsOwnURLAlone(t *testing.T) {
	f := open(t, app("rbac"))
	for _, c := range []struct {
		user, passwordOf, base string
		want                   int
	}{
		{"shop", "shop", shop, 200},
		{"shop", "shop", "/namespaces/lab", 403},
		{"shop", "shop", "", 403},
		{"lab", "shop", "/namespaces/lab", 401},
		{"_cluster", "_cluster", "", 200},
		{"_cluster", "_cluster", shop, 403},
		{"_cluster", "_cluster", "/namespaces/_cluster", 404},
		{"_admin", "_admin", "", 200},
		{"_admin", "_admin", shop, 200},
		{"_admin", "shop", shop, 401},
		{"", "", "", 403},
	} {
		r := f.request("GET", c.base+"/v2/catalog", "")
		r.SetBasicAuth(c.user, f.broker.Password(c.passwordOf))
		if got := f.send(r).Code; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestIDsAreAnyText(t *testing.T) {
	f := open(t, app("rbac"))
	for _, id := range []string{"a/b", "a//b", "..", "a b?#", "100%", "%41", "A", "é/\n\x00", "last_operation", strings.Repeat("é", 127)} {
		path := shop + "/v2/service_instances/" + url.PathEscape(id)
		f.expect(201, "PUT", path, f.body("rbac/api"))
		f.expect(201, "PUT", path+"/service_bindings/"+url.PathEscape(id), f.body("rbac/api"))
	}
	f.expect(200, "GET", shop+"/v2/service_instances/%41", "")
	f.expect(200, "GET", shop+"/v2/service_instances/é%2F%0A%00", "")
	f.expect(200, "GET", shop+"//v2/service_instances/A/", "")
}

func TestCatalogHasETagAndGzip(t *testing.T) {
	f := open(t, app("rbac"), app("audit"))
	get := func(header, value string) (int, string, string) {
		r := f.request("GET", shop+"/v2/catalog", "")
		r.Header.Set(header, value)
		w := f.send(r)
		var body io.Reader = w.Body
		if w.Header().Get("Content-Encoding") == "gzip" {
			var err error
			body, err = gzip.NewReader(body)
			f.must(err)
		}
		text, err := io.ReadAll(body)
		f.must(err)
		return w.Code, w.Header().Get("ETag"), w.Header().Get("Content-Encoding") + string(text)
	}
	_, etag, plain := get("Accept-Encoding", "gzip;q=0, br")
	_, _, zipped := get("Accept-Encoding", "br, GZIP;q=0.5")
	f.equal("gzip"+plain, zipped)

	f.load([]catalog.App{app("audit"), app("rbac")}, blacklist("lab", "rbac"))
	status, _, body := get("If-None-Match", `"other", `+etag)
	f.equal([]any{304, ""}, []any{status, body})

	f.load([]catalog.App{app("rbac")}, filters.Policy{Whitelist: []filters.Entry{}})
	status, _, body = get("If-None-Match", etag)
	f.equal([]any{200, `{"services":[]}`}, []any{status, body})
}

func TestLogHasTheTrueReasonAndNoPassword(t *testing.T) {
	f := open(t)
	f.load([]catalog.App{app("vault")}, blacklist("shop", "vault"))
	r := f.request("PUT", instance, f.body("vault/api"))
	r.Header.Set("X-Broker-API-Request-Identity", "trace-7")
	f.equal("trace-7", f.send(r).Header().Get("X-Broker-API-Request-Identity"))
	_, password, _ := r.BasicAuth()
	r.SetBasicAuth(password, "shop")
	f.equal(401, f.send(r).Code)

	log := f.log.String()
	if !strings.Contains(log, "trace-7") || !strings.Contains(log, "CatalogPolicy hide") || strings.Contains(log, password) {
		t.Errorf("log:\n%s", log)
	}
	if metrics := f.send(f.request("GET", "/metrics", "")).Body.String(); strings.Contains(metrics, "vault") || strings.Contains(metrics, "shop") {
		t.Error("/metrics, which is open to all, names an app or a namespace")
	}
}

func TestUnavailableIs503NeverGone(t *testing.T) {
	f := open(t)
	f.expect(200, "GET", "/healthz", "")
	f.expect(503, "GET", "/readyz", "")
	f.expect(503, "GET", "/v2/catalog", "")

	f.load([]catalog.App{app("rbac")})
	f.expect(200, "GET", "/readyz", "")
	f.must(f.broker.Close())
	f.expect(200, "GET", "/v2/catalog", "")
	f.expect(503, "GET", instance, "")
	f.expect(503, "PUT", instance, f.body("rbac/api"))
	w := f.send(f.request("DELETE", instance+anyIDs, ""))
	f.equal([]any{503, "5"}, []any{w.Code, w.Header().Get("Retry-After")})
}

func TestAnotherSeedIsRefused(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ seed, wantErr string }{{"one", ""}, {"two", `--id-seed "one"`}, {"one", ""}} {
		seeded, err := catalog.New(catalog.Config{Seed: c.seed})
		if err != nil {
			t.Fatal(err)
		}
		b, err := broker.Open(t.Context(), broker.Config{Catalog: seeded, DataDir: dir})
		if err == nil {
			err = b.Close()
		}
		if (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("seed %s: got %v, want %q", c.seed, err, c.wantErr)
		}
	}
}
