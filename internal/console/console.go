// Package console serves the operator's read-only pages, under /console/.
// Package broker lets only the admin reach them.
package console

import (
	"net/http"

	"github.com/depbroker/depbroker/internal/insight"
)

// New returns the console's handler.
func New(func() insight.Platform) http.Handler {
	return http.NotFoundHandler()
}
