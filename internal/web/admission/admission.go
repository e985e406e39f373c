// Package admission is the validating webhook for our kinds. It runs the reader's
// own checks on one object, and knows nothing of any other. So it needs no
// credentials, and can't tell anyone of another namespace or of a hidden app.
package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/internal/web/respond"
)

const (
	// maxBodyBytes holds the old and the new version of the largest object that etcd takes.
	maxBodyBytes = 4 << 20
	// maxReviews bounds the memory of parsed objects, which anyone may send.
	maxReviews = 2
	// maxEchoBytes keeps a reply small, since it stays in memory until the client takes it.
	maxEchoBytes = 2 << 10
)

// A Webhook is the handler of POST /admission.
type Webhook struct {
	dependencies bool
	turns        chan struct{}
}

// New returns a Webhook for a broker that does or doesn't serve Dependencies.
func New(dependencies bool) *Webhook {
	return &Webhook{dependencies: dependencies, turns: make(chan struct{}, maxReviews)}
}

// ServeHTTP answers an AdmissionReview. On any other status than 200, the API
// server admits the object, which the broker then judges as it loads it.
func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Reading and writing don't count towards maxReviews, because a client can draw them out.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		respond.Fail(http.StatusBadRequest, "%v", errNoReview).ServeHTTP(w, r)
		return
	}
	response, err := h.review(r.Context(), body)
	if err != nil {
		respond.Fail(http.StatusBadRequest, "%v", err).ServeHTTP(w, r)
		return
	}
	kind := metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}
	respond.JSON(w, http.StatusOK, admissionv1.AdmissionReview{TypeMeta: kind, Response: response})
}

var errNoReview = fmt.Errorf("the body must be an AdmissionReview with a request, of at most %d MiB", maxBodyBytes>>20)

func (h *Webhook) review(ctx context.Context, body []byte) (*admissionv1.AdmissionResponse, error) {
	select {
	case h.turns <- struct{}{}:
		defer func() { <-h.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var review admissionv1.AdmissionReview
	if json.Unmarshal(body, &review) != nil || review.Request == nil || len(review.Request.UID) > maxEchoBytes {
		return nil, errNoReview
	}
	found, err := h.judge(review.Request)
	if err != nil {
		return nil, err
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: len(found.Errors) == 0, Warnings: lines(found.Warnings)}
	if !response.Allowed {
		response.Result = &metav1.Status{Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: strings.Join(lines(found.Errors), "\n")}
	}
	return response, nil
}
