package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/google/uuid"
	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"github.com/depbroker/depbroker/catalog"
)

const maxReplyBytes = 1 << 20

// An instance is a dependency as the broker knows it, or will.
type instance struct {
	ServiceID string `json:"service_id"`
	PlanID    string `json:"plan_id"`

	id     string
	exists bool
	gone   bool // its plan is not in the caller's catalog
}

// stableID must never change: it is how a later run finds what this one made.
func stableID(names ...string) string {
	id := uuid.NewSHA1(uuid.NameSpaceDNS, []byte("bind.depbroker.dev"))
	for _, name := range names {
		id = uuid.NewSHA1(id, []byte(name))
	}
	return id.String()
}

func (c *Client) instanceID(d Dependency, plan string) string {
	return stableID(c.config.Namespace, d.Consumer, d.App, plan)
}

func (i instance) bindingID() string {
	return stableID(i.id)
}

// hasPlan needs no catalog, because a plan's id derives from its offering's.
func (i instance) hasPlan(name string) bool {
	if uuid.Validate(i.ServiceID) != nil {
		return false
	}
	plan, _ := (&catalog.Offering{ID: i.ServiceID}).Plan(name)
	return plan.ID == i.PlanID
}

// locate finds d's instance, or says what to provision.
//
// An id has the plan as the caller wrote it, even if that is "", so the same
// words find the same instance whatever becomes of the catalog. The other
// spelling is tried next, so that "rbac" and "rbac/service" are one dependency.
func (c *Client) locate(d Dependency) (instance, error) {
	listing, err := c.osb.GetCatalog()
	if err != nil {
		return instance{}, c.describe(err)
	}
	service, plan, unlisted := c.choose(listing.Services, d)

	spellings := []string{d.Plan}
	if d.Plan != "" {
		spellings = append(spellings, "")
	} else if unlisted == nil {
		spellings = append(spellings, plan.Name)
	}
	for _, spelling := range spellings {
		found, err := c.fetch(c.instanceID(d, spelling))
		if err != nil {
			return instance{}, err
		}
		if found.exists && (spelling == d.Plan || spelling != "" || found.hasPlan(d.Plan)) {
			found.gone = !lists(listing.Services, found.PlanID)
			return found, nil
		}
	}
	return instance{id: c.instanceID(d, d.Plan), ServiceID: service.ID, PlanID: plan.ID}, unlisted
}

// fetch reads an instance. The library predates this call.
func (c *Client) fetch(id string) (instance, error) {
	request, err := http.NewRequest(http.MethodGet, c.baseURL+"/v2/service_instances/"+id, http.NoBody)
	if err != nil {
		return instance{}, err
	}
	request.SetBasicAuth(c.config.Username, c.config.Password)
	request.Header.Set(osb.APIVersionHeader, "2.14")
	response, err := c.http.Do(request)
	if err != nil {
		return instance{}, c.describe(err)
	}
	defer response.Body.Close()

	var reply struct {
		instance
		Description *string `json:"description"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return instance{}, nil
	case response.StatusCode != http.StatusOK:
		return instance{}, c.describe(osb.HTTPStatusCodeError{StatusCode: response.StatusCode, Description: reply.Description})
	case err != nil:
		return instance{}, fmt.Errorf("reading instance %s: %w", id, err)
	}
	reply.id, reply.exists = id, true
	return reply.instance, nil
}
