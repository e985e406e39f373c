package serving

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/depbroker/depbroker/catalog"
)

const checkTimeout = 3 * time.Second

// A Check is the requests that show whether a remote app can be reached from here.
type Check struct {
	URLs []string
	// Sockets are the hosts and ports that take no HTTP/1.1 request, and are only connected to.
	Sockets []string
	// Protected is a URL that the gateway must refuse, since the check sends no token. It may be empty.
	Protected string
}

// CheckOf returns the Check of a remote app. enforced says that its gateway is to check tokens.
func CheckOf(app *catalog.App, enforced bool) (c Check) {
	for _, e := range app.Endpoints() {
		if e.Port == 0 {
			continue
		}
		if !e.Ports.OnHTTP() || e.Ports != nil && e.Ports.Protocol == catalog.GRPC && !e.TLS {
			c.Sockets = append(c.Sockets, net.JoinHostPort(e.Host, strconv.Itoa(e.Port)))
			continue
		}
		if r := app.Routing; r != nil && e.Host == r.Hostname {
			if e.Path = "/"; len(r.Routes) > 0 {
				e.Path = r.Routes[0].Path
			}
			isPublic := func(public catalog.Route) bool {
				return strings.TrimSuffix(public.Path, "/") == strings.TrimSuffix(e.Path, "/")
			}
			if slices.ContainsFunc(r.PublicRoutes, isPublic) { // a landing page, with the protected paths under it
				e.Path = path.Join(e.Path, "depbroker-check")
			}
			if enforced {
				c.Protected = e.URI()
			}
		}
		if !slices.Contains(c.URLs, e.URI()) {
			c.URLs = append(c.URLs, e.URI())
		}
	}
	return c
}

// Run makes each request through transport, which follows no redirect.
func (c Check) Run(ctx context.Context, transport http.RoundTripper) Health {
	for _, socket := range c.Sockets {
		connection, err := (&net.Dialer{Timeout: checkTimeout}).DialContext(ctx, "tcp", socket)
		if err != nil {
			return Down(Unreachable, socket+": "+causeOf(err))
		}
		_ = connection.Close()
	}
	for _, url := range c.URLs {
		switch status, err := StatusAt(ctx, transport, url, checkTimeout); {
		case err != nil:
			return Down(Unreachable, url+": "+causeOf(err))
		case status >= http.StatusInternalServerError && status != http.StatusNotImplemented: // a gateway with no backend gives 500
			return Down(Unreachable, fmt.Sprintf("%s answers %d, so the gateway has no healthy backend", url, status))
		case url == c.Protected && status != http.StatusUnauthorized && status != http.StatusForbidden:
			return Down(Unreachable, fmt.Sprintf("%s answers %d to a call with no token, which its gateway should refuse", url, status))
		}
	}
	return Up("it answers")
}

// StatusAt sends a GET with no token, and follows no redirect.
func StatusAt(ctx context.Context, transport http.RoundTripper, url string, timeout time.Duration) (status int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("User-Agent", "depbroker")
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return reply.StatusCode, reply.Body.Close()
}

// causeOf leaves out ports and times, so that one fault is always the same text.
func causeOf(err error) string {
	if _, found := errors.AsType[*net.DNSError](err); found {
		return "the name does not resolve"
	}
	if invalid, found := errors.AsType[x509.CertificateInvalidError](err); found && invalid.Reason == x509.Expired {
		return "the certificate is not trusted: it has expired, or is not valid yet"
	}
	if refused, found := errors.AsType[*tls.CertificateVerificationError](err); found {
		return fmt.Sprintf("the certificate is not trusted: %.300v", refused.Err)
	}
	return "nothing answers"
}
