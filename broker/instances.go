package broker

import (
	"net/http"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/web"
)

func provision(r *request) (reply, error) {
	body, err := r.decode()
	if err != nil {
		return reply{}, err
	}
	if err := requireIDs(body.ServiceID, body.PlanID, "body"); err != nil {
		return reply{}, err
	}
	if body.Context == nil && (body.OrganizationGUID == "" || body.SpaceGUID == "") {
		return reply{}, web.BadRequest("a provision needs a context, or else both organization_guid and space_guid")
	}
	switch result, err := r.call(r.Rules.Provision); {
	case result.Waiting != nil:
		return reply{http.StatusAccepted, osb.Accepted{Operation: "provision"}}, err
	case result.Change == lifecycle.Created:
		return created, err
	default:
		return ok, err
	}
}

func updateInstance(r *request) (reply, error) {
	body, err := r.decode()
	if err != nil {
		return reply{}, err
	}
	if body.ServiceID == "" {
		return reply{}, missing("service_id", "body")
	}
	_, err = r.call(r.Rules.Update)
	return ok, err
}

func fetchInstance(r *request) (reply, error) {
	result, err := r.call(r.Rules.Instance)
	if err != nil {
		return reply{}, err
	}
	c, in := r.Rules.Catalog, result.Instance
	return reply{http.StatusOK, osb.InstanceReply{
		ServiceID: c.OfferingID(in.App), PlanID: c.PlanID(in.App, in.Plan), Parameters: osb.InstanceParameters(in.Parameters),
	}}, nil
}

var succeeded = reply{http.StatusOK, osb.Operation{State: osb.Succeeded}}

func instanceOperation(r *request) (reply, error) {
	switch result, err := r.call(r.Rules.Progress); {
	case err != nil || result.Waiting == nil:
		return succeeded, err
	case result.Instance.Failure != "":
		return reply{http.StatusOK, osb.Operation{State: osb.Failed, Description: result.Instance.Failure}}, nil
	default:
		return reply{http.StatusOK, osb.Operation{State: osb.InProgress, Description: result.Waiting.Message}}, nil
	}
}

func deprovision(r *request) (reply, error) { return r.delete(r.Rules.Deprovision) }

// delete asks only that a request has its ids, not that they are right: nothing
// may keep a caller from deleting.
func (r *request) delete(operation operation) (reply, error) {
	query := r.URL.Query()
	if err := requireIDs(query.Get("service_id"), query.Get("plan_id"), "query"); err != nil {
		return reply{}, err
	}
	result, err := r.call(operation)
	if result.Change == "" {
		return gone, err
	}
	return ok, err
}
