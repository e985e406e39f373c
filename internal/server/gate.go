package server

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/web/gate"
)

// RunGate serves the gate until ctx ends, and then finishes the requests under way.
func RunGate(ctx context.Context, address string, c *cluster.Cluster) error {
	g, err := gate.New(c)
	if err != nil {
		return err
	}
	listener, err := listen(address)
	if err != nil {
		return err
	}
	defer listener.Close()
	c.Log.InfoContext(ctx, "listening", "url", "http://"+localAddress(listener.Addr()), "address", listener.Addr().String())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return always(g.Run)(ctx) })
	group.Go(func() error { return serve(ctx, withBudget(listener, budgetBytes, c.Log), g, c.Log) })
	return group.Wait()
}
