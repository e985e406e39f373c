package lifecycle

import (
	"crypto/tls"
	"time"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/internal/source"
)

// A Snapshot is all that a broker has in service at one moment. It never changes: a
// change to any input makes a new one.
type Snapshot struct {
	Catalog  *catalog.Catalog // nil until the inputs have been read
	Policies filters.Policies
	Peers    peers.Set
	CA       bindings.CA

	// Targets has the remote half of each move, by the app's name.
	Targets map[string]serving.Target

	// Outcomes say what became of each manifest in the cluster, by UID.
	Outcomes map[string]source.Outcome
	Services manifest.Services // those in files
	// Problems are the errors in the inputs, and Withheld says what each keeps out of service.
	Problems, Withheld, Warnings catalog.Problems

	CABundle    *certs.Bundle    // what CA was read from, if anything
	Certificate *tls.Certificate // the one that new connections get

	// These follow from the catalog, the policies and the Peers, and are set when it is published.
	Encoder  *osb.Encoder
	Revision string
	Loaded   time.Time

	suggestOnly []string // if not nil, the only apps that a refusal may suggest
}

// View returns what a caller on a base URL sees. On / (base ""), namespace is
// the one that the platform named, if any.
func (s *Snapshot) View(base, namespace string) filters.View {
	if base == "" {
		return s.Policies.SharedView(s.Catalog, namespace)
	}
	return s.Policies.View(s.Catalog, base)
}
