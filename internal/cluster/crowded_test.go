package cluster_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/controller/dependencies"
	"github.com/depbroker/depbroker/internal/controller/status"
	apiserver "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/controllertest"
)

func TestNamespaceOverItsLimitLosesNothingAtARestart(t *testing.T) {
	p := controllertest.Start(t)
	p.CreateNamespaces("loud")
	p.Kubectl("create", "serviceaccount", "default", "-n", "loud")
	large := func(apiVersion, kind, name, spec string) {
		p.Must(apiserver.ApplyYAML(t.Context(), p.API, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: loud, labels: {%s}}, spec: {%s}}",
			apiVersion, kind, name, many("l%d: a-value-of-some-length, "), spec)))
	}
	run := func() (stop func()) {
		return p.Run(append([]controller.Controller{dependencies.Controller(dependencies.Options{CountPods: true}), dependencies.Sweeper()}, status.Controllers()...)...)
	}
	const ready = `{.status.conditions[?(@.type=="Ready")].reason}`
	p.App("rbac", 8000, "")
	large("depbroker.dev/v1", "App", "own", "deployments: [{name: api, public: {port: 80}}]")
	large("depbroker.dev/v1", "Dependency", "rbac", "")
	stop := run()
	p.Want("Bound 0/0", "dependency/rbac -n loud", ready+" {.status.pods}")
	p.Want("NotAPublisher", "app/own -n loud", ready)
	stop()

	cluster.FillShares(t)
	run()
	p.Want("Rejected", "app/own -n loud", ready) // this platform keeps no last good version
	p.App("rbac", 8001, "")
	p.Want("http://rbac-api.default.svc:8001 Bound 0/0", "dependency/rbac -n loud", "{.status.uri} "+ready+" {.status.pods}")

	// It starts after the change, but the broker can't tell how it takes the Secret.
	large("v1", "Pod", "p", "containers: [{name: c, image: i, envFrom: ["+many(`{secretRef: {name: s%d}}, `)+"{secretRef: {name: rbac-binding}}]}]")
	pod := &corev1.Pod{}
	pod.Namespace, pod.Name = "loud", "p"
	p.Must(p.API.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Running"}}`))))
	p.Want("0/1", "dependency/rbac -n loud", "{.status.pods}")
}

func many(format string) (all string) {
	for i := range 200 {
		all += fmt.Sprintf(format, i)
	}
	return all
}
