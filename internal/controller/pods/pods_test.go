package pods_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/internal/controller/pods"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

const (
	volume      = "volumes: [{name: v, secret: {secretName: rbac-binding}}]"
	mount       = "volumeMounts: [{name: v, mountPath: /b}]"
	podsCurrent = `{.status.pods} {.status.conditions[?(@.type=="PodsCurrent")].message}`
)

func TestAChangeIsDeliveredOnceNoPodIsBehind(t *testing.T) {
	p := controllertest.Start(t)
	p.Namespace("default")
	p.Run(dependencies.Controller(dependencies.Options{CountPods: true}), pods.Controller(true))
	p.App("rbac", 8000, "")
	p.Apply("---\n{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac}}")
	p.Want("Bound", "dependency rbac", `{.status.conditions[?(@.type=="Ready")].reason}`)
	all := map[string]*corev1.Pod{}
	for name, spec := range map[string][2]string{
		"mounts":    {volume, mount},
		"not-ready": {volume, mount},
		"projects":  {"volumes: [{name: v, projected: {sources: [{secret: {name: rbac-binding}}]}}]", mount},
		"sub-path":  {volume, "volumeMounts: [{name: v, mountPath: /b, subPath: uri}]"},
		"env":       {"", "env: [{name: URI, valueFrom: {secretKeyRef: {name: rbac-binding, key: uri}}}]"},
		"init":      {volume + ", initContainers: [{name: i, image: web, " + mount + "}]", ""},
		"other":     {"volumes: [{name: v, secret: {secretName: other}}]", mount},
	} {
		all[name] = &corev1.Pod{}
		p.Create(all[name], "{metadata: {namespace: default, name: %s}, spec: {containers: [{name: c, image: web, %s}], %s}}", name, spec[1], spec[0])
		p.SetRunning(all[name], name != "not-ready")
	}
	wantSteps := func(want map[string]pods.Step) {
		t.Helper()
		got := map[string]pods.Step{}
		for name, pod := range all {
			p.Must(p.API.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
			if step := pods.MarkIn(pod.Annotations).Step; step != "" {
				got[name] = step
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("annotated pods (-want +got):\n%s", diff)
		}
	}
	delivered := func() string {
		for record, err := range store.Scan(t.Context(), p.Broker.Rules().Store, store.Position{}) {
			p.Must(err)
			for _, binding := range record.Bindings {
				return string(binding.Value.Delivered.Credentials)
			}
		}
		return ""
	}
	p.Want("6/6 every running pod that uses the Secret has its values", "dependency rbac", podsCurrent)
	wantSteps(map[string]pods.Step{})
	old := delivered()

	p.App("rbac", 8001, "")
	p.Want(`2/6 env, init, sub-path: read the Secret only at their start; restart them, or set spec.restart: true
not-ready: not Ready, or their files are being refreshed`, "dependency rbac", podsCurrent)
	wantSteps(map[string]pods.Step{"mounts": pods.Second, "not-ready": pods.Second, "projects": pods.Second})
	if got := delivered(); got != old || old == "" {
		t.Errorf("while pods are behind, the delivered credentials went from %s to %s", old, got)
	}

	mark := all["mounts"].Annotations[controller.HashAnnotation]
	p.SetRunning(all["not-ready"], true)
	remove := func(names ...string) {
		for _, name := range names {
			p.Must(p.API.Delete(t.Context(), all[name]))
		}
	}
	remove("env", "init", "sub-path")
	p.Want("3/3 every running pod that uses the Secret has its values", "dependency rbac", podsCurrent)
	harness.Eventually(t, "the change to count as delivered", func() bool { return delivered() != old })
	p.Want(mark, "pod mounts", `{.metadata.annotations.depbroker\.dev/credentials-hash}`)

	// A Secret's former name stays for as long as pods use it.
	p.Apply("---\n{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac}, spec: {secretName: new}}")
	p.Want("0/3 mounts, not-ready, projects: use the Secret under its former name, which is no longer updated; give them the new name", "dependency rbac", podsCurrent)
	p.Want("new rbac-binding", "secrets", "{.items[*].metadata.name}")
	remove("mounts", "not-ready", "projects")
	p.Want("new", "secrets", "{.items[*].metadata.name}")
}
