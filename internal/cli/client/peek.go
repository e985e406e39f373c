package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/depbroker/depbroker/bindings"
)

// Peek returns the credentials that a bundle would have, with the CA if the broker has
// one. OSB has no dry run, so Peek binds a temporary instance with a new id, and deletes
// it before it returns. It does not wait for a missing app. It calls beforeWriting once
// the broker has answered, just before it makes anything that must be deleted.
func (c *Client) Peek(r Request, beforeWriting func()) (_ json.RawMessage, err error) {
	listing, err := c.api().GetCatalog()
	if err != nil {
		return nil, c.describe(err)
	}
	service, plan, err := c.choose(listing.Services, r.Dependency)
	if err != nil {
		return nil, err
	}
	in := instance{id: "run-" + uuid.NewString(), ServiceID: service.ID, PlanID: plan.ID}
	beforeWriting()
	accepted, err := c.provision(r, in)
	if err != nil && !isOutage(err) { // with no answer, it may have been made
		return nil, err
	}
	defer func() {
		if failure := c.deprovision(in); failure != nil {
			err = errors.Join(err, fmt.Errorf("the instance %s may be left on the broker: %w", in.id, failure))
		}
	}()
	if accepted {
		err = c.lastOperation(in.id)
	}
	if waiting, _ := errors.AsType[waitError](err); waiting.missing != nil {
		return nil, fmt.Errorf("%w; if that runs elsewhere, name all apps in --dependencies, and pass --override %s/PLAN=URL", err, waiting.missing[0])
	}
	if err != nil {
		return nil, err
	}
	r.Parameters = bindings.Parameters{MountPath: "/cdapp"}
	binding, err := c.bind(r, in)
	if hasStatus(err, http.StatusBadRequest) { // it has no CA
		r.Parameters = bindings.Parameters{}
		binding, err = c.bind(r, in)
	}
	return binding.Credentials, err
}
