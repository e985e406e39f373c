//go:build pods

package pods

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
	"github.com/depbroker/depbroker/test/node"
)

const registrationCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterservicebrokers.servicecatalog.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: servicecatalog.k8s.io
  names: {plural: clusterservicebrokers, kind: ClusterServiceBroker}
  scope: Cluster
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

const registered = "clusterServiceBroker: {enabled: true}\n"

func startBare(t *testing.T) platform {
	t.Helper()
	p := platform{node.Start(t), t}
	p.Namespaces("platform", "team-a", "shop")
	p.Write("registration.yaml", registrationCRD)
	p.InstallCRDs("registration.yaml")
	return p
}

// The steps share a node, and each starts from where the last one ended.
func TestTheBrokerKeepsItsOwnSecrets(t *testing.T) {
	t.Parallel()
	p := startBare(t)
	t.Log("the rendered chart is applied three times on a volume")
	p.applyThrice(registered)
	tokenChangesOnlyTheCA(p)
	lostKeyIsNeverReplaced(p)

	t.Log("and three times with three replicas that start together")
	p.stopBroker()
	p.Kubectl("delete", "-n", "platform", "secret/depbroker-key", "secret/depbroker-tls", "secret/depbroker-cluster-auth", "deploy/depbroker")
	startPostgreSQL(p)
	p.Kubectl("create", "secret", "generic", "db", "-n", "platform", "--from-literal=url=postgres://depbroker@db.platform.svc/depbroker")
	p.applyThrice(registered + "replicas: 3\ndatabase: {existingSecret: db}")
}

func (p platform) ownSecrets(parts ...string) map[string]map[string]string {
	p.t.Helper()
	all := map[string]map[string]string{}
	for _, part := range parts {
		p.Wait("platform", "secret/depbroker-"+part, "create")
		all[part] = p.Secret("platform", "depbroker-"+part)
	}
	return all
}

func (p platform) wantSecrets(want map[string]map[string]string) {
	p.t.Helper()
	if !cmp.Equal(want, p.ownSecrets(slices.Collect(maps.Keys(want))...)) {
		p.t.Error("a Secret of the broker's has changed")
	}
}

func (p platform) applyThrice(values string) {
	p.t.Helper()
	p.Write("values.yaml", values)
	var first map[string]map[string]string
	for round := range 3 {
		p.Shell(markdown.Example(p.t, kubernetesPage, "--include-crds"))
		if round > 0 {
			p.Kubectl("delete", "pods", "-n", "platform", "--all", "--grace-period=1")
		}
		p.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
		if round == 0 {
			first = p.ownSecrets("key", "tls", "cluster-auth")
		}
		p.awaitWebhookAndRegistration()
		p.wantSecrets(first)
		if restarts := p.Kubectl("get", "pods", "-n", "platform", "-o", "jsonpath={..restartCount}"); strings.Trim(restarts, "0 ") != "" {
			p.t.Errorf("the brokers' restarts in round %d: %s\n%s", round, restarts, p.TryKubectl("logs", "-n", "platform", "deploy/depbroker", "--previous").Stdout)
		}
	}
}

// curl starts a command that calls one of the broker's Services, since a script lacks the cluster's DNS.
func (p platform) curl(service string) string {
	p.t.Helper()
	return "curl -s --connect-to ::" + p.Kubectl("get", "-n", "platform", "service/"+service, "-o", "jsonpath={.spec.clusterIP}") + ": "
}

// awaitWebhookAndRegistration calls the broker with what service-catalog would read.
func (p platform) awaitWebhookAndRegistration() {
	p.t.Helper()
	p.Write("policy.yaml", "---\n{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: hide}, spec: {blaklist: [vault]}}")
	p.Await("the webhook", func() bool {
		return strings.Contains(p.TryKubectl("apply", "--dry-run=server", "-f", "policy.yaml").Stderr, "denied the request")
	})
	p.Await("the registration to work", func() bool {
		login := p.ownSecrets("cluster-auth")["cluster-auth"]
		return strings.Contains(p.Shell(`get() { kubectl get clusterservicebroker depbroker -o jsonpath="{.spec.$1}"; }
get caBundle | base64 -d >registered.crt
`+p.curl("depbroker")+`--cacert registered.crt -u `+login["username"]+":"+login["password"]+` -H 'X-Broker-API-Version: 2.17' "$(get url)/v2/catalog" || true`), `"services"`)
	})
}

func tokenChangesOnlyTheCA(p platform) {
	p.t.Log("the broker's token changes nothing in its webhook or its registration but the CA, which is put back")
	token := p.Token("platform", "depbroker")
	const webhook, registration = "admissionregistration.k8s.io/v1/validatingwebhookconfigurations/depbroker.platform", "servicecatalog.k8s.io/v1beta1/clusterservicebrokers/depbroker"
	for _, c := range []struct{ object, field, value, want string }{
		{webhook, "/webhooks/0/rules/0/resources/-", `"secrets"`, "only the CA"},
		{webhook, "/webhooks/0/clientConfig/service/name", `"other"`, "only the CA"},
		{webhook, "/webhooks/0/failurePolicy", `"Fail"`, "only the CA"},
		{webhook, "/metadata/annotations/a", `"b"`, "only the CA"},
		{webhook, "/webhooks/-", `{"name": "a.b.c", "clientConfig": {"url": "https://127.0.0.1"}, "sideEffects": "None", "admissionReviewVersions": ["v1"]}`, "only the CA"},
		{registration, "/spec/url", `"https://127.0.0.1"`, "only the CA"},
		{webhook, "/webhooks/0/clientConfig/caBundle", `"YQ=="`, `"YQ=="`},
		{registration, "/spec/caBundle", `"YQ=="`, `"YQ=="`},
	} {
		got := p.Must("curl", "-sS", "--cacert", "ca.crt", "--oauth2-bearer", token, "-X", "PATCH", "-H", "Content-Type: application/json-patch+json",
			"-d", fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, c.field, c.value), p.URL+"/apis/"+c.object)
		mentions(p.t, "the answer to "+c.field, got.Stdout, c.want)
	}
	p.awaitWebhookAndRegistration()
	mentions(p.t, "the answer to another Secret", p.TryKubectl("create", "secret", "generic", "other", "-n", "platform", "--token="+token).Stderr, "depbroker may write only")
}

func lostKeyIsNeverReplaced(p platform) {
	p.t.Log("a running broker puts its Secrets back")
	before := p.ownSecrets("key", "tls", "cluster-auth")
	p.Shell(markdown.Example(p.t, productionPage, "> depbroker.key"))
	p.Kubectl("delete", "-n", "platform", "secret/depbroker-key", "secret/depbroker-tls", "secret/depbroker-cluster-auth", "--wait=false")
	p.wantSecrets(before)
	p.AwaitLog("platform", "deploy/depbroker", "is put back")

	p.t.Log("a wrong key in the Secret doesn't replace the pod's copy, even at a restart")
	p.Kubectl("patch", "-n", "platform", "secret/depbroker-key", "-p", fmt.Sprintf(`{"stringData": {"key": "depbroker-key-v1:%064d"}}`, 0))
	p.Kill("platform", p.Kubectl("get", "pods", "-n", "platform", "-o", "jsonpath={.items[0].metadata.name}"))
	p.AwaitLog("platform", "deploy/depbroker", "starting with the last copy")
	p.Kubectl("delete", "-n", "platform", "secret/depbroker-key", "--wait=false")
	p.wantSecrets(before)

	p.t.Log("one that starts without its key gives the way back")
	p.stopBroker()
	p.Kubectl("delete", "-n", "platform", "secret/depbroker-key")
	p.Kubectl("scale", "-n", "platform", "deploy/depbroker", "--replicas=1")
	p.AwaitLog("platform", "deploy/depbroker", "kubectl create secret generic depbroker-key --from-file=key=FILE")
	p.Shell(markdown.Example(p.t, kubernetesPage, "--from-file=key="))
	p.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
	p.wantSecrets(before)
}

// The steps share a node, and each starts from where the last one ended.
func TestFromTheLastReleaseToLeaving(t *testing.T) {
	t.Parallel()
	p := startBare(t)
	upgradeKeepsSecretsAndRights(p)
	viewerOnlyReads(p)
	peerImportsThroughTheDoor(p)
	configMapsNeedNoRightToSecrets(p)
	editIsPendingUntilSeen(p)
	leavingKeepsConsumers(p)
}

func upgradeKeepsSecretsAndRights(p platform) {
	p.t.Log("an upgrade keeps the key, the CA and the passwords, and gives no right to the teams' objects")
	rights := func() string {
		return p.Shell(`kubectl auth can-i --list -n team-a --as=system:serviceaccount:platform:depbroker | grep -E '^(secrets|configmaps|pods|\S+\.apps) ' | tr -s ' ' | sort`)
	}
	p.Write("values.yaml", registered+"dependencies: {enabled: true}")
	source := harness.ReleasedSource(p.t, harness.LatestRelease)
	p.Image("depbroker:0.2.0", filepath.Join(source, "cmd", "depbroker"), "depbroker")
	p.Helm("install", "depbroker", filepath.Join(source, "charts", "depbroker"), "-n", "platform", "-f", "values.yaml", "--wait")
	password := strings.TrimSpace(p.Kubectl("exec", "-n", "platform", "deploy/depbroker", "--", "depbroker", "credentials", "--namespace=shop", "-o", "password"))
	secrets, before := p.ownSecrets("key", "tls", "cluster-auth"), rights()
	p.run(upgradingPage, "-f charts/depbroker/crds")
	p.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
	p.awaitWebhookAndRegistration()
	p.wantSecrets(secrets)
	p.Await("the release's password to work", func() bool {
		return strings.Contains(p.Shell(p.curl("depbroker")+"-k -u shop:"+password+" -H 'X-Broker-API-Version: 2.17' https://depbroker.platform.svc/namespaces/shop/v2/catalog || true"), `"services"`)
	})
	if diff := cmp.Diff(before, rights()); diff != "" {
		p.t.Errorf("the rights (-before +after):\n%s", diff)
	}
}

func viewerOnlyReads(p platform) {
	p.t.Log("a viewer with a client certificate reads, and can do nothing else")
	p.run(productionPage, "create rolebinding viewers")
	p.Shell(`openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout viewer.key -subj /O=sre/CN=viewer |
	openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 7 -days 1 -out viewer.crt
cp kubeconfig viewer; export KUBECONFIG=$PWD/viewer
kubectl config set-credentials viewer --client-certificate=viewer.crt --client-key=viewer.key
kubectl config set-context --current --user=viewer
mkdir plugins; cp "$(command -v depbroker)" plugins/kubectl-depbroker`)
	asViewer := func(script string) string {
		return p.Shell("export KUBECONFIG=$PWD/viewer DEPBROKER_SERVICE=platform/depbroker PATH=$PATH:$PWD/plugins\n" + script)
	}
	p.apply(kubernetesPage, "kind: App")
	p.Wait("platform", "apps.depbroker.dev/rbac", "condition=Ready")
	mentions(p.t, "moves", asViewer(markdown.Example(p.t, productionPage, "export DEPBROKER_SERVICE")+"\nkubectl depbroker moves -o json; kubectl depbroker moves -h"), "[]", "kubectl depbroker moves")
	mentions(p.t, "the console", asViewer(`depbroker console >console.url & until [ -s console.url ]; do sleep 0.1; done
url=$(cat console.url); base=${url%/console/*}
link=$(curl -sSL -c jar "$url" | sed -n 's/.*href="\([^"]*console.apps.rbac\)".*/\1/p' | sed -n 1p)
curl -sS -b jar "$base$link"; curl -s -o /dev/null -w 'stranger %{http_code} ' "$base/console/"
curl -s -b jar -o /dev/null -w 'backup %{http_code}' "$base/admin/v1/backup"; kill $!`), "<h1>rbac</h1>", "stranger 403", "backup 403")
	for _, command := range []string{
		"depbroker revoke --namespace shop", "depbroker backup copy", "depbroker credentials --admin", "depbroker bind rbac",
		"kubectl -n platform exec $(KUBECONFIG=kubeconfig kubectl -n platform get pods -o name) -- depbroker version", "kubectl -n platform get secret depbroker-key",
	} {
		mentions(p.t, command, asViewer("! "+command+" 2>&1"), "is forbidden")
	}

	mentions(p.t, "the answer to a token that would outlast the Role", asViewer(p.curl("depbroker")+
		`-k --oauth2-bearer $(kubectl -n platform create token depbroker-viewer --audience depbroker --duration 2h) https://depbroker.platform.svc/admin/v1/status`), "at most")

	p.t.Log("an admin does the rest")
	p.Kubectl("create", "rolebinding", "admins", "-n", "platform", "--role=depbroker-admin", "--user=viewer")
	mentions(p.t, "the admin's commands", asViewer(`until depbroker bind rbac -n shop; do sleep 0.2; done; depbroker unbind rbac -n shop
depbroker revoke --namespace shop; depbroker backup copy; depbroker credentials -n team-a -o service-catalog; ! kubectl -n platform get secret depbroker-key 2>&1`),
		providerHost+":8000", "copy holds", "url: https://depbroker.platform.svc/namespaces/team-a", "caBundle:", "is forbidden")
	mentions(p.t, "a password's request for another", p.Shell(p.curl("depbroker")+`-k -u _admin:$(depbroker credentials --service platform/depbroker --admin -o password) `+
		`-H 'Content-Type: application/json' -d '{"user": "shop"}' https://depbroker.platform.svc/admin/v1/passwords`), "a password can't get another")
}

func (p platform) upgrade(values string) {
	p.t.Helper()
	p.Write("values.yaml", values)
	p.Helm("upgrade", "depbroker", "charts/depbroker", "-n", "platform", "--reuse-values", "-f", "values.yaml", "--wait")
	p.awaitService()
}

func peerImportsThroughTheDoor(p platform) {
	p.t.Log("a peer imports through the door, where nothing else is served")
	g := startTraefik(p, p.Admin)
	p.Write("gateway.yaml", markdown.Example(p.t, movingPage, "peerDoor:"))
	p.run(movingPage, "-f gateway.yaml")
	p.awaitService()
	p.Apply(`{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: us-east}, spec: {export: [web]}}
---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: web, namespace: platform},
  spec: {deployments: [{name: api, public: {port: 80}}], routing: {hostname: web.eu.example.com}}}`)
	g.await(http.StatusUnauthorized, "https://depbroker.eu.example.com/peers/us-east/v1/exports", "")
	p.Shell("depbroker credentials --service platform/depbroker --peer us-east -o password >password")
	p.Write("door.crt", g.ca.PEM)
	// The door answers 401 whether or not the broker has read the Peer.
	p.Await("the exports", func() bool {
		return strings.Contains(p.Shell(`curl -sS --cacert door.crt --resolve depbroker.eu.example.com:443:`+node.IP+
			` -u _peer-us-east:$(cat password) https://depbroker.eu.example.com/peers/us-east/v1/exports`), "web.eu.example.com")
	})

	p.t.Log("and through a Service, whose name the broker adds to its certificate")
	p.stopBroker()
	p.Kubectl("delete", "-n", "platform", "secret/depbroker-tls") // the release's has no key of its CA
	p.Kubectl("scale", "-n", "platform", "deploy/depbroker", "--replicas=1")
	p.Write("door.crt", p.ownSecrets("tls")["tls"]["ca.crt"])
	const door = "depbroker-peers.platform.svc"
	p.upgrade("peerDoor: {hostname: " + door + ", gateway: {name: ''}, service: {type: ClusterIP}}")
	p.Write("peer.yaml", "---\n{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: eu-west}, spec: {import: {url: 'https://"+door+
		"/peers/us-east', passwordFile: password, caFile: door.crt, apps: [web], hostnames: ['*.eu.example.com']}}}")
	defer p.Daemon(imageBinary(), "serve", "--manifests=peer.yaml")()
	p.Await("the import", func() bool { return strings.Contains(p.Shell("depbroker bind web || true"), "web.eu.example.com") })
	curl := p.curl("depbroker-peers")
	for _, path := range strings.Fields("/ /healthz /metrics /admission /console/ /admin/v1/status /v2/catalog /namespaces/shop/v2/catalog /peers/../metrics /peers/%2e%2e/metrics /peers/a") {
		mentions(p.t, path, p.Shell(curl+"--path-as-is -o /dev/null -w '%{http_code}' --cacert door.crt https://"+door+path), "404")
	}
}

func configMapsNeedNoRightToSecrets(p platform) {
	p.t.Log("with no right to Secrets, a mounted ConfigMap follows, and a workload rolls once")
	p.provide(harness.NewCA(p.t, "provider", providerHost))
	p.addConsumerImage()
	p.addEnvironmentImage()
	p.Apply("{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: old, namespace: shop}, spec: {app: rbac}}")
	p.Wait("shop", "dependency/old", "condition=Ready")
	p.upgrade(markdown.Example(p.t, dependenciesPage, "secrets: false"))
	p.offerAt(8000, "ledger")
	p.apply(dependenciesPage, "image: checkout", "consumer: checkout,", "consumer: checkout, configMapName: rbac-binding,", "- secret:", "- configMap:")
	p.apply(dependenciesPage, "restart: true", "team-a", "shop", "app: rbac", "app: ledger, configMapName: ledger-binding", "report-rbac", "ledger", "RBAC_URI", "ledger", "secretKeyRef", "configMapKeyRef")
	replicas := p.scaleCheckout("2")
	p.awaitEnvironment("report", 8000, "ledger")
	p.Wait("team-a", "dependency/rbac", "jsonpath={.status.pods}=2/2")
	mountedFilesFollowAPortChange(p, replicas)
	p.offerAt(9000, "ledger")
	p.awaitEnvironment("report", 9000, "ledger")
	p.wantRolls("shop", map[string]int{"report": 1})
	p.Kubectl("delete", "-n", "shop", "configmap/ledger-binding", "--wait=false")
	p.Wait("shop", "configmap/ledger-binding", "create")

	p.Wait("shop", "dependency/old", `jsonpath={.status.conditions[?(@.type=="Ready")].reason}=TurnedOff`)
	mentions(p.t, "the Dependencies", p.Kubectl("get", "dependencies", "-A", "-o", "wide"), "dependencies.secrets is off", "the ConfigMap ledger-binding is up to date")
	token := "--token=" + p.Token("platform", "depbroker")
	for _, command := range []string{
		"get secrets -n shop", "get secret old-binding -n shop", "delete secret old-binding -n shop", "create secret generic a -n shop",
		"create configmap a -n shop", "delete configmap kube-root-ca.crt -n kube-system",
	} {
		if got := p.TryKubectl(append(strings.Fields(command), token)...).Stderr; !strings.Contains(got, "is forbidden") && !strings.Contains(got, "denied request") {
			p.t.Errorf("the answer to %s is %q", command, got)
		}
	}
}

// Helm waits by kstatus, as Flux does.
func editIsPendingUntilSeen(p platform) {
	p.t.Log("while the broker is stopped, a new or edited object is in progress")
	p.Write("team/Chart.yaml", "{apiVersion: v2, name: team, version: 1.0.0}")
	p.Write("team/templates/all.yaml", `---
{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: edited}, spec: {app: ledger, configMapName: "edited-{{ .Release.Revision }}"}}
---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: "new-{{ .Release.Revision }}"}, spec: {deployments: [{name: api, public: {port: 80}}]}}`)
	const install = "helm upgrade --install team ./team -n shop --wait --timeout="
	p.Shell(install + "2m")
	p.stopBroker()
	mentions(p.t, "helm's answer", p.Shell("! "+install+"5s 2>&1"), "Dependency/shop/edited", "App/shop/new-2", "InProgress")
	p.Kubectl("scale", "-n", "platform", "deploy/depbroker", "--replicas=1")
	p.Shell(install + "2m")
}

func leavingKeepsConsumers(p platform) {
	p.t.Log("after the page on leaving, a new consumer pod starts and calls its app")
	for _, words := range []string{"helm uninstall", "--cascade=orphan", "--ignore-not-found"} {
		p.run(kubernetesPage, words)
	}
	for _, pod := range p.scaleCheckout("3") {
		p.AwaitLog("team-a", pod, "200 OK: rbac at "+providerHost+":9000")
	}
	mentions(p.t, "what is left", p.Shell(markdown.Example(p.t, kubernetesPage, "kubectl get secrets,")+"\nkubectl get httproutes -A"), "old-binding", "rbac-binding", "web.eu.example.com")
}
