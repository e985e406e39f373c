package test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

func TestUpgradeFromEachRelease(t *testing.T) {
	t.Parallel()
	// The migration from each alters the table last.
	for release, lastTable := range map[harness.Release]string{harness.FirstRelease: "depbroker_usage", harness.LatestRelease: "depbroker_revocations"} {
		released := harness.ReleasedBinary(t, release)
		t.Run(string(release)+"/bbolt", func(t *testing.T) {
			upgrade(t, released)
			upgradeInMidMove(t, released)
		})
		t.Run(string(release)+"/postgres", func(t *testing.T) {
			database := pgtest.Start(t)
			upgrade(t, released, "--database-url", database.NewDatabase())
			upgradeInMidMove(t, released, "--database-url", database.NewDatabase())
			rollingUpgrade(t, released, database, lastTable)
		})
	}
}

// upgradeInMidMove changes whom the remote app serves after the binds, so that no
// binding holds the side that it would get today.
func upgradeInMidMove(t *testing.T, released string, place ...string) {
	w, flags := harness.New(t), append([]string{"--manifests", "manifests"}, place...)
	platform := func(serves string) string {
		const deployments = "deployments: [{name: api, public: {port: 80}}]"
		return app("rbac", deployments) + app("rbac", "remote: {serves: ["+serves+"/cart]}, deployments: [{name: api, hostname: rbac.eu.example.com, public: {tlsPort: 443}}]") +
			manifest("App", "name: rbac, namespace: lab", "scope: Namespace, "+deployments)
	}
	current := w.Binary
	w.Write(appsFile, platform("shop"))
	w.Binary = released
	b := w.Serve(flags...)
	for _, namespace := range []string{"lab", "shop", "web"} {
		w.Run("bind", "rbac", "--url", b.URL, "--namespace", namespace, "--consumer", "cart")
		w.Run("bind", harness.Bundle, "--url", b.URL, "--namespace", namespace, "--consumer", "cart", "--dependencies", "rbac")
	}
	b.Stop()

	w.Binary = current
	w.Write(appsFile, platform("web"))
	b = w.Serve(flags...)
	b.Await("the upgrade to finish", func() bool { return strings.Contains(b.Logs(), "upgrade is finished") })
	var sides []string
	for _, r := range backUp(t, b, "after").Records {
		sides = append(sides, fmt.Sprint(r.Base, r.Bindings[0].Value.Delivered.Apps))
	}
	same(t, "the sides", []string{
		"lab[{rbac  private  false}]", "lab[{rbac api private  false}]", "shop[{rbac  remote  false}]", "shop[{rbac api remote  false}]", "web[{rbac  local  false}]", "web[{rbac api local  false}]",
	}, slices.Sorted(slices.Values(sides)))
}

func upgrade(t *testing.T, released string, store ...string) {
	w, flags := harness.New(t), append([]string{"--manifests", "manifests"}, store...)
	current := w.Binary
	w.Write(appsFile, rbac)

	w.Binary = released
	b := w.Serve(flags...)
	shop := b.Client("shop")
	shop.Depend("rbac", shop.Plan("rbac/service"), "cart")
	shop.Do(http.MethodPut, harness.InstancePath("typo")+"?accepts_incomplete=true", harness.Request{
		Plan: shop.Plan(harness.Bundle + "/default"), Context: map[string]string{"platform": "kubernetes"},
		Parameters: map[string]any{"consumer": "cart", "dependencies": []string{"rbca"}},
	}).Want(http.StatusAccepted)
	written := backUp(t, b, "before")
	b.Stop()

	w.Binary = current
	b = w.Serve(append(flags, "--wait-timeout", "1ms")...)
	same(t, "the contents", written, backUp(t, b, "after").asReleased(t))
	shop.URL = b.URL + "/namespaces/shop"

	// These records have no platform, so service-catalog is known by its header.
	shop.Header.Set("X-Broker-API-Version", "2.14")
	shop.Header.Set("X-Broker-API-Originating-Identity", "kubernetes e30=")
	if body := string(shop.Do(http.MethodGet, harness.BindingPath("rbac", "rbac"), nil).Want(http.StatusOK).Body); strings.Contains(body, "endpoints") {
		t.Errorf("the fork could not read %s", body)
	}
	b.Await("the old wait to end", func() bool {
		return strings.Contains(string(shop.Do(http.MethodGet, harness.InstancePath("typo")+"/last_operation", nil).Body), `"failed"`)
	})
	b.Stop()

	refusal := w.Exec(released, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	mentions(t, "the release's refusal", refusal.Stderr, "format 3", "run a newer depbroker")
	w.Must(released, "restore", "before", "--data-dir", "rolled-back")

	w.Run("restore", "before", "--data-dir", "restored")
	b = w.Serve("--manifests", "manifests", "--data-dir", "restored", "--key-file", harness.DataDir+"/key")
	same(t, "the release's backup, restored", written, backUp(t, b, "again").asReleased(t))
}

// rollingUpgrade keeps a replica of the release running through a migration that is
// killed and one that succeeds, and then rolls back.
func rollingUpgrade(t *testing.T, released string, database *pgtest.Server, lastTable string) {
	w, url := harness.New(t), database.NewDatabase()
	current, flags := w.Binary, []string{"--manifests", "manifests", "--database-url", url}
	w.Write(appsFile, rbac)
	w.Binary = released
	old := w.Serve(flags...)
	shop := old.Client("shop")
	plan := shop.Plan("rbac/service")
	credentials := shop.Depend("kept", plan, "cart")
	written := backUp(t, old, "before")

	w.Binary = current
	killMigration(t, w, database, url, lastTable, flags)
	same(t, "the contents after a killed migration", written, backUp(t, old, "killed"))

	var acknowledged atomic.Int64
	refusal := make(chan int, 1)
	go func() {
		status := http.StatusCreated
		for status == http.StatusCreated && t.Context().Err() == nil {
			if status = shop.Provision(fmt.Sprint(acknowledged.Load()), plan, nil).Status; status == http.StatusCreated {
				acknowledged.Add(1)
			}
		}
		refusal <- status
	}()
	old.Await("a write", func() bool { return acknowledged.Load() > 0 })
	b := w.Serve(flags...)
	old.Await("the release to stop writing", func() bool { return len(refusal) > 0 })
	same(t, "the release's answer to a write", http.StatusServiceUnavailable, <-refusal)
	same(t, "the number of instances", int(acknowledged.Load())+1, len(backUp(t, b, "after").Records))
	same(t, "the credentials", credentials, b.Client("shop").FetchBinding("kept", "kept"))

	shop.Catalog()
	shop.Do(http.MethodGet, harness.BindingPath("kept", "kept"), nil).Want(http.StatusServiceUnavailable)
	shop.Unbind("kept", "kept", plan).Want(http.StatusServiceUnavailable)
	shop.Deprovision("kept", plan).Want(http.StatusServiceUnavailable)
	same(t, "the exit status of the release's backup", 1, w.Exec(released, "backup", "partial", "--url", old.URL).Status)
	b.Admin().Do(http.MethodPost, "/admin/v1/revocations", `{"user":"shop"}`).Want(http.StatusOK)
	old.Await("the release to honour a revocation", func() bool {
		return shop.Do(http.MethodGet, "/v2/catalog", nil).Status == http.StatusUnauthorized
	})
	old.Stop()
	b.Stop()

	w.Binary, url = released, database.NewDatabase()
	tooNew := w.Exec(released, "restore", "after", "--database-url", url)
	mentions(t, "the release's refusal of a new backup", tooNew.Stderr, "format 3")
	w.Run("restore", "before", "--database-url", url)
	same(t, "the contents after a rollback", written, backUp(t, w.Serve("--manifests", "manifests", "--database-url", url), "rolled-back"))
}

// killMigration starts a broker, and kills it when it has altered all tables but
// the last.
func killMigration(t *testing.T, w *harness.Workspace, database *pgtest.Server, url, lastTable string, flags []string) {
	conn, err := pgx.Connect(t.Context(), url)
	must(t, "connect", err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "BEGIN; LOCK "+lastTable+" IN ACCESS SHARE MODE")
	must(t, "lock a table", err)
	b := w.Start(w.Binary, append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", harness.DataDir}, flags...)...)
	b.Await("the migration to reach the locked table", func() bool {
		return database.Value(url, "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = '"+lastTable+"'::regclass") != "0"
	})
	b.Signal(os.Kill)
}
