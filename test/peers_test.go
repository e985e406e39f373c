package test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

const peersFile = "manifests/peers.yaml"

// routed is an app on the gateway of the cluster eu.
func routed(name, host, more string) string {
	return app(name, "deployments: [{name: service, public: {port: 8000}}], routing: {hostname: "+host+"}, "+more)
}

func onGateway(host string) harness.Credentials {
	return harness.Credentials{"uri": "https://" + host + ":443", "authenticated": true}
}

// importFrom is the import of the Peer that has its password in manifests/NAME.password.
func importFrom(name, peerURL, more string) string {
	return fmt.Sprintf(`import: {url: %q, passwordFile: %s.password, hostnames: ["*.%[2]s.example.com"], %s}`, peerURL, name, more)
}

func peerPassword(exporter *harness.Broker, name string) string {
	return exporter.Run("credentials", "--peer", name, "-o", "password").Stdout
}

func asPeer(exporter *harness.Broker, name string) *harness.Client {
	c := exporter.Anonymous()
	c.Login = harness.Login{Username: "_peer-" + name, Password: strings.TrimSpace(peerPassword(exporter, name))}
	return c
}

func awaitBinding(t *testing.T, c *harness.Client, id string, want harness.Credentials) {
	t.Helper()
	began := time.Now()
	harness.Eventually(t, fmt.Sprint(id, " to give ", want), func() bool { return c.FetchBinding(id, id)["uri"] == want["uri"] })
	t.Logf("%s gave %s after %.1f s", c.URL, want["uri"], time.Since(began).Seconds())
	same(t, id, want, c.FetchBinding(id, id))
}

func TestOneLineMovesAConsumerToAPeerAndBack(t *testing.T) {
	t.Parallel()
	others := routed("billing", "billing.eu.example.com", "") + routed("ledger", "ledger.eu.example.com", "")
	exports := manifest("Peer", "name: us", "export: [rbac, billing]")
	eu := serve(t, routed("rbac", "rbac.eu.example.com", "")+others+exports)
	us := serve(t, rbac+audit)
	shop, lab := us.Client("shop"), us.Client("lab")
	shop.Depend("rbac", shop.Plan("rbac/service"), "checkout")
	lab.Depend("rbac", lab.Plan("rbac/service"), "notebook")
	lab.Depend("audit", lab.Plan("audit/api"), "notebook")
	us.Write("manifests/eu.password", peerPassword(eu, "us"))
	serves := func(list string) {
		us.Write(peersFile, manifest("Peer", "name: eu", importFrom("eu", eu.URL+"/peers/us", `apps: ["*"], serves: {rbac: [`+list+`]}`)))
	}

	t.Log("an import alone moves nobody")
	serves("")
	awaitPlans(t, shop, "audit/api", "billing/service", "billing/service.gateway", "rbac/service", "rbac/service.gateway", "rbac/service.private")
	same(t, "the binding", rbacPublic, shop.FetchBinding("rbac", "rbac"))

	t.Log("one line moves one consumer, and the exporter hears of that one alone")
	serves("shop/checkout")
	awaitBinding(t, shop, "rbac", onGateway("rbac.eu.example.com"))
	same(t, "the other consumer's", rbacPublic, lab.FetchBinding("rbac", "rbac"))
	dependents := func() string { return eu.Run("dependents", "rbac", "--url", eu.URL, "-o", "json").Stdout }
	harness.Eventually(t, "the exporter to list the consumer", func() bool { return strings.Contains(dependents(), `"checkout"`) })
	mentions(t, "the dependents", dependents(), `"peer": "us"`)
	eu.Run("backup", "eu.backup", "--url", eu.URL)
	if backup := fileText(t, filepath.Join(eu.Dir, "eu.backup")); strings.Contains(backup, "notebook") || strings.Contains(backup, `"lab"`) || !strings.Contains(backup, "checkout") {
		t.Errorf("the exporter's store has:\n%s", backup)
	}

	t.Log("an edit there arrives here, and an app that is no longer exported goes")
	eu.Write(appsFile, routed("rbac", "rbac2.eu.example.com", "")+others+manifest("Peer", "name: us", "export: [rbac]"))
	awaitBinding(t, shop, "rbac", onGateway("rbac2.eu.example.com"))
	awaitPlans(t, shop, "audit/api", "rbac/service", "rbac/service.gateway", "rbac/service.private")
	if logs := us.Logs(); strings.Contains(logs, "ledger") {
		t.Errorf("the importer has heard of an app that was never exported:\n%s", logs)
	}

	t.Log("a revoked password changes no answer, and a new one needs no restart")
	eu.Run("revoke", "--peer", "us", "--url", eu.URL)
	awaitLog(us, `"reason":"Refused"`)
	same(t, "whether a revoked peer still has dependents", true, strings.Contains(dependents(), "checkout"))
	same(t, "the metric", 0, us.Metric(`depbroker_peer_import_success{peer="eu"}`))
	same(t, "the binding", onGateway("rbac2.eu.example.com"), shop.FetchBinding("rbac", "rbac"))
	us.Write("manifests/eu.password", peerPassword(eu, "us"))
	awaitLog(us, "the peer answers again")
	same(t, "the metric", 1, us.Metric(`depbroker_peer_import_success{peer="eu"}`))
	harness.Eventually(t, "the consumer to be reported again", func() bool { return strings.Contains(dependents(), "checkout") })

	t.Log("the same line moves it back, and deleting the Peer leaves nothing of it")
	serves("")
	awaitBinding(t, shop, "rbac", rbacPublic)
	shop.Bind("rbac", "rbac", shop.Plan("rbac/service"), nil).Want(http.StatusOK)
	harness.Eventually(t, "the exporter to drop the consumer", func() bool { return !strings.Contains(dependents(), "checkout") })
	us.Remove(peersFile)
	awaitPlans(t, shop, "audit/api", "rbac/service", "rbac/service.private")
	harness.Eventually(t, "the store to drop the import", func() bool {
		file := filepath.Join(t.TempDir(), "backup")
		us.Run("backup", file, "--url", us.URL)
		return !strings.Contains(fileText(t, file), "peers/offer")
	})
}

func TestAPeersPasswordOpensItsOwnExportsAndNothingElse(t *testing.T) {
	t.Parallel()
	apps := routed("rbac", "rbac.eu.example.com", "") + routed("ledger", "ledger.eu.example.com", "")
	peers := manifest("Peer", "name: us", "export: [rbac]") + manifest("Peer", "name: asia", "export: [ledger]")
	eu := serve(t, apps+peers)
	us, stranger := asPeer(eu, "us"), asPeer(eu, "stranger")
	const exports, dependents = "/peers/us/v1/exports", "/peers/us/v1/dependents"

	first := us.Do(http.MethodGet, exports, nil).Want(http.StatusOK)
	eu.Write("copy/exports.json", string(first.Body))
	if listed := eu.Run("catalog", "--manifests", "copy").Stdout; !strings.Contains(listed, "rbac") || strings.Contains(string(first.Body), "ledger") {
		t.Errorf("the reply %s reads as\n%s", first.Body, listed)
	}
	for _, path := range []string{"/peers/asia/v1/exports", "/peers/nobody/v1/exports", "/v2/catalog", "/namespaces/us/v2/catalog", "/admin/v1/apps"} {
		us.Do(http.MethodGet, path, nil).Want(http.StatusForbidden)
	}
	us.Do(http.MethodGet, "/console/", nil).Want(http.StatusUnauthorized)
	us.Do(http.MethodPut, "/peers/asia/v1/dependents", `{"items": []}`).Want(http.StatusForbidden)
	stranger.Do(http.MethodGet, "/peers/stranger/v1/exports", nil).Want(http.StatusNotFound)
	eu.Anonymous().Do(http.MethodGet, exports, nil).Want(http.StatusUnauthorized)
	eu.Client("").Do(http.MethodGet, exports, nil).Want(http.StatusForbidden)
	us.Do(http.MethodGet, exports+"?wait=soon", nil).Want(http.StatusBadRequest)

	t.Log("a list of dependents tells nothing of an app that is not exported, and plants none on it")
	for _, name := range []string{"ledger", "absent"} {
		reply := us.Do(http.MethodPut, dependents, `{"items": [{"app": "`+name+`", "consumer": "planted", "holds": "remote"}]}`).Want(http.StatusOK)
		same(t, name, "{}", string(reply.Body))
		if graph := eu.Run("graph", "--url", eu.URL).Stdout; strings.Contains(graph, "planted") {
			t.Errorf("the graph has it:\n%s", graph)
		}
	}
	us.Do(http.MethodPut, dependents, `{"items": [{"app": "rbac", "consumer": "<b>", "holds": "remote"}]}`).Want(http.StatusBadRequest)
	us.Do(http.MethodPut, dependents, strings.Repeat(" ", 8<<20+1)).Want(http.StatusRequestEntityTooLarge)

	t.Log("nor does the ETag")
	eu.Write(appsFile, strings.ReplaceAll(apps, "ledger.eu", "books.eu")+audit+peers)
	shop := eu.Client("shop")
	harness.Eventually(t, "the reload", func() bool { return len(shop.Plans()) == 5 })
	us.Header.Set("If-None-Match", first.Header.Get("ETag"))
	us.Do(http.MethodGet, exports+"?wait=1", nil).Want(http.StatusNotModified)
}

func TestExportsAreGzippedOnlyForAPeerThatAcceptsIt(t *testing.T) {
	t.Parallel()
	us := asPeer(serve(t, routed("rbac", "rbac.eu.example.com", "")+manifest("Peer", "name: us", "export: [rbac]")), "us")
	get := func(accepted, want string) []byte {
		us.Header.Set("Accept-Encoding", accepted)
		reply := us.Do(http.MethodGet, "/peers/us/v1/exports", nil).Want(http.StatusOK)
		same(t, "the encoding for "+accepted, want, reply.Header.Get("Content-Encoding"))
		return reply.Body
	}
	unzip, err := gzip.NewReader(bytes.NewReader(get("gzip", "gzip")))
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := io.ReadAll(unzip)
	if plain := get("identity", ""); err != nil || !bytes.Equal(unzipped, plain) || !bytes.Contains(plain, []byte("rbac.eu.example.com")) {
		t.Errorf("unzipped, the reply is %s (%v), and plain %s", unzipped, err, plain)
	}
}

func TestThreeBrokersThatAllPeerDoNotLoop(t *testing.T) {
	t.Parallel()
	brokers := map[string]*harness.Broker{}
	for _, name := range []string{"a", "b", "c"} {
		brokers[name] = serve(t, routed(name, "app."+name+".example.com", ""))
	}
	for name, b := range brokers {
		var peers string
		for other, exporter := range brokers {
			if other != name {
				b.Write("manifests/"+other+".password", peerPassword(exporter, name))
				peers += manifest("Peer", "name: "+other, `export: ["*"], `+importFrom(other, exporter.URL+"/peers/"+name, `apps: ["*"]`))
			}
		}
		b.Write(peersFile, peers)
	}
	for _, b := range brokers {
		awaitPlans(t, b.Client("shop"), "a/service", "a/service.gateway", "b/service", "b/service.gateway", "c/service", "c/service.gateway")
	}
	var exported struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	if asPeer(brokers["b"], "c").Do(http.MethodGet, "/peers/c/v1/exports", nil).Decode(&exported); len(exported.Items) != 1 || exported.Items[0].Metadata.Name != "b" {
		t.Errorf("b exports %v", exported.Items)
	}

	t.Log("an app that goes is not kept alive by the other two")
	brokers["a"].Remove(appsFile)
	for name, b := range brokers {
		awaitPlans(t, b.Client("shop"), "b/service", "b/service.gateway", "c/service", "c/service.gateway")
		awaitLog(b, "import changed")
		same(t, "the changes that "+name+" took", map[string]int{"a": 2, "b": 3, "c": 3}[name], strings.Count(b.Logs(), "import changed"))
	}
}

func TestReplicasServeTheSameImportsAndOneAsks(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t).NewDatabase()
	exports := manifest("Peer", "name: us", "export: [rbac]")
	eu := serve(t, routed("rbac", "rbac.eu.example.com", "")+exports)
	target, err := url.Parse(eu.URL)
	must(t, "parse the URL", err)

	// Each replica reaches the exporter through a proxy of its own, which counts.
	var replicas [3]*harness.Broker
	var asked [3]atomic.Int64
	key := filepath.Join(t.TempDir(), "key")
	for i := range replicas {
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked[i].Add(1)
			proxy.ServeHTTP(w, r)
		}))
		t.Cleanup(front.Close)
		w := harness.New(t)
		w.Env = append(w.Env, "DEPBROKER_KEY_FILE="+key)
		w.Write("manifests/eu.password", peerPassword(eu, "us"))
		w.Write(peersFile, manifest("Peer", "name: eu", importFrom("eu", front.URL+"/peers/us", "apps: [rbac]")))
		replicas[i] = w.Serve("--manifests", "manifests", "--database-url", database)
	}
	shop := replicas[2].Client("shop")
	awaitPlans(t, shop, "rbac/service", "rbac/service.gateway")
	shop.Depend("rbac", shop.Plan("rbac/service"), "checkout")

	running := map[int]bool{0: true, 1: true, 2: true}
	for round, end := range []func(*harness.Broker){func(b *harness.Broker) { b.Stop() }, func(b *harness.Broker) { b.Signal(os.Kill) }, func(*harness.Broker) {}} {
		host := fmt.Sprintf("rbac%d.eu.example.com", round)
		eu.Write(appsFile, routed("rbac", host, "")+exports)
		var askers []int
		for i := range running {
			awaitBinding(t, replicas[i].Client("shop"), "rbac", onGateway(host))
		}
		for i := range running {
			if asked[i].Load() > 0 {
				askers = append(askers, i)
			}
		}
		if len(askers) != 1 {
			t.Fatalf("the replicas %v have asked", askers)
		}
		end(replicas[askers[0]])
		delete(running, askers[0])
	}
}
