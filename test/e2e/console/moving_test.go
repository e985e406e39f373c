//go:build e2e

package console

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

// reloadUntil visits a page until its text has some words.
func (p *tab) reloadUntil(path, words string) {
	p.t.Helper()
	last := ""
	harness.Eventually(p.t, path+" to say "+words, func() bool {
		p.visit(path)
		text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](textsOf("main")))
		if text != last {
			p.t.Log("for now:", text)
		}
		last = text
		return err == nil && strings.Contains(text, words)
	})
}

func TestDependenciesThatAreBehindWaitingOrRefused(t *testing.T) {
	program, c := browser(t), cluster.Start(t, cluster.Current)
	release := c.Install("platform", "{dependencies: {enabled: true}, webhook: {enabled: false}}")
	c.CreateNamespaces("shop")
	b := release.Serve()
	c.Apply(`{apiVersion: v1, kind: Service, metadata: {name: api, labels: {depbroker.dev/app: rbac}}, spec: {ports: [{port: 8000}]}}
---
{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: vault}, spec: {scope: Granted, deployments: [{name: api, public: {port: 8200}}]}}`, "-n", "platform")
	c.Kubectl("create", "serviceaccount", "default", "-n", "shop")
	// The second can't be told to use TLS, and so waits.
	for name, address := range map[string]string{"cart": "{uri}", "checkout": "{host}:{port}"} {
		c.Apply(fmt.Sprintf(`{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: %[1]s}, spec: {app: rbac, consumer: %[1]s, keys: {ADDRESS: %q}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s}, spec: {containers: [{name: a, image: a, envFrom: [{secretRef: {name: %[1]s-binding}}]}]}}`, name, address), "-n", "shop")
		c.Kubectl("patch", "-n", "shop", "pod/"+name, "--subresource=status", "-p", `{"status": {"phase": "Running"}}`)
		c.Kubectl("wait", "-n", "shop", "dependency/"+name, "--for=jsonpath={.status.pods}=1/1", "--timeout="+harness.Patience.String())
	}
	page := newTab(t, program, b, trusting(t, filepath.Join(filepath.Dir(release.CAFile()), "tls.crt")))
	page.signIn(http.StatusOK, viewer(t, b))

	c.Apply(strings.ReplaceAll(remote("rbac", `"*"`), "payments", "platform"))
	admin := b.Admin()
	b.Await("the move to have a page", func() bool { return admin.Do(http.MethodGet, "/console/moves/rbac", nil).Status == http.StatusOK })
	page.reloadUntil("/moves/rbac", "1 Waiting 1 Behind")
	page.says("tbody", "waiting checkout shop api local", "behind cart shop api")
	page.shoot("move-dependencies")

	c.Apply("{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: vault}}", "-n", "shop")
	page.reloadUntil("/apps/vault", "no policy grants it here")
	b.Await("the refusal in the log", func() bool { return strings.Contains(b.Logs(), `"dependency":"vault","app":"vault","reason":"`) })
	if status := c.Kubectl("get", "-n", "shop", "dependency/vault", "-o", "yaml"); strings.Contains(status, "Granted") {
		t.Errorf("the team is told too much:\n%s", status)
	}
	_, grant, _ := strings.Cut(b.Run("dependents", "vault").Stdout, "To grant it, apply:\n")
	c.Apply(grant)
	c.Kubectl("wait", "-n", "shop", "dependency/vault", "--for=condition=Ready", "--timeout="+harness.Patience.String())
}

func TestPeersOnPostgreSQL(t *testing.T) {
	program, database := browser(t), pgtest.Start(t)
	serve := func(w *harness.Workspace, manifests string) *harness.Broker {
		w.Write("all.yaml", "---\n"+manifests)
		b := w.Serve("--manifests", "all.yaml", "--database-url", database.NewDatabase())
		b.AwaitReady()
		return b
	}
	apps := "{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: us}, spec: {export: ['*']}}"
	for _, name := range []string{"tax", "rates"} {
		apps += fmt.Sprintf("\n---\n{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: %s, namespace: eu}, spec: {deployments: [{name: api, public: {port: 80}}], routing: {hostname: %[1]s.eu.example.com}}}", name)
	}
	eu, w := serve(harness.New(t), apps), harness.New(t)
	w.Write("password", eu.Run("credentials", "--data-dir", harness.DataDir, "--peer", "us", "-o", "password").Stdout)
	us := serve(w, fmt.Sprintf("{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: eu}, spec: {import: {url: '%s/peers/us', passwordFile: password, apps: ['*'], hostnames: ['*.eu.example.com']}}}", eu.URL))
	team := us.Client("shop")
	us.Await("the import", func() bool { return team.Plans()["tax/api"] != harness.Plan{} })
	team.Depend("tax", team.Plan("tax/api"), "checkout")
	team.Depend("rates", team.Plan("rates/api"), "checkout")

	page := newTab(t, program, eu)
	page.signIn(http.StatusOK, viewer(t, eu))
	page.reloadUntil("/apps/tax", "checkout shop peer us")
	page.reloadUntil("/apps/rates", "checkout shop peer us")
	page.reloadUntil("/peers", "with 1 consumer")

	page = newTab(t, program, us)
	page.signIn(http.StatusOK, viewer(t, us))
	page.reloadUntil("/apps/tax", "Imported from the peer eu, which last answered")
	eu.Stop()
	page.reloadUntil("/apps/tax", "The import is failing")
	page.load(chromedp.Click(".import a"))
	page.says("main", "import failing")
}
