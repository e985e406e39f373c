package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func TestTheLastReleaseWorksAsAPeer(t *testing.T) {
	t.Parallel()
	released := harness.ReleasedBinary(t, harness.LatestRelease)
	for _, old := range []string{"exporter", "importer"} {
		t.Run(old, func(t *testing.T) {
			start := func(role, manifests string) *harness.Broker {
				w := harness.New(t)
				if role == old {
					w.Binary = released
				}
				w.Write(appsFile, manifests)
				return w.Serve("--manifests", "manifests")
			}
			exports := manifest("Peer", "name: us", "export: [rbac]")
			eu, us := start("exporter", routed("rbac", "rbac.eu.example.com", "")+exports), start("importer", rbac)
			shop := us.Client("shop")
			plan := shop.Plan("rbac/service")
			shop.Depend("rbac", plan, "checkout")
			us.Write("manifests/eu.password", peerPassword(eu, "us"))
			serves := func(list string, want harness.Credentials) {
				us.Write(peersFile, manifest("Peer", "name: eu", importFrom("eu", eu.URL+"/peers/us", "apps: [rbac], serves: {rbac: ["+list+"]}")))
				awaitBinding(t, shop, "rbac", want)
				shop.Bind("rbac", "rbac", plan, nil).Want(http.StatusOK)
			}
			isListed := func() bool {
				return strings.Contains(eu.Run("dependents", "rbac", "--url", eu.URL, "-o", "json").Stdout, `"checkout"`)
			}

			serves("shop/checkout", onGateway("rbac.eu.example.com"))
			harness.Eventually(t, "the exporter to list the consumer", isListed)
			eu.Write(appsFile, routed("rbac", "rbac2.eu.example.com", "")+exports)
			awaitBinding(t, shop, "rbac", onGateway("rbac2.eu.example.com"))

			serves("", rbacPublic)
			harness.Eventually(t, "the exporter to drop the consumer", func() bool { return !isListed() })
			if logs := us.Logs(); strings.Contains(logs, "import failed") {
				t.Errorf("an import failed:\n%s", logs)
			}
		})
	}
}
