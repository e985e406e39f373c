//go:build e2e

package e2e

import (
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
)

// The check runs in the Lua interpreter that Argo CD uses, on objects from a real API server.
func TestArgoCDHealthCheck(t *testing.T) {
	t.Parallel()
	var settings map[string]string
	var checks map[string]map[string]string
	err := yaml.Unmarshal([]byte(markdown.Example(t, "docs/kubernetes.md", "health.lua")), &settings)
	if err == nil {
		err = yaml.Unmarshal([]byte(settings["resource.customizations"]), &checks)
	}
	if err != nil {
		t.Fatal(err)
	}
	c := cluster.Start(t, cluster.Current)
	release := c.Install("platform", "dependencies: {enabled: true}")
	want := func(health string, objects ...string) {
		t.Helper()
		for _, name := range objects {
			harness.Eventually(t, name+" to be "+health, func() bool {
				var object any
				c.Get(&object, "-n", "platform", name)
				return healthOf(t, checks["depbroker.dev/*"]["health.lua"], object) == health
			})
		}
	}
	c.Apply(`{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: rbac}, spec: {deployments: [{name: api, public: {port: 8000}}]}}
---
{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac}, spec: {}}
---
{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: absent}, spec: {}}
---
{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: waits}, spec: {app: dependency-bundle, consumer: shop, dependencies: [absent]}}`, "-n", "platform")
	want("Progressing", "app/rbac", "dependency/rbac", "dependency/absent")

	broker := release.Serve()
	want("Healthy", "app/rbac", "dependency/rbac")
	want("Degraded", "dependency/absent")
	c.Kubectl("wait", "-n", "platform", "dependency/waits", `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=Waiting`)
	want("Progressing", "dependency/waits")

	broker.Stop()
	c.Kubectl("patch", "-n", "platform", "dependency/rbac", "--type=merge", "-p", `{"spec": {"plan": "api"}}`)
	want("Progressing", "dependency/rbac")
}

func healthOf(t *testing.T, script string, object any) string {
	state := lua.NewState(lua.Options{SkipOpenLibs: true}) // Argo CD opens few libraries
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, object))
	if err := state.DoString(script); err != nil {
		t.Fatal(err)
	}
	return state.GetField(state.Get(-1), "status").String()
}

func toLua(state *lua.LState, decoded any) lua.LValue {
	table := state.NewTable()
	switch value := decoded.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for name, field := range value {
			table.RawSetString(name, toLua(state, field))
		}
	default:
		return lua.LNil
	}
	return table
}
