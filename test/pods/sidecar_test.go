//go:build pods

package pods

import (
	"fmt"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

func TestSidecar(t *testing.T) {
	t.Parallel()
	p := install(t)
	// The app fails if it starts without its files, and then runs until it is told to end.
	p.Image("report:1.0", "", "sh", "-ec", "cat /bindings/rbac/uri; until [ -e /dev/shm/done ]; do sleep 0.2; done")

	t.Log("while the broker is down, the app does not start")
	p.stopBroker()
	p.apply(otherWaysPage, "name: report,")
	p.AwaitLog("team-a", "job/report", "refresh failed")
	p.Await("the probe to fail", func() bool {
		return strings.Contains(p.Kubectl("get", "events", "-n", "team-a"), "Startup probe failed")
	})
	p.assertAppWaits("team-a")

	t.Log("it starts, with its files, when the broker is back")
	p.Kubectl("scale", "-n", "platform", "deploy/depbroker", "--replicas=1")
	p.Wait("team-a", "job/report", "jsonpath={.status.ready}=1")
	mentions(t, "the first uri", p.boundURI("job/report"), providerHost+":8000")

	t.Log("after the broker's certificate and CA are replaced, the sidecar gets the next change")
	ca := harness.NewCA(t, "next", "depbroker.platform.svc")
	p.Kubectl("patch", "-n", "platform", "secret/depbroker-tls", "-p",
		fmt.Sprintf(`{"stringData": {"ca.crt": %q, "tls.crt": %q, "tls.key": %q}}`, ca.PEM, ca.ServerPEM, ca.ServerKeyPEM))
	p.run(otherWaysPage, "create configmap depbroker-ca")
	// A connection that stayed open would never see the new certificate.
	p.Shell("kubectl -n platform rollout restart deploy/depbroker; kubectl -n platform rollout status deploy/depbroker")
	p.offer("{port: 9000}")
	p.Await("the new port", func() bool { return strings.HasSuffix(p.boundURI("job/report"), ":9000") })
	if restarts := p.Kubectl("get", "pods", "-n", "team-a", "-o", "jsonpath={.items[*].status.initContainerStatuses[*].restartCount}"); restarts != "0" {
		t.Errorf("the sidecar's restarts: %s, want 0", restarts)
	}

	t.Log("the Job ends when the app does")
	// The app may end, and take this command with it, before kubectl has the status.
	p.TryKubectl("exec", "-n", "team-a", "job/report", "--", "touch", "/dev/shm/done")
	p.Wait("team-a", "job/report", "condition=Complete")
}
