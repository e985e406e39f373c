//go:build pods

package pods

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/test/clowdertest"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/node"
)

// The steps share a node, and each starts from where the last one ended.
func TestDependency(t *testing.T) {
	t.Parallel()
	clowdertest.JS(t) // skip now, not halfway
	// This kubelet refreshes no file of its own accord, so only the broker can have prompted it.
	p := platform{node.StartSyncing(t, time.Hour), t}
	gettingStartedWorksAsWritten(p)

	p.Namespaces("platform", "team-a", "shop")
	p.offer("{port: 8000}")
	ca := harness.NewCA(t, "old", providerHost)
	p.provide(ca)
	p.addConsumerImage()

	replicas := mountIsAllAConsumerNeeds(p)
	mountedFilesFollowAPortChange(p, replicas)
	environmentFollowsByOneRoll(p)
	mergedFileFollowsBothInputs(p)
	webhookRefusesAMisspeltField(p)
	brokersTokenIsHeldToItsJob(p, replicas[0])
	noCallFailsWhileTheCARotates(p, replicas, ca)

	t.Log("nothing has rolled since, though the broker was replaced")
	p.wantRolls("shop", map[string]int{"report": 1, "double": 1})
	p.wantRolls("team-a", map[string]int{"checkout": 0})
	consumersNeedNoBroker(p)
}

func mountIsAllAConsumerNeeds(p platform) (replicas []string) {
	p.t.Log("a Dependency, a volume and a mount are all that a consumer needs to call its provider")
	p.apply(dependenciesPage, "image: checkout")
	replicas = p.scaleCheckout("2")
	for _, pod := range replicas {
		p.AwaitLog("team-a", pod, "200 OK: rbac at "+providerHost+":8000")
	}
	p.Wait("team-a", "dependency/rbac", "jsonpath={.status.pods}=2/2")
	return replicas
}

func (p platform) scaleCheckout(replicas string) (pods []string) {
	p.t.Helper()
	p.Kubectl("scale", "-n", "team-a", "deploy/checkout", "--replicas="+replicas)
	p.Wait("team-a", "deploy/checkout", "jsonpath={.status.readyReplicas}="+replicas)
	return strings.Fields(p.Kubectl("get", "pods", "-n", "team-a", "-o", "name"))
}

func mountedFilesFollowAPortChange(p platform, replicas []string) {
	p.t.Log("after a port change, the running pods call the new port")
	p.t.Logf("they did so %.1f s after kubectl apply began", p.secondsToFollow("9000", replicas...))
}

// secondsToFollow moves rbac to a port, and says how soon each pod has called it there.
func (p platform) secondsToFollow(port string, pods ...string) (seconds []float64) {
	answered := regexp.MustCompile(`(\S+) 200 OK: rbac at ` + providerHost + ":" + port)
	changed := time.Now()
	p.apply(kubernetesPage, "kind: App", "{port: 8000}", "{port: "+port+"}")
	for _, pod := range pods {
		p.Await(pod+" to call the port "+port, func() bool {
			for _, line := range answered.FindAllStringSubmatch(p.Kubectl("logs", "-n", "team-a", pod, "--timestamps"), -1) {
				at, err := time.Parse(time.RFC3339, line[1])
				if must(p.t, err); at.After(changed) {
					seconds = append(seconds, at.Sub(changed).Seconds())
					return true
				}
			}
			return false
		})
	}
	return seconds
}

func consumersNeedNoBroker(p platform) {
	p.t.Log("with the broker scaled to zero, a new consumer pod starts and calls its provider")
	p.stopBroker()
	for _, pod := range p.scaleCheckout("3") {
		p.AwaitLog("team-a", pod, answer)
	}
	p.t.Log("and its namespace can be deleted")
	p.Kubectl("delete", "namespace", "team-a")
}
