package networkpolicies_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/internal/controller/networkpolicies"
	"github.com/depbroker/depbroker/internal/isolation"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

// always is the rule that every policy of the namespace default has.
const always = "*=default,monitoring"

func controllers() []controller.Controller {
	policies := networkpolicies.Controller(isolation.Network{AlwaysAllow: []string{"monitoring"}, Gateway: isolation.GatewayIn("edge")}, nil)
	policies.Watches = append(policies.Watches, networkpolicies.Callers)
	return []controller.Controller{
		policies,
		dependencies.Controller(dependencies.Options{NetworkPolicies: true}),
	}
}

// A platform's want methods wait.
type platform struct {
	*controllertest.Platform
	t *testing.T
}

func (p platform) apply(yaml string, args ...any) {
	p.t.Helper()
	p.Must(cluster.ApplyYAML(p.t.Context(), p.API, fmt.Sprintf(yaml, args...)))
}

func (p platform) object(kind, namespace, name, spec string) {
	p.t.Helper()
	p.apply("{apiVersion: depbroker.dev/v1, kind: %s, metadata: {namespace: %q, name: %s}, spec: {%s}}", kind, namespace, name, spec)
}

func (p platform) service(name, spec string) {
	p.t.Helper()
	p.apply("{apiVersion: v1, kind: Service, metadata: {namespace: default, name: %s}, spec: {%s}}", name, spec)
}

const (
	deployments = "deployments: [{name: api, public: {port: 80}, private: {port: 90}}]"
	servicePods = "selector: {app: api}, ports: [{name: a, port: 80, targetPort: 8000}, {name: b, port: 90, targetPort: admin}, {name: c, port: 70}]"
)

// isolate publishes an app whose public plan leads to the pods' port 8000, and its private one to admin.
func (p platform) isolate(app string) {
	p.t.Helper()
	p.service(app+"-api", servicePods)
	p.object("App", "default", app, "isolate: true, "+deployments)
	p.wantRules(app, "")
}

func (p platform) rules() lifecycle.Rules { return *p.Broker.Rules() }

// bind does what an OSB caller does. It may be repeated, as after a move.
func (p platform) bind(through lifecycle.Rules, base, namespace, app, plan, parameters string) lifecycle.Request {
	p.t.Helper()
	q := lifecycle.Request{
		Ref: store.Ref{Key: store.Key{Base: base, Instance: namespace + app + plan}}, Namespace: namespace,
		ServiceID: through.Catalog.OfferingID(app), PlanID: through.Catalog.PlanID(app, plan), Parameters: []byte(parameters),
	}
	_, err := through.Provision(p.t.Context(), q)
	p.Must(err)
	q.Binding, q.Parameters = "b", nil
	_, err = through.Bind(p.t.Context(), q)
	p.Must(err)
	return q
}

func (p platform) unbind(q lifecycle.Request) {
	p.t.Helper()
	_, err := p.rules().Unbind(p.t.Context(), q)
	p.Must(err)
}

// rulesOf gives "port=namespace,namespace" for each port, or "none" if there is no policy.
func (p platform) rulesOf(app string) string {
	p.t.Helper()
	var policy networkingv1.NetworkPolicy
	p.Must(client.IgnoreNotFound(p.API.Get(p.t.Context(), client.ObjectKey{Namespace: "default", Name: app + "-api-dependents"}, &policy)))
	if policy.UID == "" {
		return "none"
	}
	for _, rule := range policy.Spec.Ingress {
		if len(rule.From) == 0 {
			p.t.Fatalf("a rule lets everyone in: %+v", policy.Spec)
		}
	}
	var words []string
	allowed := render.AllowedBy(&policy)
	for _, port := range slices.Sorted(maps.Keys(allowed)) {
		words = append(words, port+"="+strings.Join(allowed[port], ","))
	}
	return strings.TrimSpace(strings.TrimPrefix(strings.Join(words, " "), always))
}

// wantRules leaves out the rule that is always there.
func (p platform) wantRules(app, want string) {
	p.t.Helper()
	last := want
	harness.Eventually(p.t, fmt.Sprintf("%s to have the rules %q", app, want), func() bool {
		got := p.rulesOf(app)
		if got != last && got != want {
			p.t.Logf("%s has %q", app, got)
		}
		last = got
		return got == want
	})
}

func (p platform) wantCondition(app, want string) {
	p.t.Helper()
	p.Want(want, "apps.depbroker.dev/"+app, `{range .status.conditions[?(@.type=="Isolated")]}{.status} {.reason}{end}`)
}

func (p platform) awaitCatalog(what string, holds func(lifecycle.Rules) bool) {
	p.t.Helper()
	harness.Eventually(p.t, what, func() bool { return holds(p.rules()) })
}
