//go:build e2e

// Package monitoring holds the chart's alerts and dashboard to promtool, and to
// the metrics of the built broker.
package monitoring

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const enabled = "{prometheusRule: {enabled: true}, dashboard: {enabled: true}}"

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type group struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type ruleFile struct {
	Groups []group `json:"groups"`
}

type object struct {
	metav1.PartialObjectMetadata
	Spec json.RawMessage
	Data map[string]string
}

func helmTemplate(t *testing.T, values string) harness.Result {
	t.Helper()
	w := harness.Unbuilt(t)
	w.Write("values.yaml", values)
	return w.Exec(cluster.Program(t, "helm"), "template", cluster.Name, cluster.Chart(), "-n", "platform", "-f", "values.yaml")
}

// render returns the chart's objects by kind.
func render(t *testing.T, values string) map[string]object {
	t.Helper()
	out := helmTemplate(t, values)
	if out.Status != 0 {
		t.Fatal(out.Stderr)
	}
	objects := map[string]object{}
	for document := range strings.SplitSeq(out.Stdout, "\n---\n") {
		o := decode[object](t, []byte(document))
		objects[o.Kind] = o
	}
	return objects
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	if err := yaml.Unmarshal(text, &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := yaml.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMonitoringIsOffByDefault(t *testing.T) {
	for kind := range render(t, "") {
		if kind == "PrometheusRule" || kind == "ConfigMap" {
			t.Errorf("there is a %s", kind)
		}
	}
}

func TestMonitoringObjectsCarryTheLabelsThatSelectThem(t *testing.T) {
	objects := render(t, "{prometheusRule: {enabled: true, labels: {release: main}}, dashboard: {enabled: true}}")
	if rules, dashboard := objects["PrometheusRule"].Labels, objects["ConfigMap"].Labels; rules["release"] != "main" || dashboard["grafana_dashboard"] != "1" {
		t.Errorf("the rules have %v, and the dashboard %v", rules, dashboard)
	}
}

func TestBadThresholdsAreRefused(t *testing.T) {
	for name, value := range map[string]string{"errorPercent": "101", "refusalsPerMinute": "many", "bindingsFor": "5m1h", "certificateDays": "null", "staleFor": "1h"} {
		if out := helmTemplate(t, "prometheusRule: {"+name+": "+value+"}"); out.Status == 0 || !strings.Contains(out.Stderr, name) {
			t.Errorf("%s: %s: exit status %d and %q", name, value, out.Status, out.Stderr)
		}
	}
}
