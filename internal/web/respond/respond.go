// Package respond writes the replies that all of the broker's HTTP routes share.
package respond

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/internal/osb"
)

// A Failure is an error that carries its status.
type Failure struct {
	Status int
	Body   osb.Error
	// Reason is for the log alone, where there is more than the caller may know.
	Reason string
	// Cause is a label in the metrics, where the status does not tell.
	Cause string
}

// Fail returns a Failure with a description for the caller.
func Fail(status int, format string, args ...any) *Failure {
	return &Failure{Status: status, Body: osb.Error{Description: fmt.Sprintf(format, args...)}}
}

func (f *Failure) Error() string { return f.Body.Description }

// Because returns a copy with a Reason.
func (f Failure) Because(reason string) *Failure {
	f.Reason = reason
	return &f
}

func (f *Failure) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	f.Begin(w)
	JSON(w, f.Status, f.Body)
}

// Begin sets the headers that go with f, for a caller that writes the reply itself.
func (f *Failure) Begin(w http.ResponseWriter) {
	if recorder, ok := w.(*Recorder); ok {
		recorder.Failure = f
	}
	switch f.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="depbroker"`)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	}
}

// JSON writes a whole reply.
func JSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	text, _ := json.Marshal(body) // our own types always encode
	_, _ = w.Write(text)          // the client has gone
}

// AcceptsGzip reports whether a request with this header takes a gzipped reply.
func AcceptsGzip(header http.Header) bool {
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Accept-Encoding"), ",")), ",") {
		coding, weight, _ := strings.Cut(item, ";")
		if strings.TrimSpace(coding) == "gzip" {
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return err != nil || q > 0
		}
	}
	return false
}

// Methods are the handlers of one path.
type Methods map[string]http.Handler

func (m Methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler, found := m[r.Method]; found {
		handler.ServeHTTP(w, r)
	} else {
		m.Refuse(w).ServeHTTP(w, r)
	}
}

// Refuse returns the Failure for a method that m lacks, and sets its header.
func (m Methods) Refuse(w http.ResponseWriter) *Failure {
	all := []string{http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodPost, http.MethodDelete}
	allowed := strings.Join(slices.DeleteFunc(all, func(method string) bool { return m[method] == nil }), ", ")
	w.Header().Set("Allow", allowed)
	return Fail(http.StatusMethodNotAllowed, "this path takes only %s", allowed)
}

// A Recorder notes, for the log, how a handler has answered.
type Recorder struct {
	http.ResponseWriter
	Status  int
	Failure *Failure
}

// WriteHeader implements http.ResponseWriter.
func (w *Recorder) WriteHeader(status int) {
	w.Status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (w *Recorder) Unwrap() http.ResponseWriter { return w.ResponseWriter }
