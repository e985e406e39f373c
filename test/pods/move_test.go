//go:build pods

package pods

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
	"github.com/depbroker/depbroker/test/need"
	"github.com/depbroker/depbroker/test/node"
)

const (
	fromUSEast = "200 OK: rbac at " + providerHost + ":8000"
	fromEUWest = "200 OK: rbac at " + gatewayHost + ":443"

	servesNobody = "serves: {rbac: []}"
	localCanGo   = "moves rbac --exit-code"
)

// The node is us-east. The steps are those of the docs, and each starts from where the last one ended.
func TestMoveToAPeerAndBack(t *testing.T) {
	t.Parallel()
	us, eu, replicas := startClusters(t)
	us.wantLocalAppNeeded("there is no remote app")

	eu.export(us)
	faults := faultsOf(us, eu)
	for _, f := range faults {
		f.cause()
	}
	us.peerWith(eu)
	// Imported says only that the peer has answered. The catalog, and eu-west's word on its route, come later.
	us.Await("the dry run to name the route", func() bool { return strings.Contains(us.shell("depbroker moves rbac || true"), "RouteRefused") })
	mentions(t, "the dry run", us.wantLocalAppNeeded("1 not yet"), "RouteRefused")

	t.Log("one line, written too early, moves the running pods once the last fault is mended, and eu-west learns of them")
	us.importFromEUWest("serves: {rbac: [shop/checkout]}")
	mended := mendInTurn(us, faults, replicas)
	wantFollowedOnceTheLocalAppCanGo(us, replicas)
	us.awaitFollowing(mended, replicas, fromEUWest)
	us.Await("eu-west to list the consumer", func() bool { return strings.Contains(eu.shell("depbroker dependents rbac"), "checkout") })
	mentions(t, "eu-west's dependents", eu.shell("depbroker dependents rbac"), "shop@us-east")

	t.Log("and one line moves them back")
	us.awaitFollowing(us.importFromEUWest(servesNobody), replicas, fromUSEast)
	// The consumer is behind until the broker has counted its pods as current, a moment after they are.
	us.Await("the move back to end", func() bool { return !strings.Contains(us.shell("depbroker moves rbac"), "1 behind") })
	us.wantLocalAppNeeded("1 not yet")

	theLocalAppWaitsForTheLastPod(us, replicas)
	us.wantCalls(replicas, time.Time{}, fromUSEast, fromEUWest, fromUSEast, fromEUWest)
	nobodyMovesBackWhenTheTargetFails(us, eu, replicas)
	noCallFailsWhenTheLocalAppGoes(us, replicas)
	onlyGrantedPodsGetThrough(us, eu, replicas)
}

// startClusters runs rbac in both clusters, and its callers in us-east.
func startClusters(tb testing.TB) (us platform, eu euWest, replicas []string) {
	tb.Helper()
	// This kubelet refreshes no file of its own accord, so only the broker can have prompted it.
	us = platform{node.StartSyncing(tb, time.Hour), tb}
	us.InstallCRDs(need.Shared(tb, "specs/crds/clowdapps.yaml"))
	us.installChart()
	us.apply(movingPage, "kind: ClowdApp", "annotations:", "#")
	us.provide(harness.NewCA(tb, "unused", providerHost))
	eu = startEUWest(us)
	return us, eu, startCallers(us, eu)
}

// peerWith imports rbac, and moves nobody.
func (p platform) peerWith(eu euWest) {
	p.t.Helper()
	p.Write("eu-west.password", eu.shell(markdown.Example(p.t, movingPage, "credentials --peer")+"cat eu-west.password"))
	p.Write("eu-west-ca.pem", eu.brokerCA.PEM)
	p.Write("public-ca.pem", eu.ca.PEM)
	p.trust("public-ca.pem")
	p.run(movingPage, "peerSecrets")
	p.importFromEUWest(servesNobody)
	p.run(movingPage, "condition=Imported")
}

func startCallers(us platform, eu euWest) (replicas []string) {
	us.t.Helper()
	us.Wait("platform", "pod/rbac", "condition=Ready")
	us.addConsumerImage()
	us.runCallers(eu, "shop", "2")
	us.Wait("shop", "deploy/checkout", "jsonpath={.status.readyReplicas}=2")
	replicas = strings.Fields(us.Kubectl("get", "pods", "-n", "shop", "-o", "name"))
	for _, pod := range replicas {
		us.AwaitLog("shop", pod, fromUSEast)
	}
	return replicas
}

// runCallers runs the docs' consumer, which finds the gateway's name in its
// hosts file and the gateway's CA among the system's.
func (p platform) runCallers(eu euWest, namespace, replicas string) {
	p.t.Helper()
	p.Kubectl("create", "configmap", "system", "-n", namespace, "--from-literal=ca.pem="+eu.ca.PEM)
	p.apply(dependenciesPage, "image: checkout", "team-a", namespace, "replicas: 2", "replicas: "+replicas,
		"containers:", "hostAliases: [{ip: "+node.IP+", hostnames: ["+gatewayHost+"]}]\n      containers:",
		"volumeMounts:", `args: [-path=/api/rbac/ping]
          env: [{name: SSL_CERT_FILE, value: /system/ca.pem}]
          volumeMounts:
            - {name: system, mountPath: /system}`,
		"volumes:", "volumes:\n        - {name: system, configMap: {name: system}}")
}

func (p platform) importFromEUWest(serves string) (began time.Time) {
	p.t.Helper()
	began = time.Now()
	p.apply(movingPage, "secretName: eu-west", "https://depbroker.eu.example.com", euWestBroker, servesNobody, serves)
	return began
}

func wantFollowedOnceTheLocalAppCanGo(p platform, replicas []string) {
	p.t.Helper()
	// The docs' pause would hide a broker that is early by a second or two.
	p.shell(strings.Replace(markdown.Example(p.t, movingPage, localCanGo), "sleep 2", "sleep 0.1", 1))
	for _, pod := range replicas {
		mentions(p.t, "the last call of "+pod, p.Kubectl("logs", "-n", "shop", pod, "--tail=1"), fromEUWest)
	}
}

func (p platform) awaitFollowing(edited time.Time, replicas []string, want string) {
	p.t.Helper()
	for _, pod := range replicas {
		p.t.Logf("%s followed %.1f s after the change began", pod, p.awaitAnswer(pod, edited, want).Sub(edited).Seconds())
	}
}

// awaitAnswer returns when a pod of shop first got an answer after some time.
func (p platform) awaitAnswer(pod string, after time.Time, want string) (at time.Time) {
	p.t.Helper()
	p.Await(pod+" to log "+want, func() bool {
		for line := range strings.Lines(p.Kubectl("logs", "-n", "shop", pod, "--timestamps")) {
			stamp, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			var err error
			if at, err = time.Parse(time.RFC3339, stamp); err == nil && text == want && at.After(after) {
				return true
			}
		}
		return false
	})
	return at
}

func (p platform) wantLocalAppNeeded(why string) (output string) {
	p.t.Helper()
	output = p.shell(`depbroker moves rbac --exit-code || echo "exit $?"`)
	mentions(p.t, "moves", output, "The local rbac can't go yet: "+why, "exit 1")
	return output
}

// callsSince returns what a pod of shop has logged after some time, less repeats.
func (p platform) callsSince(pod string, since time.Time) (calls []string) {
	p.t.Helper()
	for line := range strings.Lines(p.Kubectl("logs", "-n", "shop", pod, "--timestamps")) {
		stamp, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		at, err := time.Parse(time.RFC3339, stamp)
		if must(p.t, err); at.After(since) {
			calls = append(calls, text)
		}
	}
	p.t.Logf("%s made %d calls", pod, len(calls))
	return slices.Compact(calls)
}

// wantCalls waits for one more call of each pod, and compares all since some time, less repeats.
func (p platform) wantCalls(replicas []string, since time.Time, want ...string) {
	p.t.Helper()
	for _, pod := range replicas {
		p.awaitAnswer(pod, time.Now(), want[len(want)-1])
		if got := p.callsSince(pod, since); !slices.Equal(got, want) {
			p.t.Errorf("less repeats, %s logged %q, want %q", pod, got, want)
		}
	}
}

func theLocalAppWaitsForTheLastPod(us platform, replicas []string) {
	us.t.Log("a pod with no token keeps its Dependency on the local app")
	us.addEnvironmentImage()
	pod := strings.NewReplacer("team-a", "shop", "ca.crt", "uri").Replace(subPathPod)
	tokenless := tokenlessPod(us)
	tokenless.cause()
	us.Apply(strings.NewReplacer(
		"volumeMounts: [", "volumeMounts: [{name: token, mountPath: /token}, ",
		"volumes: [", "volumes: [{name: token, projected: {sources: [{serviceAccountToken: {audience: "+rbacAudience+", path: token}}]}}, ",
	).Replace(pod))
	us.Wait("shop", "pod/behind", "condition=Ready")
	us.Wait("shop", "dependency/rbac", "jsonpath={.status.pods}=4/4")
	us.importFromEUWest(`serves: {rbac: ["*"]}`)
	us.wantWaiting(tokenless.reason, tokenless.words, replicas)
	mentions(us.t, "moves", us.wantLocalAppNeeded("1 waiting"), "no token in pod tokenless")
	mended := time.Now()
	tokenless.mend()
	us.awaitFollowing(mended, replicas, fromEUWest)

	us.t.Log("the local app can't go while one pod has its address")
	us.Wait("shop", "dependency/rbac", "jsonpath={.status.pods}=2/3")
	us.wantLocalAppNeeded("1 behind")
	us.Kubectl("delete", "-n", "shop", "pod/behind")
	wantFollowedOnceTheLocalAppCanGo(us, replicas)
}

func noCallFailsWhenTheLocalAppGoes(us platform, replicas []string) {
	us.t.Log("the local app is deleted; no call fails, and no pod has restarted")
	began := time.Now()
	us.Kubectl("delete", "-n", "platform", "service/rbac-service", "pod/rbac")
	us.run(movingPage, "delete clowdapp")
	us.Await("the move to end", func() bool { return strings.Contains(us.shell("depbroker moves 2>&1"), "no app is moving") })
	mentions(us.t, "the Dependency", us.Kubectl("get", "-n", "shop", "dependency/rbac"), remoteURI, "2/2", "Bound")

	us.wantCalls(replicas, began, fromEUWest)
	for _, pod := range replicas {
		if restarts := us.Kubectl("get", "-n", "shop", pod, "-o", "jsonpath={.status.containerStatuses[*].restartCount}"); restarts != "0" {
			us.t.Errorf("%s has restarted %s times", pod, restarts)
		}
	}
	us.wantRolls("shop", map[string]int{"checkout": 0})
}
