package bindings_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
)

var platform = []catalog.App{
	{
		Name: "checkout", Namespace: "shop", Dependencies: []string{"rbac", "worker", "billing"}, OptionalDependencies: []string{"absent", "rbac"},
		Deployments: []catalog.Deployment{{Name: "web", Public: &catalog.Ports{Port: 80}}},
	},
	{Name: "worker", Namespace: "platform"},
	{Name: "vault", Namespace: "platform", Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{TLSPort: 8200}}}},
	{Name: "billing", Namespace: "platform", Deployments: []catalog.Deployment{{Name: "old", Public: &catalog.Ports{Port: 1}}}},
	{Name: "billing", Namespace: "platform", Remote: &catalog.Remote{Serves: []string{"shop/checkout"}}, Deployments: []catalog.Deployment{
		{Name: "api", Hostname: "billing.example", Private: &catalog.Ports{TLSPort: 443}},
	}},
	{Name: "rbac", Namespace: "platform", Routing: &catalog.Routing{Hostname: "rbac.example", Deployment: "api"}, Deployments: []catalog.Deployment{
		{Name: "api", Hostname: "rbac", Public: &catalog.Ports{Port: 8000, TLSPort: 8443, APIPaths: []string{"/a/", "/b/"}}, Private: &catalog.Ports{Port: 2}},
		{Name: "grpc", Hostname: "grpc", Public: &catalog.Ports{H2CPort: 9800}},
	}},
}

func bindBundle(t *testing.T, env catalog.Environment, needs bindings.Needs, p bindings.Parameters, ca bindings.CA) (map[string]string, error) {
	t.Helper()
	c, err := catalog.New(catalog.Config{Apps: platform, Environment: env})
	if err != nil {
		t.Fatal(err)
	}
	policies, err := filters.New(filters.Policy{Blacklist: []filters.Entry{{Pattern: "rbac/*.private"}}})
	if err != nil {
		t.Fatal(err)
	}
	needs.Consumer = catalog.Consumer{Namespace: "shop", Name: "checkout"}
	bundle, err := bindings.NewBundle(policies.View(c, "shop"), needs)
	if err != nil {
		t.Fatal(err)
	}
	binding, err := bundle.Bind(p, ca)
	if err != nil {
		return nil, err
	}
	return bindings.Files(binding.Credentials)
}

func TestBundleHasV2BesideV1(t *testing.T) {
	var want bytes.Buffer
	if err := json.Compact(&want, []byte(`{
		"publicPort": 8000, "privatePort": 10000, "webPort": 8000, "metricsPort": 9000, "metricsPath": "/metrics",
		"logging": {"type": "null", "cloudwatch": {"accessKeyId": "", "secretAccessKey": "", "region": "", "logGroup": ""}},
		"endpoints": [
			{"name": "web", "app": "checkout", "hostname": "checkout-web.shop.svc", "port": 80, "tlsPort": 0, "h2cPort": 0, "h2cTLSPort": 0, "apiPath": "", "apiPaths": []},
			{"name": "api", "app": "rbac", "hostname": "rbac", "port": 8000, "tlsPort": 8443, "h2cPort": 0, "h2cTLSPort": 0, "tlsCAPath": "/b/ca.crt", "apiPath": "/a/", "apiPaths": ["/a/", "/b/"]},
			{"name": "grpc", "app": "rbac", "hostname": "grpc", "port": 0, "tlsPort": 0, "h2cPort": 9800, "h2cTLSPort": 0, "apiPath": "", "apiPaths": []}
		],
		"privateEndpoints": [{"name": "api", "app": "billing", "hostname": "billing.example", "port": 0, "tlsPort": 443, "h2cPort": 0, "h2cTLSPort": 0}],
		"dependencyEndpoints": {"v2": {"rbac": {"api": {"uri": "https://rbac:8443", "ca_certificate": "/b/ca.crt", "authenticated": false}}}},
		"privateDependencyEndpoints": {"v2": {"billing": {"api": {"uri": "https://billing.example:443", "authenticated": true}}}}
	}`)); err != nil {
		t.Fatal(err)
	}
	got, err := bindBundle(t, catalog.Environment{}, bindings.Needs{}, bindings.Parameters{MountPath: "/b/"}, bindings.CA{PEM: "PEM"})
	if diff := cmp.Diff(map[string]string{"cdappconfig.json": want.String(), "ca.crt": "PEM"}, got); diff != "" || err != nil {
		t.Errorf("err = %v; (-want +got):\n%s", err, diff)
	}
}

func TestRootCAPathFollowsTheEnvironment(t *testing.T) {
	for name, c := range map[string]struct {
		env          catalog.Environment
		dependencies []string
		want         bool
	}{
		"none, and all have TLS":   {catalog.Environment{}, []string{"vault", "billing"}, true},
		"none, and one has no TLS": {catalog.Environment{}, []string{"rbac"}, false},
		"none, and no entry has":   {catalog.Environment{}, []string{"billing"}, false},
		"TLS off":                  {catalog.Environment{Declared: true}, []string{"rbac"}, false},
		"TLS on":                   {catalog.Environment{Declared: true, TLS: true}, []string{}, true},
	} {
		files, err := bindBundle(t, c.env, bindings.Needs{Required: c.dependencies}, bindings.Parameters{}, bindings.CA{PEM: "PEM"})
		if got := strings.Contains(files["cdappconfig.json"], `}},"tlsCAPath":`); got != c.want || len(files) != 1 || err != nil {
			t.Errorf("%s: got %v, err = %v", name, files, err)
		}
	}
}

func TestBundleThatCannotWorkIsRefused(t *testing.T) {
	for want, needs := range map[string]bindings.Needs{
		"--ca-file":                   {},
		": absent, dependency-bundle": {Required: []string{"dependency-bundle", "rbac", "absent"}},
	} {
		if _, err := bindBundle(t, catalog.Environment{}, needs, bindings.Parameters{MountPath: "/b"}, bindings.CA{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
