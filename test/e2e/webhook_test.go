//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

const misspeltPolicy = "---\n{apiVersion: depbroker.dev/v1, kind: CatalogPolicy, metadata: {name: hide}, spec: {blaklist: [vault]}}"

// The chart is rendered with no cluster and then applied, as Argo CD does.
func TestWebhookRefusesAMistakeAndFailsOpen(t *testing.T) {
	w, ca := &watched{Cluster: cluster.Start(t, cluster.Current), t: t}, harness.NewCA(t, "broker")
	w.CreateNamespaces("platform")
	w.Kubectl("create", "secret", "generic", "own", "-n", "platform", "--from-literal=ca.crt="+ca.PEM,
		"--from-literal=tls.crt="+ca.ServerPEM, "--from-literal=tls.key="+ca.ServerKeyPEM)
	w.serve(w.Install("platform", "{tls: {existingSecret: own}, webhook: {enabled: false}}").Serve())
	w.app("platform", "vault", 8200, "")
	w.wantPlans("shop", "vault/api")

	values := fmt.Sprintf("{tls: {existingSecret: own}, webhook: {caBundle: %q}}", ca.PEM)
	webhook := renderedObject[admissionv1.ValidatingWebhookConfiguration](t, values, "ValidatingWebhookConfiguration", "depbroker.platform")
	// No pod is behind the Service here.
	to := &webhook.Webhooks[0].ClientConfig
	to.URL, to.Service = new(w.broker.URL+*to.Service.Path), nil
	if err := w.Client().Create(t.Context(), &webhook); err != nil {
		t.Fatal(err)
	}

	w.Write("policy.yaml", misspeltPolicy)
	harness.Eventually(t, "the webhook to be in use", func() bool { return w.TryKubectl("apply", "--dry-run=server", "-f", "policy.yaml").Status != 0 })
	if got := w.TryKubectl("apply", "-f", "policy.yaml"); got.Status == 0 || !strings.Contains(got.Stderr, `unknown field "blaklist"; did you mean "blacklist"?`) {
		t.Errorf("kubectl apply gave %+v", got)
	}
	w.app("platform", "rbac", 8000, "") // once this is loaded, so would the policy be
	w.wantPlans("shop", "rbac/api", "vault/api")

	w.Write("dependency.yaml", "---\n{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac}}")
	if got := w.TryKubectl("apply", "-f", "dependency.yaml"); got.Status != 0 || !strings.Contains(got.Stderr, "Warning: Dependencies are off") {
		t.Errorf("kubectl apply gave %+v", got)
	}

	w.broker.Stop()
	w.Kubectl("apply", "-f", "policy.yaml")
}

func TestChartRegistersTheWebhookWhereItCanBeTrusted(t *testing.T) {
	for _, c := range []struct {
		values, version    string
		registered, withCA bool
	}{
		{"{}", "1.30.0", true, false},
		{"tls: {existingSecret: own}", "1.30.0", true, false},
		{"webhook: null", "1.30.0", true, false},
		{"tls: {enabled: false}", "1.30.0", false, false},
		{"webhook: {enabled: false}", "1.30.0", false, false},
		{"{}", "1.29.0", false, false},
		{"webhook: {caBundle: pem}", "1.29.0", true, true},
		{"webhook: {caBundle: pem, annotations: {cert-manager.io/inject-ca-from: a/b}}", "1.29.0", true, false},
	} {
		got := renderedObject[admissionv1.ValidatingWebhookConfiguration](t, c.values, "ValidatingWebhookConfiguration", "depbroker.platform", "--kube-version", c.version)
		if (got.Webhooks != nil) != c.registered || c.registered && (got.Webhooks[0].ClientConfig.CABundle != nil) != c.withCA {
			t.Errorf("%+v: got %+v", c, got.Webhooks)
		}
	}
}
