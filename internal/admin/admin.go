// Package admin serves the admin API, under /admin/v1. Package broker lets only
// the admin reach it.
package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/depbroker/depbroker/internal/insight"
)

// New returns the API's handler.
func New(func() insight.Platform, func(ctx context.Context, user string) (cutoff time.Time, err error)) http.Handler {
	return http.NotFoundHandler()
}
