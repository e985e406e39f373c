// Package client binds and unbinds dependencies over OSB, for those who have
// no service-catalog. It keeps no state: ids derive from names, so every call
// can be made again.
package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	wire "github.com/depbroker/depbroker/internal/osb"
)

const timeout = 60 * time.Second

// Config says which broker to call, for which namespace, and as whom.
type Config struct {
	URL                string // the broker's own, as ParseURL returns it
	Namespace          string
	Username, Password string
}

// A Client calls one broker on behalf of one namespace.
type Client struct {
	config  Config
	baseURL string
	osb     osb.Client
	http    *http.Client
}

// New returns a client. It also points os.Stderr at the null device, for the
// reason given at silenceGlog: take hold of the real one first.
func New(config Config) (*Client, error) {
	if err := silenceGlog(); err != nil {
		return nil, err
	}
	c := &Client{
		config:  config,
		baseURL: BaseURL(config.URL, config.Username, config.Namespace),
		// Like the library's own, this transport uses no proxy.
		http: &http.Client{Timeout: timeout, Transport: &http.Transport{}},
	}
	var err error
	c.osb, err = osb.NewClient(&osb.ClientConfiguration{
		URL:            c.baseURL,
		APIVersion:     osb.LatestAPIVersion(),
		TimeoutSeconds: int(timeout.Seconds()),
		AuthConfig:     &osb.AuthConfig{BasicAuthConfig: &osb.BasicAuthConfig{Username: config.Username, Password: config.Password}},
	})
	return c, err
}

// A Dependency is one consumer's use of one endpoint.
type Dependency struct {
	Consumer string // optional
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

// A Binding is what the broker delivered.
type Binding struct {
	Credentials json.RawMessage `json:"credentials"`
	// Gone is set when the caller has no credentials today, so that these
	// are those last delivered.
	Gone bool `json:"-"`
}

// Bind provisions and binds d, as far as that is not done yet, and returns
// today's credentials.
func (c *Client) Bind(d Dependency) (Binding, error) {
	found, err := c.locate(d)
	if err != nil {
		return Binding{}, err
	}
	context := map[string]any{"platform": "depbroker", "namespace": c.config.Namespace, "instance_name": d.String()}
	if !found.exists {
		request := &osb.ProvisionRequest{
			InstanceID: found.id, ServiceID: found.ServiceID, PlanID: found.PlanID, Context: context,
			OrganizationGUID: c.config.Namespace, SpaceGUID: c.config.Namespace, // the library insists on both
		}
		if d.Consumer != "" {
			request.Parameters = map[string]any{"consumer": d.Consumer}
		}
		if _, err := c.osb.ProvisionInstance(request); err != nil {
			return Binding{}, c.describe(err)
		}
	}
	_, err = c.osb.Bind(&osb.BindRequest{
		InstanceID: found.id, BindingID: found.bindingID(), ServiceID: found.ServiceID, PlanID: found.PlanID, Context: context,
	})
	if err != nil {
		return Binding{}, c.describe(err)
	}
	// The library keeps neither the reply's headers nor the order of its keys.
	var binding Binding
	header, err := c.get(found.id+"/service_bindings/"+found.bindingID(), &binding)
	if err == nil && len(binding.Credentials) == 0 {
		err = fmt.Errorf("%s bound %s but sent no credentials", c.config.URL, d)
	}
	binding.Gone = header.Get(wire.GoneHeader) != ""
	return binding, err
}

// Unbind removes d's binding and instance, and reports whether there was one.
func (c *Client) Unbind(d Dependency) (bool, error) {
	found, err := c.locate(d)
	if errors.As(err, new(unlistedError)) && d.Plan != "" {
		return false, nil // every id that it could have was tried
	}
	if err != nil || !found.exists {
		return false, err
	}
	_, err = c.osb.Unbind(&osb.UnbindRequest{
		InstanceID: found.id, BindingID: found.bindingID(), ServiceID: found.ServiceID, PlanID: found.PlanID,
	})
	if err == nil {
		_, err = c.osb.DeprovisionInstance(&osb.DeprovisionRequest{InstanceID: found.id, ServiceID: found.ServiceID, PlanID: found.PlanID})
	}
	if err != nil {
		return false, c.describe(err)
	}
	return true, nil
}

// describe puts a failed call in words for a person. The library's own text is
// a dump of its fields.
func (c *Client) describe(err error) error {
	reply, ok := osb.IsHTTPError(err)
	if !ok {
		return fmt.Errorf("no answer from the broker at %s (see --url): %w", c.config.URL, err)
	}
	status := fmt.Sprintf("%d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	description := cmp.Or(reply.Description, reply.ErrorMessage)
	switch {
	case description == nil:
		return fmt.Errorf("%s answered %s, and not as a broker does; check --url", c.baseURL, status)
	case reply.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s (%s, as user %s); check --password, or that --data-dir is this broker's", *description, status, c.config.Username)
	default:
		return fmt.Errorf("%s (%s)", *description, status)
	}
}
