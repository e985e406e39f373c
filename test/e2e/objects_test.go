//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/cluster"
)

// The steps share an API server, which is slow to start. Each leaves the
// catalog empty.
func TestBrokerFollowsTheClustersObjects(t *testing.T) {
	w := &watched{Cluster: cluster.Start(t, cluster.Current), t: t}
	w.CreateNamespaces("core", "team-a", "team-b")
	w.InstallCRDs(w.sharedCRD("clowdapps"))
	w.release = w.Install("platform", "publishers: [platform, core]")
	w.serve(w.release.Serve())

	w.followsApps()
	w.followsServices()
	w.followsClowder()
	w.followsNebari()
	w.refusesTakeOver()
	w.followsPolicies()
	w.outlastsTheAPIServer()
	w.missesItsCRD()
}

func (w *watched) followsApps() {
	w.t.Log("an App is created, broken, mended and deleted")
	w.app("core", "rbac", 8000, "")
	w.wantURI("team-a", "rbac/api", "http://rbac-api.core.svc:8000")
	w.wantReady("core", "app/rbac", "True Accepted", "in service")
	w.apply(`{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: rbac, namespace: core}, status: {conditions: [
		{type: Other, status: "True", reason: Kept, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`,
		"--server-side", "--subresource=status")

	w.app("core", "rbac", 8001, "scop: Granted")
	w.wantReady("core", "app/rbac", "False ChangeRejected", `did you mean "scope"`)
	w.wantURI("team-a", "rbac/api", "http://rbac-api.core.svc:8000")
	w.app("core", "billing", 8000, "remote: {}")
	w.wantReady("core", "app/billing", "False Rejected", "spec.deployments[0].hostname")
	w.wantPlans("team-a", "rbac/api")

	w.app("core", "rbac", 8001, "")
	w.wantURI("team-a", "rbac/api", "http://rbac-api.core.svc:8001")
	w.wantReady("core", "app/rbac", "True Accepted", "in service")
	w.wantOutput("Kept", "get", "app/rbac", "-n", "core", `-o=jsonpath={.status.conditions[?(@.type=="Other")].reason}`)
	if listed := w.Must(w.broker.Binary, "catalog", "--kubernetes", "--publishers=core").Stdout; !strings.Contains(listed, "rbac") {
		w.t.Errorf("depbroker catalog --kubernetes printed:\n%s", listed)
	}

	w.Kubectl("delete", "apps", "--all", "-n", "core")
	w.wantPlans("team-a")
}

func (w *watched) followsServices() {
	w.t.Log("labelled Services are the deployments of an app")
	// Another controller's Event must not count as the broker's.
	w.apply(`{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: dns.other, namespace: core},
		regarding: {apiVersion: v1, kind: Service, name: dns, namespace: core}, type: Warning, action: Repair, reason: Repaired,
		reportingController: example.com/other, reportingInstance: other, eventTime: "2026-01-01T00:00:00.000000Z"}`)

	const service = "---\n{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: core, labels: {%s}}, spec: {ports: [%s]}}\n"
	w.apply(fmt.Sprintf(service, "web", "depbroker.dev/app: shop", "{port: 80}") +
		fmt.Sprintf(service, "dns", "depbroker.dev/app: shop", "{port: 53, protocol: UDP}") +
		fmt.Sprintf(service, "admin", "", "{port: 81}"))
	w.wantPlans("team-a", "shop/web")
	w.wantEvent("core", "dns", "Rejected", "has no TCP port")

	w.apply(fmt.Sprintf(service, "admin", "depbroker.dev/app: shop", "{name: https, port: 8443}"))
	w.wantURI("team-a", "shop/admin", "https://admin.core.svc:8443")
	w.Kubectl("label", "service/web", "-n", "core", "depbroker.dev/app-")
	w.wantPlans("team-a", "shop/admin")
	w.wantEvent("core", "dns", "Rejected", "has no TCP port") // and no second one
	w.Kubectl("delete", "services", "--all", "-n", "core")
	w.wantPlans("team-a")
}

func (w *watched) followsClowder() {
	w.t.Log("Clowder's kinds, two of them installed late")
	const (
		app = `{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdApp, metadata: {name: sources, namespace: core, annotations: {%s}},
			spec: {envName: prod, deployments: [{name: %s, podSpec: {image: sources}, webServices: {public: {enabled: true}}}]}}`
		ref = `{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdAppRef, metadata: {name: audit, namespace: core},
			spec: {envName: prod, deployments: [{name: api, hostname: %s, webServices: {public: {enabled: true}}}]}}`
		environment = `{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdEnvironment, metadata: {name: %s},
			spec: {resourceDefaults: {}, providers: {web: {port: %d, mode: none},
			inMemoryDb: {mode: none}, kafka: {mode: none}, logging: {mode: none}, objectStore: {mode: none}}}}`
	)
	w.apply(fmt.Sprintf(app, "", "old"))
	w.wantURI("team-a", "sources/old", "http://sources-old.core.svc:8000")
	w.apply(fmt.Sprintf(app, "", "api"))
	w.wantPlans("team-a", "sources/api")

	w.apply(fmt.Sprintf(app, "depbroker.dev/scope: Secret", "api"))
	version := []string{"get", "clowdapp/sources", "-n", "core", "-o=jsonpath={.metadata.resourceVersion}"}
	applied := w.Kubectl(version...)
	w.wantEvent("core", "sources", "ChangeRejected", "depbroker.dev/scope")

	w.InstallCRDs(w.sharedCRD("clowdenvironments"), w.sharedCRD("clowdapprefs"))
	for _, port := range []int{9000, 9001} {
		w.apply(fmt.Sprintf(environment, "prod", port))
		w.wantURI("team-a", "sources/api", fmt.Sprint("http://sources-api.core.svc:", port))
	}
	w.apply(fmt.Sprintf(environment, "stage", 9002))
	w.wantEvent("default", "stage", "Rejected", "serves one environment")
	for _, host := range []string{"audit.eu.example.com", "audit.us.example.com"} {
		w.apply(fmt.Sprintf(ref, host))
		w.wantURI("team-a", "audit/api", "http://"+host+":9001")
	}
	w.wantEvent("core", "sources", "ChangeRejected", "depbroker.dev/scope")
	w.wantOutput(applied, version...)

	w.Kubectl("delete", "clowdenvironment/stage", "clowdenvironment/prod")
	w.wantURI("team-a", "sources/api", "http://sources-api.core.svc:8000")
	w.Kubectl("delete", "-n", "core", "clowdapp/sources", "clowdappref/audit")
	w.wantPlans("team-a")
}

func (w *watched) followsNebari() {
	w.t.Log("NebariApp is installed, removed and installed again")
	const app = `{apiVersion: reconcilers.nebari.dev/v1, kind: NebariApp, metadata: {name: lab, namespace: core},
		spec: {hostname: lab.example.com, service: {name: hub, port: %d}}}`
	for _, doomed := range []string{"crd/nebariapps.reconcilers.nebari.dev", "nebariapp/lab"} {
		w.InstallCRDs(w.sharedCRD("nebariapps"))
		for _, port := range []int{80, 81} {
			w.apply(fmt.Sprintf(app, port))
			w.wantURI("team-a", "lab/service", fmt.Sprint("http://hub.core.svc:", port))
		}
		w.Kubectl("delete", "-n", "core", doomed)
		w.wantPlans("team-a")
	}
}

func (w *watched) refusesTakeOver() {
	w.t.Log("a namespace that is no publisher cannot take over rbac, even by coming first")
	w.app("team-b", "rbac", 6666, "scope: Cluster")
	w.wantReady("team-b", "app/rbac", "True NotAPublisher", "team-b is not among")
	w.wantPlans("team-a")
	w.app("core", "rbac", 8000, "")
	w.wantURI("team-a", "rbac/api", "http://rbac-api.core.svc:8000")

	w.apply(`{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: rbac, namespace: team-b},
		spec: {remote: {serves: ["*"]}, deployments: [{name: api, hostname: rbac.example.com, public: {port: 80}}]}}`)
	w.wantReady("team-b", "app/rbac", "", "")
	w.wantURI("team-a", "rbac/api", "http://rbac-api.core.svc:8000")

	w.t.Log("nor can a later publisher, until the first lets go")
	w.app("platform", "rbac", 7000, "")
	w.wantReady("platform", "app/rbac", "False Rejected", "namespace core")
	w.wantURI("team-a", "rbac/api", "http://rbac-api.core.svc:8000")
	w.Kubectl("delete", "app/rbac", "-n", "core")
	w.wantURI("team-a", "rbac/api", "http://rbac-api.platform.svc:7000")
	w.wantReady("platform", "app/rbac", "True Accepted", "in service")
	w.Kubectl("delete", "apps", "--all", "--all-namespaces")
	w.wantPlans("team-a")
}

func (w *watched) followsPolicies() {
	w.t.Log("a policy is followed, and a bad one never widens a catalog")
	w.app("core", "rbac", 8000, "")
	w.app("core", "vault", 8200, "")
	w.wantPlans("team-a", "rbac/api", "vault/api")
	w.policy("a", `namespaces: [team-a], blacklist: [rbac]`)
	w.wantPlans("team-a", "vault/api")
	w.policy("a", `namespaces: [team-a], blacklist: [{serviceClass: ["spec.externalName=vault"]}]`)
	w.wantPlans("team-a", "rbac/api")
	w.wantReady("", "catalogpolicy/a", "True Accepted", "in force")

	for spec, hint := range map[string]string{`blaklist: [vault]`: `"blacklist"`, `whitelist: [{lables: x=y}]`: `"labels"`} {
		w.policy("a", "namespaces: [team-a], "+spec)
		w.wantReady("", "catalogpolicy/a", "False ChangeRejected", "did you mean "+hint)
		w.wantPlans("team-a", "rbac/api")
	}

	w.policy("b", `namespaces: [team-b], blacklist: [{labels: "=="}]`)
	w.wantReady("", "catalogpolicy/b", "False Rejected", "503")
	w.client("team-b").Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusServiceUnavailable)
	w.wantPlans("team-a", "rbac/api")
	w.policy("b", `namespaces: [team-b], whitelist: null`)
	w.wantReady("", "catalogpolicy/b", "True Accepted", "in force")
	w.wantPlans("team-b")

	w.Kubectl("delete", "catalogpolicies", "--all")
	w.wantPlans("team-b", "rbac/api", "vault/api")
	w.Kubectl("delete", "apps", "--all", "-n", "core")
	w.wantPlans("team-a")
}

func (w *watched) outlastsTheAPIServer() {
	w.t.Log("the API server goes away under a running broker, and before a new one")
	w.app("core", "rbac", 8000, "")
	w.wantPlans("team-a", "rbac/api")
	restart := w.release.Prepare()

	w.StopAPIServer()
	w.wantLog("the cluster cannot be read")
	w.wantProbe(http.StatusOK)
	w.wantURI("team-a", "rbac/api", "http://rbac-api.core.svc:8000")
	w.StartAPIServer()
	w.app("core", "rbac", 8001, "")
	w.wantURI("team-a", "rbac/api", "http://rbac-api.core.svc:8001")
	w.wantReady("core", "app/rbac", "True Accepted", "in service")

	w.await("Serving, which another controller writes, to be as new as Ready", func() (any, bool) {
		got := strings.Fields(w.Kubectl("get", "app/rbac", "-n", "core", `-o=jsonpath={.metadata.generation} {.status.conditions[?(@.type=="Serving")].observedGeneration}`))
		return got, len(got) == 2 && got[0] == got[1]
	})
	version := []string{"get", "app/rbac", "-n", "core", "-o=jsonpath={.metadata.resourceVersion}"}
	reported := w.Kubectl(version...)
	w.StopAPIServer()
	w.broker.Stop()
	w.serve(restart())
	w.wantLog("the cluster cannot be read")
	w.wantProbe(http.StatusServiceUnavailable)
	w.StartAPIServer()
	w.broker.AwaitReady()
	w.wantPlans("team-a", "rbac/api")
	w.app("core", "vault", 8200, "")
	w.wantReady("core", "app/vault", "True Accepted", "in service")
	w.wantOutput(reported, version...)
	w.Kubectl("delete", "apps", "--all", "-n", "core")
	w.wantPlans("team-a")
}

func (w *watched) missesItsCRD() {
	w.t.Log("a missing CatalogPolicy kind is not the same as no policies")
	w.app("core", "rbac", 8000, "")
	w.app("core", "vault", 8200, "")
	w.policy("a", `blacklist: [vault]`)
	w.wantReady("", "catalogpolicy/a", "True Accepted", "in force")
	w.wantPlans("team-a", "rbac/api")
	w.Kubectl("delete", "crd/catalogpolicies.depbroker.dev")
	w.wantLog("the CRD is not installed")
	restart := w.release.Prepare()
	w.wantPlans("team-a", "rbac/api")

	w.broker.Stop()
	w.serve(restart())
	w.wantLog("the CRD is not installed")
	w.wantProbe(http.StatusServiceUnavailable)
	w.client("team-a").Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusServiceUnavailable)
	w.InstallCRDs(filepath.Join(cluster.Chart(), "crds", "depbroker.dev_catalogpolicies.yaml"))
	w.broker.AwaitReady()
	w.wantPlans("team-a", "rbac/api", "vault/api")
}
