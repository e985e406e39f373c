package bindings

import (
	"cmp"

	"github.com/depbroker/depbroker/catalog"
)

// DefaultCAPath is where Clowder mounts the cluster's CA in a pod.
const DefaultCAPath = "/cdapp/certs/service-ca.crt"

// CA is the authority behind the certificates of apps in this cluster.
type CA struct {
	Path string // where consumers find it; default DefaultCAPath
}

// V2 is all that a consumer needs to call a dependency, wherever that runs.
type V2 struct {
	URI string `json:"uri"`
	// CACertificate is the path of the CA to trust. Empty means system trust.
	CACertificate string `json:"ca_certificate,omitempty"`
	// Authenticated says that the consumer must send a token.
	Authenticated bool `json:"authenticated"`
}

// NewV2 describes an endpoint.
func NewV2(e catalog.Endpoint, ca CA) V2 {
	return V2{URI: e.URI(), CACertificate: ca.pathFor(e), Authenticated: e.Authenticated}
}

func (ca CA) pathFor(e catalog.Endpoint) string {
	if !e.TLS || !e.InCluster() {
		return ""
	}
	return cmp.Or(ca.Path, DefaultCAPath)
}
