package test

import (
	"net/http"
	"testing"

	fork "github.com/drycc-addons/go-open-service-broker-client/v2"

	"github.com/depbroker/depbroker/test/harness"
)

// forkClient is set up as service-catalog's fork sets it up. It reads
// the ports in `endpoints` as numbers, and fails on a binding that has any.
func forkClient(t *testing.T, raw *harness.Client) fork.Client {
	t.Helper()
	client, err := fork.NewClient(&fork.ClientConfiguration{
		URL: raw.URL, APIVersion: fork.Version2_14(), TimeoutSeconds: 60, EnableAlphaFeatures: true,
		AuthConfig: &fork.AuthConfig{BasicAuthConfig: &fork.BasicAuthConfig{Username: raw.Username, Password: raw.Password}},
	})
	must(t, "client", err)
	return client
}

// forkPlan finds a plan in the catalog as that client reads it.
func forkPlan(t *testing.T, client fork.Client, name string) harness.Plan {
	t.Helper()
	catalog, err := client.GetCatalog()
	must(t, "catalog", err)
	for _, offering := range catalog.Services {
		for _, plan := range offering.Plans {
			if offering.Name+"/"+plan.Name == name {
				return harness.Plan{ServiceID: offering.ID, PlanID: plan.ID}
			}
		}
	}
	t.Fatalf("the catalog has no %s", name)
	return harness.Plan{}
}

var forkIdentity = &fork.OriginatingIdentity{Platform: "kubernetes", Value: `{"username":"ann"}`}

func forkProvision(t *testing.T, client fork.Client, plan harness.Plan, parameters map[string]any) *fork.ProvisionResponse {
	t.Helper()
	instance, err := client.ProvisionInstance(&fork.ProvisionRequest{
		InstanceID: "i", ServiceID: plan.ServiceID, PlanID: plan.PlanID, OrganizationGUID: "cluster", SpaceGUID: "namespace",
		AcceptsIncomplete: true, Context: kubernetesContext, Parameters: parameters, OriginatingIdentity: forkIdentity,
	})
	must(t, "provision", err)
	return instance
}

// forkBind binds, repeats the bind as service-catalog does, and fetches it.
func forkBind(t *testing.T, client fork.Client, plan harness.Plan) harness.Credentials {
	t.Helper()
	request := &fork.BindRequest{
		InstanceID: "i", BindingID: "b", ServiceID: plan.ServiceID, PlanID: plan.PlanID, AppGUID: new("namespace"),
		BindResource: &fork.BindResource{AppGUID: new("namespace")}, Context: kubernetesContext, OriginatingIdentity: forkIdentity,
	}
	first, err := client.Bind(request)
	must(t, "bind", err)
	again, err := client.Bind(request)
	must(t, "bind again", err)
	same(t, "the repeated bind", first, again)
	fetched, err := client.GetBinding(&fork.GetBindingRequest{InstanceID: "i", BindingID: "b"})
	must(t, "fetch the binding", err)
	same(t, "the fetched credentials", first.Credentials, fetched.Credentials)
	return first.Credentials
}

// forkDelete repeats each delete, as service-catalog does.
func forkDelete(t *testing.T, client fork.Client, raw *harness.Client, plan harness.Plan) {
	t.Helper()
	for range 2 {
		_, err := client.Unbind(&fork.UnbindRequest{InstanceID: "i", BindingID: "b", ServiceID: plan.ServiceID, PlanID: plan.PlanID})
		must(t, "unbind", err)
		raw.Do(http.MethodGet, harness.BindingPath("i", "b"), nil).Want(http.StatusNotFound)
		_, err = client.DeprovisionInstance(&fork.DeprovisionRequest{InstanceID: "i", ServiceID: plan.ServiceID, PlanID: plan.PlanID, AcceptsIncomplete: true})
		must(t, "deprovision", err)
		raw.Do(http.MethodGet, harness.InstancePath("i"), nil).Want(http.StatusNotFound)
	}
}

func TestForksClientRunsAPlansLifecycle(t *testing.T) {
	t.Parallel()
	onBothURLs(t, func(t *testing.T, raw *harness.Client) {
		client := forkClient(t, raw)
		public, private := forkPlan(t, client, "rbac/service"), forkPlan(t, client, "rbac/service.private")
		parameters := map[string]any{"consumer": "shop"}
		same(t, "async", false, forkProvision(t, client, public, parameters).Async)
		same(t, "credentials", rbacPublic, forkBind(t, client, public))

		_, err := client.UpdateInstance(&fork.UpdateInstanceRequest{
			InstanceID: "i", ServiceID: private.ServiceID, PlanID: &private.PlanID, AcceptsIncomplete: true,
			Context: kubernetesContext, PreviousValues: &fork.PreviousValues{PlanID: public.PlanID}, OriginatingIdentity: forkIdentity,
		})
		must(t, "update", err)
		instance, err := client.GetInstance(&fork.GetInstanceRequest{InstanceID: "i"})
		must(t, "fetch the instance", err)
		same(t, "instance", &fork.GetInstanceResponse{ServiceID: private.ServiceID, PlanID: private.PlanID, Parameters: parameters}, instance)
		same(t, "credentials after the update", rbacPrivate, forkBind(t, client, private))

		forkDelete(t, client, raw, private)
	})
}

func TestForksClientRunsABundlesLifecycle(t *testing.T) {
	t.Parallel()
	b := serve(t, audit)
	raw := b.Client("team-a")
	client := forkClient(t, raw)
	bundle := forkPlan(t, client, harness.Bundle+"/default")

	instance := forkProvision(t, client, bundle, map[string]any{"consumer": "shop", "dependencies": []string{"rbac"}})
	same(t, "async", true, instance.Async)
	poll := func() *fork.LastOperationResponse {
		operation, err := client.PollLastOperation(&fork.LastOperationRequest{
			InstanceID: "i", ServiceID: &bundle.ServiceID, PlanID: &bundle.PlanID, OperationKey: instance.OperationKey,
		})
		must(t, "last operation", err)
		return operation
	}
	same(t, "state without rbac", fork.StateInProgress, poll().State)
	b.Write(appsFile, audit+rbac)
	b.Await("the provision to succeed", func() bool { return poll().State == fork.StateSucceeded })

	config, _ := forkBind(t, client, bundle)["cdappconfig.json"].(string)
	mentions(t, "cdappconfig.json", config, rbacPublic["uri"].(string))
	forkDelete(t, client, raw, bundle)
}
