//go:build e2e

package dependencies

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/depbroker/depbroker/test/cluster"
)

// An exporter stands in for another cluster's broker.
type exporter struct {
	*httptest.Server
	reported map[string]bool // the namespaces in the last report, for its check to keep

	mu      sync.Mutex
	state   exporterState
	changed chan struct{}
}

type exporterState int

const (
	offering exporterState = iota
	failing                // it offers the app, and says that it has no ready pod
	withdrawn
	away
)

func startExporter(t *testing.T, check func(report string)) *exporter {
	e := &exporter{changed: make(chan struct{}), reported: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /peers/us/v1/exports", e.exports)
	mux.HandleFunc("PUT /peers/us/v1/dependents", func(_ http.ResponseWriter, r *http.Request) {
		if report, err := io.ReadAll(r.Body); err == nil {
			check(string(report))
		}
	})
	e.Server = httptest.NewServer(mux)
	t.Cleanup(e.Close)
	return e
}

func (e *exporter) set(state exporterState) {
	e.mu.Lock()
	defer e.mu.Unlock()
	close(e.changed)
	e.state, e.changed = state, make(chan struct{})
}

// exports holds a request for the list that the caller has, as a broker does.
func (e *exporter) exports(w http.ResponseWriter, r *http.Request) {
	seconds, _ := strconv.Atoi(r.URL.Query().Get("wait"))
	for limit := time.After(time.Duration(seconds) * time.Second); ; {
		e.mu.Lock()
		state, changed := e.state, e.changed
		e.mu.Unlock()
		items, health := "", ""
		if state == failing {
			health = `, "health": {"rbac": {"serving": "False", "reason": "NoEndpoints", "enforced": true, "narrow": true}}`
		}
		if state == offering || state == failing {
			items = fmt.Sprintf(`{"apiVersion": "depbroker.dev/v1", "kind": "App", "metadata": {"name": "rbac"},
				"spec": {"routing": {"hostname": %q}, "deployments": [{"name": "api", "hostname": %[1]q, "public": {"tlsPort": 443}}]}}`, remoteHost)
		}
		list := `{"apiVersion": "depbroker.dev/v1", "kind": "AppList", "items": [` + items + "]" + health + "}"
		switch {
		case state == away:
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		case r.Header.Get("If-None-Match") != fmt.Sprintf(`"%.16x"`, sha256.Sum256([]byte(list))):
			_, _ = io.WriteString(w, list)
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		case <-limit:
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
}

// delayWrites adds a webhook that holds up each update of a consumer's Secret while slow is set.
func (p *platform) delayWrites(slow *atomic.Bool) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		if slow.Load() {
			time.Sleep(2 * time.Second) // this is the fault
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review) // the API server has given up
	}))
	p.t.Cleanup(webhook.Close)
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}))
	p.must(cluster.ApplyYAML(p.t.Context(), p.api, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: slow}
webhooks:
  - name: slow.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %q, caBundle: %s}
    objectSelector: {matchLabels: {depbroker.dev/managed: "true"}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}]`, webhook.URL, ca)))
}
