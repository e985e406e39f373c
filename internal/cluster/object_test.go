package cluster

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/internal/manifest"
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
		{Port: 80, Target: "8080", Called: 8080, Protocol: "http"},
		{Port: 443, Target: "tls", Called: 443, Guessed: true, Protocol: "https"},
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
