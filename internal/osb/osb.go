// Package osb holds the Open Service Broker API's side of the wire: requests,
// replies, parameter schemas and the catalog's JSON.
package osb

import (
	"encoding/json"

	"github.com/depbroker/depbroker/bindings"
)

// A Request is the body of a provision, an update or a bind. Fields that the
// broker has no use for are left out, and so ignored.
type Request struct {
	ServiceID  string          `json:"service_id"`
	PlanID     string          `json:"plan_id"`
	Context    *Context        `json:"context"`
	Parameters json.RawMessage `json:"parameters"`

	MaintenanceInfo struct {
		Version string `json:"version"`
	} `json:"maintenance_info"`

	OrganizationGUID string `json:"organization_guid"`
	SpaceGUID        string `json:"space_guid"`

	PredecessorBindingID string `json:"predecessor_binding_id"`
}

// Context is what the platform says about where a request comes from.
type Context struct {
	Platform     string `json:"platform"`
	Namespace    string `json:"namespace"`
	InstanceName string `json:"instance_name"`
}

// Kubernetes is the platform that service-catalog says it is.
const Kubernetes = "kubernetes"

// InstanceReply answers the fetch of an instance.
type InstanceReply struct {
	ServiceID  string             `json:"service_id"`
	PlanID     string             `json:"plan_id"`
	Parameters InstanceParameters `json:"parameters,omitzero"`
}

// BindingReply answers a bind, and the fetch of a binding.
type BindingReply struct {
	bindings.Binding
	Parameters bindings.Parameters `json:"parameters,omitzero"`
}

// Operation answers last_operation.
type Operation struct {
	State       string `json:"state"`
	Description string `json:"description,omitempty"`
}

// The states of an operation.
const (
	InProgress = "in progress"
	Succeeded  = "succeeded"
	Failed     = "failed"
)

// Accepted answers a provision that has to wait.
type Accepted struct {
	Operation string `json:"operation"`
}

// Error is the body of every refusal.
type Error struct {
	Code        string `json:"error,omitempty"`
	Description string `json:"description"`
}

// MissingDependencies is the code of a refusal that may end when they appear.
const MissingDependencies = "MissingDependencies"

// GoneHeader says why the broker can no longer issue a binding's credentials, and
// so sends the last that it delivered. OSB has no field for that.
const GoneHeader = "Depbroker-Gone"

// MissingHeader lists, with commas, the required apps that a bundle lacks. It is on each reply
// whose description, or GoneHeader, says so.
const MissingHeader = "Depbroker-Missing"
