package web

import (
	"errors"
	"net/http"

	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/web/respond"
)

// BadRequest is for all that asking again cannot mend: service-catalog retries
// a provision after every status but 400.
func BadRequest(format string, args ...any) *respond.Failure {
	return respond.Fail(http.StatusBadRequest, format, args...)
}

// ErrNotReady answers a request that needs a catalog until there is one.
var ErrNotReady = respond.Fail(http.StatusServiceUnavailable, "the broker has not read its manifests yet; try again shortly")

var (
	errNoRoute   = respond.Fail(http.StatusNotFound, "no such path; the OSB API is under /v2 and /namespaces/{namespace}/v2")
	errStoreLost = respond.Fail(http.StatusServiceUnavailable, "the broker's store is deleted or damaged; its log has the cause")
	errInternal  = respond.Fail(http.StatusInternalServerError, "the broker met a fault of its own; its log has the cause")
)

// refusals give each of the lifecycle's errors its status, its code in OSB, and
// its cause in the metrics where the status does not tell.
var refusals = map[lifecycle.Kind]struct {
	status      int
	code, cause string
}{
	lifecycle.Invalid:             {http.StatusBadRequest, "", ""},
	lifecycle.NotInCatalog:        {http.StatusBadRequest, "", "not_in_catalog"},
	lifecycle.MissingDependencies: {http.StatusBadRequest, osb.MissingDependencies, "not_in_catalog"},
	lifecycle.NotImported:         {http.StatusBadRequest, "", "not_in_catalog"},
	lifecycle.OverLimit:           {http.StatusBadRequest, "", "limit"},
	lifecycle.NotFound:            {http.StatusNotFound, "", ""},
	lifecycle.Conflict:            {http.StatusConflict, "", ""},
	lifecycle.AsyncRequired:       {http.StatusUnprocessableEntity, "AsyncRequired", "not_in_catalog"},
	lifecycle.InProgress:          {http.StatusUnprocessableEntity, "ConcurrencyError", "not_in_catalog"},
	lifecycle.MaintenanceConflict: {http.StatusUnprocessableEntity, "MaintenanceInfoConflict", ""},
	lifecycle.Unavailable:         {http.StatusServiceUnavailable, "", ""},
}

func failureOf(err error) *respond.Failure {
	if f, ok := errors.AsType[*respond.Failure](err); ok {
		return f
	}
	if e, ok := errors.AsType[*lifecycle.Error](err); ok {
		as := refusals[e.Kind]
		if e.Unanswered {
			as = refusals[lifecycle.Unavailable]
		}
		return &respond.Failure{Status: as.status, Body: osb.Error{Code: as.code, Description: e.Message}, Reason: e.Reason, Cause: as.cause}
	}
	return errInternal.Because(err.Error())
}

// refusalCauses are the values of the label of depbroker_refusals_total. Anyone
// can read it, so it too must not tell a hidden plan from an unknown one.
var refusalCauses = []string{"credentials", "forbidden", "not_in_catalog", "limit", "conflict", "invalid"}

func causeOf(f *respond.Failure) string {
	switch {
	case f.Cause != "":
		return f.Cause
	case f.Status == http.StatusUnauthorized:
		return "credentials"
	case f.Status == http.StatusForbidden:
		return "forbidden"
	case f.Status == http.StatusConflict:
		return "conflict"
	default:
		return "invalid"
	}
}
