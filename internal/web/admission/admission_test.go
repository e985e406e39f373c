package admission

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/yaml"
)

func post(t *testing.T, h *Webhook, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/admission", strings.NewReader(body)))
	return w
}

// review gives "allowed" or "refused", and then all that the caller is told.
func review(t *testing.T, h *Webhook, kind, spec, oldSpec string) string {
	t.Helper()
	const object = "{apiVersion: depbroker.dev/v1, kind: %s, metadata: {name: rbac%s}, spec: {%s}}"
	namespace, old := ", namespace: shop", "null"
	if kind == "CatalogPolicy" {
		namespace = ""
	}
	if oldSpec != "" {
		old = fmt.Sprintf(object, kind, namespace+", finalizers: [example.com/x]", oldSpec)
	}
	body, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{request: {uid: u, kind: {group: depbroker.dev, kind: %s}%s, object: %s, oldObject: %s}}",
		kind, namespace, fmt.Sprintf(object, kind, namespace, spec), old))
	var answer admissionv1.AdmissionReview
	if err == nil {
		err = json.Unmarshal(post(t, h, string(body)).Body.Bytes(), &answer)
	}
	if err != nil || answer.Response == nil || answer.Response.UID != "u" {
		t.Fatalf("got %+v, %v", answer, err)
	}
	if r := answer.Response; !r.Allowed {
		return "refused: " + r.Result.Message
	}
	return strings.Join(append([]string{"allowed"}, answer.Response.Warnings...), ": ")
}

func TestObjectIsJudgedInTheReadersWords(t *testing.T) {
	for _, c := range []struct{ kind, spec, old, want string }{
		{"CatalogPolicy", "blacklist: [vault]", "", "allowed"},
		{"CatalogPolicy", "blaklist: [vault]", "", `refused: unknown field "blaklist"; did you mean "blacklist"?`},
		{"CatalogPolicy", "blaklist: [vault]", "blacklist: [vault]", "refused: unknown field"},
		{"CatalogPolicy", "blaklist: [vault]", "blaklist: [vault]", "allowed: unknown field"},
		{"CatalogPolicy", "grant: [vault]", "", "refused: spec.grant: needs spec.namespaces"},
		{"CatalogPolicy", "namespaceSelector: {matchLabels: {team: absent}}, grant: [vault]", "", "allowed"},
		{"CatalogPolicy", "namespaceSelector: {}, grant: [vault]", "", "refused: spec.namespaceSelector: is empty"},
		{"CatalogPolicy", "namespaceSelector: {team: a}, grant: [vault]", "", `refused: unknown field "team"; spec.namespaceSelector has matchLabels`},
		{"App", "dependencies: [absent], deployments: [{name: api, public: {port: 80}}]", "", "allowed"},
		{"App", "deployments: [{name: api, public: {tlsport: 80}}]", "", `refused: unknown field "tlsport"; did you mean "tlsPort"?`},
		{"App", "remote: {}, deployments: [{name: api, public: {port: 80}}]", "", "refused: spec.deployments[0].hostname: is required"},
		{"Dependency", "app: absent, plan: none, route: /none", "", "allowed"},
		{"Dependency", "restrat: true", "", `refused: unknown field "restrat"; did you mean "restart"?`},
		{"Dependency", "mountPath: relative", "", `refused: spec: parameter "mountPath"`},
		{"Dependency", "app: dependency-bundle", "", `refused: spec: parameter "consumer" is required`},
		{"Dependency", "app: dependency-bundle, consumer: cart", "", "allowed"},
	} {
		if got := review(t, New(true), c.kind, c.spec, c.old); !strings.HasPrefix(got, c.want) || c.want == "allowed" && got != c.want {
			t.Errorf("%s {%s}: got %q, want %q", c.kind, c.spec, got, c.want)
		}
	}
}

func TestDependencyIsWarnedWhileTheFeatureIsOff(t *testing.T) {
	if got := review(t, New(false), "Dependency", "", ""); !strings.HasPrefix(got, "allowed: ") || !strings.Contains(got, "dependencies.enabled") {
		t.Errorf("got %q", got)
	}
}

func TestWhatIsNoReviewIsRefusedInJSON(t *testing.T) {
	const app = `{"request": {"kind": {"group": "depbroker.dev", "kind": "App"}, "object": %s}}`
	for _, body := range []string{"", "{}", "[", fmt.Sprintf(app, "[]"), fmt.Sprintf(app, `{"kind": "App", "x": "`+strings.Repeat("x", maxBodyBytes)+`"}`)} {
		if got := post(t, New(true), body); got.Code != http.StatusBadRequest || !json.Valid(got.Body.Bytes()) {
			t.Errorf("%.100s: got %d %s", body, got.Code, got.Body)
		}
	}
}

// A stall is a client that stops sending, or stops reading, until the test ends.
type stall struct {
	*httptest.ResponseRecorder
	reached, end chan struct{}
}

func (s stall) Read([]byte) (int, error) { return s.Write(nil) }

func (s stall) Write([]byte) (int, error) {
	select {
	case s.reached <- struct{}{}:
		<-s.end
	case <-s.end:
	}
	return 0, io.ErrUnexpectedEOF
}

func TestSlowClientsHoldNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if all are left waiting
		h, end := New(true), make(chan struct{})
		defer close(end)
		for range maxReviews {
			s := func() stall { return stall{httptest.NewRecorder(), make(chan struct{}), end} }
			sender, reader := s(), s()
			go h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/admission", sender))
			go h.ServeHTTP(reader, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/admission", strings.NewReader(`{"request": {}}`)))
			<-sender.reached
			<-reader.reached
		}
		if got := review(t, h, "CatalogPolicy", "blaklist: [vault]", ""); !strings.HasPrefix(got, "refused") {
			t.Errorf("got %q", got)
		}
	})
}
