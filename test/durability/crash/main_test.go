//go:build durability && unix

// Package crash checks that the built broker keeps what it has acknowledged, and
// acts as one sequential store, while processes are killed and disks fail.
// With -short it runs a few rounds of each test.
package crash

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func rounds(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

const manifest = `apiVersion: depbroker.dev/v1
kind: App
metadata: {name: rbac, namespace: platform}
spec:
  deployments:
    - {name: blue, public: {port: 8000}}
    - {name: green, public: {port: 8000}}
`

const namespace = "shop"

var plans = []string{"blue", "green"}

func uriOf(plan string) string { return "http://rbac-" + plan + ".platform.svc:8000" }

// A site is one store and one key, and what it takes to call any broker on them.
type site struct {
	*harness.Workspace
	flags []string
	login harness.Login
	plans map[string]harness.Plan
	http  *http.Client
}

// newSite makes the store, which is bbolt if there is no database, and returns
// its first broker.
func newSite(t *testing.T, w *harness.Workspace, database string) (*site, *harness.Broker) {
	t.Helper()
	s := &site{
		Workspace: w,
		flags:     []string{"--manifests", "apps.yaml"},
		plans:     map[string]harness.Plan{},
		http:      &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}, Timeout: harness.Patience},
	}
	t.Cleanup(s.http.CloseIdleConnections)
	if database != "" {
		s.flags = append(s.flags, "--database-url", database, "--key-file", filepath.Join(harness.DataDir, "key"))
	}
	w.Write("apps.yaml", manifest)
	b := s.serve()
	c := b.Client(namespace)
	s.login = c.Login
	for _, plan := range plans {
		s.plans[plan] = c.Plan("rbac/" + plan)
	}
	return s, b
}

func (s *site) serve() *harness.Broker { return s.Serve(s.flags...) }

func kill(t *testing.T, b *harness.Broker) {
	t.Helper()
	if status := b.Signal(os.Kill); status != -1 {
		t.Fatalf("the broker exited by itself, with status %d", status)
	}
}

// errUnavailable is a 503. Like a broken connection, it leaves open whether the
// operation happened.
var errUnavailable = errors.New("503")

// send makes one attempt. The harness's own client would end the test on a
// broken connection.
func (s *site) send(url string, o operation) (answer, error) {
	method, path, body := s.encode(o)
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // strings alone cannot fail
	}
	request, err := http.NewRequest(method, url+"/namespaces/"+namespace+path, bytes.NewReader(text))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("X-Broker-API-Version", "2.17")
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(s.login.Username, s.login.Password)
	response, err := s.http.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); err != nil {
		return answer{}, err
	}
	if response.StatusCode == http.StatusServiceUnavailable {
		return answer{}, fmt.Errorf("%w: %s", errUnavailable, text)
	}
	return s.decode(response.StatusCode, text), nil
}

func (s *site) encode(o operation) (method, path string, body *harness.Request) {
	plan := s.plans[o.Plan]
	instance, binding := harness.InstancePath(o.Instance), harness.BindingPath(o.Instance, fmt.Sprint("b", o.Binding))
	with := func(name, value string) *harness.Request {
		return &harness.Request{Plan: plan, Context: map[string]string{"platform": "kubernetes"}, Parameters: map[string]string{name: value}}
	}
	switch o.Verb {
	case provision:
		return http.MethodPut, instance, with("consumer", o.Value)
	case update:
		return http.MethodPatch, instance, with("consumer", o.Value)
	case deprovision:
		return http.MethodDelete, instance + plan.Query(), nil
	case bind:
		return http.MethodPut, binding, with("mountPath", "/"+o.Value)
	case unbind:
		return http.MethodDelete, binding + plan.Query(), nil
	case fetchBinding:
		return http.MethodGet, binding, nil
	default:
		return http.MethodGet, instance, nil
	}
}

// decode keeps whatever it cannot make sense of, so that the model rejects it.
func (s *site) decode(status int, text []byte) answer {
	var reply struct {
		PlanID      string `json:"plan_id"`
		Parameters  struct{ Consumer, MountPath string }
		Credentials struct{ URI string }
	}
	if json.Unmarshal(text, &reply) != nil {
		return answer{Status: status, Plan: "not JSON: " + string(text)}
	}
	a := answer{Status: status, Plan: reply.PlanID, Consumer: reply.Parameters.Consumer, MountPath: reply.Parameters.MountPath, URI: reply.Credentials.URI}
	if i := slices.IndexFunc(plans, func(plan string) bool { return s.plans[plan].PlanID == reply.PlanID }); i >= 0 {
		a.Plan = plans[i]
	}
	return a
}
