// Package bindings says what a consumer gets for a dependency. It does no I/O.
//
// Credentials are always flat, because each key becomes a file in the Secret
// that the consumer mounts.
package bindings

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/depbroker/depbroker/catalog"
)

// A Binding is what a bind request returns.
type Binding struct {
	Credentials json.RawMessage `json:"credentials"`
	// Endpoints lets a platform open its network to the dependency.
	Endpoints []Address `json:"endpoints,omitempty"`
}

// An Address is OSB's endpoint object.
type Address struct {
	Host  string   `json:"host"`
	Ports []string `json:"ports"`
}

// New returns the binding to one endpoint. Its errors are for the consumer.
func New(e catalog.Endpoint, p Parameters, ca CA) (_ Binding, err error) {
	if p.Route != "" {
		if e, err = e.Route(p.Route); err != nil {
			return Binding{}, &ParameterError{"route", err.Error()}
		}
	}
	if len(p.Keys) > 0 {
		return WithKeys(map[Reference]catalog.Endpoint{{}: e}, p, ca, nil)
	}
	var pem string
	if needsCA(e) && (p.MountPath != "" || p.Format == FormatServiceBinding) {
		if pem = ca.PEM; pem == "" {
			return Binding{}, errNoCA
		}
	}
	address := newAddress(e.Host, e.Port)
	if p.Format == FormatServiceBinding {
		return newBinding(newServiceBinding(e, pem), address)
	}
	return newBinding(struct {
		V2
		CA string `json:"ca.crt,omitempty"`
	}{NewV2(e, ca.mounted(p)), pem}, address)
}

func newBinding(credentials any, addresses ...Address) (Binding, error) {
	text, err := json.Marshal(credentials)
	return Binding{Credentials: text, Endpoints: addresses}, err
}

func newAddress(host string, ports ...int) Address {
	a := Address{Host: host}
	for _, port := range ports {
		if port != 0 {
			a.Ports = append(a.Ports, strconv.Itoa(port))
		}
	}
	return a
}

// Files turns credentials into a Secret's keys the way service-catalog does:
// a string stays as it is, and any other value becomes its JSON.
func Files(credentials json.RawMessage) (map[string]string, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(credentials, &values); err != nil {
		return nil, fmt.Errorf("reading credentials: %w", err)
	}
	files := make(map[string]string, len(values))
	for key, value := range values {
		text := string(value)
		if value[0] == '"' {
			if err := json.Unmarshal(value, &text); err != nil {
				return nil, fmt.Errorf("reading credential %q: %w", key, err)
			}
		}
		files[key] = text
	}
	return files, nil
}
