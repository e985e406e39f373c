// Package node gives a test its own one-node Kubernetes, with real pods and
// cluster DNS:
//
//	n := node.Start(t)
//	n.Namespaces("platform")
//	n.Shell("helm install depbroker charts/depbroker -n platform")
//	n.Apply(pod)
//	n.AwaitLog("platform", "pod/checkout", "200 OK")
//
// The node has its own network, mount, pid and cgroup namespaces, and no uplink.
// Programs that the test runs through it are in its network. It needs root,
// Linux with cgroup v1, and the image that `make image` writes.
//
// A package that uses it needs:
//
//	func TestMain(m *testing.M) { node.Main(m) }
package node

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/need"
)

// IP is the node's address, at which pods reach a Daemon.
const IP = "10.244.0.1"

// Several nodes share the processors, and only a failing test waits this long.
const patience = 3 * time.Minute

// A Node is a running cluster. Its workspace has the repository's charts folder.
type Node struct {
	*cluster.Admin

	sandbox *sandbox
	tb      testing.TB
}

// Start returns a node that is ready, and ends with the test. It has the images
// of `make image` and Busybox, and one volume for a claim of 1Gi. A changed
// Secret or ConfigMap still reaches a pod late, but not by the usual minute.
func Start(tb testing.TB) *Node {
	tb.Helper()
	return StartSyncing(tb, 10*time.Second)
}

// StartSyncing is Start with a choice of how often the kubelet refreshes a
// pod's files when nothing prompts it.
func StartSyncing(tb testing.TB, every time.Duration) *Node {
	tb.Helper()
	n := &Node{Admin: cluster.NewAdmin(tb, "https://127.0.0.1:6443", apiServiceIP, "kubernetes.default.svc"), tb: tb}
	n.sandbox = startSandbox(tb, n.Dir)
	n.findPrograms()
	archive := Archive(tb)
	n.Via, n.Patience = n.sandbox.enter("--net"), patience
	n.Env = append(n.Env, "no_proxy=*", "NO_PROXY=*")
	tb.Cleanup(n.report)
	if err := os.Symlink(filepath.Join(need.Root(), "charts"), filepath.Join(n.Dir, "charts")); err != nil {
		tb.Fatal(err)
	}
	n.boot(archive, every)
	return n
}

// Daemon starts a program on the node, in the workspace. It ends with the node,
// or when kill is called, and a failed test shows the end of its log.
func (n *Node) Daemon(program string, args ...string) (kill func()) {
	n.tb.Helper()
	pid, err := n.sandbox.start(append([]string{cluster.Program(n.tb, program)}, args...))
	n.check(err)
	return func() {
		n.tb.Helper()
		n.Shell("kill -KILL " + pid + "; while kill -0 " + pid + " 2>/dev/null; do sleep 0.05; done")
	}
}

// Dial connects to an IP address and port from inside the node's network.
func (n *Node) Dial(ctx context.Context, address string) (conn net.Conn, err error) {
	failed := n.sandbox.inNetwork(func() { conn, err = new(net.Dialer).DialContext(ctx, "tcp", address) })
	return conn, errors.Join(failed, err)
}

// Shell runs a script, of which every command must succeed, and returns its output.
func (n *Node) Shell(script string) string {
	n.tb.Helper()
	// In the node's pid namespace, a loop can't outlive a test that is killed.
	shell := append(n.sandbox.enter("--pid"), "bash", "-euo", "pipefail", "-c", script)
	return n.Must(shell[0], shell[1:]...).Stdout
}

// Kill ends a pod's first container with SIGKILL. Deleting the pod, even by
// force, would send it SIGTERM first.
func (n *Node) Kill(namespace, pod string) {
	n.tb.Helper()
	id := n.Kubectl("get", "pod", pod, "-n", namespace, "-o", "jsonpath={.status.containerStatuses[0].containerID}")
	if r := n.ctr("tasks", "kill", "--signal=SIGKILL", strings.TrimPrefix(id, "containerd://")); r.Status != 0 {
		n.tb.Fatalf("kill %s: %s", pod, r.Stderr)
	}
}

// Namespaces makes some that enforce the restricted level, and waits until they can have pods.
func (n *Node) Namespaces(names ...string) {
	n.tb.Helper()
	var yaml strings.Builder
	for _, name := range names {
		yaml.WriteString("---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name +
			", labels: {pod-security.kubernetes.io/enforce: restricted}}}\n")
	}
	n.Apply(yaml.String())
	for _, name := range names {
		n.Wait(name, "serviceaccount/default", "create")
	}
}

// Await polls until done returns true, slowly enough for done to run kubectl.
func (n *Node) Await(what string, done func() bool) {
	n.tb.Helper()
	Await(n.tb, what, done)
}

// Await is the same for a test whose node is in another process.
func Await(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited %s for %s", patience, what)
		}
	}
}

// Wait is `kubectl wait --for`, on an object that need not exist yet.
func (n *Node) Wait(namespace, object, condition string) {
	n.tb.Helper()
	n.Await(object+" to meet "+condition, func() bool {
		return n.TryKubectl("wait", "-n", namespace, object, "--for="+condition, "--timeout=10s").Status == 0
	})
}

// Logs returns what an object's containers have printed so far, which is
// nothing if none has started.
func (n *Node) Logs(namespace, object string) string {
	n.tb.Helper()
	return n.TryKubectl("logs", "-n", namespace, object, "--all-containers", "--ignore-errors").Stdout
}

// AwaitLog waits until one of an object's containers has printed some text.
func (n *Node) AwaitLog(namespace, object, text string) {
	n.tb.Helper()
	n.Await(object+" to log "+text, func() bool { return strings.Contains(n.Logs(namespace, object), text) })
}

// report shows why a test may have failed, while the node is still there to ask.
func (n *Node) report() {
	logs, _ := filepath.Glob(filepath.Join(n.Dir, "var/log/pods/*/depbroker/*.log")) // the pattern is valid
	for _, name := range logs {
		if text, _ := os.ReadFile(name); bytes.Contains(text, []byte("a controller panicked")) {
			n.tb.Errorf("a controller panicked:\n%s", text)
		}
	}
	if !n.tb.Failed() {
		return
	}
	// The test's context has ended by now, and Exec needs it.
	const script = `kubectl get pods -A --request-timeout=10s
kubectl get events -A --field-selector=type=Warning --request-timeout=10s
tail -n 6 var/log/*.log var/log/pods/*/*/*.log | cut -c -400`
	cmd := command(append(n.sandbox.enter("--net"), "sh", "-c", script))
	cmd.Dir, cmd.Env = n.Dir, n.Env
	out, _ := cmd.CombinedOutput() // whatever it could get
	n.tb.Logf("the node:\n%s", out)
}
