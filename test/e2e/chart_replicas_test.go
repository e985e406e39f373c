//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/depbroker/depbroker/test/cluster"
)

const threeReplicas = "replicas: 3\ndatabase: {existingSecret: db, key: uri}\n"

func TestChartShapesTheDeploymentForItsStore(t *testing.T) {
	type shape struct {
		Replicas         int32
		Strategy         appsv1.DeploymentStrategyType
		Volume           bool
		Database, Spread string
		PreStop          int64
	}
	for _, c := range []struct {
		values, kubernetes string
		want               shape
	}{
		{"", "1.34.0", shape{Replicas: 1, Strategy: "Recreate", Volume: true}},
		{threeReplicas, "1.30.2-eks-1", shape{3, "RollingUpdate", false, "db/uri", "kubernetes.io/hostname", 5}},
		{threeReplicas + "topologySpreadConstraints: [{topologyKey: zone}]", "1.29.9", shape{3, "RollingUpdate", false, "db/uri", "zone", 0}},
	} {
		spec := renderedObject[appsv1.Deployment](t, c.values, "Deployment", cluster.Name, "--kube-version="+c.kubernetes).Spec
		pod, container := spec.Template.Spec, spec.Template.Spec.Containers[0]
		got := shape{Replicas: *spec.Replicas, Strategy: spec.Strategy.Type}
		got.Volume = slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "data" })
		for _, variable := range container.Env {
			if variable.Name == "DEPBROKER_DATABASE_URL" {
				got.Database = variable.ValueFrom.SecretKeyRef.Name + "/" + variable.ValueFrom.SecretKeyRef.Key
			}
		}
		for _, constraint := range pod.TopologySpreadConstraints {
			got.Spread += constraint.TopologyKey
		}
		if container.Lifecycle != nil {
			got.PreStop = container.Lifecycle.PreStop.Sleep.Seconds
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("with %q on %s (-want +got):\n%s", c.values, c.kubernetes, diff)
		}
	}
	if renderedObject[*corev1.PersistentVolumeClaim](t, threeReplicas, "PersistentVolumeClaim", cluster.Name) != nil {
		t.Error("there is a claim beside the database")
	}
}

func TestChartBudgetsDisruptionsOnlyOfSeveralReplicas(t *testing.T) {
	for values, want := range map[string]string{
		"database: {existingSecret: db}": "",
		threeReplicas:                    "1",
		threeReplicas + "podDisruptionBudget: {maxUnavailable: 50%}": "50%",
		threeReplicas + "podDisruptionBudget: {enabled: false}":      "",
	} {
		var got string
		if budget := renderedObject[*policyv1.PodDisruptionBudget](t, values, "PodDisruptionBudget", cluster.Name); budget != nil {
			got = budget.Spec.MaxUnavailable.String()
		}
		if got != want {
			t.Errorf("with %q, maxUnavailable is %q, want %q", values, got, want)
		}
	}
}

func TestChartGrantsTheLeaseOnlyForAnElection(t *testing.T) {
	group, leases := []string{"coordination.k8s.io"}, []string{"leases"}
	for values, want := range map[string][]rbacv1.PolicyRule{
		"": nil,
		threeReplicas + "kubernetes: false\napps: {a: {spec: {}}}": nil,
		"database: {existingSecret: db}": { // during an upgrade, one replica is two
			{APIGroups: group, Resources: leases, Verbs: []string{"create"}},
			{APIGroups: group, Resources: leases, Verbs: []string{"get", "update"}, ResourceNames: []string{"depbroker"}},
		},
	} {
		if diff := cmp.Diff(want, renderedObject[rbacv1.Role](t, values, "Role", cluster.Name).Rules); diff != "" {
			t.Errorf("with %q (-want +got):\n%s", values, diff)
		}
	}
}

// Helm holds numbers as floats, and would print a million as 1e+06.
func TestChartPassesLimitsAsWholeNumbers(t *testing.T) {
	deployment := renderedObject[appsv1.Deployment](t, "{maxInstances: 1000000, maxBindings: 25000000}", "Deployment", cluster.Name)
	args := deployment.Spec.Template.Spec.Containers[0].Args
	if !slices.Contains(args, "--max-instances=1000000") || !slices.Contains(args, "--max-bindings=25000000") {
		t.Errorf("the arguments are %q", args)
	}
}
