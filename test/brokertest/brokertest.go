// Package brokertest opens a broker in the test's own process, with every route and no inputs.
package brokertest

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"testing"

	"github.com/depbroker/depbroker/broker"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/web"
)

// A Broker is an http.Handler whose snapshots the test publishes.
type Broker struct {
	*core.Broker
	http.Handler
}

// Open makes a new data folder and discards the log, unless config says otherwise.
// The broker is closed when the test ends.
func Open(tb testing.TB, config core.Config, options web.Options) *Broker {
	tb.Helper()
	config.DataDir, config.Log = cmp.Or(config.DataDir, tb.TempDir()), cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	b, err := core.Open(tb.Context(), config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := b.Close(); err != nil {
			tb.Error(err)
		}
	})
	return &Broker{b, broker.Mount(web.New(b, options))}
}

// Update changes the catalog and the policies in service.
func (b *Broker) Update(c *catalog.Catalog, policies filters.Policies) error {
	next := *b.Current.Load().Snapshot
	next.Catalog, next.Policies = c, policies
	return b.Publish(context.Background(), next)
}

// SetCA changes the CA in service.
func (b *Broker) SetCA(pem []byte) error {
	next := *b.Current.Load().Snapshot
	next.CA.PEM = string(pem)
	return b.Publish(context.Background(), next)
}
