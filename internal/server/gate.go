package server

import (
	"context"
	"net/http"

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
	// Neither a check nor its answer has a body, so one deadline does. Each further one costs every check 1%.
	server := &http.Server{Handler: g, ReadTimeout: readHeaderTimeout}
	group.Go(func() error { return serve(ctx, withBudget(listener, budgetBytes, c.Log), server, c.Log) })
	return group.Wait()
}
