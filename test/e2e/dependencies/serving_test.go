//go:build e2e

package dependencies

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/controller/health"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

var dependents = flag.Int("dependents", 50, "how many Dependencies the app with flapping endpoints has")

// setReady stands in for the controller that lists a Service's pods.
func (p *platform) setReady(service string, ready bool) {
	p.t.Helper()
	p.must(cluster.ApplyYAML(p.t.Context(), p.api, fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice,
  metadata: {namespace: platform, name: %s, labels: {kubernetes.io/service-name: %[1]s}},
  addressType: IPv4, endpoints: [{addresses: [10.1.0.1], conditions: {ready: %t}}]}`, service, ready)))
}

func (p *platform) wantServing(app, reason string) {
	p.t.Helper()
	harness.Eventually(p.t, app+" to be "+reason, func() bool {
		var object v1.App
		p.must(p.api.Get(p.t.Context(), client.ObjectKey{Namespace: "platform", Name: app}, &object))
		c := meta.FindStatusCondition(object.Status.Conditions, v1.ConditionServing)
		return c != nil && c.Reason == reason
	})
}

// wantTargets waits until a number of Dependencies repeat a reason.
func (p *platform) wantTargets(count int, reason string) {
	p.t.Helper()
	harness.Eventually(p.t, fmt.Sprint(count, " Dependencies to say ", reason), func() bool {
		var all v1.DependencyList
		p.must(p.api.List(p.t.Context(), &all))
		return count == len(slices.DeleteFunc(all.Items, func(d v1.Dependency) bool {
			c := meta.FindStatusCondition(d.Status.Conditions, v1.ConditionTargetServing)
			return c == nil || c.Reason != reason
		}))
	})
}

func TestOnlyALastingChangeOfHealthReachesDependencies(t *testing.T) {
	t.Parallel()
	p := start(t)
	b := p.Install("platform", "{dependencies: {enabled: true}}").Serve()
	p.app("rbac", 8000)
	p.wantServing("rbac", "NoEndpoints")
	p.Apply(`{apiVersion: v1, kind: Service, metadata: {namespace: platform, name: rbac-api}, spec: {ports: [{port: 8000}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: platform, name: wiki, labels: {depbroker.dev/app: wiki}}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: platform, name: saas-api}, spec: {type: ExternalName, externalName: example.com}}`)
	p.app("saas", 443)
	p.wantServing("saas", "Unseen")
	p.setReady("rbac-api", true)
	p.wantServing("rbac", "Serving")
	for i := range *dependents {
		p.apply("Dependency", "shop", fmt.Sprint("d", i), "app: rbac")
	}
	p.wantTargets(*dependents, "Serving")
	harness.Eventually(t, "an Event on the Service, whose status is not ours", func() bool {
		return p.Kubectl("get", "events", "-n", "platform", "--field-selector=involvedObject.name=wiki,reason=NoEndpoints", "-o=name") != ""
	})

	_, before := p.writes()
	logged := len(b.Logs())
	written := func(resource string) (count int) {
		_, all := p.writes()
		return strings.Count(strings.Join(all[len(before):], ""), `"resource":"`+resource+`"`)
	}
	for began := time.Now(); time.Since(began) < health.Lasting*3/2; {
		for ready, reason := range []string{"NoEndpoints", "Serving"} {
			p.setReady("rbac-api", ready == 1)
			p.wantServing("rbac", reason)
			time.Sleep(time.Second)
		}
	}
	if count := written("dependencies"); count != 0 {
		t.Errorf("flapping endpoints caused %d writes of Dependencies", count)
	}

	p.setReady("rbac-api", false)
	p.wantTargets(*dependents, "NoEndpoints")
	p.want("d0", v1.ReasonBound, uri("rbac", 8000))
	if statuses, secrets := written("dependencies"), written("secrets"); statuses > *dependents || secrets != 0 || strings.Contains(b.Logs()[logged:], `"load"`) {
		t.Errorf("a change of health caused %d writes of Dependencies, %d of Secrets, and this log:\n%s", statuses, secrets, b.Logs()[logged:])
	}
}
