//go:build pods

package pods

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
	"github.com/depbroker/depbroker/test/need"
)

// initContainerPod finds the Pod that binds in an init container.
const initContainerPod = "--consumer=checkout"

func TestInitContainer(t *testing.T) {
	t.Parallel()
	curl := need.Program(t, "curl")
	p := install(t)
	documentedPodsAreRestricted(p)

	ca := harness.NewCA(t, "cluster", providerHost)
	p.provide(ca)
	p.addConsumerImage()
	p.startTLS(ca.PEM)
	t.Log("a consumer calls the provider over TLS, with only what its binding gave it")
	p.apply(otherWaysPage, initContainerPod)
	p.AwaitLog("team-a", "pod/checkout", answer)

	excludedNamespaceGetsNoBinding(p)
	firstReplicaClearsStale(p)
	revokedTokenIsRefused(p, curl)
}

var kindPod = regexp.MustCompile(`(?m)^kind: Pod$`)

func documentedPodsAreRestricted(p platform) {
	pages, err := fs.Glob(os.DirFS(need.Root()), "docs/*.md")
	if err != nil {
		p.t.Fatal(err)
	}
	for _, page := range append(pages, "README.md") {
		for _, block := range markdown.Read(p.t, page).Blocks {
			for object := range strings.SplitSeq(block.Text, "\n---\n") {
				if kindPod.MatchString(object) {
					p.t.Logf("%s:%d: the Pod is admitted", page, block.Line)
					p.Apply(object, "--dry-run=server")
				}
			}
		}
	}
	p.t.Log("a Pod that sets no security context is not")
	refusal := p.TryKubectl("run", "plain", "-n", "team-a", "--image=checkout:1.0", "--dry-run=server")
	mentions(p.t, "the refusal", refusal.Stderr, `violates PodSecurity "restricted`)
}

func excludedNamespaceGetsNoBinding(p platform) {
	p.t.Log("a namespace that a policy excludes gets no binding")
	p.Apply(`{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: shop}, spec: {namespaces: [shop], blacklist: [rbac]}}`)
	p.Wait("shop", "catalogpolicy/shop", "condition=Ready")
	p.shell(strings.ReplaceAll(markdown.Example(p.t, otherWaysPage, "create configmap depbroker-ca"), "team-a", "shop"))
	p.apply(otherWaysPage, initContainerPod, "team-a", "shop")
	p.Wait("shop", "pod/checkout", "jsonpath={.status.initContainerStatuses[0].lastState.terminated.exitCode}=1")
	p.AwaitLog("shop", "pod/checkout", `the catalog of namespace shop has no app "rbac"`)
	p.assertAppWaits("shop")
	if dependents := p.shell("depbroker dependents rbac"); strings.Contains(dependents, "shop") || !strings.Contains(dependents, "team-a") {
		p.t.Errorf("want team-a alone to depend on rbac:\n%s", dependents)
	}
}

func firstReplicaClearsStale(p platform) {
	p.t.Log("a consumer is no longer stale once one of its replicas has rebound")
	p.offer("{tlsPort: 9443}")
	mentions(p.t, "stale, before", p.shell("depbroker stale || true"), "checkout")
	p.apply(otherWaysPage, initContainerPod, "{name: checkout, ", "{name: replica, ")
	p.Wait("team-a", "pod/replica", "condition=Ready")
	mentions(p.t, "stale, after", p.shell("depbroker stale"), "no binding is stale")
	mentions(p.t, "the new replica's uri", p.boundURI("pod/replica"), ":9443")
	mentions(p.t, "the old replica's uri", p.boundURI("pod/checkout"), ":8443")
}

func revokedTokenIsRefused(p platform, curl string) {
	p.t.Log("a revoked token is refused in the end")
	p.Kubectl("create", "serviceaccount", "leaving", "-n", "team-a")
	token := p.Token("team-a", "leaving", "depbroker")
	p.Write("broker-ca.pem", p.Secret("platform", "depbroker-tls")["ca.crt"])
	address := p.Kubectl("get", "service/depbroker", "-n", "platform", "-o", "jsonpath={.spec.clusterIP}")
	status := func() string {
		return p.Must(curl, "-sS", "-o", os.DevNull, "-w", "%{http_code}", "--cacert", "broker-ca.pem",
			"--resolve", "depbroker.platform.svc:443:"+address, "--oauth2-bearer", token, "-H", "X-Broker-API-Version: 2.17",
			"https://depbroker.platform.svc/namespaces/team-a/v2/catalog").Stdout
	}
	mentions(p.t, "the status for a good token", status(), "200")
	p.Kubectl("delete", "serviceaccount", "leaving", "-n", "team-a")
	p.Await("a 401", func() bool { return status() == "401" })
}
