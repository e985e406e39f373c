package osb

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/depbroker/depbroker/catalog"
)

// service is an offering without its plans, which each caller sees a part of.
type service struct {
	Name                 string `json:"name"`
	ID                   string `json:"id"`
	Description          string `json:"description"`
	Bindable             bool   `json:"bindable"`
	PlanUpdateable       bool   `json:"plan_updateable"`
	InstancesRetrievable bool   `json:"instances_retrievable"`
	BindingsRetrievable  bool   `json:"bindings_retrievable"`
}

type plan struct {
	Name             string      `json:"name"`
	ID               string      `json:"id"`
	Description      string      `json:"description"`
	Free             bool        `json:"free"`
	Bindable         bool        `json:"bindable"`
	BindingRotatable bool        `json:"binding_rotatable"`
	Schemas          planSchemas `json:"schemas"`
}

type planSchemas struct {
	Instance struct {
		Create inputSchema `json:"create"`
		Update inputSchema `json:"update"`
	} `json:"service_instance"`
	Binding struct {
		Create inputSchema `json:"create"`
	} `json:"service_binding"`
}

type inputSchema struct {
	Parameters json.RawMessage `json:"parameters"`
}

func serviceOf(o *catalog.Offering) service {
	return service{
		Name: o.Name, ID: o.ID,
		Description: cmp.Or(o.App().Description, "A dependency on "+o.Name), // OSB requires one
		Bindable:    true, PlanUpdateable: true, InstancesRetrievable: true, BindingsRetrievable: true,
	}
}

func planOf(p catalog.Plan) plan {
	out := plan{
		Name: p.Name, ID: p.ID, Description: describe(p),
		Free: !p.Offering.App().Paid, Bindable: true, BindingRotatable: true,
	}
	schemas := SchemasOf(p.Offering.Name)
	out.Schemas.Instance.Create.Parameters = schemas.Instance.document
	out.Schemas.Instance.Update.Parameters = schemas.Instance.document
	out.Schemas.Binding.Create.Parameters = schemas.Binding.document
	return out
}

// describe says nothing of where the app runs, so a move changes no listing.
func describe(p catalog.Plan) string {
	e := endpointOf(p)
	side := "public"
	if e.Kind == catalog.Private {
		side = "private"
	}
	return fmt.Sprintf("The %s endpoint of deployment %s", side, e.Deployment.Name)
}

// endpointOf prefers the half that describes the offering.
func endpointOf(p catalog.Plan) catalog.Endpoint {
	e, found := p.Offering.App().Endpoint(p.Name)
	if !found {
		e, _ = p.Offering.Remote.Endpoint(p.Name)
	}
	return e
}
