//go:build durability

package replicas

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/test/harness"
)

const (
	clients = 4
	pace    = 25 * time.Millisecond // between one client's requests
)

// A step is one request in the life of an instance.
type step struct {
	method, path, body string
	status             int
	repeated           int // the status if a first try took effect, but its reply was lost
}

func lifeOf(id string, plan harness.Plan) []step {
	instance, binding := harness.InstancePath(id), harness.BindingPath(id, id)
	body, _ := json.Marshal(harness.Request{Plan: plan, Context: map[string]string{"platform": "kubernetes"}})
	return []step{
		{http.MethodGet, "/v2/catalog", "", 200, 200},
		{http.MethodPut, instance, string(body), 201, 200},
		{http.MethodGet, instance, "", 200, 200},
		{http.MethodPatch, instance, string(body), 200, 200},
		{http.MethodPut, binding, string(body), 201, 200},
		{http.MethodGet, binding, "", 200, 200},
		{http.MethodDelete, binding + plan.Query(), "", 200, 410},
		{http.MethodDelete, instance + plan.Query(), "", 200, 410},
		{http.MethodGet, instance, "", 404, 404},
	}
}

// A load takes instances through their lives, each in a namespace never seen
// before, and sends each request to the next replica.
type load struct {
	requests, retries, namespaces atomic.Int64
	stop                          func()

	key  auth.Key
	urls []atomic.Value
	http *http.Client
}

func startLoad(t *testing.T, s *site, replicas ...*harness.Broker) *load {
	t.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: clients, MaxConnsPerHost: clients}
	l := &load{key: s.key, urls: make([]atomic.Value, len(replicas)), http: &http.Client{Transport: transport, Timeout: harness.Patience}}
	for i, b := range replicas {
		l.urls[i].Store(b.URL)
	}
	plan := s.client(replicas[0], "any").Plan("rbac/api")

	var stopping atomic.Bool
	var running sync.WaitGroup
	l.stop = func() {
		stopping.Store(true)
		running.Wait()
		transport.CloseIdleConnections()
	}
	t.Cleanup(l.stop)
	for range clients {
		running.Go(func() {
			for tick := time.Tick(pace); !stopping.Load(); {
				namespace := fmt.Sprint("team-", l.namespaces.Add(1))
				for _, step := range lifeOf(namespace, plan) {
					<-tick
					if err := l.take(namespace, step); err != nil {
						t.Errorf("%s: %s %s: %v", namespace, step.method, step.path, err)
						return
					}
				}
			}
		})
	}
	return l
}

// take tries another replica, once, if the first gives no reply. A wrong reply,
// even a 503, is a failure.
func (l *load) take(namespace string, s step) error {
	turn := int(l.requests.Add(1))
	status, body, err := l.send(turn, namespace, s)
	if err != nil && len(l.urls) > 1 {
		l.retries.Add(1)
		// The one before, which a restart in order comes back to last.
		if status, body, err = l.send(turn-1, namespace, s); status == s.repeated {
			return err
		}
	}
	if err == nil && status != s.status {
		return fmt.Errorf("status %d, want %d: %s", status, s.status, body)
	}
	return err
}

func (l *load) send(turn int, namespace string, s step) (status int, body []byte, err error) {
	url := fmt.Sprintf("%s/namespaces/%s%s", l.urls[turn%len(l.urls)].Load(), namespace, s.path)
	request, err := http.NewRequestWithContext(context.Background(), s.method, url, strings.NewReader(s.body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("X-Broker-Api-Version", "2.17")
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(namespace, l.key.Password(namespace, time.Now()))
	response, err := l.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

// await returns after n more requests, and ends the test if any has failed.
func (l *load) await(t *testing.T, n int64) {
	t.Helper()
	goal := l.requests.Load() + n
	harness.Eventually(t, "the load to go on", func() bool { return l.requests.Load() >= goal || t.Failed() })
	if t.Failed() {
		t.FailNow()
	}
}
