package source

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
)

const broken = "kind: [App\n"

func object(kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: depbroker.dev/v1\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", kind, metadata, spec)
}

// app takes what follows "name: " in its metadata.
func app(name string, spec ...string) string {
	return object("App", "name: "+name, strings.Join(append(spec, "deployments: [{name: d, hostname: h, public: {port: 1}}]"), ", "))
}

func team(name, spec string) string {
	return object("Source", "name: "+name, fmt.Sprintf("path: ../%s, namespace: %[1]s, %s", name, spec))
}

// fileSet are contents by name. A content of "-> target" is a link.
type fileSet map[string]string

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (all fileSet) write(tb testing.TB) {
	tb.Helper()
	for name, content := range all {
		must(tb, os.MkdirAll(filepath.Dir(name), 0o700))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(tb, os.Symlink(target, name))
		} else {
			must(tb, os.WriteFile(name, []byte(content), 0o600))
		}
	}
}

// loader writes the files in a new working folder, and reads its folder ops.
func (all fileSet) loader(tb testing.TB, options Options) *replica {
	tb.Helper()
	tb.Chdir(tb.TempDir())
	all.write(tb)
	options.Manifests = append(options.Manifests, "ops")
	return newReplica(options)
}

// summary lists each half of each offering as "namespace/name:scope".
func summary(r Result) string {
	var all []string
	for _, o := range r.Catalog.Offerings() {
		for _, a := range []*catalog.App{o.Local, o.Remote} {
			if a != nil {
				all = append(all, fmt.Sprintf("%s/%s:%s", a.Namespace, a.Name, a.Scope))
			}
		}
	}
	return strings.Join(all, " ")
}

func wantApps(t *testing.T, l *replica, want string) Result {
	t.Helper()
	result, err := l.Load()
	must(t, err)
	if diff := cmp.Diff(want, summary(result)); diff != "" {
		t.Errorf("%sheld back: %v", diff, result.HeldBack)
	}
	return result
}

func wantProblems(t *testing.T, got catalog.Problems, prefixes ...string) {
	t.Helper()
	ok := len(got) == len(prefixes)
	for i := 0; ok && i < len(got); i++ {
		ok = strings.HasPrefix(got[i].String(), prefixes[i])
	}
	if !ok {
		t.Errorf("got:\n%v\nwant lines that start:\n%s", got, strings.Join(prefixes, "\n"))
	}
}

func wantError(t *testing.T, l *replica, prefixes ...string) {
	t.Helper()
	_, err := l.Load()
	wantProblems(t, Problems(err), prefixes...)
}

func TestEachManifestIsFoundOnce(t *testing.T) {
	l := fileSet{
		"ops/a.YAML": app("a"), "ops/deep/b.yml": app("b"), "elsewhere/c.yaml": app("c"), "named.txt": app("d"),
		"ops/again.yaml": "-> a.YAML", "ops/deep/loop": "-> ..", "ops/linked": "-> ../elsewhere", "ops/gone.md": "-> nowhere",
		"ops/.hidden.yaml": broken, "ops/.git/x.yaml": broken, "ops/notes.txt": broken,
		"ops/x.tmpl.yaml": broken, "ops/charts/one/templates/x.yaml": broken, "ops/old/x.yaml": broken, "ops/p/q/r/s.json": broken,
	}.loader(t, Options{
		Manifests: []string{"named.txt", "ops", "ops/deep"}, Exclude: []string{"*.tmpl.yaml", "charts/*/templates/", "./ops/old/**", "p/**/*.json"},
		Example: fstest.MapFS{"e.yaml": {Data: []byte(app("e"))}}, DefaultNamespace: "n",
	})
	result := wantApps(t, l, "n/a:Cluster n/b:Cluster n/c:Cluster n/d:Cluster n/e:Cluster")
	if got := result.Catalog.Offering("", "e").App().Origin.File; got != "examples/manifests/e.yaml" {
		t.Errorf("the example comes from %s", got)
	}
}

func TestOperatorsErrorsComeTogether(t *testing.T) {
	l := fileSet{
		"ops/a.yaml": app("a"), "ops/b.yaml": app("a", "free: 3"), "ops/c.yaml": broken, "ops/d.yaml": "-> d.yaml",
		"ops/e.yaml":    team("t", "publishes: [x]") + team("u", "publishes: [x]") + object("Source", "name: t", "path: inside, namespace: n"),
		"ops/huge.yaml": "",
	}.loader(t, Options{Manifests: []string{"absent", os.DevNull}})
	must(t, os.Truncate("ops/huge.yaml", 65<<20))
	wantError(t, l,
		os.DevNull+": it is not a regular file",
		"absent: no such file",
		`ops/b.yaml:4: App a: metadata.name: the name "a" is already taken by ops/a.yaml:2`,
		"ops/b.yaml:5: App a: spec.free:",
		"ops/c.yaml:1: invalid YAML",
		"ops/d.yaml: the link leads nowhere",
		`ops/e.yaml:10: Source u: spec.publishes[0]: "x" is already published by ops/e.yaml:2`,
		"ops/e.yaml:14: Source t: metadata.name: is already taken",
		"ops/e.yaml:15: Source t: spec.path: overlaps",
		"ops/huge.yaml: the file is over the size limit of 64 MiB",
	)
}

func TestBadOptionsAreNamed(t *testing.T) {
	err := Options{Exclude: []string{"["}, Params: []string{"P"}}.Validate()
	if err == nil || !strings.Contains(err.Error(), "--exclude:") || !strings.Contains(err.Error(), "--param:") {
		t.Errorf("got %v, want both flags named", err)
	}
}

func TestGuessedNamespaceIsOneWarning(t *testing.T) {
	l := fileSet{"ops/a.yaml": app("a") + app("b", "dependencies: [aa]") + app("c, namespace: own")}.loader(t, Options{})
	wantProblems(t, wantApps(t, l, "default/a:Cluster default/b:Cluster own/c:Cluster").Warnings,
		`ops/a.yaml:4: App a: metadata.namespace: is not set, so "default" is a guess for 2 apps`,
		`ops/a.yaml:10: App b: spec.dependencies: no app provides "aa"`)
}

func TestEveryAppSkippedIsAWarning(t *testing.T) {
	l := fileSet{"ops/a.yaml": "{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdApp, metadata: {name: a}, spec: {envName: x}}"}.loader(t, Options{Environment: "y"})
	result := wantApps(t, l, "")
	wantProblems(t, result.Warnings, "every app was skipped", "the catalog has no apps")
	wantProblems(t, result.Notices, "ops/a.yaml:1: ClowdApp a: spec.envName: skipped")
}

func TestSourceParamsWinOverFlagsOverFiles(t *testing.T) {
	const template = "{kind: Template, parameters: [{name: A}, {name: B}, {name: C}], objects: [{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: '${A}-${B}-${C}'}}]}"
	l := fileSet{"ops/s.yaml": team("t", "params: {C: source}"), "t/a.yaml": template, "params": "A=file\nB=file\nC=file"}.
		loader(t, Options{ParamFiles: []string{"params"}, Params: []string{"B=flag", "C=flag"}})
	wantApps(t, l, "t/file-flag-source:Namespace")
}

func TestPolicyFileThatIsCutShortNeverOpensTheCatalog(t *testing.T) {
	const policy = "apiVersion: depbroker.dev/v1\nkind: CatalogPolicy\nmetadata: {name: p}\nspec:\n  namespaces: [shop]\n  blacklist:\n    - a"
	l := fileSet{"ops/a.yaml": app("a"), "ops/p.yaml": policy}.loader(t, Options{})
	wantApps(t, l, "default/a:Cluster")
	cuts := []string{broken, "# Policies\n---\n", "null", "{kind: List, apiVersion: v1, items: []}"}
	for i := range policy {
		cuts = append(cuts, policy[:i])
	}
	for _, content := range cuts {
		fileSet{"ops/p.yaml": content}.write(t)
		if r, err := l.Load(); err != nil {
			wantProblems(t, Problems(err)[:1], "ops/p.yaml")
		} else if wantProblems(t, r.Withheld, "ops/p.yaml"); shopSees(r, "a") || !strings.Contains(r.HeldBack.Error(), "the file held a policy") {
			t.Errorf("%q published the app", content)
		}
	}
	must(t, os.Remove("ops/p.yaml"))
	if r := wantApps(t, l, "default/a:Cluster"); !shopSees(r, "a") {
		t.Error("the policy outlived its file")
	}
}

func TestPolicyThatAlwaysHadABlankListIsKeptToo(t *testing.T) {
	l := fileSet{"ops/a.yaml": app("a"), "ops/p.yaml": object("CatalogPolicy", "name: p", "whitelist: null")}.loader(t, Options{})
	for range 2 {
		wantProblems(t, wantApps(t, l, "default/a:Cluster").HeldBack)
	}
	fileSet{"ops/p.yaml": ""}.write(t)
	r := wantApps(t, l, "default/a:Cluster")
	if wantProblems(t, r.HeldBack, "ops/p.yaml: the file held a policy"); shopSees(r, "a") {
		t.Error("the hidden app is published")
	}
}

func TestErrorInALastGoodPolicyFileSaysWhyThatWasRead(t *testing.T) {
	all := object("CatalogPolicy", "name: p", "blacklist: [a]") + app("a")
	l := fileSet{"ops/all.yaml": all}.loader(t, Options{})
	wantApps(t, l, "default/a:Cluster")
	fileSet{"ops/all.yaml": "# moved", "ops/new.yaml": all}.write(t)
	wantError(t, l, "ops/new.yaml", "ops/all.yaml: the file held a policy")
	must(t, os.Remove("ops/all.yaml"))
	wantApps(t, l, "default/a:Cluster")
}

func shopSees(r Result, app string) bool {
	view := r.Policies.View(r.Catalog, "shop")
	return view.Decide(view.Offering(app).Plans[0]).Allowed()
}

func BenchmarkLoad(b *testing.B) {
	for _, apps := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(apps), func(b *testing.B) {
			all := fileSet{}
			for i := range apps {
				all[fmt.Sprintf("ops/%d.yaml", i/10)] += app(fmt.Sprintf("a%d, namespace: n", i))
				if i%10 == 0 {
					all["ops/policies.yaml"] += object("CatalogPolicy", fmt.Sprint("name: p", i), fmt.Sprintf("namespaces: [n%d], blacklist: [a%[1]d]", i))
				}
			}
			l := all.loader(b, Options{})
			for b.Loop() {
				_, err := l.Load()
				must(b, err)
			}
		})
	}
}

func TestBlankListIsHeldBackAtItsLine(t *testing.T) {
	l := fileSet{"ops/a.yaml": app("a"), "ops/p.yaml": object("CatalogPolicy", "name: p", "blacklist: [a]")}.loader(t, Options{})
	wantApps(t, l, "default/a:Cluster")
	fileSet{"ops/p.yaml": object("CatalogPolicy", "name: p", "blacklist: null")}.write(t)
	r := wantApps(t, l, "default/a:Cluster")
	wantProblems(t, r.HeldBack, "ops/p.yaml:5: CatalogPolicy p: spec.blacklist: the file held")
	wantProblems(t, r.Withheld, "ops/p.yaml:5: CatalogPolicy p: its last good")
}

func TestEachErrorIsReportedForAsLongAsItHolds(t *testing.T) {
	l := fileSet{"ops/s.yaml": team("t", ""), "t/a.yaml": app("a")}.loader(t, Options{})
	wantApps(t, l, "t/a:Namespace")
	for _, step := range []struct {
		change                      fileSet
		refused, heldBack, withheld []string
	}{
		{fileSet{"t/a.yaml": broken}, nil, []string{"t/a.yaml"}, []string{"Source t"}},
		{fileSet{"ops/b.yaml": broken}, []string{"ops/b.yaml"}, []string{"t/a.yaml"}, []string{"Source t"}},
		{fileSet{"t/a.yaml": app("a")}, []string{"ops/b.yaml"}, nil, nil},
		{fileSet{"t/a.yaml": broken}, []string{"ops/b.yaml"}, []string{"t/a.yaml"}, []string{"Source t"}},
	} {
		step.change.write(t)
		r, _ := l.Load() // its error is r.Refused
		wantProblems(t, r.Refused, step.refused...)
		wantProblems(t, slices.DeleteFunc(r.HeldBack, func(p catalog.Problem) bool { return p.File == "ops/s.yaml" }), step.heldBack...)
		wantProblems(t, r.Withheld, step.withheld...)
	}
}
