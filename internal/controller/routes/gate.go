package routes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/serving"
)

// probePause is how long one answer of the gate's counts for every app.
const probePause = 2 * time.Second

// A gateProbe finds out whether a gate is at a URL, before a route is opened behind it.
// Later it may go away, and no route needs closing: Traefik then refuses every call.
type gateProbe struct {
	at  time.Time
	err error
}

// check asks with no token, so a server that says yes to everything does not pass for a gate.
func (g *gateProbe) check(ctx context.Context, gate string) error {
	if time.Since(g.at) >= probePause {
		g.err = refusesStrangers(ctx, render.CheckURL(gate, "-", "-"))
		g.at = time.Now()
	}
	return g.err
}

// direct uses no proxy, as Traefik doesn't, and follows no redirect.
var direct = &http.Transport{DisableKeepAlives: true}

func refusesStrangers(ctx context.Context, url string) error {
	switch status, err := serving.StatusAt(ctx, direct, url, probePause/2); {
	case err != nil:
		return errors.New("does not answer") // the cause names a port of ours, which would change the status each time
	case status != http.StatusUnauthorized:
		return fmt.Errorf("answers %d to a call with no token, not 401", status)
	}
	return nil
}
