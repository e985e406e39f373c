//go:build e2e

package dependencies

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/test/harness"
)

// wantMoved waits until shop's Dependencies, which have moved, have a reason.
func (m *move) wantMoved(reason string) {
	m.t.Helper()
	for name := range moving {
		harness.Eventually(m.t, name+" to be "+reason, func() bool {
			ready := meta.FindStatusCondition(m.dependency(client.ObjectKey{Namespace: "shop", Name: name}).Status.Conditions, v1.ConditionReady)
			return ready != nil && ready.Reason == reason
		})
	}
}

// wantExit runs a command with --exit-code, which must fail and say why.
func (m *move) wantExit(why string, command ...string) {
	m.t.Helper()
	result := m.broker.Exec(m.broker.Binary, append(command, "--exit-code")...)
	if result.Status != 1 || !strings.Contains(result.Stdout+result.Stderr, why) {
		m.t.Errorf("%s gave %+v; want exit 1, and %q", command, result, why)
	}
}

func TestNoSecretChangesWhenTheStoreOrTheImportIsLost(t *testing.T) {
	t.Parallel()
	m := startMove(t)
	m.serve("shop")
	m.settle()
	versions := func() string {
		return m.Kubectl("get", "secrets", "-A", "-l", "depbroker.dev/managed", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before := versions()

	t.Log("The peer withdraws the app.")
	m.peer.set(withdrawn)
	m.wantMoved(v1.ReasonWithdrawn)
	m.wantExit("its import is missing", "moves")
	m.peer.set(offering)
	m.wantMoved(v1.ReasonBound)

	t.Log("The database goes back to before the move, under the running broker.")
	m.goBackInTime()
	harness.Eventually(t, "the records to be back", func() bool {
		m.checkVerdict()
		return m.verdict().Consumers[query.Followed] == 1 && m.broker.Exec(m.broker.Binary, "stale", "--exit-code").Status == 0
	})

	t.Log("The broker is killed, and starts on an empty database with the peer away. The dead one still has the Lease.")
	m.loseStore()
	m.wantExit("Dependenc", "moves", "rbac")
	m.wantExit("may be incomplete", "stale")
	m.wantMoved(v1.ReasonWithdrawn)
	m.apply("Dependency", "shop", "new", moving["plain"])
	m.want("new", v1.ReasonWaiting, "")
	if after := versions(); after != before {
		t.Errorf("the Secrets had the versions %s, and now have %s", before, after)
	}

	m.Kubectl("delete", "dependency/new", "-n", "shop")
	m.peer.set(offering)
	m.wantMoved(v1.ReasonBound)
	if after := versions(); after != before {
		t.Errorf("once the peer is back, the Secrets' versions go from %s to %s", before, after)
	}
}

func TestAFailingTargetMovesNobodyThroughANewLeaderOrALostStore(t *testing.T) {
	t.Parallel()
	m := startMove(t)
	m.serve("shop")
	m.settle()
	m.peer.set(failing)
	wantHeld := func() {
		t.Helper()
		harness.Eventually(t, "shop to stay on the failing app, and lab to wait", func() bool {
			target := meta.FindStatusCondition(m.dependency(client.ObjectKey{Namespace: "shop", Name: "plain"}).Status.Conditions, v1.ConditionTargetServing)
			verdict := m.verdict()
			return target != nil && target.Reason == "NoEndpoints" && verdict.Failing() && !verdict.CanGo &&
				verdict.Consumers[query.Followed] == 1 && verdict.Consumers[query.Waiting] == 1
		})
		if held := valuesOf(m.secretOf(client.ObjectKey{Namespace: "lab", Name: "plain"})); !strings.Contains(held, localHost) {
			t.Fatalf("lab has moved to %s", held)
		}
	}
	harness.Eventually(t, "the broker to hear of the failure", func() bool { return m.verdict().Failing() })
	m.serve("shop", "lab")
	wantHeld()

	old := m.broker
	m.release = m.release.Replica()
	m.broker = m.release.Serve()
	old.Stop()
	wantHeld()

	m.loseStore()
	m.peer.set(failing)
	m.wantMoved(v1.ReasonBound)
	wantHeld()
	m.settle()
}
