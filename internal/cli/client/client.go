// Package client binds and unbinds dependencies over OSB, for those who have
// no service-catalog. It keeps no state: ids derive from names, so every call
// can be made again.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	wire "github.com/depbroker/depbroker/internal/osb"
)

// A Dependency is one consumer's use of one endpoint, or its bundle.
type Dependency struct {
	Consumer string // optional, but for a bundle
	App      string
	Plan     string // "" for the only plan, or else the only public one
}

// String gives "app" or "app/plan".
func (d Dependency) String() string {
	if d.Plan == "" {
		return d.App
	}
	return d.App + "/" + d.Plan
}

// IsBundle reports whether d stands for all of its consumer's dependencies.
func (d Dependency) IsBundle() bool { return d.App == catalog.BundleName }

// A Request says what to bind, and in which shape.
type Request struct {
	Dependency
	Parameters bindings.Parameters

	// The rest is for a bundle. With both lists nil, they are those of the
	// consumer's manifest.
	Required, Optional []string
	Timeout            time.Duration // how long to wait for what it requires
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// SecretName is the default name of r's Secret. It differs by consumer, route
// and format, so that two bindings do not overwrite each other.
func (r Request) SecretName() string {
	name := strings.ReplaceAll(r.String(), "/", "-")
	if r.IsBundle() {
		name = r.App
	}
	if r.Consumer != "" {
		name = r.Consumer + "-" + name
	}
	if r.Parameters.Format == bindings.FormatServiceBinding {
		name += "-" + string(r.Parameters.Format)
	}
	if route := strings.Trim(notInName.ReplaceAllString(strings.ToLower(r.Parameters.Route), "-"), "-"); route != "" {
		name += "-" + route
	}
	if len(r.Parameters.Keys) > 0 {
		name += "-keys"
	}
	return name + "-binding"
}

// A Binding is what the broker delivered.
type Binding struct {
	Credentials json.RawMessage `json:"credentials"`
	// Gone says why the broker can no longer issue credentials. If it is set, Credentials are
	// the last that it delivered. In a bundle, only the missing apps' entries are old.
	Gone string `json:"-"`

	missing  []string // the required apps that a bundle lacks
	instance instance
}

// Bind provisions and binds, as far as that is not done yet, and returns today's
// credentials. It logs what a bundle waits for; ctx ends that wait.
func (c *Client) Bind(ctx context.Context, log *slog.Logger, r Request) (_ Binding, err error) {
	defer func() { c.reportDenial(r, err) }()
	found, err := c.locate(r.Dependency)
	if err != nil {
		return Binding{}, err
	}
	if err := c.prepare(ctx, log, r, found); err != nil {
		return Binding{}, err
	}
	binding, err := c.bind(r, found)
	if found.state != provisioned && hasStatus(err, http.StatusBadRequest) {
		err = errors.Join(err, c.deprovision(found)) // it was made for this binding alone
	}
	if err == nil {
		err = c.checkLists(r, found)
	}
	if binding.Gone != "" {
		warnGone(log, r, binding)
	}
	return binding, err
}

func warnGone(log *slog.Logger, r Request, binding Binding) {
	log = log.With("dependency", r.String(), "reason", binding.Gone)
	if binding.missing != nil {
		log.Warn("the bundle lacks a required app; that app's entries stay as they were, and the rest are today's")
	} else {
		log.Warn("the broker has no credentials for this binding today; these are the last delivered")
	}
}

func (c *Client) bind(r Request, in instance) (Binding, error) {
	id := in.bindingID(r.Parameters)
	_, err := c.api().Bind(&osb.BindRequest{
		InstanceID: in.id, BindingID: id, ServiceID: in.ServiceID, PlanID: in.PlanID,
		Context: c.context(r.Dependency), Parameters: object(normalize(r.Parameters)),
	})
	if err != nil {
		return Binding{}, c.describe(err)
	}
	// The library keeps neither the reply's headers nor the order of its keys.
	binding := Binding{instance: in}
	header, err := c.get(in.id+"/service_bindings/"+id, &binding)
	if err == nil && len(binding.Credentials) == 0 {
		err = fmt.Errorf("%s bound %s but sent no credentials", c.config.URL, r)
	}
	binding.Gone, binding.missing = header.Get(wire.GoneHeader), missingIn(header)
	return binding, err
}

// Unbind removes d's instance with all its bindings, and reports whether there
// was one.
func (c *Client) Unbind(d Dependency) (bool, error) {
	found, err := c.locate(d)
	if errors.As(err, new(unlistedError)) && (d.Plan != "" || d.IsBundle()) {
		err = nil // every id that it could have was tried
	}
	if err != nil || found.state == absent {
		return false, err
	}
	err = c.deprovision(found)
	return err == nil, err
}

func (c *Client) context(d Dependency) map[string]any {
	return map[string]any{"platform": "depbroker", "namespace": c.config.Namespace, "instance_name": d.String()}
}

// object gives parameters in the library's form. Being strings and lists of
// strings, they cannot fail to convert.
func object[T bindings.Parameters | wire.InstanceParameters](parameters T) (fields map[string]any) {
	text, _ := json.Marshal(parameters)
	_ = json.Unmarshal(text, &fields)
	return fields
}
