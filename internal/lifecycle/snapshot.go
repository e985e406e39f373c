package lifecycle

import (
	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/peers"
)

// A Snapshot is what the broker answers from at one moment. It never changes: a
// reload makes a new one.
type Snapshot struct {
	Catalog  *catalog.Catalog
	Policies filters.Policies
	Peers    peers.Set
	CA       bindings.CA
}

// View returns what a caller on a base URL sees. On / (base ""), namespace is
// the one that the platform named, if any.
func (s *Snapshot) View(base, namespace string) filters.View {
	if base == "" {
		return s.Policies.SharedView(s.Catalog, namespace)
	}
	return s.Policies.View(s.Catalog, base)
}
