//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

func TestANamespaceThatIsMadeAgainStartsWithNothing(t *testing.T) {
	w := &watched{Cluster: cluster.Start(t, cluster.Current), t: t}
	w.CreateNamespaces("shop", "stays", "brief")
	w.Kubectl("create", "serviceaccount", "pod", "-n", "brief")
	release := w.Install("platform", threeReplicas)
	w.Kubectl("create", "secret", "generic", "db", "-n", "platform", "--from-literal=uri="+pgtest.Start(t).NewDatabase())
	w.app("platform", "vault", 8200, "")
	w.serve(release.Serve())
	w.wantReady("platform", "app/vault", "True Accepted", "in service") // so it leads
	plan, binding := w.client("shop").Plan("vault/api"), harness.BindingPath("b", "b")
	for _, namespace := range []string{"shop", "stays", "brief", "never"} {
		w.client(namespace).Depend("b", plan, "")
	}
	w.client("").Do(http.MethodPut, harness.InstancePath("shared"), map[string]any{
		"service_id": plan.ServiceID, "plan_id": plan.PlanID, "context": map[string]string{"namespace": "shop"},
	}).Want(http.StatusCreated)
	old := w.client("shop").Login
	w.await("the store to have seen shop", func() (any, bool) {
		backup := string(w.broker.Admin().Do(http.MethodGet, "/admin/v1/backup", nil).Body)
		return backup, strings.Contains(backup, `"namespaces/shop"`)
	})
	w.broker.Stop()

	t.Log("While no broker runs, shop is deleted, blacklisted and made again.")
	w.DeleteNamespace("shop")
	w.policy("hide", "namespaces: [shop], blacklist: [vault]")
	nextSecond(t)
	w.CreateNamespaces("shop")
	check := func(b *harness.Broker) {
		t.Helper()
		shop := b.Client("shop")
		shop.Do(http.MethodGet, binding, nil).Want(http.StatusNotFound)
		shop.Login = old
		shop.Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusUnauthorized)
		b.Client("stays").FetchBinding("b", "b")
		b.Client("never").FetchBinding("b", "b")
	}
	leader := release.Serve()
	check(leader)
	w.await("the audit log to list what went", func() (any, bool) {
		got := forgotten(leader.Logs())
		return got, cmp.Equal(got, []string{"deleted shop b ", "deleted shop b b", "deleted shop shared ", "revoked shop  "})
	})
	follower := release.Replica().Serve()
	check(follower)

	t.Log("Under running replicas, a password ends on both, and so does a token whose review they remember.")
	token := w.Token("brief", "pod", "depbroker")
	clients := []*harness.Client{leader.Client("brief"), follower.Client("brief"), leader.Bearer("brief", token), follower.Bearer("brief", token)}
	for _, c := range clients {
		c.FetchBinding("b", "b")
	}
	nextSecond(t)
	w.DeleteNamespace("brief")
	w.CreateNamespaces("brief")
	for _, c := range clients {
		w.await("401, once the replica has seen the namespace go", func() (any, bool) {
			status := c.Do(http.MethodGet, binding, nil).Status
			return status, status == http.StatusUnauthorized
		})
	}
	follower.Client("brief").Depend("b", plan, "")
	w.await("the leader to clean up", func() (any, bool) {
		got := forgotten(leader.Logs())
		return got, slices.Contains(got, "revoked brief  ")
	})
	leader.Bearer("brief", w.Token("brief", "pod", "depbroker")).FetchBinding("b", "b")
	backup := leader.Admin().Do(http.MethodGet, "/admin/v1/backup", nil).Want(http.StatusOK)
	leader.Stop()
	follower.Stop()
	restoresElsewhere(t, string(backup.Body))

	t.Log("Switched off, the broker keeps the revocations, drops its notes, and forgets no more.")
	release.Upgrade(threeReplicas + "forgetDeletedNamespaces: false")
	w.DeleteNamespace("stays")
	w.serve(release.Serve())
	check(w.broker)
	if backup := w.broker.Admin().Do(http.MethodGet, "/admin/v1/backup", nil).Want(http.StatusOK); strings.Contains(string(backup.Body), "Namespace stays") {
		t.Errorf("the store has notes that nothing keeps current:\n%s", backup.Body)
	}
}

func restoresElsewhere(t *testing.T, backup string) {
	t.Log("Another cluster has a younger namespace called stays, and none called brief.")
	other, w := cluster.Start(t, cluster.Current), harness.New(t)
	other.InstallCRDs(filepath.Join(cluster.Chart(), "crds"))
	other.CreateNamespaces("stays", "only-here")
	w.Env = append(w.Env, "KUBECONFIG="+other.Kubeconfig)
	w.Write("backup", backup)
	w.Run("restore", "backup")
	b := w.Serve("--kubernetes", "--forget-deleted-namespaces")
	b.AwaitReady()
	b.Await("the store to have seen this cluster", func() bool {
		return strings.Contains(string(b.Admin().Do(http.MethodGet, "/admin/v1/backup", nil).Body), `"namespaces/only-here"`)
	})
	for _, namespace := range []string{"stays", "brief", "never"} {
		b.Client(namespace).FetchBinding("b", "b")
	}
	if went := forgotten(b.Logs()); went != nil {
		t.Errorf("the restored store lost %q", went)
	}
}

func nextSecond(t *testing.T) {
	now := time.Now().Unix()
	harness.Eventually(t, "the next second, by which objects are younger", func() bool { return time.Now().Unix() > now })
}

func forgotten(logs string) (all []string) {
	for line := range strings.Lines(logs) {
		var l struct{ Msg, Operation, Result, Namespace, Instance, Binding string }
		if json.Unmarshal([]byte(line), &l) == nil && l.Msg == "audit" && l.Operation == "forget" {
			all = append(all, strings.Join([]string{l.Result, l.Namespace, l.Instance, l.Binding}, " "))
		}
	}
	slices.Sort(all)
	return all
}
