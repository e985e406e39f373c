package bindings

import (
	"strconv"

	"github.com/depbroker/depbroker/catalog"
)

// serviceBinding has the entries of servicebinding.io, which are all text and
// allow no underscore in a name.
type serviceBinding struct {
	Type          string `json:"type"`
	Provider      string `json:"provider"`
	URI           string `json:"uri"`
	Host          string `json:"host"`
	Port          string `json:"port"`
	Authenticated string `json:"authenticated"`
	Certificates  string `json:"certificates,omitempty"`
}

func newServiceBinding(e catalog.Endpoint, pem string) serviceBinding {
	kind := catalog.HTTP
	if !e.Ports.OnHTTP() {
		kind = e.Scheme()
	}
	return serviceBinding{
		Type: kind, Provider: "depbroker",
		URI: e.URI(), Host: e.Host, Port: strconv.Itoa(e.Port),
		Authenticated: strconv.FormatBool(e.Authenticated), Certificates: pem,
	}
}
