// Package cluster runs a real etcd and kube-apiserver on loopback, installs the
// chart there, and runs the broker as its Deployment would:
//
//	c := cluster.Start(t, cluster.Current)
//	b := c.Install("platform", "publishers: [platform, rbac]").Serve()
//	c.Apply(manifest)
//	b.Client("team-a").Plans()
//
// There is no kubelet and no controller manager: no pod starts, no namespace
// gets a default ServiceAccount or finishes deleting, and no garbage is collected.
//
// Programs come from PATH, or else from .programs/bin, where `make programs`
// puts them. After that, one test runs with
//
//	go test -tags e2e ./test/e2e -run NAME
package cluster

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/depbroker/depbroker/internal/need"
	"github.com/depbroker/depbroker/test/harness"
)

// A Version of Kubernetes is named by its API server's program.
type Version string

// The versions.
const (
	Current Version = "kube-apiserver"      // 1.34
	Old     Version = "kube-apiserver-1.21" // the last that upstream service-catalog runs on
)

// A Cluster is an API server with RBAC on. Programs in its workspace are its admin.
type Cluster struct {
	*harness.Workspace
	URL        string
	Kubeconfig string // the admin's

	version    Version
	ca         harness.CA
	adminToken string
	args       []string
	apiServer  *harness.Process
	tb         testing.TB
}

// Program returns the path of one of the programs that `make programs` installs.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	return need.Program(tb, name, filepath.Join(need.Root(), ".programs", "bin", name))
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(tb testing.TB) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Start returns a cluster that is ready, and ends with the test. Flags go to
// the API server.
func Start(tb testing.TB, version Version, flags ...string) *Cluster {
	tb.Helper()
	c := &Cluster{Workspace: harness.Unbuilt(tb), version: version, ca: harness.NewCA(tb, "kubernetes"), adminToken: rand.Text(), tb: tb}
	etcd, peer := "http://127.0.0.1:"+FreePort(tb), "http://127.0.0.1:"+FreePort(tb)
	c.StartOther(Program(tb, "etcd"), "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)

	port := FreePort(tb)
	c.URL, c.Kubeconfig = "https://127.0.0.1:"+port, filepath.Join(c.Dir, "kubeconfig")
	c.Write("kubeconfig", c.kubeconfig(c.adminToken, "default"))
	c.Write("tokens.csv", c.adminToken+",admin,admin,system:masters\n")
	c.Write("ca.crt", c.ca.PEM)
	c.Write("ca.key", c.ca.KeyPEM)
	c.Write("tls.crt", c.ca.ServerPEM)
	c.Write("tls.key", c.ca.ServerKeyPEM)
	// kubectl and helm keep their caches and settings under HOME.
	c.Env = append(c.Env, "KUBECONFIG="+c.Kubeconfig, "HOME="+c.Dir)
	c.args = append([]string{
		"--etcd-servers=" + etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port,
		"--endpoint-reconciler-type=none", // the others refuse a loopback address
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", // as OpenShift does
		"--service-account-issuer=" + c.URL, "--service-account-key-file=ca.crt", "--service-account-signing-key-file=ca.key",
		"--service-cluster-ip-range=10.96.0.0/16",
	}, flags...)
	c.StartAPIServer()
	return c
}

// StopAPIServer kills the API server. Its objects stay in etcd.
func (c *Cluster) StopAPIServer() {
	c.tb.Helper()
	c.apiServer.Signal(os.Kill)
}

// StartAPIServer starts it again at the same address, and waits until it is ready.
func (c *Cluster) StartAPIServer() {
	c.tb.Helper()
	c.apiServer = c.StartOther(Program(c.tb, string(c.version)), c.args...)
	client := http.Client{Transport: harness.Trusting(c.tb, c.ca.PEM), Timeout: harness.Patience}
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(c.tb.Context(), http.MethodGet, c.URL+"/readyz", nil)
	if err != nil {
		c.tb.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+c.adminToken)
	c.apiServer.Await("the API server to be ready", func() bool {
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

func (c *Cluster) kubeconfig(token, namespace string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %q}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: test, user: {token: %q}}]
`, namespace, c.URL, base64.StdEncoding.EncodeToString([]byte(c.ca.PEM)), token)
}
