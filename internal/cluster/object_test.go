package cluster

import (
	"encoding/json"
	"errors"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/depbroker/depbroker/internal/manifest"
	testcluster "github.com/depbroker/depbroker/test/cluster"
)

func TestMisspeltFieldOutlastsTheCache(t *testing.T) {
	kept := compacted(t, App, object(t, `{kind: App, metadata: {name: rbac}, spec: {scoep: Granted}, status: {conditions: [{type: Ready}]}}`))
	var set manifest.Set
	set.ReadObject("", kept.Text)
	if errors := set.Apps[0].Errors; len(errors) != 1 || errors[0].Message != `unknown field "scoep"; did you mean "scope"?` {
		t.Errorf("got the errors %v", errors)
	}
	if conditions := kept.Status.Conditions; len(conditions) != 1 || conditions[0].Type != "Ready" {
		t.Errorf("got the conditions %v", conditions)
	}
}

func TestServiceOffersTheSameFromTheClusterAndFromAFile(t *testing.T) {
	const spec = `"spec": {"clusterIP": "None", "ports": [{"name": "http", "port": 80, "targetPort": 8080},
		{"port": 443, "targetPort": "tls", "appProtocol": "HTTPS"}, {"port": 53, "protocol": "UDP"}, {"port": 9000}]}`
	want := []manifest.OfferedPort{
		{Name: "http", Port: 80, Target: "8080", Called: 8080, Label: "http"},
		{Port: 443, Target: "tls", Called: 443, Guessed: true, Label: "https", TLS: true},
		{Port: 9000, Target: "9000", Called: 9000},
	}
	var list objectList // its items name no kind
	must(t, json.Unmarshal([]byte(`{"items": [{"metadata": {"name": "web"}, `+spec+`}]}`), &list))
	cached := list.Items[0]
	Service.Compact(cached)
	if cached.Text != "" || cached.Kind != "Service" {
		t.Errorf("a Service without our label became the %q %q", cached.Kind, cached.Text)
	}
	var set manifest.Set
	set.Read("f", []byte(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, `+spec+`}`), nil)
	for from, got := range map[string][]manifest.OfferedPort{"the cluster": cached.Service.Offers(), "a file": set.Services[0].Offers()} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("from %s (-want +got):\n%s", from, diff)
		}
	}
}

func TestListingTakesLabelledServicesAndSkipsAbsentKinds(t *testing.T) {
	server := testcluster.Start(t, testcluster.Current)
	config, err := clientcmd.BuildConfigFromFlags("", server.Kubeconfig)
	must(t, err)
	c, err := New(config, "default", "", slog.New(slog.DiscardHandler))
	must(t, err)
	if _, err := c.ListManifests(t.Context()); !errors.Is(err, errNoCRD) {
		t.Errorf("without our CRDs, got %v", err)
	}

	crds, err := filepath.Abs("../../charts/depbroker/crds")
	must(t, err)
	server.Kubectl("apply", "--server-side", "-f", crds)
	server.Kubectl("wait", "--for=condition=Established", "crds", "--all")
	server.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web, labels: {depbroker.dev/app: shop}}, spec: {ports: [{port: 80}]}}
---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: rbac}, spec: {}}`)
	objects, err := c.ListManifests(t.Context())
	must(t, err)
	var got []string
	for _, o := range objects {
		got = append(got, o.String())
	}
	if diff := cmp.Diff([]string{"App default/rbac", "Service default/web"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
