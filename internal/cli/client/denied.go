package client

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/lifecycle"
	wire "github.com/depbroker/depbroker/internal/osb"
)

// missingIn gives the apps that a reply says its bundle lacks.
func missingIn(header http.Header) []string {
	if apps := header.Get(wire.MissingHeader); apps != "" {
		return strings.Split(apps, ",")
	}
	return nil
}

// checkAdded returns a waitError if a bound bundle requires an app that it has never
// had. One that it has lost keeps its entries. It only fetches, which is no delivery.
func (c *Client) checkAdded(r Request, in instance) error {
	var bound bindings.Binding
	header, err := c.get(in.id+"/service_bindings/"+in.bindingID(r.Parameters), &bound)
	had := lifecycle.AppsIn(bound.Credentials)
	if added := slices.DeleteFunc(missingIn(header), func(app string) bool { return slices.Contains(had, app) }); len(added) > 0 {
		return waitError{bindings.Missing(added).Error(), added}
	}
	return err
}

// maxDenials keeps one bundle from filling the broker's log.
const maxDenials = 10

// reportDenial asks the broker for what the catalog lacks, so that its audit log and
// metrics have the refusal. With no ids to send it sends names, which are always refused.
func (c *Client) reportDenial(r Request, err error) {
	apps, plan := []string{r.App}, r.Plan
	if waited, found := errors.AsType[waitError](err); found {
		apps, plan = waited.missing, ""
	} else if !errors.As(err, new(unlistedError)) {
		return
	}
	for _, app := range apps[:min(len(apps), maxDenials)] {
		d := Dependency{Consumer: r.Consumer, App: app, Plan: plan}
		_, _ = c.provision(Request{Dependency: d}, instance{id: c.instanceID(d, lifecycle.AnyPlan), ServiceID: app, PlanID: cmp.Or(plan, lifecycle.AnyPlan)})
	}
}
