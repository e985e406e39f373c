//go:build pods

package pods

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/node"
)

const (
	localURI  = "http://" + providerHost + ":8000"
	remoteURI = "https://" + gatewayHost + ":443"

	targetFails = "the remote app is not known to take calls"
)

// strayRoute outranks the broker's route, and asks the gate nothing.
const strayRoute = `apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: stray, namespace: platform}
spec:
  entryPoints: [https]
  tls: {}
  routes: [{kind: Rule, match: 'Host("` + gatewayHost + `")', priority: 1000000, services: [{name: rbac-service, port: 8000}]}]
`

// A fault is a reason not to move yet, with the words by which moves names it.
type fault struct {
	name, reason, words string
	cause, mend         func()
}

// faultsOf lists them in the order in which the broker names them. Admission is the
// last, so that the calls would show a move that came before the gate let them in.
func faultsOf(us platform, eu euWest) []fault {
	return []fault{{
		"a refused route", "TargetNotServing", "RouteRefused",
		func() { eu.listenFor("*.us.example.com") },
		func() { eu.listenFor("*.eu.example.com") },
	}, {
		"no ready endpoint", "TargetNotServing", "NoEndpoints",
		func() { eu.setReady(false) },
		func() { eu.setReady(true) },
	}, {
		"a name that doesn't resolve", "TargetUnreachable", "the name does not resolve",
		func() {}, // The cluster's DNS has no such name.
		func() {
			us.Kubectl("patch", "-n", "platform", "deploy/depbroker", "-p",
				"spec: {template: {spec: {hostAliases: [{ip: "+node.IP+", hostnames: ["+gatewayHost+"]}]}}}")
			us.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
		},
	}, {
		"an untrusted certificate", "TargetUnreachable", "the certificate is not trusted",
		func() { eu.present(harness.NewCA(us.t, "unknown", "*.eu.example.com")) },
		func() { eu.present(eu.ca) },
	}, {
		"a gateway that checks no token", "TargetUnreachable", "answers 200 to a call with no token",
		func() { eu.Apply(strayRoute) },
		func() { eu.Kubectl("delete", "-n", "platform", "ingressroute/stray") },
	}, {
		"a namespace that is not admitted", "NotAdmitted", "does not admit this namespace",
		func() {
			eu.Kubectl("patch", "peers.depbroker.dev/us-east", "--type=merge", "-p", "spec: {tokens: null}")
		},
		func() { eu.export(us) },
	}}
}

func (eu euWest) listenFor(hostname string) {
	eu.Kubectl("patch", "-n", "envoy-gateway-system", "gateway/nebari-gateway", "--type=json", "-p",
		fmt.Sprintf(`[{"op": "replace", "path": "/spec/listeners/1/hostname", "value": %q}]`, hostname))
}

func (eu euWest) setReady(ready bool) {
	eu.Kubectl("patch", "-n", "platform", "endpointslice/rbac-service", "--type=json", "-p",
		fmt.Sprintf(`[{"op": "replace", "path": "/endpoints/0/conditions/ready", "value": %t}]`, ready))
}

// present gives the gateway a certificate from a CA.
func (eu euWest) present(ca harness.CA) {
	eu.Kubectl("patch", "-n", "envoy-gateway-system", "secret/public", "-p",
		fmt.Sprintf("stringData: {tls.crt: %q, tls.key: %q}", ca.ServerPEM, ca.ServerKeyPEM))
}

// mendInTurn returns when it began to mend the last fault.
func mendInTurn(us platform, faults []fault, replicas []string) (mended time.Time) {
	for _, f := range faults {
		began := time.Now()
		us.wantWaiting(f.reason, f.words, replicas)
		us.t.Logf("the consumer waits for %s, as moves said within %.1f s", f.name, time.Since(began).Seconds())
		mended = time.Now()
		f.mend()
	}
	return mended
}

// wantWaiting waits until moves names a cause, and checks that the consumer still has the local app.
func (p platform) wantWaiting(reason, words string, replicas []string) {
	p.t.Helper()
	var last string
	named := false
	defer func() {
		if !named {
			p.t.Logf("moves last said %s", last)
		}
	}()
	p.Await("moves to say "+reason+": "+words, func() bool {
		if uri := p.Secret("shop", "rbac-binding")["uri"]; uri != localURI {
			p.t.Fatalf("the Secret has %s, though the consumer should wait for %s: %s", uri, reason, words)
		}
		// The command fails while the broker starts.
		last = p.shell("depbroker moves rbac -o json || true")
		named = slices.ContainsFunc(consumersIn(last), func(c mover) bool {
			return c.Step == "waiting" && c.Waiting.Reason == reason && strings.Contains(c.Waiting.Message, words)
		})
		return named
	})
	mentions(p.t, "moves", p.wantLocalAppNeeded("1 waiting"), reason, words)
	for _, pod := range replicas {
		mentions(p.t, "the last call of "+pod, p.Kubectl("logs", "-n", "shop", pod, "--tail=1"), fromUSEast)
	}
}

// A mover is a consumer in the JSON of moves.
type mover struct {
	Step    string
	Waiting struct{ Reason, Message string }
}

func consumersIn(output string) []mover {
	var moves []struct{ Items []mover }
	if json.Unmarshal([]byte(output), &moves) != nil || len(moves) != 1 {
		return nil
	}
	return moves[0].Items
}

// targetServing returns the status, the reason and the time of a Dependency's condition.
func (p platform) targetServing(dependency string) string {
	p.t.Helper()
	return p.Kubectl("get", "-n", "shop", dependency, "-o",
		`jsonpath={range .status.conditions[?(@.type=="TargetServing")]}{.status} {.reason} {.lastTransitionTime}{end}`)
}

func nobodyMovesBackWhenTheTargetFails(us platform, eu euWest, replicas []string) {
	t := us.t
	t.Log("when the target fails, the Dependency and the verdict say so, and nobody moves back")
	secretVersion := func() string {
		return us.Kubectl("get", "-n", "shop", "secret/rbac-binding", "-o", "jsonpath={.metadata.resourceVersion}")
	}
	version, failed := secretVersion(), time.Now()
	eu.setReady(false)
	us.Wait("shop", "dependency/rbac", "condition=TargetServing=False")
	t.Logf("TargetServing was False after %.1f s", time.Since(failed).Seconds())
	condition := us.targetServing("dependency/rbac")
	mentions(t, "TargetServing", condition, "False NoEndpoints")
	mentions(t, "moves", us.wantLocalAppNeeded(targetFails), "NoEndpoints")

	t.Log("a restart of the broker alters none of that")
	us.Kubectl("delete", "pods", "-n", "platform", "-l", "app.kubernetes.io/name=depbroker")
	us.awaitService()
	// Only the new broker can give a new Dependency the condition, so by then it has judged the target.
	us.Apply("{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: late, namespace: shop}, spec: {app: rbac}}")
	us.Wait("shop", "dependency/late", "condition=TargetServing=False")
	us.Kubectl("delete", "-n", "shop", "dependency/late")
	if now := us.targetServing("dependency/rbac"); now != condition {
		t.Errorf("TargetServing was %s, and is now %s", condition, now)
	}
	mentions(t, "moves", us.wantLocalAppNeeded(targetFails), "NoEndpoints")

	t.Log("and once the target is back, so is the verdict")
	eu.setReady(true)
	us.Wait("shop", "dependency/rbac", "condition=TargetServing")
	wantFollowedOnceTheLocalAppCanGo(us, replicas)
	if secretVersion() != version {
		t.Errorf("the Secret was written, and has %s", us.Secret("shop", "rbac-binding")["uri"])
	}
	for _, pod := range replicas {
		if calls := us.callsSince(pod, failed); slices.Contains(calls, fromUSEast) {
			t.Errorf("%s went back to the local app: %q", pod, calls)
		}
	}
}

// tokenlessPod is a pod that uses the Dependency, and mounts no token.
func tokenlessPod(us platform) fault {
	return fault{
		"a pod with no token", "NoToken", rbacAudience,
		func() {
			us.Apply(strings.NewReplacer("team-a", "shop", "ca.crt", "uri", "behind", "tokenless").Replace(subPathPod))
			us.Wait("shop", "pod/tokenless", "condition=Ready")
		},
		func() { us.Kubectl("delete", "-n", "shop", "pod/tokenless") },
	}
}
