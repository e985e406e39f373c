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
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/need"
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
	*Admin

	version   Version
	args      []string
	apiServer *harness.Process
	etcdArgs  []string
	etcd      *harness.Process
}

// Program returns the path of one of the programs that `make programs` installs.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	return need.Program(tb, name, filepath.Join(need.Root(), ".programs", "bin", name))
}

// Start returns a cluster that is ready, and ends with the test. Flags go to
// the API server.
func Start(tb testing.TB, version Version, flags ...string) *Cluster {
	tb.Helper()
	port := strconv.Itoa(need.Port(tb))
	c := &Cluster{Admin: NewAdmin(tb, "https://127.0.0.1:"+port), version: version}
	etcd, peer := fmt.Sprint("http://127.0.0.1:", need.Port(tb)), fmt.Sprint("http://127.0.0.1:", need.Port(tb))
	c.etcdArgs = []string{
		"--data-dir=etcd", "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}
	c.etcd = c.StartOther(Program(tb, "etcd"), c.etcdArgs...)

	c.args = slices.Concat(c.APIServerFlags(), []string{
		"--etcd-servers=" + etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port,
		"--endpoint-reconciler-type=none", // the others refuse a loopback address
		"--enable-aggregator-routing",     // or it would dial a webhook's ClusterIP, which is not on this machine
	}, flags)
	c.StartAPIServer()
	return c
}

// Checkpoint copies etcd's files while nothing writes to them. The function that it returns
// puts them back and restarts the API server, as the restore of a backup does.
func (c *Cluster) Checkpoint() (goBack func()) {
	c.tb.Helper()
	data, saved := filepath.Join(c.Dir, "etcd"), c.tb.TempDir()
	replace := func(to, from string) {
		c.tb.Helper()
		c.StopAPIServer()
		c.etcd.Signal(os.Interrupt)
		if err := errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))); err != nil {
			c.tb.Fatal(err)
		}
		c.etcd = c.StartOther(Program(c.tb, "etcd"), c.etcdArgs...)
		c.StartAPIServer()
	}
	replace(saved, data)
	return func() { replace(data, saved) }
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
