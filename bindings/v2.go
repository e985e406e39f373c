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
	PEM  string // its certificates, for the bindings that carry them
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
	v2 := V2{URI: e.URI(), Authenticated: e.Authenticated}
	if needsCA(e) {
		v2.CACertificate = ca.path()
	}
	return v2
}

func needsCA(e catalog.Endpoint) bool { return e.TLS && e.InCluster() }

func (ca CA) path() string { return cmp.Or(ca.Path, DefaultCAPath) }
