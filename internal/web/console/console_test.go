package console

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/storetest"
)

const markup = "\"'></text></svg><script>alert(1)</script>\nnext"

var everyPage = []string{"", "/apps/rbac", "/apps/audit", "/catalog", "/graph", "/moves", "/moves/rbac", "/moves/checkout", "/peers", "/bindings", "/reload"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func declare(namespace, name string) catalog.App {
	return catalog.App{Name: name, Namespace: namespace, Deployments: []catalog.Deployment{{Name: "api", Hostname: name + "." + namespace, Public: &catalog.Ports{Port: 80}}}}
}

func platformOf(t *testing.T, apps []catalog.App, policies ...filters.Policy) query.Platform {
	t.Helper()
	records, err := boltstore.Open(t.TempDir(), storetest.Roomy)
	must(t, err)
	t.Cleanup(func() { _ = records.Close() })
	p := query.Platform{Snapshot: &lifecycle.Snapshot{}, Store: records}
	p.Catalog, err = catalog.New(catalog.Config{Apps: apps})
	must(t, err)
	p.Policies, err = filters.New(policies...)
	must(t, err)
	return p
}

// depend stores a binding as it was delivered from then.
func depend(t *testing.T, now, then query.Platform, namespace, consumer, app string) {
	t.Helper()
	in := &store.Instance{Namespace: namespace, Name: markup, App: app, Plan: "api", Parameters: store.InstanceParameters{Consumer: consumer}}
	b := &store.Binding{}
	var err error
	b.Delivered, err = then.Credentials(then.View(namespace, ""), in, b.Parameters)
	must(t, err)
	ref := store.Ref{Key: store.Key{Base: namespace, Instance: consumer + "-" + app}, Binding: markup}
	must(t, now.Store.Update(t.Context(), ref, func(store.State) (store.State, error) { return store.State{Instance: in, Binding: b}, nil }))
}

// busy has rbac moving, copied by dev and hidden from lab, and audit withdrawn.
func busy(t *testing.T) query.Platform {
	t.Helper()
	local, remote, own := declare("platform", "rbac"), declare("eu", "rbac"), declare("dev", "rbac")
	local.Description, local.Labels = "Access control "+markup, map[string]string{"tier": "core", "note": markup}
	local.Routing = &catalog.Routing{Hostname: "rbac.example.com", Routes: []catalog.Route{{Path: "/events"}}, PublicRoutes: []catalog.Route{{Path: "/healthz", Exact: true}}}
	remote.Remote, own.Scope = &catalog.Remote{Cluster: "eu-west", Serves: []string{"checkout"}}, catalog.ScopeNamespace
	then := platformOf(t, []catalog.App{local, declare("platform", "audit")})
	now := platformOf(t, []catalog.App{local, remote, own, declare("shop", "checkout")},
		filters.Policy{Name: "lab", Namespaces: []string{"lab"}, Blacklist: []filters.Entry{{Pattern: "rbac"}}},
		filters.Policy{Name: "broken", Namespaces: []string{"locked"}, Unreadable: true})
	now.Problems = catalog.Problems{{Origin: catalog.Origin{File: "a.yaml", Line: 7}, Message: markup}}
	for _, d := range [][3]string{{"shop", "checkout", "rbac"}, {"shop", markup, "rbac"}, {"dev", "", "rbac"}, {"lab", "probe", "rbac"}, {"shop", "checkout", "audit"}} {
		depend(t, now, then, d[0], d[1], d[2])
	}
	return now
}

func send(p query.Platform, method, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	New(func() query.Platform { return p }).ServeHTTP(w, httptest.NewRequest(method, root+path, nil))
	return w
}

var tags = regexp.MustCompile(`<[^>]*>`)

func textOf(w *httptest.ResponseRecorder) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(w.Body.String(), " "))), " ")
}

func TestPagesSayWhatIsSo(t *testing.T) {
	full, empty, closed := busy(t), platformOf(t, nil), platformOf(t, nil)
	must(t, closed.Store.Close())
	for _, c := range []struct {
		on           query.Platform
		path         string
		status       int
		want, absent string
	}{
		{full, "", 200, "2 Apps 5 Dependencies 1 Moving 2 Stale bindings 2 Gone bindings", ""},
		{full, "?q=ACCESS+control", 200, "rbac moving 1 private copy", "checkout"},
		{full, "?q=tier%3Dcore", 200, "rbac moving", "checkout"},
		{full, "?q=shop", 200, "checkout local", "rbac"},
		{full, "?q=audit", 200, "audit missing", "rbac"},
		{full, "?q=nothing", 200, "No app matches", "rbac"},
		{full, "/apps/rbac", 200, "api http://rbac.eu:80 no TLS required", ""},
		{full, "/apps/rb%61c", 200, "Private copy in dev", ""},
		{full, "/apps/rbac?namespace=lab", 200, "/healthz this path alone", "Private copy in dev"},
		{full, "/apps/audit", 200, "checkout gone shop api local missing there is no app audit", ""},
		{full, "/catalog?namespace=lab&show=hidden", 200, "api hidden the blacklist entry", "checkout"},
		{full, "/catalog?namespace=dev&show=visible&q=rbac", 200, "rbac in dev api visible", "gateway"},
		{full, "/catalog?namespace=locked", 200, "This catalog is unavailable", ""},
		{full, "/moves", 200, "rbac eu-west 0% The local rbac can't go yet: 1 stuck, 2 behind, 1 not yet, there is no telling who would see it then.", "checkout"},
		{full, "/moves/rbac", 200, "0% Progress 1 stuck 0 waiting 2 behind 1 not yet 0 never bound 0 followed", "can go"},
		{full, "/apps/rbac", 200, "checkout stale shop api local remote", ""},
		{full, "/graph?app=rbac", 200, "dev/ → rbac: holds local, would get private", ""},
		{full, "/graph?app=RBAC&namespace=lab", 200, "2 nodes and 1 edge", "checkout"},
		{full, "/bindings", 200, "uri http://rbac.platform:80 http://rbac.eu:80 bind again", ""},
		{full, "/graph?app=audit", 200, "checkout (local, in shop): depends on 2, used by 0", "rbac"},
		{full, "/graph?namespace=lab", 200, "2 nodes and 1 edge", "checkout"},
		{full, "/graph?app=audit&namespace=lab", 200, "Nothing in lab depends on it.", "No live"},
		{full, "/graph?app=rbac&namespace=shpo", 200, `No app or consumer is in a namespace "shpo"; did you mean "shop"`, "No live"},
		{full, "/graph?app=rbac&depth=9", 400, "The depth must be", ""},
		{full, "/apps/dependency-bundle", 200, "This is not an app", ""},
		{full, "/catalog?namespace=dev&q=rbac", 200, "Why rbac in dev api visible", "takes its place"},
		{full, "/catalog?namespace=shop&q=rbac", 200, "Why rbac api visible", "in dev"},
		{full, "/graph?app=nothing", 200, "Nothing in the graph", ""},
		{full, "/reload", 200, "a.yaml:7", ""},

		{empty, "", 200, "no apps yet", "last reload had"},
		{empty, "/catalog", 200, "Shared catalog 0 plans visible", ""},
		{empty, "/graph", 200, "nothing to draw", ""},
		{empty, "/moves", 200, "No app is moving", ""},
		{empty, "/bindings", 200, "No binding is stale or gone", ""},
		{empty, "/reload", 200, "no errors", ""},

		{full, "/nothing", 404, "no such page", ""},
		{full, "/apps/rbac/more", 404, "no such page", ""},
		{full, "/apps/nothing", 404, `No manifest declares an app "nothing"`, ""},
		{full, "/moves/audit", 404, "audit is not moving", ""},
		{full, "?page=0", 400, "from 1 up", ""},
		{full, "/bindings?from=!", 400, "no page of the list", ""},
		{full, "/catalog?namespace=A_B", 400, "is not a namespace", ""},
		{full, "/catalog?show=some", 400, "visible or hidden", ""},
		{closed, "/graph", 503, "Try again", ""},
		{closed, "/apps/rbac", 503, "Try again", ""},
		{closed, "", 200, "The store did not answer", "Gone bindings"},
	} {
		t.Run(c.path, func(t *testing.T) {
			w := send(c.on, http.MethodGet, c.path)
			if text := textOf(w); w.Code != c.status || !strings.Contains(text, c.want) || c.absent != "" && strings.Contains(text, c.absent) {
				t.Errorf("want %d with %q and without %q, got %d: %s", c.status, c.want, c.absent, w.Code, text)
			}
		})
	}
}

func TestEveryPageIsGuardedAndWarnsOfReloadErrors(t *testing.T) {
	p := busy(t)
	unsafe := regexp.MustCompile(`<script|<style| style=|ZgotmplZ`)
	for _, path := range append([]string{"/nothing", "?q=%22%3E%3Cscript%3E", "/graph?app=%3Cscript%3E", "/apps/%3Cscript%3E"}, everyPage...) {
		w := send(p, http.MethodGet, path)
		got := []string{w.Header().Get("Content-Security-Policy"), w.Header().Get("X-Content-Type-Options"), w.Header().Get("Cache-Control"), unsafe.FindString(w.Body.String())}
		if diff := cmp.Diff([]string{securityPolicy, "nosniff", "no-store", ""}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
		if !strings.Contains(textOf(w), "The last reload had 1 error.") {
			t.Errorf("%s has no banner", path)
		}
	}
}

func TestMarkupShowsAsText(t *testing.T) {
	p := busy(t)
	for _, path := range []string{"", "/apps/rbac", "/graph", "/moves/rbac", "/bindings", "/reload"} {
		if text := textOf(send(p, http.MethodGet, path)); !strings.Contains(text, strings.ReplaceAll(markup, "\n", " ")) {
			t.Errorf("%s lost the text: %s", path, text)
		}
	}
}

func TestWritesAreRefused(t *testing.T) {
	if w := send(platformOf(t, nil), http.MethodPost, ""); w.Code != http.StatusMethodNotAllowed || w.Header().Get("Allow") != "GET, HEAD" {
		t.Errorf("got %d, %v", w.Code, w.Header())
	}
}

func TestNextLinksReachEveryRowOnce(t *testing.T) {
	const rows = pageSize + 3
	remote := declare("eu", "rbac")
	remote.Remote = &catalog.Remote{Serves: []string{"*"}}
	apps := []catalog.App{declare("platform", "rbac"), remote}
	want := map[string]int{}
	for i := range rows {
		name := fmt.Sprint("row", i)
		apps, want[name] = append(apps, declare("shop", name)), 1
	}
	then, now := platformOf(t, apps[:1]), platformOf(t, apps)
	for name := range want {
		depend(t, now, then, "shop", name, "rbac")
	}
	row, next := regexp.MustCompile(`>(row\d+)<`), regexp.MustCompile(`rel="next" href="([^"]+)"`)
	for path, query := range map[string]string{"": "?q=row", "/catalog": "?q=row", "/apps/rbac": "?", "/moves/rbac": "?", "/bindings": "?"} {
		got, pages := map[string]int{}, 0
		for ; query != ""; pages++ {
			body, _, _ := strings.Cut(send(now, http.MethodGet, path+query).Body.String(), `id="impact"`)
			for _, m := range row.FindAllStringSubmatch(body, -1) {
				got[m[1]]++
			}
			query = ""
			if m := next.FindStringSubmatch(body); m != nil {
				query, _, _ = strings.Cut(html.UnescapeString(m[1]), "#")
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || pages != 2 {
			t.Errorf("%s has %d pages (-want +got):\n%s", path, pages, diff)
		}
	}
}

func TestPagesStayBoundedAtTenThousandNamespaces(t *testing.T) {
	var apps []catalog.App
	for i := range 10_000 {
		own := declare(fmt.Sprint("ns", i), "rbac")
		own.Scope = catalog.ScopeNamespace
		apps = append(apps, own, declare(own.Namespace, fmt.Sprint("app", i)))
	}
	p := platformOf(t, apps)
	for _, path := range []string{"", "/apps/rbac", "/catalog", "/graph", "/graph?app=rbac"} {
		if w := send(p, http.MethodGet, path); w.Code != http.StatusOK || w.Body.Len() > 500_000 {
			t.Errorf("%s: status %d, %d bytes", path, w.Code, w.Body.Len())
		}
	}
}

func TestGoneBindingsComeFirstAcrossPages(t *testing.T) {
	moved := declare("elsewhere", "rbac")
	then, now := platformOf(t, []catalog.App{declare("platform", "rbac"), declare("platform", "audit")}), platformOf(t, []catalog.App{moved})
	var gone, stale []string
	for i := range 7 {
		name := fmt.Sprint("row", i)
		depend(t, now, then, "shop", name, "rbac")
		depend(t, now, then, "shop", name, "audit")
		depend(t, now, then, "lab", name, "audit")
		gone, stale = append(gone, name+" gone"), append(stale, name+" stale")
	}
	for limit := 1; limit <= 15; limit++ {
		var got []string
		for paging, more := (query.Paging{Limit: limit}), true; more; more = paging.Token != "" {
			page, _, err := now.SearchOutdated(t.Context(), query.Search{Namespace: "Sho"}, paging)
			must(t, err)
			for _, o := range page.Items {
				got = append(got, o.Consumer+" "+string(o.State))
			}
			paging.Token = page.Next
		}
		if diff := cmp.Diff(slices.Concat(gone, stale), got); diff != "" {
			t.Errorf("in pages of %d (-want +got):\n%s", limit, diff)
		}
	}
}

func TestABundleIsFoundByItsApps(t *testing.T) {
	then, now := platformOf(t, []catalog.App{declare("platform", "rbac")}), platformOf(t, []catalog.App{declare("elsewhere", "rbac")})
	in := &store.Instance{Namespace: "shop", App: catalog.BundleName, Plan: then.Catalog.Offering("", catalog.BundleName).Plans[0].Name}
	in.Parameters.Consumer, in.Parameters.Dependencies = "cart", []string{"rbac"}
	delivered, err := then.Credentials(then.View("shop", ""), in, store.BindingParameters{})
	must(t, err)
	must(t, now.Store.Update(t.Context(), store.Ref{Key: store.Key{Base: "shop", Instance: "i"}, Binding: "b"}, func(store.State) (store.State, error) {
		return store.State{Instance: in, Binding: &store.Binding{Delivered: delivered}}, nil
	}))
	for path, want := range map[string]string{
		"/bindings?app=rbac": "stale cart", "/bindings?app=audit": "No stale or gone binding matches", "/apps/rbac": "cart stale because of rbac shop in a bundle",
	} {
		if text := textOf(send(now, http.MethodGet, path)); !strings.Contains(text, want) {
			t.Errorf("%s lacks %q: %s", path, want, text)
		}
	}
}
