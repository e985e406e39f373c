package harness

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"
)

// A Login is what `depbroker credentials` prints.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// A Client sends requests to one base URL. Change a field to send a wrong one.
type Client struct {
	Login
	URL    string
	Header http.Header

	transport http.RoundTripper
	tb        testing.TB
}

// Do sends a request. A string body goes as it is, and any other as JSON.
func (c *Client) Do(method, path string, body any) Reply {
	c.tb.Helper()
	request, err := http.NewRequestWithContext(c.tb.Context(), method, c.URL+path, bytes.NewReader(c.encode(body)))
	if err != nil {
		c.tb.Fatal(err)
	}
	request.Header = c.Header.Clone()
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Username != "" {
		request.SetBasicAuth(c.Username, c.Password)
	}
	client := http.Client{
		Transport: c.transport,
		Timeout:   Patience,
		// A platform follows no redirect, so neither do we.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		c.tb.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		c.tb.Fatal(err)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: text, request: method + " " + request.URL.RequestURI(), tb: c.tb}
}

func (c *Client) encode(body any) []byte {
	c.tb.Helper()
	switch body := body.(type) {
	case nil:
		return nil
	case string:
		return []byte(body)
	}
	text, err := json.Marshal(body)
	if err != nil {
		c.tb.Fatal(err)
	}
	return text
}

// A Reply is a response, read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte

	request string
	tb      testing.TB
}

// Want ends the test unless r has the status.
func (r Reply) Want(status int) Reply {
	r.tb.Helper()
	if r.Status != status {
		r.tb.Fatalf("%s: status %d, want %d: %s", r.request, r.Status, status, r.Body)
	}
	return r
}

// Decode reads the body, which must be JSON, into v.
func (r Reply) Decode(v any) {
	r.tb.Helper()
	if err := json.Unmarshal(r.Body, v); err != nil {
		r.tb.Fatalf("%s: %v: %q", r.request, err, r.Body)
	}
}

// Credentials are a binding's. They are a map so that a key too many, or a
// value of the wrong type, shows in a diff.
type Credentials = map[string]any

// Credentials returns those of a bind or a fetch.
func (r Reply) Credentials() Credentials {
	r.tb.Helper()
	var binding struct{ Credentials Credentials }
	r.Decode(&binding)
	return binding.Credentials
}

// Description returns the text of an error.
func (r Reply) Description() string {
	r.tb.Helper()
	var failure struct{ Description string }
	r.Decode(&failure)
	return failure.Description
}
