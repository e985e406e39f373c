//go:build unix

package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	testcluster "github.com/depbroker/depbroker/test/cluster"
)

func TestObjectsOverTheLimitAreOutlinedAndNeverDropped(t *testing.T) {
	server := testcluster.Start(t, testcluster.Current, "--disable-admission-plugins=ServiceAccount")
	server.InstallCRDs(filepath.Join(testcluster.Chart(), "crds"))
	server.CreateNamespaces("loud")
	large, api := strings.Repeat("x", 50_000), server.Client()
	specs := map[*Kind]string{
		App:           "spec: {description: " + large + "}",
		Dependency:    "spec: {app: rbac, secretName: s}",
		Service:       "spec: {selector: {app: web}, ports: [{port: 80}]}",
		NetworkPolicy: "spec: {podSelector: {matchLabels: {app: web}}}",
		Secret:        "stringData: {a: b}",
		Pod:           "spec: {containers: [{name: c, image: i}]}",
	}
	var kinds []*Kind
	for k, spec := range specs {
		kinds = append(kinds, k)
		for name, note := range map[string]string{"large": large, "small": "x"} {
			must(t, testcluster.ApplyYAML(t.Context(), api, fmt.Sprintf(`{apiVersion: %s, kind: %s, %s,
  metadata: {name: %s, namespace: loud, labels: {%s: "true", depbroker.dev/app: a}, annotations: {depbroker.dev/description: %s}}}`,
				k.GroupVersion(), k.Kind, strings.ReplaceAll(spec, large, note), name, ManagedLabel, note)))
		}
	}
	c := connect(t, server)
	c.shares.limit = 1
	follow(t, c, kinds...)

	key := client.ObjectKey{Namespace: "loud", Name: "large"}
	pods, err := c.PodsUsing(t.Context(), client.ObjectKey{Namespace: "loud", Name: "any"})
	if must(t, err); len(pods) != 1 || !IsPartial(&pods[0]) {
		t.Errorf("the large pod alone may use any Secret, and got %d", len(pods))
	}
	secret := &corev1.Secret{}
	if must(t, c.Cache.Get(t.Context(), key, secret)); !LacksAnnotations(secret) || weigh(secret) > smallBytes {
		t.Errorf("the Secret passes for whole, or weighs %d", weigh(secret))
	}
	policy := &networkingv1.NetworkPolicy{}
	if must(t, c.Cache.Get(t.Context(), key, policy)); IsPartial(policy) || policy.Spec.PodSelector.MatchLabels["app"] != "web" {
		t.Errorf("Get gave an outline of the NetworkPolicy: %v", policy.Spec)
	}
	for _, k := range []*Kind{App, Dependency, Service} {
		whole, err := c.Get(t.Context(), k, key)
		if must(t, err); whole == nil || IsPartial(whole) || !strings.Contains(whole.Text, large) {
			t.Errorf("Get did not give the whole %s", k.Kind)
		}
		listed, err := c.List(t.Context(), k, client.InNamespace("loud"))
		if must(t, err); len(listed) != 2 {
			t.Errorf("the cache has %d of 2 %s", len(listed), k)
		}
		for _, o := range listed {
			if IsPartial(o) != (o.GetName() == "large") || parse(o.(*Object)).Partial != IsPartial(o) || weigh(o) > smallBytes {
				t.Errorf("the %s %s weighs %d, and is partial: %t", o.GetName(), k.Kind, weigh(o), IsPartial(o))
			}
		}
	}

	route := HTTPRoute.New()
	route.SetName("r")
	route.Object["spec"] = large
	if HTTPRoute.cutDown(route); !IsPartial(route) || route.GetName() != "r" || route.GetKind() != "HTTPRoute" || weigh(route) > smallBytes {
		t.Errorf("the route became %.300s", encode(route))
	}
}
