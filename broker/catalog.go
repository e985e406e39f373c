package broker

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/web/respond"
)

func listCatalog(r *request) (reply, error) {
	view := r.Rules.View(r.asked.Base, "")
	if err := lifecycle.Available(view); err != nil {
		return reply{}, err
	}
	listing := r.Rules.Encoder.Listing(view)
	status := http.StatusOK
	if hasETag(r.Header.Values("If-None-Match"), listing.ETag) {
		status = http.StatusNotModified
	}
	return reply{status, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		header := w.Header()
		header.Set("Etag", listing.ETag)
		header.Set("Vary", "Accept-Encoding")
		if status == http.StatusNotModified {
			w.WriteHeader(status)
			return
		}
		header.Set("Content-Type", "application/json")
		if !respond.AcceptsGzip(r.Header) {
			header.Set("Content-Length", strconv.Itoa(listing.Size))
			_, _ = listing.WriteTo(w) // the client has gone
			return
		}
		parts, size := listing.Gzipped()
		header.Set("Content-Encoding", "gzip")
		header.Set("Content-Length", strconv.Itoa(size))
		_, _ = osb.WriteParts(w, slices.Values(parts))
	})}, nil
}

// hasETag compares weakly, as If-None-Match asks.
func hasETag(headers []string, etag string) bool {
	for tag := range strings.SplitSeq(strings.Join(headers, ","), ",") {
		if tag = strings.TrimSpace(tag); tag == "*" || strings.TrimPrefix(tag, "W/") == strings.TrimPrefix(etag, "W/") {
			return true
		}
	}
	return false
}
