//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

// The steps share an API server, and each starts from where the last one ended.
func TestChartFromTheReleaseToDependencies(t *testing.T) {
	w := &watched{Cluster: cluster.Start(t, cluster.Current), t: t}
	released := filepath.Join(harness.ReleasedSource(t, harness.FirstRelease), "charts", "depbroker")
	w.CreateNamespaces("shop")
	w.release = w.InstallChart(released, "platform", "")
	w.app("platform", "rbac", 8000, "")

	checkUpgradeAddsNoWideRights(w, w.release)
	checkDependenciesWaitForTheirCRD(w)
	checkFormatRecreatesTheSecret(w)
	checkBrokerMayOnlyAnnotate(w)
	checkBrokerMayWriteOnlyItsSecrets(w)
	checkAggregatedRoles(w)
	checkCAIsReadThroughTheAPI(w)
	checkBrokerMayWriteOnlyItsNetworkPolicies(w)

	// Now the cluster has the new CRD, and this release a right to keep.
	w.Helm("uninstall", cluster.Name, "-n", "platform")
	r := w.InstallChart(released, "second", "refreshSecrets: true")
	checkUpgradeAddsNoWideRights(w, r)
	r.Serve().Stop()
}

// In its own namespace, the broker does get the right to its key and certificate.
func checkUpgradeAddsNoWideRights(w *watched, r *cluster.Release) {
	rights := func() map[string]string {
		var roles rbacv1.ClusterRoleList
		w.Get(&roles, "clusterroles", "-l", "app.kubernetes.io/name=depbroker")
		if len(roles.Items) == 0 {
			w.t.Fatal("the release has no roles")
		}
		return wideRights(roles.Items...)
	}
	before, values := rights(), w.Helm("get", "values", cluster.Name, "-n", r.Namespace, "-o", "yaml")
	r.UpgradeReusing("")
	if diff := cmp.Diff(before, rights()); diff != "" {
		w.t.Errorf("--reuse-values changed the rights:\n%s", diff)
	}
	w.Helm("rollback", cluster.Name, "1", "-n", r.Namespace)
	r.Upgrade(values)
	if diff := cmp.Diff(before, rights()); diff != "" {
		w.t.Errorf("the same values changed the rights:\n%s", diff)
	}
}

func checkDependenciesWaitForTheirCRD(w *watched) {
	const off = "Dependencies are off until their CRD is installed"
	w.serve(w.release.Serve())
	w.wantPlans("shop", "rbac/api")
	w.broker.Stop()

	w.Helm("rollback", cluster.Name, "1", "-n", "platform") // to the values that lack the new ones
	w.release.UpgradeReusing(dependenciesOn)
	notes := w.release.Output
	if at := strings.Index(notes, "kind: Dependency"); at < 0 || at > strings.Index(notes, "service-catalog") || !strings.Contains(notes, off) {
		w.t.Errorf("want a Dependency first in the notes, and a warning:\n%s", notes)
	}
	w.serve(w.release.Serve())
	w.wantPlans("shop", "rbac/api")
	w.broker.Await("a word on what is off", func() bool { return strings.Contains(w.broker.Logs(), off) })

	w.InstallCRDs(filepath.Join(cluster.Chart(), "crds", "depbroker.dev_dependencies.yaml"))
	w.apply(`{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac, namespace: shop}}`)
	w.wantReady("shop", "dependency/rbac", "True Bound", "")
	if got := strings.Count(w.broker.Logs(), off); got != 1 {
		w.t.Errorf("the broker said %d times what is off", got)
	}
}

// A Secret's type can't be changed, so this takes a delete and a create.
func checkFormatRecreatesTheSecret(w *watched) {
	awaitAdmissionPolicy(w)
	for _, step := range []struct {
		format string
		want   corev1.SecretType
	}{{"servicebinding", "servicebinding.io/http"}, {"v2", corev1.SecretTypeOpaque}} {
		w.Kubectl("patch", "dependency/rbac", "-n", "shop", "--type=merge", "-p", `{"spec": {"format": "`+step.format+`"}}`)
		w.wantReady("shop", "dependency/rbac", "True Bound", "")
		var secret corev1.Secret
		if w.Get(&secret, "secret/rbac-binding", "-n", "shop"); secret.Type != step.want {
			w.t.Errorf("in the format %s, the Secret's type is %s", step.format, secret.Type)
		}
	}
	w.app("platform", "rbac", 8001, "")
	w.await("the new port", func() (any, bool) {
		uri := w.Secret("shop", "rbac-binding")["uri"]
		return uri, strings.HasSuffix(uri, ":8001")
	})
}

func checkCAIsReadThroughTheAPI(w *watched) {
	setCA := func(configMap, pem string) {
		w.Write("cluster.pem", pem)
		w.Apply(w.Kubectl("create", "configmap", configMap, "-n", "platform", "--from-file=ca.crt=cluster.pem", "--dry-run=client", "-o", "yaml"))
	}
	setCA("clutser-ca", harness.NewCA(w.t, "mistyped").PEM)
	w.broker.Stop()
	w.release.Upgrade(dependenciesOn + "clusterCA: {configMap: cluster-ca}")
	w.serve(w.release.Serve())
	w.broker.Await("a report that names the value", func() bool {
		return strings.Contains(w.broker.Logs(), "not found (under the chart, check the values clusterCA.configMap")
	})

	w.Kubectl("patch", "app/rbac", "-n", "platform", "--type=json", "-p", `[{"op": "add", "path": "/spec/deployments/0/public/tlsPort", "value": 8443}]`)
	w.Kubectl("patch", "dependency/rbac", "-n", "shop", "--type=merge", "-p", `{"spec": {"mountPath": "/bindings/rbac"}}`)
	for _, name := range []string{"first", "second"} {
		ca := harness.NewCA(w.t, name)
		setCA("cluster-ca", ca.PEM)
		w.await("the "+name+" CA", func() (any, bool) {
			got := w.Secret("shop", "rbac-binding")
			return got, got["ca.crt"] == ca.PEM
		})
	}
	w.broker.Stop()
}
