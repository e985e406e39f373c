//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

const (
	gateOn   = "gate: {enabled: true}\n"
	gateName = cluster.Name + "-gate"
)

func TestChartTellsTheBrokerOfTheGate(t *testing.T) {
	for values, want := range map[string][]string{
		"":                                  {},
		"gate: null":                        {},
		"gate: {url: 'http://10.96.0.9'}":   {},
		"gateway: {podsNamespace: proxies}": {"--gateway-pods-namespace=proxies"},
		gateOn:                              {"--gate-url=http://depbroker-gate.platform.svc"},
		"gate: {enabled: true, url: 'http://10.96.0.9'}": {"--gate-url=http://10.96.0.9"},
	} {
		args := renderedObject[appsv1.Deployment](t, values, "Deployment", cluster.Name).Spec.Template.Spec.Containers[0].Args
		if diff := cmp.Diff(want, slices.DeleteFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "--gate") })); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", values, diff)
		}
	}
	if out := helmOffline(t, "", "template"); strings.Contains(out.Stdout, gateName) || strings.Contains(out.Stdout, "configmaps") {
		t.Errorf("the gate is off, and yet:\n%s", out.Stdout)
	}
	if out := helmOffline(t, gateOn+"kubernetes: false", "template"); !strings.Contains(out.Stderr, "gate.enabled needs kubernetes: true") {
		t.Errorf("without kubernetes: %+v", out)
	}
}

// --reuse-values from a chart with no gate brings only what the user sets.
func TestChartHasTheGatesDefaultsWithoutItsValues(t *testing.T) {
	want := renderedObject[appsv1.Deployment](t, gateOn, "Deployment", gateName)
	got := renderedObject[appsv1.Deployment](t, "gate: {enabled: true, replicas: null, url: null, resources: null}", "Deployment", gateName)
	if diff := cmp.Diff(want, got); diff != "" || *got.Spec.Replicas != 2 {
		t.Errorf("%d replicas, and (-want +got):\n%s", *got.Spec.Replicas, diff)
	}
}

func TestChartKeepsTheGateApartFromTheBroker(t *testing.T) {
	const values = gateOn + threeReplicas
	for _, selecting := range []string{cluster.Name, gateName} {
		service := renderedObject[corev1.Service](t, values, "Service", selecting)
		budget := renderedObject[policyv1.PodDisruptionBudget](t, values, "PodDisruptionBudget", selecting)
		for _, name := range []string{cluster.Name, gateName} {
			pods := renderedObject[appsv1.Deployment](t, values, "Deployment", name).Spec.Template.Labels
			for what, selector := range map[string]labels.Set{"Service": service.Spec.Selector, "budget": budget.Spec.Selector.MatchLabels} {
				if got := selector.AsSelector().Matches(labels.Set(pods)); got != (selecting == name) {
					t.Errorf("the %s %s selects the pods of %s: %t", what, selecting, name, got)
				}
			}
			// The ServiceMonitor selects Services by the labels of the broker's pods.
			if got := labels.SelectorFromSet(pods).Matches(labels.Set(service.Labels)); got != (selecting == name) {
				t.Errorf("the Service %s has the labels of %s: %t", selecting, name, got)
			}
		}
	}
	for name, verbs := range map[string]string{gateName: "list watch", cluster.Name: "list watch create update delete"} {
		want := []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: strings.Fields(verbs)}}
		if diff := cmp.Diff(want, renderedObject[rbacv1.Role](t, gateOn, "Role", name).Rules); diff != "" {
			t.Errorf("the Role %s (-want +got):\n%s", name, diff)
		}
	}
	long := strings.Repeat("x", 63)
	if service := renderedObject[*corev1.Service](t, gateOn+"fullnameOverride: "+long, "Service", long[:58]+"-gate"); service == nil {
		t.Error("the gate of a long name has no Service of 63 characters")
	}
}

func checkBrokerMayWriteOnlyTheGatesRules(w *watched) {
	token := w.Token("platform", cluster.Name)
	broker := func(args ...string) harness.Result {
		return w.TryKubectl(append(args, "--token="+token, "--namespace=platform", "--dry-run=server")...)
	}
	w.await("the policy to be in force", func() (any, bool) {
		out := broker("create", "configmap", "roots")
		return out, strings.Contains(out.Stderr, byThePolicy)
	})
	const label = callers.RulesLabel + `: "true"`
	for _, c := range []struct {
		name, label   string
		write, delete bool
	}{
		{callers.RulesName("own"), label, true, true},
		{callers.RulesName("unlabelled"), "", false, true},
		{"roots", label, false, false},
	} {
		w.Write("rules.yaml", "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: "+c.name+", namespace: platform, labels: {"+c.label+"}}}")
		wantVerdict(w, "create "+c.name, broker("create", "-f", "rules.yaml"), c.write)
		w.Kubectl("create", "-f", "rules.yaml")
		wantVerdict(w, "update "+c.name, broker("replace", "-f", "rules.yaml"), c.write)
		wantVerdict(w, "delete "+c.name, broker("delete", "configmap", c.name), c.delete)
	}
}
