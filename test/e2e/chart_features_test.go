//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/depbroker/depbroker/test/cluster"
)

const dependenciesOn = "dependencies: {enabled: true}\n"

// wideRights gives the verbs that some roles allow on Secrets, pods and workloads.
func wideRights(roles ...rbacv1.ClusterRole) map[string]string {
	rights := map[string]string{}
	for _, role := range roles {
		for _, rule := range role.Rules {
			if !slices.ContainsFunc(rule.APIGroups, func(group string) bool { return group == "" || group == "apps" || group == "*" }) {
				continue
			}
			for _, resource := range rule.Resources {
				if !slices.Contains([]string{"services", "configmaps", "namespaces"}, resource) {
					verbs := append(strings.Fields(rights[resource]), rule.Verbs...)
					slices.Sort(verbs)
					rights[resource] = strings.Join(slices.Compact(verbs), " ")
				}
			}
		}
	}
	return rights
}

func TestChartGrantsWideRightsOnlyWithTheirValuesAndThePolicy(t *testing.T) {
	const own = "create delete get list update watch"
	for values, want := range map[string]map[string]string{
		"":                                       {},
		"refreshSecrets: true":                   {"secrets": "get patch"},
		"refreshSecrets: true\nupdatePods: true": {"secrets": "get list patch watch", "pods": "list patch watch"},
		dependenciesOn + "updatePods: false":     {"secrets": own},
		dependenciesOn: {
			"secrets": own, "pods": "list patch watch", "replicasets": "get",
			"deployments": "get patch", "statefulsets": "get patch", "daemonsets": "get patch",
		},
	} {
		if diff := cmp.Diff(want, wideRights(renderedObject[rbacv1.ClusterRole](t, values, "ClusterRole", "depbroker.platform"))); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", values, diff)
		}
		policy := renderedObject[*admissionv1.ValidatingAdmissionPolicy](t, values, "ValidatingAdmissionPolicy", "depbroker.platform", "--kube-version=1.30.2-eks-1")
		if policy == nil || *policy.Spec.FailurePolicy != admissionv1.Fail {
			t.Errorf("with %q, the policy is %v", values, policy)
		}
	}
	if out := helmOffline(t, dependenciesOn, "template", "--kube-version=1.29.9"); out.Status != 0 || strings.Contains(out.Stdout, "ValidatingAdmissionPolicy") {
		t.Errorf("want no error and no policy on 1.29:\n%s%s", out.Stdout, out.Stderr)
	}
}

func TestChartRefusesFeaturesThatCannotWork(t *testing.T) {
	for values, want := range map[string]string{
		"updatePods: true":                              "updatePods needs dependencies.enabled or refreshSecrets",
		dependenciesOn + "kubernetes: false":            "need kubernetes: true",
		"applyNetworkPolicies: true\nkubernetes: false": "applyNetworkPolicies needs kubernetes: true",
		"alwaysAllow: [team-*]":                         "alwaysAllow",
		"dependencies: true":                            "dependencies",
		"restartsPerMinute: 0":                          "restartsPerMinute",
	} {
		if out := helmOffline(t, values, "template"); out.Status == 0 || !strings.Contains(out.Stderr, want) {
			t.Errorf("%s: exit status %d and %q, want an error about %q", values, out.Status, out.Stderr, want)
		}
	}
}

func TestChartMountsTheCAOnlyWithoutKubernetes(t *testing.T) {
	const ca = "clusterCA: {configMap: roots, key: ca.pem}\n"
	for values, want := range map[string][]string{
		ca: {"--ca-configmap=roots", "--ca-configmap-key=ca.pem"},
		ca + "kubernetes: false\napps: {a: {spec: {}}}": {"--ca-file=/etc/depbroker/cluster-ca/ca.crt", "--ca-optional", "volume"},
	} {
		pod := renderedObject[appsv1.Deployment](t, values, "Deployment", cluster.Name).Spec.Template.Spec
		got := slices.DeleteFunc(pod.Containers[0].Args, func(arg string) bool { return !strings.HasPrefix(arg, "--ca-") })
		if slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.ConfigMap != nil && v.ConfigMap.Name == "roots" }) {
			got = append(got, "volume")
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", values, diff)
		}
	}
	want := []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{"roots"}, Verbs: []string{"list", "watch"}}}
	if diff := cmp.Diff(want, renderedObject[rbacv1.Role](t, ca, "Role", cluster.Name).Rules); diff != "" {
		t.Errorf("the Role (-want +got):\n%s", diff)
	}
}
