package broker

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/snapshot"
	"github.com/depbroker/depbroker/internal/store"
)

// A failure is an error that carries its status.
type failure struct {
	status int
	body   osb.Error
	reason string // for the log alone, where there is more than the caller may know
	kind   string // one of refusalCauses, where the status does not tell
}

func (f *failure) Error() string { return f.body.Description }

func fail(status int, format string, args ...any) *failure {
	return &failure{status: status, body: osb.Error{Description: fmt.Sprintf(format, args...)}}
}

// badRequest is for all that asking again cannot mend: service-catalog retries
// a provision after every status but 400.
func badRequest(format string, args ...any) *failure {
	return fail(http.StatusBadRequest, format, args...)
}

func (f failure) with(status int) *failure {
	f.status = status
	return &f
}

func (f failure) because(reason string) *failure {
	f.reason = reason
	return &f
}

var (
	errNoRoute    = fail(http.StatusNotFound, "no such path; the OSB API is under /v2 and /namespaces/{namespace}/v2")
	errNoInstance = badRequest("there is no instance with this id under this URL; provision it first")
	errNotReady   = fail(http.StatusServiceUnavailable, "the broker has not read its manifests yet; try again shortly")
	errNoStore    = fail(http.StatusServiceUnavailable, "the broker's store is unavailable; try again shortly")
)

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if refusal, ok := errors.AsType[*snapshot.Refusal](err); ok {
		f := badRequest("%s", refusal.Description).because(refusal.Reason)
		if refusal.Reason != "" {
			f.kind = "not_in_catalog"
		}
		if refusal.Waiting {
			f.body.Code = osb.MissingDependencies
		}
		if refusal.Unavailable {
			f.status = http.StatusServiceUnavailable
		}
		return f
	}
	if full, ok := errors.AsType[*store.LimitError](err); ok {
		f := badRequest("%v", full)
		f.kind = "limit"
		return f
	}
	return errNoStore.because(err.Error())
}

// refusalCauses are the values of the label of depbroker_refusals_total. Anyone
// can read it, so it too must not tell a hidden plan from an unknown one.
var refusalCauses = []string{"credentials", "forbidden", "not_in_catalog", "limit", "conflict", "invalid"}

func (f *failure) cause() string {
	switch {
	case f.kind != "":
		return f.kind
	case f.status == http.StatusUnauthorized:
		return "credentials"
	case f.status == http.StatusForbidden:
		return "forbidden"
	case f.status == http.StatusConflict:
		return "conflict"
	default:
		return "invalid"
	}
}

func (f *failure) write(w http.ResponseWriter) {
	switch f.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="depbroker"`)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	}
	writeJSON(w, f.status, f.body)
}
