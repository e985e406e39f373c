package console

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

func says(t *testing.T, p query.Platform, path string, parts ...string) {
	t.Helper()
	text := textOf(send(p, http.MethodGet, path))
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "not: "); strings.Contains(text, absent) == negated {
			t.Errorf("%s fails %q: %s", path, part, text)
		}
	}
}

// bundle stores one as it was delivered from then.
func bundle(t *testing.T, now, then query.Platform, consumer string, required []string, optional ...string) {
	t.Helper()
	in := &store.Instance{Namespace: "shop", App: catalog.BundleName, Plan: catalog.BundlePlan}
	in.Parameters.Consumer, in.Parameters.Dependencies, in.Parameters.OptionalDependencies = consumer, required, optional
	delivered, err := then.Credentials(then.View("shop", ""), in, store.BindingParameters{})
	must(t, err)
	must(t, now.Store.Update(t.Context(), store.Ref{Key: store.Key{Base: "shop", Instance: consumer}, Binding: "b"}, func(store.State) (store.State, error) {
		return store.State{Instance: in, Binding: &store.Binding{Delivered: delivered}}, nil
	}))
}

func inShop(names ...string) (apps []catalog.App) {
	for _, name := range names {
		apps = append(apps, declare("shop", name))
	}
	return apps
}

func TestARequiredPathCountsThoughItIsLonger(t *testing.T) {
	p := platformOf(t, inShop("db", "auth", "web", "shop", "stats"))
	bundle(t, p, p, "auth", []string{"db"})
	bundle(t, p, p, "web", []string{"auth"}, "db")
	bundle(t, p, p, "shop", []string{"web"})
	bundle(t, p, p, "stats", []string{}, "web")
	says(t, p, "/apps/db", "web shop 2 required web → auth → db", "shop shop 3 required", "stats shop 2 optional")
}

func TestABundlesRowNamesTheAppThatChanged(t *testing.T) {
	then := platformOf(t, inShop("rbac", "audit", "stock"))
	now := platformOf(t, append(inShop("rbac"), declare("elsewhere", "audit")))
	bundle(t, now, then, "cart", []string{"rbac", "audit"})
	bundle(t, now, then, "web", []string{"rbac", "stock"})
	says(t, now, "/apps/rbac", "cart stale because of audit", "web gone because of stock")
}

func TestAWholeNameMatchesOnlyItself(t *testing.T) {
	then, now := platformOf(t, inShop("inventory", "inventory-db")), platformOf(t, nil)
	for _, namespace := range []string{"team-1", "team-10"} {
		depend(t, now, then, namespace, "cart", "inventory")
		depend(t, now, then, namespace, "cart", "inventory-db")
		depend(t, now, then, namespace, "cart-v2", "inventory")
	}
	for search, want := range map[string]int{"namespace=team-1": 3, "namespace=team": 6, "app=inventory": 4, "app=inventory/api": 4, "app=invent": 6, "consumer=cart": 4} {
		says(t, now, "/bindings?"+search, fmt.Sprintf("Found %d bindings", want))
	}
	says(t, now, "/bindings?app=inventory/other", "No stale or gone binding matches")
}

func TestAConsumerCountsOnceInAMove(t *testing.T) {
	remote := declare("eu", "rbac")
	remote.Remote = &catalog.Remote{Cluster: "eu-west", Serves: []string{"*"}}
	then, now := platformOf(t, inShop("rbac")), platformOf(t, append(inShop("rbac"), remote))
	bundle(t, now, then, "cart", []string{"rbac"})
	depend(t, now, now, "shop", "cart", "rbac")
	says(t, now, "/moves/rbac", "1 behind 0 not yet 0 never bound 0 followed")
	says(t, now, "/apps/rbac", "1 consumer, with 2 instances")
	says(t, platformOf(t, []catalog.App{remote}), "/moves/rbac", "rbac runs only in eu-west", "is finished")
}

func TestTheCatalogCountsItsRows(t *testing.T) {
	says(t, platformOf(t, append(inShop("rbac"), catalog.App{Name: "job", Namespace: "shop"})), "/catalog", "2 plans visible, 1 hidden")
}

func TestARefusedDependencyIsListedWithItsGrant(t *testing.T) {
	vault := declare("platform", "vault")
	vault.Scope = catalog.ScopeGranted
	p := platformOf(t, append(inShop("open"), vault))
	p.Refused = func(_ context.Context, app string) ([]lifecycle.Declaration, error) {
		d := lifecycle.Declaration{Namespace: "shop", Name: "mine"}
		all := lifecycle.Declaration{Namespace: "lab", Name: "all"}
		d.App, all.App, all.Consumer, all.Dependencies = app, catalog.BundleName, "probe", []string{"vault"}
		return []lifecycle.Declaration{d, all}, nil
	}
	says(t, p, "/apps/vault", "mine shop", "all lab", `namespaces: ["lab"]`, "no policy grants it here", `spec: {namespaces: ["shop"], grant: ["vault"]}`)
	says(t, p, "/apps/valut", "mine shop", "not: To grant it", "not: all lab")

	p.Refused = func(context.Context, string) ([]lifecycle.Declaration, error) {
		return nil, query.ErrDependenciesUnread
	}
	says(t, p, "/apps/vault", "Refused Dependencies are not known")
	if got := send(p, http.MethodGet, "/apps/valut").Code; got != http.StatusServiceUnavailable {
		t.Errorf("an app that only a Dependency may know gives %d", got)
	}
}

func TestPreviousLeadsBack(t *testing.T) {
	then, now := platformOf(t, inShop("rbac")), platformOf(t, nil)
	for i := range 2*pageSize + 1 {
		depend(t, now, then, "shop", fmt.Sprintf("row%03d", i), "rbac")
	}
	link := "?"
	for _, step := range [][2]string{{"next", "row050"}, {"next", "row100"}, {"prev", "row050"}, {"prev", "row000"}} {
		found := regexp.MustCompile(`rel="` + step[0] + `" href="([^"#]+)#rows-from"`).FindStringSubmatch(send(now, http.MethodGet, "/bindings"+link).Body.String())
		if found == nil {
			t.Fatalf("%s has no link to %v", link, step)
		}
		link = html.UnescapeString(found[1])
		says(t, now, "/bindings"+link, "Remedy gone "+step[1])
	}
}

func TestManyCallersAreFoldedByNamespace(t *testing.T) {
	p := platformOf(t, inShop("hub", "zebra", "near"))
	depend(t, p, p, "shop", "hub", "zebra")
	depend(t, p, p, "shop", "near", "hub")
	depend(t, p, p, "lab", "far", "near")
	for i := range 200 {
		depend(t, p, p, fmt.Sprint("team-", i%4), fmt.Sprint("caller", i), "hub")
	}
	says(t, p, "/graph?app=hub", "Called by team-0 (50) team-1 (50) team-2 (50) team-3 (50) near Depends on zebra", "1 more at a greater depth", "not: caller", "not: far", "not: too much")
	says(t, p, "/graph?app=hub&open=team-1", "caller1 ", "not: caller2 ")
	says(t, p, "/graph?app=hub&depth=2", "far")
	says(t, p, "/graph?app=hub&open=team-0&open=team-1&open=team-2&open=team-3", "too much", "Depends on zebra")
}

func TestLongNamesAreToldApart(t *testing.T) {
	p := platformOf(t, inShop("customer-notification-email-service", "customer-notification-push-service", "customer-notification-sms-service", "customer-nominations-service"))
	says(t, p, "/graph", "…email-service", "…push-service", "…sms-service")
}

func TestATrimmedPictureStillListsItsCallers(t *testing.T) {
	var names []string
	for i := range maxNodes {
		names = append(names, fmt.Sprint("app", i))
	}
	p := platformOf(t, inShop(names...))
	depend(t, p, p, "lab", "probe", "app0")
	says(t, p, "/graph?namespace=shop", "too much", "Called by probe")
}
