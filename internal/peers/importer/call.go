package importer

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/auth/certs"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/peers"
)

// A target is the part of a Peer that says how to reach it.
type target struct {
	peer, url                        string
	passwordFile, caFile, secretName string
}

func targetOf(p *peers.Peer) target {
	in := p.Spec.Import
	beside := func(file string) string {
		if file == "" || filepath.IsAbs(file) {
			return file
		}
		return filepath.Join(filepath.Dir(p.Origin.File), file)
	}
	return target{p.Name, strings.TrimRight(in.URL, "/"), beside(in.PasswordFile), beside(in.CAFile), in.SecretName}
}

func (t target) user() string { return auth.Peer(path.Base(t.url)) }

// A login is read anew for each request, so that either part can be rotated.
type login struct {
	password string
	roots    *x509.CertPool // nil for the system's
}

// login falls back on the last one, so that an API server that is away stops no import.
func (l *link) login(ctx context.Context) (*login, error) {
	found, err := l.readLogin(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(err, ErrAway) && l.last != nil {
		return l.last, nil
	}
	l.last = found
	return found, err
}

// ErrAway marks an error of Importer.Secret that says nothing about the Secret.
var ErrAway = errors.New("the API server did not answer")

func (l *link) readLogin(ctx context.Context) (*login, error) {
	password, ca, err := l.readSecret(ctx)
	if err != nil {
		return nil, err
	}
	found := &login{password: strings.TrimSpace(string(password))}
	if found.password == "" {
		return nil, errors.New("the password is empty; a Secret has it under the key password")
	}
	if ca != nil {
		bundle, err := certs.Parse(ca)
		if err != nil {
			return nil, fmt.Errorf("the CA %w", err)
		}
		found.roots = x509.NewCertPool()
		found.roots.AppendCertsFromPEM(bundle.PEM)
	}
	return found, nil
}

func (l *link) readSecret(ctx context.Context) (password, ca []byte, err error) {
	if l.secretName == "" {
		if password, err = os.ReadFile(l.passwordFile); err == nil && l.caFile != "" {
			ca, err = os.ReadFile(l.caFile)
		}
		return password, ca, err
	}
	if l.Secret == nil {
		return nil, nil, errors.New("secretName needs --kubernetes; use passwordFile")
	}
	data, err := l.Secret(ctx, l.secretName)
	// The broker's namespace has Secrets with its own users' passwords, which must not leave it.
	if user, named := data["username"]; named && string(user) != l.user() {
		return nil, nil, fmt.Errorf("the Secret %s has another username than %s", l.secretName, l.user())
	}
	return data["password"], data["ca.crt"], err
}

// A failure is an error with one of the reasons in package peers.
type failure struct {
	reason string
	error
}

// Error is short and on one line, since part of it may be the peer's text.
func (f *failure) Error() string { return humanize.Printable(lifecycle.Clip(f.error.Error(), 500)) }

// timeout is for a whole request, beyond what the peer was asked to wait.
const timeout = 10 * time.Second

type request struct {
	method, path string
	header       http.Header
	body         []byte
	patience     time.Duration
}

// call gives read the reply, and returns a *failure or nil.
func (l *link) call(ctx context.Context, r request, read func(*http.Response) error) error {
	login, err := l.login(ctx)
	if err != nil {
		return &failure{peers.NoCredentials, err}
	}
	ctx, cancel := context.WithTimeout(ctx, r.patience+timeout)
	defer cancel()
	sent, err := http.NewRequestWithContext(ctx, r.method, l.url+r.path, bytes.NewReader(r.body))
	if err != nil {
		return &failure{peers.Unreachable, err}
	}
	maps.Copy(sent.Header, r.header)
	sent.SetBasicAuth(l.user(), login.password)
	// A bare Transport follows no redirect.
	transport := http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: login.roots},
		DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
	}
	reason := peers.Unreachable
	reply, err := transport.RoundTrip(sent)
	if err == nil {
		defer reply.Body.Close()
		reason, err = peers.BadReply, read(reply)
	}
	switch f, known := errors.AsType[*failure](err); {
	case err == nil:
		return nil
	case known:
		return f
	case ctx.Err() != nil:
		return &failure{peers.Unreachable, fmt.Errorf("the peer gave no whole reply within %s", r.patience+timeout)}
	case reason == peers.BadReply:
		err = fmt.Errorf("the peer's reply is refused: %w", err)
	}
	return &failure{reason, err}
}

// refusal is for a status other than the one that was hoped for.
func refusal(reply *http.Response) error {
	var body osb.Error
	_ = json.NewDecoder(io.LimitReader(reply.Body, 4<<10)).Decode(&body) // a proxy's has no description
	reason, said := peers.BadReply, ""
	if body.Description != "" {
		said = fmt.Sprintf(": %.300q", body.Description)
	}
	switch reply.StatusCode / 100 {
	case 3:
		said = ", and redirects are not followed; put the final address in spec.import.url"
	case 4:
		reason = peers.Refused
	case 5:
		reason = peers.NotReady
	}
	return &failure{reason, fmt.Errorf("the peer answers %d%s", reply.StatusCode, said)}
}
