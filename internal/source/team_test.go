package source

import (
	"testing"
)

func TestSourceSetsScope(t *testing.T) {
	apps := app("a") + app("b", "scope: Granted") + app("c", "scope: Namespace") + app("d", "scope: Cluster")
	l := files{"ops/s.yaml": team("t", "publishes: [a, b, c, dd]"), "t/apps.yaml": apps}.loader(t, Options{DefaultNamespace: "other"})
	result := wantApps(t, l, "t/a:Cluster t/b:Granted t/c:Namespace t/d:Namespace")
	wantProblems(t, result.Warnings, `ops/s.yaml:5: Source t: spec.publishes[3]: there is no app "dd" in t; did you mean "d"?`)

	files{"ops/s.yaml": team("t", "publishes: [a, b, c], scope: Granted")}.write(t)
	wantApps(t, l, "t/a:Granted t/b:Granted t/c:Namespace t/d:Namespace")
}

func TestErrorHoldsBackItsSourceAlone(t *testing.T) {
	for name, c := range map[string][3]string{
		"syntax":            {"t/x.yaml", broken, "t/x.yaml:1: invalid YAML"},
		"another namespace": {"t/x.yaml", app("x, namespace: u"), `t/x.yaml:4: App x: metadata.namespace: is "u"`},
		"a policy":          {"t/x.yaml", object("CatalogPolicy", "name: p", "namespaces: [t], grant: ['*']"), "t/x.yaml:3: CatalogPolicy p: kind: only the operator"},
		"a Source":          {"t/x.yaml", team("v", ""), "t/x.yaml:3: Source v: kind: only the operator"},
		"an environment":    {"t/x.yaml", "{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdEnvironment, metadata: {name: e}}", "t/x.yaml:1: ClowdEnvironment e: kind: only the operator"},
		"a link out":        {"t/x.yaml", "-> ../u/b.yaml", "t/x.yaml: the link leads out"},
		"a repeated name":   {"t/x.yaml", app("a"), "t/x.yaml:4: App a: metadata.name: the name"},
		"operator's half":   {"t/a.yaml", app("a", "remote: {}"), `t/a.yaml:4: App a: metadata.name: the name "a" is already taken by ops/s.yaml`},
	} {
		t.Run(name, func(t *testing.T) {
			l := files{
				"ops/s.yaml": app("a, namespace: far", "remote: {}") + team("t", "publishes: [a]") + team("u", "publishes: [b]"),
				"t/a.yaml":   app("a"), "u/b.yaml": app("b"),
			}.loader(t, Options{})
			wantApps(t, l, "t/a:Cluster far/a:Cluster u/b:Cluster")

			files{c[0]: c[1], "u/c.yaml": app("c")}.write(t)
			for range 2 {
				wantProblems(t, wantApps(t, l, "t/a:Cluster far/a:Cluster u/b:Cluster u/c:Namespace").HeldBack, c[2])
			}
			// After a restart there is no last good version, and the remote half must not stand in.
			wantProblems(t, wantApps(t, NewLoader(l.options), "u/b:Cluster u/c:Namespace").HeldBack, c[2])
		})
	}
}

func TestLastGoodAppsAreJudgedByTodaysSource(t *testing.T) {
	l := files{"ops/s.yaml": team("t", "publishes: [a, b]"), "t/a.yaml": app("a") + app("b")}.loader(t, Options{})
	wantApps(t, l, "t/a:Cluster t/b:Cluster")
	files{"ops/s.yaml": team("t", "publishes: [a], scope: Granted"), "t/a.yaml": broken}.write(t)
	wantApps(t, l, "t/a:Granted t/b:Namespace")
	files{"ops/s.yaml": ""}.write(t)
	wantApps(t, l, "")
	files{"ops/s.yaml": team("t", "publishes: [a]")}.write(t)
	wantApps(t, l, "")
}

func TestTeamCannotBreakTheOperatorWithItsFolder(t *testing.T) {
	l := files{"ops/s.yaml": app("a") + team("gone", "") + team("link", ""), "link": "-> ops"}.loader(t, Options{})
	wantProblems(t, wantApps(t, l, "default/a:Cluster").HeldBack,
		"ops/s.yaml:10: Source gone: spec.path: ", "ops/s.yaml:15: Source link: spec.path: a link makes it overlap")
}

func TestOperatorsLinkIntoASourceIsAnError(t *testing.T) {
	l := files{"ops/s.yaml": team("t", ""), "ops/in": "-> ../t/sub", "t/sub/a.yaml": app("a")}.loader(t, Options{})
	wantError(t, l, "ops/s.yaml:5: Source t: spec.path: overlaps")
}

func TestSourcePathIsRelativeToALinkedFolder(t *testing.T) {
	l := files{"ops": "-> repo/ops", "repo/ops/s.yaml": team("t", ""), "repo/t/a.yaml": app("a")}.loader(t, Options{})
	wantApps(t, l, "t/a:Namespace")
}
