//go:build e2e

package servicecatalog

import (
	"path/filepath"
	"strings"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/markdown"
)

// No controller manager runs here, so the test deletes what a namespace's end would.
func (p *platform) namespaceCanBeEmptied() {
	const objects = "servicebindings,serviceinstances"
	bind := func() {
		p.Apply(p.broker.Run("credentials", "-o", "service-catalog", "--namespace=team-a").Stdout)
		p.awaitReady("servicebrokers", "--all", "-n", "team-a")
		p.Apply(instance("team-a", "rbac", "serviceClassExternalName: rbac, servicePlanExternalName: service") + binding("team-a", "rbac", "rbac", ""))
		p.awaitReady("servicebinding/rbac", "-n", "team-a")
	}
	follow := func(words string) string {
		example := strings.Replace(markdown.Example(p.t, "docs/other-ways.md", words), "kubectl delete namespace team-a", "", 1)
		out := p.Must("sh", "-ec", "PATH="+filepath.Dir(cluster.Program(p.t, "kubectl"))+":$PATH\n"+example).Stdout
		p.equal("what is left", "", p.Kubectl("get", objects, "-n", "team-a", "-o", "name"))
		return out
	}
	p.CreateNamespaces("team-a")
	bind()
	follow("delete servicebindings")
	p.equal("the instances", 0.0, p.broker.Metric("depbroker_instances"))

	bind()
	p.Kubectl("delete", "servicebrokers", "--all", "-n", "team-a")
	p.Kubectl("delete", objects, "--all", "-n", "team-a", "--wait=false")
	follow("finalizers")
	p.DeleteNamespace("team-a")
	harness.Eventually(p.t, "the instance to be forgotten", func() bool { return p.broker.Metric("depbroker_instances") == 0 })
}
