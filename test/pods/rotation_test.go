//go:build pods

package pods

import (
	"slices"
	"strings"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
)

const noneStale = "stale --exit-code"

// Kubernetes never updates a file that is mounted by subPath.
const subPathPod = `
apiVersion: v1
kind: Pod
metadata: {name: behind, namespace: team-a}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: behind
      image: report:1.0
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: rbac, mountPath: /ca.crt, subPath: ca.crt}]
  volumes: [{name: rbac, secret: {secretName: rbac-binding}}]
`

func noCallFailsWhileTheCARotates(p platform, replicas []string, old harness.CA) {
	p.startTLS(old.PEM)
	for _, pod := range replicas {
		p.AwaitLog("team-a", pod, answer)
	}
	p.run(operationsPage, noneStale)

	p.t.Log("once stale is clear, both replicas have both CAs")
	next := harness.NewCA(p.t, "new", providerHost)
	p.Write("old-ca.pem", old.PEM)
	p.Write("new-ca.pem", next.PEM)
	p.run(operationsPage, "cat old-ca.pem")
	p.run(operationsPage, "depbroker_ca_info")
	wantCAOnceNoneIsStale(p, replicas, old.PEM+next.PEM)

	p.t.Log("the provider switches to the new CA, and the old one is dropped")
	p.Apply(subPathPod)
	p.switchProvider(next)
	p.Wait("team-a", "pod/behind", "condition=Ready")
	p.Write("ca.pem", next.PEM)
	p.run(operationsPage, "depbroker_ca_info")

	p.t.Log("stale is not clear while one pod lacks the change")
	p.Wait("team-a", "dependency/rbac", "jsonpath={.status.pods}=2/3")
	mentions(p.t, "stale", p.shell("depbroker stale"), "checkout (Dependency rbac)")
	mentions(p.t, "the Dependency", p.Kubectl("describe", "-n", "team-a", "dependency/rbac"), "behind: read the Secret only at")
	p.Kubectl("delete", "-n", "team-a", "pod/behind")
	wantCAOnceNoneIsStale(p, replicas, next.PEM)

	for _, pod := range replicas {
		seen := len(callsOverTLS(p, pod))
		p.Await("a call with the new CA alone", func() bool { return len(callsOverTLS(p, pod)) > seen+1 })
		calls := callsOverTLS(p, pod)
		p.t.Logf("%s made %d calls", pod, len(calls))
		if failed := slices.DeleteFunc(calls, func(line string) bool { return line == answer }); len(failed) > 0 {
			p.t.Errorf("%d of them failed, the first with: %s", len(failed), failed[0])
		}
	}
}

func wantCAOnceNoneIsStale(p platform, replicas []string, want string) {
	p.t.Helper()
	// The docs' pause would hide a broker that is early by a second or two.
	p.Shell(strings.Replace(markdown.Example(p.t, operationsPage, noneStale), "sleep 2", "sleep 0.1", 1))
	for _, pod := range replicas {
		if got := p.Kubectl("exec", "-n", "team-a", pod, "--", "cat", "/bindings/rbac/ca.crt"); got != want {
			p.t.Errorf("stale is clear, but %s has\n%swant\n%s", pod, got, want)
		}
	}
}

// callsOverTLS returns a consumer's lines from its first answer over TLS on.
func callsOverTLS(p platform, pod string) []string {
	p.t.Helper()
	lines := strings.Split(strings.TrimSpace(p.Kubectl("logs", "-n", "team-a", pod)), "\n")
	return lines[slices.Index(lines, answer):]
}
