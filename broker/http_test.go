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
		{400, "PUT", instance, f.Body("rbac/api") + "{}", "not valid JSON"},
		{400, "PUT", instance, `{"service_id":7}`, "service_id must be a string"},
		{400, "PUT", instance, `{"context":[]}`, "context must be an object"},
		{400, "PUT", instance, `{"plan_id":"p"}`, "service_id is missing"},
		{400, "PUT", instance, `{"service_id":"s"}`, "plan_id is missing"},
		{400, "PUT", instance, `{` + ids + `,"space_guid":"s"}`, "organization_guid"},
		{400, "PUT", instance, `{` + ids + `,"context":{}}`, "has no plan"},
		{400, "PUT", instance, f.Body("rbac/api", `"parameters":[]`), "parameters must be"},
		{400, "PUT", instance, f.Body("rbac/api", `"parameters":{"consumr":"a"}`), `did you mean \"consumer\"`},
		{400, "PUT", instance, f.Body("rbac/api", `"parameters":{"consumer":"A b"}`), "DNS label"},
		{400, "PUT", instance, f.Body("rbac/api", in("other")), "this URL serves"},
		{400, "PUT", shared, f.Body("rbac/api", in("Not A Name")), "context.namespace"},
		{400, "PUT", instance + strings.Repeat("x", 255), f.Body("rbac/api"), "limit of 255"},
		{400, "PUT", instance + "%ff", f.Body("rbac/api"), "UTF-8"},
		{400, "PUT", instance, f.Body("rbac/api", `"x":`+strings.Repeat("[", 64)+strings.Repeat("]", 64)), "limit of 64"},
		{400, "PUT", instance, f.Body("no/such", `"x":"\"`+strings.Repeat("[", 99)+`"`), "has no plan"},
		{400, "PATCH", instance, `{}`, "service_id is missing"},
		{400, "PUT", binding, `{}`, "service_id is missing"},
		{400, "DELETE", instance + "?service_id=s", "", "plan_id is missing from the query"},
		{400, "DELETE", binding + "?plan_id=p", "", "service_id is missing from the query"},
		{413, "PUT", instance, strings.Repeat(" ", 256<<10) + f.Body("rbac/api"), "256 KiB"},
		{404, "GET", "/", "", "no such path"},
		{404, "GET", shop + "/v2/nothing", "", "no such path"},
		{405, "POST", instance, "", "GET, PUT, PATCH, DELETE"},
		{405, "DELETE", "/v2/catalog", "", "only GET"},
	} {
		f.Expect(c.status, c.method, c.path, c.body, c.word)
	}
	f.ExpectMetrics("depbroker_instances 0")
}

func TestChecksComeInOrder(t *testing.T) {
	f := open(t, app("rbac"))
	var got []int
	for fixed := range 5 {
		body := strings.Repeat("x", 300<<10)
		if fixed > 3 {
			body = "x"
		}
		r := f.Request("PUT", instance, body)
		r.ContentLength = -1
		if fixed < 3 {
			r.Header.Set("X-Broker-API-Version", "3.0")
		}
		if fixed < 2 {
			r.SetBasicAuth("lab", f.Broker.Password("lab"))
		}
		if fixed < 1 {
			r.Header.Del("Authorization")
		}
		got = append(got, f.Send(r).Code)
	}
	f.Equal([]int{401, 403, 412, 413, 400}, got)
}

func TestVersionIsAny2x(t *testing.T) {
	f := open(t, app("rbac"))
	for version, want := range map[string]int{"2.0": 200, "2.13": 200, "2.99": 200, "": 412, "2": 412, "2.": 412, "2.x": 412, "1.0": 412, "20.1": 412} {
		r := f.Request("GET", "/v2/catalog", "")
		r.Header.Set("X-Broker-API-Version", version)
		if got := f.Send(r).Code; got != want {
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
		r := f.Request("GET", c.base+"/v2/catalog", "")
		r.SetBasicAuth(c.user, f.Broker.Password(c.passwordOf))
		if got := f.Send(r).Code; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestIDsAreAnyText(t *testing.T) {
	f := open(t, app("rbac"))
	for _, id := range []string{"a/b", "a//b", "..", "a b?#", "100%", "%41", "A", "é/\n\x00", "last_operation", strings.Repeat("é", 127)} {
		path := shop + "/v2/service_instances/" + url.PathEscape(id)
		f.Expect(201, "PUT", path, f.Body("rbac/api"))
		f.Expect(201, "PUT", path+"/service_bindings/"+url.PathEscape(id), f.Body("rbac/api"))
	}
	f.Expect(200, "GET", shop+"/v2/service_instances/%41", "")
	f.Expect(200, "GET", shop+"/v2/service_instances/é%2F%0A%00", "")
	f.Expect(200, "GET", shop+"//v2/service_instances/A/", "")
}

func TestCatalogHasETagAndGzip(t *testing.T) {
	f := open(t, app("rbac"), app("audit"))
	get := func(header, value string) (int, string, string) {
		r := f.Request("GET", shop+"/v2/catalog", "")
		r.Header.Set(header, value)
		w := f.Send(r)
		var body io.Reader = w.Body
		if w.Header().Get("Content-Encoding") == "gzip" {
			var err error
			body, err = gzip.NewReader(body)
			f.Must(err)
		}
		text, err := io.ReadAll(body)
		f.Must(err)
		return w.Code, w.Header().Get("ETag"), w.Header().Get("Content-Encoding") + string(text)
	}
	_, etag, plain := get("Accept-Encoding", "gzip;q=0, br")
	_, _, zipped := get("Accept-Encoding", "br, GZIP;q=0.5")
	f.Equal("gzip"+plain, zipped)

	f.Load([]catalog.App{app("audit"), app("rbac")}, blacklist("lab", "rbac"))
	status, _, body := get("If-None-Match", `"other", `+etag)
	f.Equal([]any{304, ""}, []any{status, body})

	f.Load([]catalog.App{app("rbac")}, filters.Policy{Whitelist: []filters.Entry{}})
	status, _, body = get("If-None-Match", etag)
	f.Equal([]any{200, `{"services":[]}`}, []any{status, body})
}

func TestUnavailableIs503NeverGone(t *testing.T) {
	f := open(t)
	f.Expect(200, "GET", "/healthz", "")
	f.Expect(503, "GET", "/readyz", "")
	f.Expect(503, "GET", "/v2/catalog", "")

	f.Load([]catalog.App{app("rbac")})
	f.Expect(200, "GET", "/readyz", "")
	f.Must(f.Broker.Close())
	f.Expect(200, "GET", "/v2/catalog", "")
	f.Expect(503, "GET", instance, "")
	f.Expect(503, "PUT", instance, f.Body("rbac/api"))
	w := f.Send(f.Request("DELETE", instance+anyIDs, ""))
	f.Equal([]any{503, "5"}, []any{w.Code, w.Header().Get("Retry-After")})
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
		{"Bearer valid-_cluster", shop, 401},
		{"Bearer valid-_viewer", shop, 403},
		{"Bearer valid-_admin", shop, 200},
		{"Bearer forged", shop, 401},
		{"Bearer ", shop, 401},
		{"Bearer away", shop, 503},
	} {
		r := f.Request("GET", c.base+"/v2/catalog", "")
		r.Header.Set("Authorization", c.header)
		if got := f.Send(r).Code; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
