package client

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"github.com/depbroker/depbroker/internal/names"
)

const maxTokenBytes = 16 << 10

// bearerToken is the syntax of RFC 6750.
var bearerToken = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)

// readToken's errors never repeat what the file holds.
func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if len(text) > maxTokenBytes || !bearerToken.MatchString(token) {
		return "", fmt.Errorf("--token-file: %s must hold one token of at most %d KiB, and nothing else", path, maxTokenBytes>>10)
	}
	return token, nil
}

// TokenNamespace returns the namespace that the ServiceAccount token in a file
// claims. Whether the claim is true is for the broker to find out.
func TokenNamespace(path string) (string, error) {
	token, err := readToken(path)
	if err != nil {
		return "", err
	}
	var claims struct {
		Subject string `json:"sub"`
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		// What cannot be decoded has no subject.
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims)
	}
	account, isAccount := strings.CutPrefix(claims.Subject, "system:serviceaccount:")
	if namespace, _, _ := strings.Cut(account, ":"); isAccount && names.IsLabel(namespace) {
		return namespace, nil
	}
	return "", fmt.Errorf("--token-file: the token in %s is not a ServiceAccount's", path)
}

func (config Config) auth() (*osb.AuthConfig, error) {
	if config.TokenFile == "" {
		return &osb.AuthConfig{BasicAuthConfig: &osb.BasicAuthConfig{Username: config.Username, Password: config.Password}}, nil
	}
	token, err := readToken(config.TokenFile)
	return &osb.AuthConfig{BearerConfig: &osb.BearerConfig{Token: token}}, err
}

// renew reads the token again, because the kubelet rotates it. While the file cannot be
// read, the client keeps the last token.
func (c *Client) renew() {
	if auth, err := c.config.auth(); err == nil {
		*c.auth = *auth
	}
}

// api returns the library's client, signed in for one request.
func (c *Client) api() osb.Client {
	c.renew()
	return c.library
}

// signIn does the same for a request of our own.
func (c *Client) signIn(request *http.Request) {
	c.renew()
	if bearer := c.auth.BearerConfig; bearer != nil {
		request.Header.Set("Authorization", "Bearer "+bearer.Token)
	} else {
		request.SetBasicAuth(c.config.Username, c.config.Password)
	}
}
