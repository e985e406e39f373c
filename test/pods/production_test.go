//go:build pods

package pods

import (
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/markdown"
	"github.com/depbroker/depbroker/test/node"
)

// The node stands in for the page's first block, which pushes the image.
func TestProductionPageWorksAsWritten(t *testing.T) {
	t.Parallel()
	p := platform{node.Start(t), t}
	p.Volume("backups")
	p.InstallLooseCRD("monitoring.coreos.com/v1", "ServiceMonitor", "Namespaced")
	p.InstallLooseCRD("monitoring.coreos.com/v1", "PrometheusRule", "Namespaced")
	for _, block := range markdown.Read(t, productionPage).Blocks[1:] {
		firstLine, _, _ := strings.Cut(block.Text, "\n")
		switch file, isFile := strings.CutPrefix(firstLine, "# "); {
		case isFile:
			p.Write(file, strings.Replace(block.Text, "registry.example.com", "library", 1)) // where a name with no registry is looked for
		case block.Info == "yaml":
			p.Apply(block.Text)
		default:
			p.Shell(block.Text)
		}
		if firstLine == "kubectl create namespace platform" {
			startPostgreSQL(p)
		}
	}

	p.Wait("platform", "deploy/depbroker", "jsonpath={.status.readyReplicas}=3")
	p.Kubectl("get", "-n", "platform", "servicemonitor/depbroker", "prometheusrule/depbroker", "cronjob/depbroker-backup")
	mentions(t, "the copy of the key", p.Shell("cat depbroker.key"), "depbroker-key-v1:")
	mentions(t, "the backups", p.Shell("ls -R volumes"), ".backup")
	p.Namespaces("team-a")
	p.apply(kubernetesPage, "kind: App")
	p.Apply("{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: rbac, namespace: team-a}}")
	p.Wait("team-a", "dependency/rbac", "condition=Ready")
}
