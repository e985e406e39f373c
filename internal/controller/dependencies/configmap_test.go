package dependencies

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/test/controllertest"
)

func TestStatusCallsAConfigMapSoAndQuotesOthersUnchanged(t *testing.T) {
	p := controllertest.Start(t)
	p.ViewConfigMaps = true
	p.Run(Controller(Options{ConfigMaps: true, CountPods: true}))
	own := team{t, p, p.API, "default"}
	own.app("ledger", 8000, "")
	own.depend("ledger", "configMapName: books")
	own.wantReady("ledger", v1.ReasonBound, "the ConfigMap books is up to date")
	p.Want("every running pod that uses the ConfigMap has its values", "dependency ledger", `{.status.conditions[?(@.type=="PodsCurrent")].message}`)
	own.depend("rival", "app: ledger, configMapName: books")
	own.wantReady("rival", v1.ReasonSecretNotOwned, "the ConfigMap books exists, and this Dependency does not own it; delete it, or set spec.configMapName")

	p.Apply(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-maps}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]},
  validations: [{expression: "object.metadata.name != 'banned'", message: put that in the Secret}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-maps}, spec: {policyName: no-maps, validationActions: [Deny]}}`)
	own.await("the policy to hold", func() (any, bool) {
		err := p.API.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "banned"}}, client.DryRunAll)
		return err, apierrors.IsInvalid(err)
	})
	own.depend("banned", "app: ledger, configMapName: banned")
	own.wantReady("banned", v1.ReasonInvalid, "the API server refuses the ConfigMap banned")
	own.wantReady("banned", v1.ReasonInvalid, "put that in the Secret")

	own.hide("ledger")
	own.wantReady("ledger", v1.ReasonWithdrawn, "the ConfigMap keeps its last values")
}
