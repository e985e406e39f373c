package secrets

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

func TestSecretFollowsItsApp(t *testing.T) {
	p := controllertest.Start(t)
	p.App("rbac", 8000, "")
	p.Run(Controller())
	harness.Eventually(t, "a catalog", func() bool { return p.Broker.Rules() != nil })
	rules := p.Broker.Rules()
	q := lifecycle.Request{
		Ref:       store.Ref{Key: store.Key{Base: "default", Instance: "i"}},
		ServiceID: rules.Catalog.OfferingID("rbac"), PlanID: rules.Catalog.PlanID("rbac", "api"),
	}
	_, err := rules.Provision(t.Context(), q)
	p.Must(err)
	q.Binding = "b"
	_, err = rules.Bind(t.Context(), q)
	p.Must(err)

	// service-catalog comes after the broker, and the instance after its binding.
	p.InstallLoose(cluster.ServiceBinding)
	p.InstallLoose(cluster.ServiceInstance)
	const object = "---\n{apiVersion: servicecatalog.k8s.io/v1beta1, kind: %s, metadata: {name: rbac}, spec: {externalID: %s, %s: {name: %q}}}"
	p.Apply(fmt.Sprintf(object, "ServiceBinding", "b", "instanceRef", "rbac"))
	p.Apply(fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: rbac, ownerReferences: [{%s, uid: %s, controller: true}]}}",
		"apiVersion: servicecatalog.k8s.io/v1beta1, kind: ServiceBinding, name: rbac", p.Kubectl("get", "servicebinding/rbac", "-o=jsonpath={.metadata.uid}")))
	p.Apply(fmt.Sprintf(object, "ServiceInstance", "i", "serviceClassRef", q.ServiceID))

	for _, port := range []int{8000, 8001} {
		p.App("rbac", port, "")
		p.Want(base64.StdEncoding.EncodeToString(fmt.Append(nil, "http://rbac-api.default.svc:", port)), "secret/rbac", "{.data.uri}")
	}
}
