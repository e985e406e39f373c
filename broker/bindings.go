package broker

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
)

// bind is never asynchronous: service-catalog takes a 202 for an error.
func bind(r *request) (reply, error) {
	body, err := r.decode()
	if err != nil {
		return reply{}, err
	}
	if r.asked.Predecessor = body.PredecessorBindingID; body.PredecessorBindingID == "" {
		err = requireIDs(body.ServiceID, body.PlanID, "body")
	} else {
		err = checkID("predecessor_binding_id", body.PredecessorBindingID)
	}
	if err != nil {
		return reply{}, err
	}
	switch result, err := r.call(r.Rules.Bind); {
	case err != nil:
		return reply{}, err
	case result.Change == lifecycle.Created:
		return reply{http.StatusCreated, r.encodeBinding(result)}, nil
	default:
		return reply{http.StatusOK, r.encodeBinding(result)}, nil
	}
}

func (r *request) encodeBinding(result lifecycle.Result) bindings.Binding {
	r.Apps = result.Apps()
	if result.Gone != nil {
		r.Gone = result.Gone
		r.Writer.Header().Set(osb.GoneHeader, result.Gone.Message)
	}
	// OSB 2.15 added endpoints. service-catalog's fork speaks 2.14, reads
	// their ports as numbers, and fails the binding for good.
	minor, err := strconv.Atoi(strings.TrimPrefix(r.Header.Get(versionHeader), "2."))
	if err == nil && minor < 15 && lifecycle.PlatformOf(r.asked, result.Instance) == osb.Kubernetes {
		result.Delivery.Endpoints = nil
	}
	return lifecycle.PublicBinding(result.Delivery)
}

func fetchBinding(r *request) (reply, error) {
	result, err := r.call(r.Rules.Binding)
	if err != nil {
		return reply{}, err
	}
	return reply{http.StatusOK, osb.BindingReply{Binding: r.encodeBinding(result), Parameters: lifecycle.PublicParameters(result.Binding.Parameters)}}, nil
}

func bindingOperation(r *request) (reply, error) {
	_, err := r.call(r.Rules.Binding)
	return succeeded, err
}

func unbind(r *request) (reply, error) { return r.delete(r.Rules.Unbind) }
