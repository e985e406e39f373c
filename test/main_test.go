// Package test holds the end-to-end tests. They know depbroker only as its
// users do: a binary, files and HTTP.
package test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// manifest returns one YAML document of our own kinds.
func manifest(kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: depbroker.dev/v1\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", kind, metadata, spec)
}

func app(name, spec string) string {
	return manifest("App", "name: "+name+", namespace: platform", spec)
}

func policy(name, spec string) string {
	return manifest("CatalogPolicy", "name: "+name, spec)
}

var (
	rbac  = app("rbac", "deployments: [{name: service, public: {port: 8000, tlsPort: 8443}, private: {port: 10000}}]")
	audit = app("audit", "deployments: [{name: api, public: {port: 8000}}]")

	rbacPublic  = harness.Credentials{"uri": "https://rbac-service.platform.svc:8443", "ca_certificate": "/cdapp/certs/service-ca.crt", "authenticated": false}
	rbacPrivate = harness.Credentials{"uri": "http://rbac-service.platform.svc:10000", "authenticated": false}
)

// appsFile holds the manifests of a broker that serve started.
const appsFile = "manifests/apps.yaml"

func serve(t *testing.T, manifests string) *harness.Broker {
	t.Helper()
	w := harness.New(t)
	w.Write(appsFile, manifests)
	return w.Serve("--manifests", "manifests")
}

// onBothURLs runs a test as the cluster's broker and as a namespace's.
func onBothURLs(t *testing.T, test func(*testing.T, *harness.Client)) {
	t.Helper()
	for name, namespace := range map[string]string{"cluster": "", "namespace": "team-a"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, serve(t, rbac+audit).Client(namespace))
		})
	}
}

func planNames(c *harness.Client) []string {
	return slices.Sorted(maps.Keys(c.Plans()))
}

func awaitPlans(t *testing.T, c *harness.Client, want ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s to list %q", c.URL, want), func() bool { return slices.Equal(planNames(c), want) })
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, what, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%s does not mention %q:\n%s", what, word, text)
		}
	}
}

func must(t *testing.T, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}
