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

const maxReplyBytes = 16 << 20

// An instance is a dependency as the broker knows it, or will.
type instance struct {
	ServiceID string `json:"service_id"`
	PlanID    string `json:"plan_id"`

	id     string
	exists bool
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
			return found, nil
		}
	}
	return instance{id: c.instanceID(d, d.Plan), ServiceID: service.ID, PlanID: plan.ID}, unlisted
}

func (c *Client) fetch(id string) (instance, error) {
	found := instance{id: id}
	header, err := c.get(id, &found)
	found.exists = header != nil
	return found, err
}

// get reads an instance or a binding into reply, and returns the reply's
// header, or nil if there is no such thing. The library predates this call.
func (c *Client) get(path string, reply any) (http.Header, error) {
	request, err := http.NewRequest(http.MethodGet, c.baseURL+"/v2/service_instances/"+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.config.Username, c.config.Password)
	request.Header.Set(osb.APIVersionHeader, "2.14")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.describe(err)
	}
	defer response.Body.Close()

	body := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes))
	switch response.StatusCode {
	case http.StatusNotFound:
		return nil, nil
	case http.StatusOK:
		if err := body.Decode(reply); err != nil {
			return nil, fmt.Errorf("reading %s: %w", request.URL, err)
		}
		return response.Header, nil
	default:
		var refusal struct {
			Description *string `json:"description"`
		}
		_ = body.Decode(&refusal) // describe copes with a reply that is not a broker's
		return nil, c.describe(osb.HTTPStatusCodeError{StatusCode: response.StatusCode, Description: refusal.Description})
	}
}
