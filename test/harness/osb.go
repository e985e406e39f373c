package harness

import (
	"net/http"
	"net/url"
)

// Bundle is the offering that joins every catalog which lists an app.
const Bundle = "dependency-bundle"

// A Plan is the pair of ids that a request names.
type Plan struct {
	ServiceID string `json:"service_id,omitempty"`
	PlanID    string `json:"plan_id,omitempty"`
}

// Query gives the ids as a DELETE needs them.
func (p Plan) Query() string {
	return "?" + url.Values{"service_id": {p.ServiceID}, "plan_id": {p.PlanID}}.Encode()
}

// A Request is the body of a provision, an update or a bind.
type Request struct {
	Plan
	Context    map[string]string `json:"context,omitempty"`
	Parameters any               `json:"parameters,omitempty"`
}

// An Offering is one entry of a catalog.
type Offering struct {
	ID, Name string
	Plans    []struct{ ID, Name string }
}

// Catalog fetches the catalog.
func (c *Client) Catalog() []Offering {
	c.tb.Helper()
	var catalog struct{ Services []Offering }
	c.Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusOK).Decode(&catalog)
	return catalog.Services
}

// Plans returns the catalog's plans by "app/plan", all but the bundle.
func (c *Client) Plans() map[string]Plan {
	c.tb.Helper()
	plans := map[string]Plan{}
	for _, o := range c.Catalog() {
		for _, p := range o.Plans {
			plans[o.Name+"/"+p.Name] = Plan{o.ID, p.ID}
		}
	}
	delete(plans, Bundle+"/default")
	return plans
}

// Plan returns the ids of "app/plan", which the catalog must list.
func (c *Client) Plan(name string) Plan {
	c.tb.Helper()
	for _, o := range c.Catalog() {
		for _, p := range o.Plans {
			if o.Name+"/"+p.Name == name {
				return Plan{o.ID, p.ID}
			}
		}
	}
	c.tb.Fatalf("%s lists no %s", c.URL, name)
	return Plan{}
}

// InstancePath returns the path of an instance, under any base URL.
func InstancePath(instance string) string {
	return "/v2/service_instances/" + url.PathEscape(instance)
}

// BindingPath returns the path of a binding, under any base URL.
func BindingPath(instance, binding string) string {
	return InstancePath(instance) + "/service_bindings/" + url.PathEscape(binding)
}

// Provision asks for an instance. With nil parameters, it sends none.
func (c *Client) Provision(instance string, plan Plan, parameters any) Reply {
	c.tb.Helper()
	return c.Do(http.MethodPut, InstancePath(instance), Request{plan, map[string]string{"platform": "kubernetes"}, parameters})
}

// Bind asks for a binding. With nil parameters, it sends none.
func (c *Client) Bind(instance, binding string, plan Plan, parameters any) Reply {
	c.tb.Helper()
	return c.Do(http.MethodPut, BindingPath(instance, binding), Request{Plan: plan, Parameters: parameters})
}

// FetchBinding returns the credentials of a binding, which must exist.
func (c *Client) FetchBinding(instance, binding string) Credentials {
	c.tb.Helper()
	return c.Do(http.MethodGet, BindingPath(instance, binding), nil).Want(http.StatusOK).Credentials()
}

// Unbind deletes a binding.
func (c *Client) Unbind(instance, binding string, plan Plan) Reply {
	c.tb.Helper()
	return c.Do(http.MethodDelete, BindingPath(instance, binding)+plan.Query(), nil)
}

// Deprovision deletes an instance.
func (c *Client) Deprovision(instance string, plan Plan) Reply {
	c.tb.Helper()
	return c.Do(http.MethodDelete, InstancePath(instance)+plan.Query(), nil)
}

// Depend makes a new instance and a new binding, both with the id given, and
// returns the credentials. The consumer may be "".
func (c *Client) Depend(id string, plan Plan, consumer string) Credentials {
	c.tb.Helper()
	var parameters any
	if consumer != "" {
		parameters = map[string]string{"consumer": consumer}
	}
	c.Provision(id, plan, parameters).Want(http.StatusCreated)
	return c.Bind(id, id, plan, nil).Want(http.StatusCreated).Credentials()
}
