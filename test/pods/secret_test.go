//go:build pods

package pods

import (
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
)

const makeSecret = "--mount-path /bindings/rbac -o secret"

func TestSecretWithALargeCABundleThroughARotation(t *testing.T) {
	t.Parallel()
	p := install(t)
	old, next := harness.NewCA(t, "old", providerHost), harness.NewCA(t, "new", providerHost)
	bundle := old.PEM
	for len(bundle) < 220_000 {
		bundle += harness.NewCA(t, "another").PEM
	}
	p.provide(old)
	p.addConsumerImage()
	p.startTLS(bundle)

	t.Log("the documented Pod mounts the documented Secret")
	p.run(otherWaysPage, makeSecret)
	p.apply(otherWaysPage, "secretName: checkout-rbac-binding")
	p.AwaitLog("shop", "pod/checkout", answer)

	t.Log("the CA steps, followed at once, deliver both CAs")
	p.Write("old-ca.pem", bundle)
	p.Write("new-ca.pem", next.PEM)
	p.run(operationsPage, "cat old-ca.pem")
	p.run(operationsPage, "depbroker_ca_info")
	p.run(otherWaysPage, makeSecret)
	if got := p.Secret("shop", "checkout-rbac-binding")["ca.crt"]; got != bundle+next.PEM {
		t.Fatalf("the Secret has %d bytes of CAs, want %d", len(got), len(bundle+next.PEM))
	}

	t.Log("the running consumer then trusts a provider that has the new one")
	p.switchProvider(next)
	seen := strings.Count(p.Logs("shop", "pod/checkout"), answer)
	p.Await("another answer", func() bool { return strings.Count(p.Logs("shop", "pod/checkout"), answer) > seen })

	opaqueSecretMustBeDeletedOnce(p)
}

func opaqueSecretMustBeDeletedOnce(p platform) {
	p.t.Log("a servicebinding Secret has its type, once an Opaque one is out of the way")
	const name = "checkout-rbac-servicebinding-binding"
	script := markdown.Example(p.t, otherWaysPage, "--format servicebinding -o secret")
	p.Apply("{apiVersion: v1, kind: Secret, type: Opaque, metadata: {name: "+name+", namespace: shop}}", "--server-side")
	mentions(p.t, "the refusal", p.shell("{ "+script+"} 2>&1 || true"), "immutable")
	p.Kubectl("delete", "secret", name, "-n", "shop")
	p.shell(script)
	mentions(p.t, "the type", p.Kubectl("get", "secret", name, "-n", "shop", "-o", "jsonpath={.type}"), "servicebinding.io/http")
}
