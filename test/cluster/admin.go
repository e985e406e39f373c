package cluster

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

// An Admin is a workspace whose kubectl and helm may do anything on one API server.
type Admin struct {
	*harness.Workspace
	URL        string
	Kubeconfig string

	ca         harness.CA
	adminToken string
	tb         testing.TB
}

// NewAdmin writes the credentials of an API server that has yet to start, and
// of its admin. The certificate is for 127.0.0.1 and any other hosts.
func NewAdmin(tb testing.TB, url string, hosts ...string) *Admin {
	tb.Helper()
	a := &Admin{Workspace: harness.Unbuilt(tb), URL: url, ca: harness.NewCA(tb, "kubernetes", hosts...), adminToken: rand.Text(), tb: tb}
	a.Kubeconfig = filepath.Join(a.Dir, "kubeconfig")
	a.Write("kubeconfig", a.kubeconfig(a.adminToken, "default"))
	a.Write("tokens.csv", a.adminToken+",admin,admin,system:masters\n")
	a.Write("ca.crt", a.ca.PEM)
	a.Write("ca.key", a.ca.KeyPEM)
	a.Write("tls.crt", a.ca.ServerPEM)
	a.Write("tls.key", a.ca.ServerKeyPEM)
	// kubectl and helm keep their caches and settings under HOME.
	a.Env = append(a.Env, "KUBECONFIG="+a.Kubeconfig, "HOME="+a.Dir)
	return a
}

// APIServerFlags make an API server use those credentials.
func (a *Admin) APIServerFlags() []string {
	file := func(name string) string { return filepath.Join(a.Dir, name) }
	return []string{
		"--tls-cert-file=" + file("tls.crt"), "--tls-private-key-file=" + file("tls.key"),
		"--token-auth-file=" + file("tokens.csv"), "--client-ca-file=" + file("ca.crt"), "--authorization-mode=RBAC",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", // as OpenShift does
		"--service-account-issuer=" + a.URL,
		"--service-account-key-file=" + file("ca.crt"), "--service-account-signing-key-file=" + file("ca.key"),
		"--service-cluster-ip-range=10.96.0.0/16",
	}
}

func (a *Admin) kubeconfig(token, namespace string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %q}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: test, user: {token: %q}}]
`, namespace, a.URL, base64.StdEncoding.EncodeToString([]byte(a.ca.PEM)), token)
}
