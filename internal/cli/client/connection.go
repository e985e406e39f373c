package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	osb "github.com/pmorie/go-open-service-broker-client/v2"
)

const (
	requestTimeout = 60 * time.Second
	maxReplyBytes  = 16 << 20
)

// Config says which broker to call, for which namespace, and as whom.
type Config struct {
	URL                string // the broker's own, as ParseURL returns it
	Namespace          string
	Username, Password string
	TokenFile          string // signs in instead of a password; read for each request
	CAFile             string // the only CAs to trust; "" for the system's. Follow rereads it.
}

// A Client calls one broker on behalf of one namespace.
type Client struct {
	config  Config
	baseURL string
	// Calls go through the OSB library, except for fetches that it is too old to support. Both
	// HTTP clients sign in with auth, which they read at each request.
	auth    *osb.AuthConfig
	library osb.Client
	http    *http.Client
	ca      []byte // the certificates that both trust; nil for the system's
}

// New returns a client. It contacts nothing.
func New(config Config) (*Client, error) {
	silenceGlog()
	auth, err := config.auth()
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, baseURL: BaseURL(config.URL, config.Username, config.Namespace), auth: auth}
	if err := c.loadCA(); err != nil {
		return nil, err
	}
	return c, nil
}

// connect makes all later calls on new connections, which use trust.
func (c *Client) connect(trust *tls.Config) error {
	library, err := osb.NewClient(&osb.ClientConfiguration{
		URL:            c.baseURL,
		APIVersion:     osb.LatestAPIVersion(),
		TimeoutSeconds: int(requestTimeout.Seconds()),
		AuthConfig:     c.auth,
		TLSConfig:      trust,
	})
	if err != nil {
		return err
	}
	// Like the library's own, this transport uses no proxy. The broker closes
	// the earlier transports' connections once they are idle.
	c.library, c.http = library, &http.Client{Timeout: requestTimeout, Transport: &http.Transport{TLSClientConfig: trust}}
	return nil
}

// send makes a request that the OSB library does not support. Any status but 200 is an
// error.
func (c *Client) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.baseURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	c.signIn(request)
	request.Header.Set(osb.APIVersionHeader, "2.14") // the admin API ignores it
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, c.describe(err)
	}
	defer response.Body.Close()
	var refusal struct {
		Description *string `json:"description"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&refusal) // describe copes with a reply that is not a broker's
	if missing := missingIn(response.Header); missing != nil && response.StatusCode == http.StatusBadRequest && refusal.Description != nil {
		return nil, waitError{*refusal.Description, missing}
	}
	return nil, c.describe(osb.HTTPStatusCodeError{StatusCode: response.StatusCode, Description: refusal.Description})
}

// get reads an instance or a binding into reply, and returns the reply's
// header, or nil if there is no such thing.
func (c *Client) get(path string, reply any) (http.Header, error) {
	response, err := c.send(context.Background(), http.MethodGet, "/v2/service_instances/"+path, nil)
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return response.Header, decode(response, reply)
}

func decode(response *http.Response, reply any) error {
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(reply); err != nil {
		return fmt.Errorf("reading %s: %w", response.Request.URL, err)
	}
	return nil
}

// A callError is a call that failed, in words for a person.
type callError struct {
	error
	status int // 0 if there was no answer
}

func hasStatus(err error, status int) bool {
	failed, ok := errors.AsType[callError](err)
	return ok && failed.status == status
}

// isOutage tells a failure that may pass by itself from a refusal.
func isOutage(err error) bool {
	failed, ok := errors.AsType[callError](err)
	return ok && (failed.status == 0 || failed.status == http.StatusTooManyRequests || failed.status >= http.StatusInternalServerError)
}

// describe makes a callError of the library's error, whose own text is a dump
// of its fields. It passes nil through.
func (c *Client) describe(err error) error {
	if err == nil {
		return nil
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust the broker at %s (see --ca-bundle-file): %w", c.config.URL, untrusted.Err)
	}
	reply, ok := osb.IsHTTPError(err)
	if !ok {
		return callError{error: fmt.Errorf("no answer from the broker at %s (see --url): %w", c.config.URL, err)}
	}
	status := fmt.Sprintf("%d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	switch description := cmp.Or(reply.Description, reply.ErrorMessage); {
	case description == nil:
		err = fmt.Errorf("%s answered %s, and not as a broker does; check --url", c.baseURL, status)
	case reply.StatusCode == http.StatusUnauthorized && c.config.TokenFile != "":
		err = fmt.Errorf("%s (%s, with the token in %s)", *description, status, c.config.TokenFile)
	case reply.StatusCode == http.StatusUnauthorized:
		err = fmt.Errorf("%s (%s, as user %s); check --password, or that --data-dir is this broker's", *description, status, c.config.Username)
	default:
		err = fmt.Errorf("%s (%s)", *description, status)
	}
	return callError{err, reply.StatusCode}
}
