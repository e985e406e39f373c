//go:build e2e

package monitoring

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

// series are a sample a minute, in promtool's notation. In a name, OWN stands
// for this release's labels.
type series map[string]string

const (
	requests = "depbroker_requests_total"
	refusals = `depbroker_refusals_total{OWN, cause="credentials"}`
	ca       = `depbroker_certificate_expiry_timestamp_seconds{OWN, certificate="ca"}`
	serving  = `depbroker_certificate_expiry_timestamp_seconds{OWN, certificate="serving"}`
	waiting  = `depbroker_move_waiting_consumers{OWN, reason="NoToken"}`

	in13Days, in15Days = "1123200x90", "1296000x90"
)

func revision(pod, revision string) string {
	return fmt.Sprintf("depbroker_catalog_info{OWN, pod=%q, revision=%q}", pod, revision)
}

// Each case is judged in its 90th minute.
var alertCases = map[string]struct {
	values string // that make the firing case quiet
	firing series
	quiet  []series
}{
	"DepbrokerDown": {
		firing: series{"up{OWN}": "1x80 0x10"},
		quiet:  []series{{"up{OWN}": "1x87 0x3"}, {`up{OWN, pod="a"}`: "0x90", `up{OWN, pod="b"}`: "1x90"}},
	},
	"DepbrokerNotReady": {
		firing: series{"up{OWN}": "1x90", "depbroker_ready{OWN}": "0x90"},
		quiet:  []series{{"depbroker_ready{OWN}": "1x87 0x3"}, {"depbroker_ready{OWN}": "0x3 1x87"}},
	},
	"DepbrokerReloadFailed": {
		firing: series{`depbroker_reload_success{OWN, pod="a"}`: "1x70 0x20", `depbroker_reload_success{OWN, pod="b"}`: "1x90"},
		quiet:  []series{{"depbroker_reload_success{OWN}": "1x85 0x5"}},
	},
	"DepbrokerReplicasDiffer": {
		firing: series{revision("a", "old"): "1x90", revision("b", "old"): "1x70 stale", revision("b", "new"): "_x71 1x19"},
		quiet: []series{
			{revision("a", "old"): "1x90", revision("b", "old"): "1x90"},
			{revision("a", "old"): "1x90", revision("b", "old"): "1x85 stale", revision("b", "new"): "_x86 1x4"},
			{revision("a", "old"): "1x70 stale", revision("a", "new"): "_x71 1x19"},
		},
	},
	"DepbrokerServerErrors": {
		values: "errorPercent: 7",
		firing: series{requests + `{OWN, status="503"}`: "0+6x90", requests + `{OWN, status="200"}`: "0+94x90"},
		quiet: []series{
			{requests + `{OWN, status="503"}`: "0+4x90", requests + `{OWN, status="400"}`: "0+96x90"},
			{requests + `{OWN, status="503"}`: "7x90"},
		},
	},
	"DepbrokerManyRefusals": {
		values: "refusalsPerMinute: 32",
		firing: series{refusals: "0+31x90"},
		quiet:  []series{{refusals: "0+29x90"}, {refusals: "0x85 1000x5"}},
	},
	"DepbrokerStaleBindings": {
		values: "bindingsFor: 2h",
		firing: series{"depbroker_stale_bindings{OWN}": "0x20 1x70"},
		quiet:  []series{{"depbroker_stale_bindings{OWN}": "0x40 9x50"}, {"depbroker_stale_bindings{OWN}": "0x90"}},
	},
	"DepbrokerGoneBindings": {
		values: "bindingsFor: 2h",
		firing: series{"depbroker_gone_bindings{OWN}": "0x20 1x70"},
		quiet:  []series{{"depbroker_gone_bindings{OWN}": "0x40 9x50"}, {"depbroker_gone_bindings{OWN}": "0x90"}},
	},
	"DepbrokerMoveIsWaiting": {
		firing: series{waiting: "0x70 1x20"},
		quiet:  []series{{waiting: "0x80 9x10"}, {waiting: "9x80 0x10"}},
	},
	"DepbrokerMoveTargetDown": {
		firing: series{`depbroker_move_targets_down{OWN, pod="a"}`: "0x85 1x5", `depbroker_move_targets_down{OWN, pod="b"}`: "0x90"},
		quiet:  []series{{"depbroker_move_targets_down{OWN}": "0x88 1x2"}, {"depbroker_move_targets_down{OWN}": "0x90"}},
	},
	"DepbrokerImportIsOld": {
		firing: series{`depbroker_peer_import_age_seconds{OWN, peer="eu"}`: "5x75 65+60x15"},
		quiet:  []series{{`depbroker_peer_import_age_seconds{OWN, peer="eu"}`: "5x83 65+60x7"}, {}},
	},
	"DepbrokerCAExpiring": {
		values: "certificateDays: 7",
		firing: series{ca: in13Days},
		quiet:  []series{{ca: in15Days, serving: in13Days}, {}},
	},
	"DepbrokerCertificateExpiring": {
		values: "certificateDays: 7",
		firing: series{serving: in13Days},
		quiet:  []series{{serving: in15Days, ca: in13Days}, {}},
	},
}

func TestEveryAlertIsValidAndHasCases(t *testing.T) {
	w, rules := harness.Unbuilt(t), render(t, enabled)["PrometheusRule"].Spec
	w.Write("rules.yaml", string(rules))
	w.Must(cluster.Program(t, "promtool"), "check", "rules", "rules.yaml")

	var names []string
	for _, r := range decode[ruleFile](t, rules).Groups[0].Rules {
		if names = append(names, r.Alert); r.Annotations["summary"] == "" {
			t.Errorf("%s has no summary", r.Alert)
		}
	}
	slices.Sort(names)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(alertCases)), names); diff != "" {
		t.Errorf("alerts (-tested +rendered):\n%s", diff)
	}
}

func TestAlertsFireAndStayQuiet(t *testing.T) {
	const own = `namespace="platform", job="depbroker"`
	defaults := render(t, enabled)["PrometheusRule"].Spec
	for alert, tt := range alertCases {
		t.Run(alert, func(t *testing.T) {
			// To DepbrokerDown, another release's series are as good as none, so it fires.
			cases := promtoolCase(alert, tt.firing, own, true)
			for _, other := range []string{`namespace="stage", job="depbroker"`, `namespace="platform", job="second"`} {
				cases += promtoolCase(alert, tt.firing, other, alert == "DepbrokerDown")
			}
			for _, quiet := range tt.quiet {
				cases += promtoolCase(alert, quiet, own, false)
			}
			testRules(t, defaults, cases)
			if tt.values != "" {
				relaxed := render(t, "prometheusRule: {enabled: true, "+tt.values+"}")["PrometheusRule"].Spec
				testRules(t, relaxed, promtoolCase(alert, tt.firing, own, false))
			}
		})
	}
}

func promtoolCase(alert string, input series, labels string, fires bool) string {
	var inputs []string
	for name, values := range input {
		inputs = append(inputs, fmt.Sprintf("{series: %q, values: %q}", strings.Replace(name, "OWN", labels, 1), values))
	}
	want := "[]"
	if fires {
		want = `[{labels: '{namespace="platform", job="depbroker"}', value: 1}]`
	}
	return fmt.Sprintf(`
  - interval: 1m
    input_series: [%s]
    promql_expr_test:
      - expr: count by (namespace, job) (ALERTS{alertname=%q, alertstate="firing"})
        eval_time: 90m
        exp_samples: %s`, strings.Join(inputs, ", "), alert, want)
}

func testRules(t *testing.T, rules []byte, cases string) {
	t.Helper()
	w := harness.Unbuilt(t)
	w.Write("rules.yaml", string(rules))
	w.Write("test.yaml", "rule_files: [rules.yaml]\ntests:"+cases)
	w.Must(cluster.Program(t, "promtool"), "test", "rules", "test.yaml")
}
