//go:build pods

package pods

import (
	"path"
	"regexp"
	"strings"

	"github.com/depbroker/depbroker/test/markdown"
)

const exampleBackup = "/backups/depbroker-20260102T031700Z.backup"

var backupName = regexp.MustCompile(`/backups/\S+`)

func backupRestoresToAVolume(p platform) (file string) {
	p.t.Log("the CronJob takes a backup, and a broker on a claim that is restored from it has its records, and no later ones")
	p.Volume("backups")
	p.apply(productionPage, "metadata: {name: backups")
	p.run(productionPage, "backup.existingClaim=")
	file = backupName.FindString(p.Logs("platform", "job/first-backup"))
	p.shell("depbroker bind rbac --namespace team-a --consumer late")

	p.Volume("restored")
	p.apply(storagePage, "args: [restore", exampleBackup, file)
	p.run(storagePage, "persistence.existingClaim=")
	p.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
	p.awaitService()
	dependents := p.shell("depbroker dependents rbac")
	if mentions(p.t, "the dependents", dependents, "early"); strings.Contains(dependents, "late") {
		p.t.Errorf("the broker still has its old store:\n%s", dependents)
	}
	return file
}

func backupRestoresToADatabase(p platform, older string) {
	p.t.Log("a backup of replicas on PostgreSQL pushes out the older one, and fills another database")
	p.shell("depbroker bind rbac --namespace team-a --consumer shared")
	p.Kubectl("create", "job", "-n", "platform", "second-backup", "--from=cronjob/depbroker-backup")
	p.Wait("platform", "job/second-backup", "condition=Complete")
	file := backupName.FindString(p.Logs("platform", "job/second-backup"))
	if left := p.Shell("ls -A volumes/backups"); left != path.Base(file)+"\n" || file == older {
		p.t.Errorf("after %s and %s, the volume has:\n%s", older, file, left)
	}

	p.Kubectl("create", "secret", "generic", "-n", "platform", "restored-db", "--from-literal=url=postgres://depbroker@db.platform.svc/postgres")
	p.Kubectl("delete", "-n", "platform", "job/restore")
	_, job, _ := strings.Cut(markdown.Example(p.t, storagePage, "args: [restore"), "---\n")
	p.Apply(regexp.MustCompile(`.*name: store.*\n`).ReplaceAllString(strings.Replace(job, exampleBackup, file, 1), ""))
	p.Wait("platform", "job/restore", "condition=Complete")
	p.Helm("upgrade", "depbroker", "charts/depbroker", "-n", "platform", "--reuse-values", "--set", "replicas=1,database.existingSecret=restored-db")
	p.Kubectl("rollout", "status", "-n", "platform", "deploy/depbroker")
	// Old pods may still answer for the Service, so the new one is asked by itself.
	pod := p.Kubectl("get", "pods", "-n", "platform", "-l", "app.kubernetes.io/name=depbroker",
		"--sort-by=.metadata.creationTimestamp", "-o", "jsonpath={.items[-1].metadata.name}")
	dependents := p.Kubectl("exec", "-n", "platform", pod, "--", "depbroker", "dependents", "rbac", "--url=https://localhost:8005")
	mentions(p.t, "the dependents", dependents, "shared")
}
