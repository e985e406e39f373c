package admin

import (
	"net/http"
	"time"

	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/backup"
	"github.com/depbroker/depbroker/internal/web/respond"
)

// stallTimeout takes the place of the server's limit on a whole reply. A backup
// may take as long as it needs, but a client that has stopped reading must not
// keep a transaction open.
const stallTimeout = 60 * time.Second

func (a api) backup(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	out := &stream{ResponseWriter: w}
	err := a.platform().Store.Export(r.Context(), func(dump store.Dump) error {
		return backup.Write(out, dump, time.Now())
	})
	switch {
	case err == nil:
	case out.begun:
		// The 200 is already sent. An expired deadline breaks the connection, so the
		// client sees the failure; the error reply only reaches the log.
		out.allow(-time.Second)
		respond.Fail(http.StatusServiceUnavailable, "the backup was cut short: %v", err).ServeHTTP(w, r)
	default:
		unavailable(w, r, err)
	}
}

// A stream is a reply whose deadline moves on with each write.
type stream struct {
	http.ResponseWriter
	begun bool
}

func (s *stream) Write(data []byte) (int, error) {
	s.begun = true
	s.allow(stallTimeout)
	return s.ResponseWriter.Write(data)
}

func (s *stream) allow(d time.Duration) {
	_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(time.Now().Add(d)) // some writers have no deadline
}
