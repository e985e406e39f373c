//go:build unix

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	testcluster "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

func numbered(format string) (all string) {
	for i := range 300 {
		all += fmt.Sprintf(format, i)
	}
	return all
}

func TestHardCodedCallersAreFoundInTheCache(t *testing.T) {
	server := testcluster.Start(t, testcluster.Current, "--disable-admission-plugins=ServiceAccount")
	server.CreateNamespaces("platform", "shop")
	api := server.Client()
	apply := func(format string, args ...any) {
		must(t, testcluster.ApplyYAML(t.Context(), api, fmt.Sprintf(format, args...)))
	}
	apply("{apiVersion: v1, kind: Service, metadata: {namespace: platform, name: rbac-api}, spec: {selector: {pod: api}, ports: [{port: 80}]}}")
	apply("{apiVersion: v1, kind: Service, metadata: {namespace: platform, name: rbac-old}, spec: {ports: [{port: 80}]}}")

	container := func(more string) string { return "containers: [{name: c, image: i, " + more + "}]" }
	with := func(text string) string { return container("env: [{name: A, value: '" + text + "'}]") }
	const url = "http://rbac-api.platform.svc:80"
	large := "annotations: {depbroker.dev/note: " + strings.Repeat("x", 50_000) + "}"
	for name, pod := range map[string]struct{ metadata, spec string }{
		"shop/env":              {"", with(url + " rbac-old.platform")},
		"shop/args":             {"", container("args: [--rbac=rbac-api.platform:80]")},
		"shop/init":             {"", with("") + ", initContainers: [{name: wait, image: i, command: [nc, rbac-old.platform]}]"},
		"shop/same-label":       {"labels: {app: rbac, pod: api}", with(url + " db:5432")},
		"shop/same-name":        {"", with("http://rbac-api")},
		"shop/ended":            {"", with(url)},
		"shop/partial":          {large, with(url)},
		"shop/partial-clean":    {large, with("db:5432")},
		"shop/many":             {"", with(numbered("a.b%d a%[1]d:80 ") + url)},
		"shop/many-elsewhere":   {"", with(numbered("a.b%d:80 "))},
		"platform/many":         {"", with(numbered("a%d:80 "))},
		"platform/neighbour":    {"labels: {app: audit}", with("rbac-api:80")},
		"platform/word":         {"", with("rbac-api")},
		"platform/own-selected": {"labels: {pod: api}", with(url)},
		"platform/own-labelled": {"labels: {app: rbac}", with(url)},
		"platform/own-named":    {"labels: {app.kubernetes.io/name: rbac}", with(url)},
	} {
		namespace, name, _ := strings.Cut(name, "/")
		apply("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, %s}, spec: {%s}}", namespace, name, pod.metadata, pod.spec)
	}

	app := &catalog.App{Name: "rbac", Namespace: "platform", Deployments: []catalog.Deployment{{Service: "rbac-api"}, {Service: "rbac-old"}, {Service: "absent"}}}
	c := connect(t, server)
	c.shares.limit = 1
	if _, err := c.HardCoded(t.Context(), app); err == nil {
		t.Error("there is an answer before the pods are read")
	}
	follow(t, c, Pod, Service)
	ended := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "ended"}}
	must(t, api.Status().Patch(t.Context(), ended, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`))))
	harness.Eventually(t, "the pod to end", func() bool {
		var cached corev1.Pod
		return c.Cache.Get(t.Context(), client.ObjectKeyFromObject(ended), &cached) == nil && HasEnded(&cached)
	})

	got, err := c.HardCoded(t.Context(), app)
	must(t, err)
	want := []string{"platform/many", "platform/neighbour", "shop/args", "shop/env", "shop/init", "shop/many", "shop/partial", "shop/same-label"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCachedPodKeepsNoValueAndStaysSmall(t *testing.T) {
	trimmed := func(value string) *corev1.Pod {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart-1", GenerateName: "cart-", Labels: map[string]string{"app": "cart"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Env: []corev1.EnvVar{{Name: "A", Value: value}}}}},
		}
		trimPod(pod)
		return pod
	}
	least := weigh(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart-1"}})
	if pod := trimmed("python main.py --name rbac"); weigh(pod) != least {
		t.Errorf("a pod that names no Service became %s", encode(pod))
	}
	if text := string(encode(trimmed("postgres://cart:hunter2@db.data/orders"))); strings.Contains(text, "hunter2") || strings.Contains(text, "orders") {
		t.Errorf("a value is kept in %s", text)
	}
	if list := trimmed(numbered("a.b%d:80 ")).GenerateName; len(list) > partBytes {
		t.Errorf("the list of calls has %d bytes", len(list))
	}
}
