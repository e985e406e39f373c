// Package broker serves the Open Service Broker API (2.17) as an http.Handler:
// the shared catalog at /, and each namespace's at /namespaces/{namespace}.
package broker

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/web"
)

// Config is what a broker is opened with.
type Config struct {
	// Catalog is what there is to offer. With nil, the broker is not ready, and
	// answers 503, until the first Update.
	Catalog  *catalog.Catalog
	Policies filters.Policies
	// CA is the authority behind the certificates of apps in this cluster.
	CA bindings.CA

	// DataDir holds the store and the key. It is made if it is missing.
	DataDir string
	// DatabaseURL keeps the store in PostgreSQL instead, where any number of
	// brokers can share it. They must share KeyFile too.
	DatabaseURL string
	// KeyFile is another place for the key that passwords derive from.
	KeyFile string

	// Logger gets a line for each request; default slog.Default().
	Logger *slog.Logger
}

// A Broker answers OSB requests, /healthz, /readyz and /metrics, and for the
// admin /admin/v1 and /console/.
type Broker struct {
	core *core.Broker
	site *web.Site
	ca   bindings.CA
}

// Open opens the store and the key, and makes them on first use.
func Open(ctx context.Context, config Config) (*Broker, error) {
	opened, err := core.Open(ctx, core.Config{DataDir: config.DataDir, DatabaseURL: config.DatabaseURL, KeyFile: config.KeyFile, Log: config.Logger})
	if err != nil {
		return nil, err
	}
	b := &Broker{core: opened, site: Mount(web.New(opened, web.Options{})), ca: config.CA}
	if config.Catalog != nil {
		if err := b.Update(config.Catalog, config.Policies); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// ServeHTTP implements http.Handler.
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) { b.site.ServeHTTP(w, r) }

// Update puts a new catalog and its policies in service. A request that has
// begun ends on the old ones, so none sees half of a change.
func (b *Broker) Update(c *catalog.Catalog, policies filters.Policies) error {
	return b.core.Publish(context.Background(), lifecycle.Snapshot{Catalog: c, Policies: policies, CA: b.ca})
}

// Password issues a password for a user: a namespace's name, "_cluster" for the
// shared catalog, or "_admin".
func (b *Broker) Password(user string) string { return b.core.Password(user) }

// Close closes the store. Stop the HTTP server first.
func (b *Broker) Close() error { return b.core.Close() }
