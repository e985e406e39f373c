package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

const reloadSuccess = "depbroker_reload_success"

// source gives the team its own folder and namespace, and publishes the app of its name.
func source(team string) string {
	return manifest("Source", "name: "+team, fmt.Sprintf("path: ../%s, namespace: %[1]s, publishes: [%[1]s]", team))
}

func routedApp(name, hostname string) string {
	return manifest("App", "name: "+name, "deployments: [{name: api, public: {port: 80}}], routing: {hostname: "+hostname+"}")
}

// shareKey gives all brokers of a workspace one key, as replicas need.
func shareKey(t *testing.T, w *harness.Workspace) {
	t.Helper()
	keyFile := filepath.Join(w.Dir, "key")
	_, _, err := auth.EnsureKey(keyFile)
	must(t, "making a key", err)
	w.Env = append(w.Env, "DEPBROKER_KEY_FILE="+keyFile)
}

func awaitLog(b *harness.Broker, text string) {
	b.Await("the log to say "+text, func() bool { return strings.Contains(b.Logs(), text) })
}

func TestHolderKeepsItsHostnameOnEveryReplicaAndThroughRestarts(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"bbolt", "PostgreSQL"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			w, flags := harness.New(t), []string{"--manifests", "manifests"}
			if store == "PostgreSQL" {
				shareKey(t, w)
				flags = append(flags, "--database-url", pgtest.Start(t).NewDatabase())
			}
			w.Write(appsFile, source("first")+source("holder"))
			w.Write("first/app.yaml", routedApp("first", "first.example.com"))
			w.Write("holder/app.yaml", routedApp("holder", "holder.example.com"))
			b := w.Serve(flags...)
			c := b.Client("shop")
			bound := map[string]harness.Credentials{}
			for _, name := range []string{"first", "holder"} {
				bound[name] = c.Depend(name, c.Plan(name+"/api.gateway"), "")
			}
			check := func(when string, b *harness.Broker) {
				t.Helper()
				awaitLog(b, "is already the hostname of holder/app.yaml")
				c := b.Client("shop")
				for name, want := range bound {
					same(t, when+": the binding of "+name, want, c.FetchBinding(name, name))
				}
			}

			w.Write("first/app.yaml", routedApp("first", "holder.example.com"))
			check("after the edit", b)
			if store == "PostgreSQL" {
				check("on another replica", w.Serve(flags...))
			}
			b.Stop()
			b = w.Serve(flags...)
			check("after a restart", b)

			t.Log("The holder hands the hostname over by letting go of it.")
			w.Write("holder/app.yaml", routedApp("holder", "new.example.com"))
			awaitCredentials(t, b.Client("shop"), "first", bound["holder"])
		})
	}
}

func TestBrokenSourceServesThroughRestarts(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Write(appsFile, source("team"))
	w.Write("team/app.yaml", routedApp("team", "team.example.com"))
	b := w.Serve("--manifests", "manifests")
	c := b.Client("shop")
	want := c.Depend("i", c.Plan("team/api"), "")

	w.Write("team/app.yaml", "kind: [App")
	for range 2 {
		b.Stop()
		b = w.Serve("--manifests", "manifests")
		c = b.Client("shop")
		same(t, "plans", []string{"team/api", "team/api.gateway"}, planNames(c))
		same(t, "credentials", want, c.FetchBinding("i", "i"))
		same(t, reloadSuccess, 0, b.Metric(reloadSuccess))
		mentions(t, "the log", b.Logs(), "team/app.yaml", "its last good version stays in service")
	}
}

func TestPolicyThatIsCutShortStaysThroughRestarts(t *testing.T) {
	t.Parallel()
	const (
		file = "manifests/policy.yaml"
		head = "apiVersion: depbroker.dev/v1\nkind: CatalogPolicy\nmetadata: {name: all}\nspec:\n  blacklist:"
	)
	for name, c := range map[string]struct {
		cut, place string
		remove     func(*harness.Workspace)
	}{
		"emptied, then deleted":         {"", "", func(w *harness.Workspace) { w.Remove(file) }},
		"cut, then given an empty list": {head, ":5: CatalogPolicy all: spec.blacklist", func(w *harness.Workspace) { w.Write(file, head+" []") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.Write(appsFile, rbac+audit)
			w.Write(file, head+"\n    - rbac\n")
			b := w.Serve("--manifests", "manifests")
			w.Write(file, c.cut)
			for range 2 {
				b.Stop()
				b = w.Serve("--manifests", "manifests")
				same(t, "plans", []string{"audit/api"}, planNames(b.Client("shop")))
				same(t, reloadSuccess, 0, b.Metric(reloadSuccess))
				mentions(t, "the log", b.Logs(), file+c.place+": the file held a policy")
			}
			c.remove(w)
			awaitPlans(t, b.Client("shop"), "audit/api", "rbac/service", "rbac/service.private")
			b.Await("the report to end", func() bool { return b.Metric(reloadSuccess) == 1 })
		})
	}
}

func TestBlacklistGoesLiveWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	w, database := harness.New(t), pgtest.Start(t)
	shareKey(t, w)
	url := database.NewDatabase()
	w.Write(appsFile, rbac+audit)
	b := w.Serve("--manifests", "manifests", "--database-url", url)
	c := b.Client("shop")
	c.Catalog()

	database.Crash()
	w.Write("manifests/policy.yaml", policy("all", "blacklist: [rbac]"))
	awaitLog(b, "the store has not taken the last good manifests")
	awaitPlans(t, c, "audit/api")

	database.Resume()
	b.Await("the policy to be saved", func() bool {
		return database.Value(url, `SELECT count(*)::text FROM depbroker_notes WHERE name = 'manifests/file manifests/policy.yaml'`) == "1"
	})
}

func TestSourceThatNeverSettlesIsReportedAndDelaysNoBlacklist(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Write(appsFile, rbac+source("team"))
	w.Write("team/app.yaml", routedApp("team", "team.example.com"))
	b := w.Serve("--manifests", "manifests")
	c := b.Client("shop")
	// Faster than the 0.3 s that is enough, so that a busy machine leaves no quiet gap.
	writer := w.StartOther("sh", "-c", "while touch team/app.yaml; do sleep 0.1; done")

	w.Write("manifests/policy.yaml", policy("all", "blacklist: [rbac]"))
	awaitPlans(t, c, "team/api", "team/api.gateway")
	awaitLog(b, "Source team: its files have kept changing")
	same(t, reloadSuccess, 0, b.Metric(reloadSuccess))

	writer.Signal(os.Kill)
	b.Await("the report to end", func() bool { return b.Metric(reloadSuccess) == 1 })
}
