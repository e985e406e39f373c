//go:build pods

package pods

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/node"
)

// The steps share a node, and each starts from where the last one ended.
func TestFromTheReleaseToReplicas(t *testing.T) {
	t.Parallel()
	source := harness.ReleasedSource(t, harness.FirstRelease)
	p := platform{node.Start(t), t}
	p.Image("depbroker:0.1.0", filepath.Join(source, "cmd", "depbroker"), "depbroker")
	p.Namespaces("platform", "team-a", "shop")
	chart := filepath.Join(source, "charts", "depbroker")

	upgradeWithoutTheNewCRD(p, chart)
	p.Helm("uninstall", "depbroker", "-n", "platform", "--cascade=foreground", "--wait")
	// The store has a newer format by now.
	p.Kubectl("delete", "-n", "platform", "persistentvolumeclaim/depbroker")
	p.Volume("second")
	upgradeWithTheNewCRD(p, chart)
	backup := backupRestoresToAVolume(p)
	killedLeaderLosesNoRoll(p)
	backupRestoresToADatabase(p, backup)
}

// installRelease leaves the released broker running, with one binding in its store.
func installRelease(p platform, chart string) {
	p.t.Helper()
	p.Helm("install", "depbroker", chart, "-n", "platform", "--wait")
	p.awaitService()
	p.offer("{port: 8000}")
	p.shell("depbroker bind rbac --namespace team-a --consumer early")
}

func assertUpgraded(p platform) {
	p.t.Helper()
	p.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
	p.awaitService()
	mentions(p.t, "the dependents", p.shell("depbroker dependents rbac"), "early")
	p.offer("{port: 9000}")
	mentions(p.t, "the binding", p.shell("depbroker bind rbac --namespace team-a --consumer early"), providerHost+":9000")
}

func upgradeWithoutTheNewCRD(p platform, chart string) {
	p.t.Log("upgraded without the new CRD, the broker keeps its bindings, serves, and says once what is off")
	installRelease(p, chart)
	before := p.ownSecrets("key", "tls")
	p.Helm("upgrade", "depbroker", "charts/depbroker", "-n", "platform", "--reuse-values", "--set", "dependencies.enabled=true")
	assertUpgraded(p)
	p.wantSecrets(before)
	if logs := p.Logs("platform", "deploy/depbroker"); strings.Count(logs, "Dependencies are off until their CRD is installed") != 1 {
		p.t.Errorf("want one line on what is off:\n%s", logs)
	}
}

func upgradeWithTheNewCRD(p platform, chart string) {
	p.t.Log("upgraded as the docs say, it keeps its bindings and serves Dependencies")
	installRelease(p, chart)
	p.run(upgradingPage, "-f charts/depbroker/crds")
	assertUpgraded(p)
	p.upgrade("dependencies: {enabled: true}")
	p.addEnvironmentImage()
	p.offerAt(8000, "ledger")
	p.consumeAsEnvironment("first", "ledger")
	p.consumeAsEnvironment("second", "ledger")
}
