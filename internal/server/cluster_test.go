package server

import (
	"strings"
	"testing"

	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/source"
)

const (
	tlsRef = `---
{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdAppRef, metadata: {name: ledger}, spec: {envName: prod, deployments: [
  {name: api, hostname: ledger.example.com, webServices: {public: {enabled: true, tls: true}}}]}}
`
	plainApp = "---\n{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: audit}, spec: {deployments: [{name: api, public: {port: 80}}]}}\n"
)

func newWorld(t *testing.T, files string) *world {
	w := &world{T: t, dir: t.TempDir(), objects: map[source.Meta]string{}, applied: map[string]*source.Object{}}
	w.write("params", "# none")
	w.write("ops/a.yaml", files)
	return w
}

func (w *world) environment(web string) {
	w.objects[source.Meta{Kind: "ClowdEnvironment", Name: "prod", UID: "env"}] = w.json(
		"{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdEnvironment, metadata: {name: prod}, spec: {providers: {web: {port: 8000, " + web + "}}}}")
}

// reload has a replica take a step with the world's files and objects.
func (w *world) reload(r *replica, namespaces filters.Namespaces) {
	w.Helper()
	r.set(func(in *inputs) { in.cluster = &source.Cluster{Objects: w.list(w.applied), Namespaces: namespaces} })
	_, err := r.step(w.Context())
	w.must(err)
}

func (w *world) want(r *replica, apps string, problems int) {
	w.Helper()
	var got []string
	s := r.broker.Current.Load()
	for plan := range s.View("shop", "shop").Plans() {
		if !plan.Offering.IsBundle() {
			got = append(got, plan.Offering.Name)
		}
	}
	if strings.Join(got, " ") != apps || len(s.Problems) != problems {
		w.Errorf("shop sees %q, with the problems %v; want %q, with %d", got, s.Problems, apps, problems)
	}
}

const withTLS = "tls: {enabled: true, port: 8443, privatePort: 10443}"

func TestFilesThatNeedTheClustersEnvironmentStart(t *testing.T) {
	w := newWorld(t, plainApp+tlsRef)
	w.environment(withTLS)
	w.want(w.start(nil), "audit ledger", 0)
}

func TestRefusedFilesAreTriedAgainWhenTheClusterChanges(t *testing.T) {
	w := newWorld(t, plainApp)
	w.environment("")
	r := w.start(nil)
	w.write("ops/a.yaml", plainApp+tlsRef)
	r.set(func(in *inputs) { in.files = r.loader.Read(nil) })
	w.reload(r, filters.Namespaces{})
	w.want(r, "audit", 1)

	w.environment(withTLS)
	w.reload(r, filters.Namespaces{})
	w.want(r, "audit ledger", 0)
}

func TestPoliciesStillApplyWhenTheClusterMakesGoodFilesBad(t *testing.T) {
	w := newWorld(t, plainApp+tlsRef)
	w.environment(withTLS)
	r := w.start(nil)
	w.environment("")
	w.reload(r, filters.Namespaces{})
	w.want(r, "audit", 1)

	w.objects[source.Meta{Kind: "CatalogPolicy", Name: "p", UID: "p"}] = w.json(manifestOf("CatalogPolicy", "name: p", "blacklist: [audit]"))
	w.reload(r, filters.Namespaces{})
	w.want(r, "", 1)
	w.want(w.start(nil), "", 1)

	w.write("ops/b.yaml", strings.ReplaceAll(plainApp, "audit", "cart"))
	r.set(func(in *inputs) { in.files = r.loader.Read(nil) })
	w.reload(r, filters.Namespaces{})
	w.want(r, "cart", 1)

	w.environment(withTLS)
	w.reload(r, filters.Namespaces{})
	w.want(r, "cart ledger", 0)
}

func TestConsoleDropsAWarningOnceANamespaceHasTheLabel(t *testing.T) {
	w := newWorld(t, plainApp+manifestOf("CatalogPolicy", "name: p", "namespaceSelector: {matchLabels: {team: a}}, blacklist: [audit]"))
	r := w.start(nil)
	for _, labels := range []map[string]string{{"other": "x"}, {"team": "a"}, {}} {
		w.reload(r, filters.Namespaces{Labels: map[string]map[string]string{"shop": labels}})
		if page := r.get("/console/reload", "").Body.String(); strings.Contains(page, "no namespace has the label") != (labels["team"] == "") {
			t.Errorf("with the labels %v, the page is %s", labels, page)
		}
	}
}
