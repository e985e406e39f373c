package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	wire "github.com/depbroker/depbroker/internal/osb"
)

const waitPoll = 500 * time.Millisecond

// pauseAfter grows with a wait, since each refused update is a line in the audit log,
// and counts towards the alert on refusals.
func pauseAfter(waited time.Duration) time.Duration {
	return min(max(waitPoll, waited/10), 10*waitPoll)
}

// A waitError says what an instance is waiting for.
type waitError struct {
	description string
	missing     []string // the apps that its bundle lacks, if that is why
}

func (e waitError) Error() string { return e.description }

// prepare makes the instance ready to be bound, with the parameters of r.
func (c *Client) prepare(ctx context.Context, log *slog.Logger, r Request, in instance) error {
	if in.state == provisioned {
		return c.prepareAgain(ctx, log, r, in)
	}
	accepted, err := c.provision(r, in)
	if in.state == pending && hasStatus(err, http.StatusConflict) {
		// The pending bundle has other dependency lists. It cannot be updated yet, but has
		// no bindings either, so replace it.
		if err = c.deprovision(in); err == nil {
			warnReplaced(ctx, log, r, "lists that were still waiting: "+in.waitsFor)
			accepted, err = c.provision(r, in)
		}
	}
	if err != nil || !accepted {
		return err
	}
	return await(ctx, log, r, func() error { return c.lastOperation(in.id) })
}

func (c *Client) prepareAgain(ctx context.Context, log *slog.Logger, r Request, in instance) error {
	if in.planGone {
		log.InfoContext(ctx, "its plan has gone, so it follows the app's default plan", "dependency", r.String())
		return c.update(r, in)
	}
	if r.IsBundle() && r.Parameters.Keys != nil {
		return nil // keys name their own apps, and another binding may need the lists as they are
	}
	if reflect.DeepEqual(in.Parameters, r.instanceParameters()) {
		if !r.IsBundle() {
			return nil
		}
		return await(ctx, log, r, func() error { return c.checkAdded(r, in) })
	}
	err := await(ctx, log, r, func() error { return c.update(r, in) })
	if err == nil {
		warnReplaced(ctx, log, r, listsOf(in.Parameters))
	}
	return err
}

func (r Request) instanceParameters() wire.InstanceParameters {
	return wire.InstanceParameters{Consumer: r.Consumer, Dependencies: tidied(r.Required), OptionalDependencies: tidied(r.Optional)}
}

// tidied drops spaces and repeats. It keeps the order, which is that of the bundle's
// V1 entries, and keeps an empty list apart from none, as the broker does.
func tidied(names []string) []string {
	kept := slices.Clone(names[:0])
	for _, name := range names {
		if name = strings.TrimSpace(name); !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// await repeats step until it gives neither a waitError nor an outage.
func await(ctx context.Context, log *slog.Logger, r Request, step func() error) error {
	deadline := time.Now().Add(r.Timeout)
	for logged := ""; ; {
		err := step()
		if !errors.As(err, new(waitError)) && !isOutage(err) {
			return err
		}
		left := time.Until(deadline)
		if left <= 0 {
			return fmt.Errorf("gave up after %s (see --timeout): %w; run it again to go on waiting", r.Timeout, err)
		}
		if cause := err.Error(); cause != logged {
			log.InfoContext(ctx, "waiting", "dependency", r.String(), "cause", cause)
			logged = cause
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pauseAfter(r.Timeout-left), left)):
		}
	}
}

// provision reports whether the broker has only accepted the request, to
// finish it later.
func (c *Client) provision(r Request, in instance) (accepted bool, err error) {
	reply, err := c.api().ProvisionInstance(&osb.ProvisionRequest{
		InstanceID: in.id, ServiceID: in.ServiceID, PlanID: in.PlanID, AcceptsIncomplete: true,
		Context: c.context(r.Dependency), Parameters: object(r.instanceParameters()),
		OrganizationGUID: c.config.Namespace, SpaceGUID: c.config.Namespace, // the library insists on both
	})
	return err == nil && reply.Async, c.describe(err)
}

// lastOperation, like update, reads a header, which the library can't.
func (c *Client) lastOperation(id string) error {
	response, err := c.send(context.Background(), http.MethodGet, "/v2/service_instances/"+id+"/last_operation", nil)
	if err != nil {
		return err
	}
	var reply wire.Operation
	switch err := decode(response, &reply); {
	case err != nil || reply.State == wire.Succeeded:
		return err
	case reply.State == wire.InProgress:
		return waitError{cmp.Or(reply.Description, "the broker gives no reason"), missingIn(response.Header)}
	}
	return errors.New("the provision failed: " + cmp.Or(reply.Description, "the broker gives no reason"))
}

// update changes an instance's plan, or a bundle's lists. The broker refuses the update while a
// required app is missing. The caller waits and tries again, so that the old bindings keep
// working.
func (c *Client) update(r Request, in instance) error {
	body, _ := json.Marshal(osb.UpdateInstanceRequest{ // strings always encode
		InstanceID: in.id, ServiceID: in.ServiceID, PlanID: &in.PlanID, Context: c.context(r.Dependency), Parameters: object(r.instanceParameters()),
	})
	response, err := c.send(context.Background(), http.MethodPatch, "/v2/service_instances/"+in.id, body)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (c *Client) deprovision(in instance) error {
	_, err := c.api().DeprovisionInstance(&osb.DeprovisionRequest{InstanceID: in.id, ServiceID: in.ServiceID, PlanID: in.PlanID})
	return c.describe(err)
}
