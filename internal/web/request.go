package web

import (
	"net/http"
	"net/url"
	"time"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/web/respond"
)

// A Request is an HTTP request, and all that has been learnt about it.
type Request struct {
	*http.Request
	Writer http.ResponseWriter
	User   string           // once authenticated
	Rules  *lifecycle.Rules // nil until there is a catalog

	// A Handler sets these for the log.
	Ref      store.Ref
	Instance *store.Instance  // what the request is about
	Apps     []string         // whose addresses the reply has
	Change   string           // what it did to the store, if anything
	Gone     *lifecycle.Error // why a binding has only the credentials last delivered

	byAccount   bool             // an operator has signed in with a token
	issued      string           // the user whose password it was given
	revoked     string           // the user whose passwords it ended
	sentFailure *respond.Failure // the refusal of a handler that answers for itself
	counted     bool             // among the unfinished
}

// A Reply is a status and a body: an http.Handler, or a value to send as JSON.
type Reply struct {
	Status int
	Body   any
}

// A Handler answers one route's requests.
type Handler func(*Request) (Reply, error)

// OSB's headers that any request may have.
const (
	requestIdentityHeader     = "X-Broker-Api-Request-Identity"
	OriginatingIdentityHeader = "X-Broker-Api-Originating-Identity"
)

const maxHeaderBytes = 64 << 10

// route does what every route needs: it sends the reply or the error, and
// logs and counts the request.
func (s *Site) route(name string, handle Handler) http.Handler {
	observe := s.metrics.observer(name)
	return http.HandlerFunc(func(w http.ResponseWriter, httpRequest *http.Request) {
		start := time.Now()
		r := &Request{Request: httpRequest, Writer: w, Rules: s.broker.Rules()}
		defer s.unfinished.remove(r)
		if identity := r.Header.Get(requestIdentityHeader); identity != "" {
			w.Header().Set(requestIdentityHeader, identity)
		}
		var answer Reply
		err := checkHeaderSize(httpRequest)
		if err == nil {
			answer, err = handle(r)
		}
		failed := r.sentFailure
		if err != nil {
			failed = failureOf(err)
			answer = Reply{failed.Status, failed}
		}
		// Logged first, so that nothing is acknowledged that the log lacks.
		s.logRequest(r, name, answer.Status, failed, time.Since(start))
		if sender, streams := answer.Body.(http.Handler); streams {
			sender.ServeHTTP(w, httpRequest)
		} else {
			respond.JSON(w, answer.Status, answer.Body)
		}
		observe(answer.Status, time.Since(start))
		if failed != nil && isRefusal(failed.Status) {
			s.metrics.refusals.WithLabelValues(causeOf(failed)).Inc()
		}
	})
}

// Segment returns what a name in the route's path stands for.
func (r *Request) Segment(name string) string {
	segment := r.PathValue(name)
	text, err := url.PathUnescape(segment)
	if err != nil {
		return segment // not percent-encoded after all
	}
	return text
}

// checkHeaderSize names the limit, which net/http's own refusal would not.
func checkHeaderSize(r *http.Request) error {
	size := len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	if size > maxHeaderBytes {
		return respond.Fail(http.StatusRequestHeaderFieldsTooLarge, "the request's URL and headers are over the limit of %d KiB", maxHeaderBytes>>10)
	}
	return nil
}
