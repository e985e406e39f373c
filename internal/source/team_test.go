package source

import (
	"testing"
)

func TestSourceSetsScope(t *testing.T) {
	apps := app("a") + app("b", "scope: Granted") + app("c", "scope: Namespace") + app("d", "scope: Cluster")
	l := fileSet{"ops/s.yaml": team("t", "publishes: [a, b, c, dd]"), "t/apps.yaml": apps}.loader(t, Options{DefaultNamespace: "other"})
	result := wantApps(t, l, "t/a:Cluster t/b:Granted t/c:Namespace t/d:Namespace")
	wantProblems(t, result.Warnings, `ops/s.yaml:5: Source t: spec.publishes[3]: there is no app "dd" in t; did you mean "d"?`)

	fileSet{"ops/s.yaml": team("t", "publishes: [a, b, c], scope: Granted")}.write(t)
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
			l := fileSet{
				"ops/s.yaml": app("a, namespace: far", "remote: {}") + team("t", "publishes: [a]") + team("u", "publishes: [b]"),
				"t/a.yaml":   app("a"), "u/b.yaml": app("b"),
			}.loader(t, Options{})
			wantApps(t, l, "t/a:Cluster far/a:Cluster u/b:Cluster")

			fileSet{c[0]: c[1], "u/c.yaml": app("c")}.write(t)
			for range 2 {
				wantProblems(t, wantApps(t, l, "t/a:Cluster far/a:Cluster u/b:Cluster u/c:Namespace").HeldBack, c[2])
			}
			// After a restart there is no last good version, and the remote half must not stand in.
			wantProblems(t, wantApps(t, newReplica(l.options), "u/b:Cluster u/c:Namespace").HeldBack, c[2])
		})
	}
}

func TestLastGoodAppsAreJudgedByTodaysSource(t *testing.T) {
	l := fileSet{"ops/s.yaml": team("t", "publishes: [a, b]"), "t/a.yaml": app("a") + app("b")}.loader(t, Options{})
	wantApps(t, l, "t/a:Cluster t/b:Cluster")
	fileSet{"ops/s.yaml": team("t", "publishes: [a], scope: Granted"), "t/a.yaml": broken}.write(t)
	wantApps(t, l, "t/a:Granted t/b:Namespace")
	fileSet{"ops/s.yaml": ""}.write(t)
	wantApps(t, l, "")
	fileSet{"ops/s.yaml": team("t", "publishes: [a]")}.write(t)
	wantApps(t, l, "")
}

func TestTeamCannotBreakTheOperatorWithItsFolder(t *testing.T) {
	l := fileSet{"ops/s.yaml": app("a") + team("gone", "") + team("link", ""), "link": "-> ops"}.loader(t, Options{})
	wantProblems(t, wantApps(t, l, "default/a:Cluster").HeldBack,
		"ops/s.yaml:10: Source gone: spec.path: ", "ops/s.yaml:15: Source link: spec.path: a link makes it overlap")
}

func TestOperatorsLinkIntoASourceIsAnError(t *testing.T) {
	l := fileSet{"ops/s.yaml": team("t", ""), "ops/in": "-> ../t/sub", "t/sub/a.yaml": app("a")}.loader(t, Options{})
	wantError(t, l, "ops/s.yaml:5: Source t: spec.path: overlaps")
}

func TestSourcePathIsRelativeToALinkedFolder(t *testing.T) {
	l := fileSet{"ops": "-> repo/ops", "repo/ops/s.yaml": team("t", ""), "repo/t/a.yaml": app("a")}.loader(t, Options{})
	wantApps(t, l, "t/a:Namespace")
}

func TestConflictIsBlamedOnWhoeverChanged(t *testing.T) {
	const inService = "b/ledger:Granted b/rbac:Granted b/worker:Namespace"
	l := fileSet{
		"ops/teams.yaml": object("Source", "name: a", "path: ../a, namespace: b") + team("b", "publishes: [rbac, ledger], scope: Granted"),
		"a/apps.yaml":    "", "b/apps.yaml": app("rbac") + app("ledger") + app("worker"),
	}.loader(t, Options{DefaultNamespace: "ops"})
	wantApps(t, l, inService)

	fileSet{"a/apps.yaml": app("worker")}.write(t)
	wantProblems(t, wantApps(t, l, inService).HeldBack, "a/apps.yaml:4: App worker: metadata.name")

	fileSet{"a/apps.yaml": "", "ops/move.yaml": app("rbac", "remote: {}")}.write(t)
	wantError(t, l, "ops/move.yaml:5: App rbac: spec.scope")
}

func TestNarrowedSourceLosesOnlyTheContestedName(t *testing.T) {
	l := fileSet{
		"ops/teams.yaml": team("b", "publishes: [rbac, ledger]"), "ops/move.yaml": app("rbac", "remote: {}"),
		"b/apps.yaml": app("rbac") + app("ledger"),
	}.loader(t, Options{DefaultNamespace: "ops"})
	wantApps(t, l, "b/ledger:Cluster b/rbac:Cluster ops/rbac:Cluster")
	fileSet{"ops/teams.yaml": team("b", "publishes: [rbac, ledger], scope: Granted")}.write(t)
	wantApps(t, l, "b/ledger:Granted")
}

func TestTwoSourcesOnOneFolderAreBlamedApart(t *testing.T) {
	l := fileSet{
		"ops/all.yaml": team("prod", "publishes: [rbac]") + object("Source", "name: stage", "path: ../prod, namespace: stage") + app("rbac"),
		"prod/a.yaml":  app("rbac"),
	}.loader(t, Options{DefaultNamespace: "ops"})
	wantProblems(t, wantApps(t, l, "stage/rbac:Namespace").HeldBack, "prod/a.yaml:4: App rbac: metadata.name")
}
