package client

import (
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	wire "github.com/depbroker/depbroker/internal/osb"
)

// An instance is the OSB service instance of a dependency, which may not exist
// yet.
type instance struct {
	ServiceID  string                  `json:"service_id"`
	PlanID     string                  `json:"plan_id"`
	Parameters wire.InstanceParameters `json:"parameters"`

	id       string
	state    state
	waitsFor string // of a pending one
	planGone bool   // PlanID is the app's default plan, and the broker still has the one before
}

type state int

const (
	absent  state = iota
	pending       // a bundle that waits for a required dependency
	provisioned
)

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

// bindingID gives each set of parameters a binding of its own.
func (i instance) bindingID(p bindings.Parameters) string {
	p = normalize(p)
	names := []string{p.MountPath, p.Route, string(p.Format)}
	for _, key := range slices.Sorted(maps.Keys(p.Keys)) {
		names = append(names, key, p.Keys[key])
	}
	if strings.Join(names, "") == "" {
		return stableID(i.id)
	}
	return stableID(append([]string{i.id}, names...)...)
}

// normalize gives one spelling to parameters that mean the same.
func normalize(p bindings.Parameters) bindings.Parameters {
	if p.MountPath != "" {
		p.MountPath = path.Clean(p.MountPath)
	}
	if p.Format == bindings.FormatV2 {
		p.Format = ""
	}
	return p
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
// An instance's id is made from the plan as the caller wrote it, even if that is "", so
// the same command finds the same instance after the catalog changes. If that id is
// unknown, the id with or without the default plan's name is tried next, so that "rbac"
// and "rbac/service" are one dependency.
func (c *Client) locate(d Dependency) (instance, error) {
	listing, err := c.api().GetCatalog()
	if err != nil {
		return instance{}, c.describe(err)
	}
	service, plan, unlisted := c.choose(listing.Services, d)
	wanted := instance{id: c.instanceID(d, d.Plan), ServiceID: service.ID, PlanID: plan.ID}
	if d.IsBundle() && (d.Plan == "" || d.Plan == catalog.BundlePlan) {
		wanted.id = c.instanceID(d, "")
		return c.locateBundle(wanted, unlisted)
	}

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
		if found.state == provisioned && (spelling == d.Plan || spelling != "" || found.hasPlan(d.Plan)) {
			if d.Plan == "" && unlisted == nil && !strings.Contains(plan.Name, ".") && !slices.ContainsFunc(service.Plans, func(p osb.Plan) bool { return p.ID == found.PlanID }) {
				found.PlanID, found.planGone = plan.ID, true
			}
			return found, nil
		}
	}
	return wanted, unlisted
}

func (c *Client) fetch(id string) (instance, error) {
	found := instance{id: id}
	header, err := c.get(id, &found)
	if header != nil {
		found.state = provisioned
	}
	return found, err
}

// locateBundle also finds a pending instance, for which a fetch answers 404.
func (c *Client) locateBundle(listed instance, unlisted error) (instance, error) {
	found, err := c.fetch(listed.id)
	if err != nil || found.state == provisioned {
		return found, err
	}
	switch err = c.lastOperation(listed.id); {
	case err == nil:
		return c.fetch(listed.id) // its wait has just ended
	case hasStatus(err, http.StatusNotFound):
		return listed, unlisted
	case !errors.As(err, new(waitError)):
		return instance{}, err
	}
	if unlisted != nil {
		// Its ids cannot be known, but any will do to deprovision it.
		listed.ServiceID, listed.PlanID = catalog.BundleName, catalog.BundlePlan
	}
	listed.state, listed.waitsFor = pending, err.Error()
	return listed, unlisted
}
