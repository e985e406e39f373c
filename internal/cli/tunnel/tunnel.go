// Package tunnel reaches a broker through the API server, with the user's kubeconfig, and signs
// in with a token of the viewer's or the admin's ServiceAccount. RBAC so decides who is which.
package tunnel

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/auth/tokens"
	"github.com/depbroker/depbroker/internal/web/respond"
)

const (
	tokenLifetime  = 10 * time.Minute // the least that the API server gives
	requestTimeout = 30 * time.Second
	session        = "depbroker-session"
)

// A Tunnel is a port on loopback, since that is all that a browser or the OSB library can call.
// It lasts as long as the process.
type Tunnel struct {
	URL      string
	Password string // keeps out the machine's other users
	// InCluster is the broker's URL for pods.
	InCluster string

	api     corev1client.CoreV1Interface
	service types.NamespacedName
	account string
	proxy   httputil.ReverseProxy

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

// Open listens on an address. user is auth.Viewer or auth.Admin.
func Open(ctx context.Context, config *rest.Config, service types.NamespacedName, user, address string) (*Tunnel, error) {
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{Password: rand.Text(), api: api, service: service, account: tokens.AccountOf(service.Name, user)}
	if _, err := t.currentToken(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := api.Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if len(found.Spec.Ports) == 0 {
		return nil, fmt.Errorf("the Service %s has no port", service)
	}
	scheme := found.Spec.Ports[0].Name // as the chart names it
	t.InCluster = scheme + "://" + service.Name + "." + service.Namespace + ".svc"
	proxied := fmt.Sprintf("/api/v1/namespaces/%s/services/%s:%s:%[2]s/proxy", service.Namespace, scheme, service.Name)
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	server.Path = path.Join("/", server.Path, proxied)
	t.proxy.Rewrite = func(r *httputil.ProxyRequest) {
		// The API server has put its own path before each link in a page.
		r.Out.URL.Path = strings.TrimPrefix(r.In.URL.Path, proxied)
		r.SetURL(server)
		r.Out.Header.Del("Authorization")
		r.Out.Header.Del("Cookie")
	}
	t.proxy.ModifyResponse, t.proxy.ErrorHandler = refuseAPIServers, t.fail
	if t.proxy.Transport, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	t.URL = "http://" + listener.Addr().String()
	go func() { _ = (&http.Server{Handler: t, ReadHeaderTimeout: requestTimeout}).Serve(listener) }() // its callers report a port that has closed
	return t, nil
}

// ConsoleURL signs a browser in.
func (t *Tunnel) ConsoleURL() string { return t.URL + "/console/?" + session + "=" + t.Password }

// ServeHTTP implements http.Handler.
func (t *Tunnel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if t.admits(r.URL.Query().Get(session)) {
		http.SetCookie(w, &http.Cookie{Name: session, Value: t.Password, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, "/console/", http.StatusSeeOther)
		return
	}
	_, password, _ := r.BasicAuth()
	if cookie, err := r.Cookie(session); err == nil {
		password = cookie.Value
	}
	if !t.admits(password) {
		respond.Fail(http.StatusForbidden, "open the URL that depbroker console printed").ServeHTTP(w, r)
		return
	}
	token, err := t.currentToken(r.Context())
	if err != nil {
		t.fail(w, r, err)
		return
	}
	r.Header.Set(auth.ProxiedHeader, "Bearer "+token)
	t.proxy.ServeHTTP(w, r)
}

func (t *Tunnel) admits(password string) bool {
	return subtle.ConstantTimeCompare([]byte(password), []byte(t.Password)) == 1
}

func (t *Tunnel) currentToken(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.renewAt) {
		return t.token, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	spec := authenticationv1.TokenRequestSpec{Audiences: []string{tokens.Audience}, ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}
	issued, err := t.api.ServiceAccounts(t.service.Namespace).CreateToken(ctx, t.account, &authenticationv1.TokenRequest{Spec: spec}, metav1.CreateOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return "", fmt.Errorf("this needs the Role %s in the namespace %s: %w", t.account, t.service.Namespace, err)
	case apierrors.IsNotFound(err):
		return "", fmt.Errorf("%s is not the Service of a broker that the chart installed with kubernetes: true: %w", t.service, err)
	case err != nil:
		return "", err
	}
	t.token, t.renewAt = issued.Status.Token, time.Now().Round(0).Add(tokenLifetime/2) // by the wall clock, since a laptop sleeps
	return t.token, nil
}

// refuseAPIServers makes an error of an answer that is the API server's own, such as that no pod is ready.
func refuseAPIServers(response *http.Response) error {
	if response.StatusCode < http.StatusBadRequest {
		return nil
	}
	text, err := io.ReadAll(response.Body)
	if status := (metav1.Status{}); json.Unmarshal(text, &status) == nil && status.Kind == "Status" {
		return errors.New(status.Message)
	}
	err = errors.Join(err, response.Body.Close())
	response.Body = io.NopCloser(bytes.NewReader(text))
	return err
}

func (t *Tunnel) fail(w http.ResponseWriter, r *http.Request, err error) {
	respond.Fail(http.StatusBadGateway, "the Service %s can't be reached through the API server: %v", t.service, err).ServeHTTP(w, r)
}
