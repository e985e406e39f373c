package source

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

const (
	local      = "deployments: [{name: d, public: {port: 1}}]"
	remoteHalf = "remote: {}, deployments: [{name: d, hostname: h, public: {port: 1}}]"
)

// live is the object "Kind namespace/name", made at a second, with a spec.
func live(second int64, name, spec string, metadata ...string) *Object {
	meta := Meta{UID: name, Created: time.Unix(second, 0)}
	meta.Kind, name, _ = strings.Cut(name, " ")
	meta.Namespace, meta.Name, _ = strings.Cut(name, "/")
	apiVersion := v1.APIVersion
	if meta.Kind == "Service" {
		apiVersion = "v1"
	} else if strings.HasPrefix(meta.Kind, "Clowd") {
		apiVersion = "cloud.redhat.com/v1alpha1"
	}
	json, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %q, %s}, spec: {%s}}",
		apiVersion, meta.Kind, meta.Name, meta.Namespace, strings.Join(metadata, ", "), spec))
	if err != nil {
		panic(err)
	}
	return NewObject(meta, string(json))
}

func clusterLoader(t *testing.T, operators string) *replica {
	t.Helper()
	l := fileSet{"ops/a.yaml": operators}.loader(t, Options{DefaultNamespace: "ops", Namespace: "broker", Publishers: []string{"broker", "pub-*"}})
	_, err := l.Load()
	must(t, err)
	return l
}

// apply checks the apps in service, and the state of each object.
func apply(t *testing.T, l *replica, apps string, states []State, objects ...*Object) (result Result) {
	t.Helper()
	l.Apply(objects, func(r Result, err error) {
		must(t, err)
		result = r
	})
	var got []State
	for _, o := range objects {
		got = append(got, result.Outcomes[o.UID].State)
	}
	if diff := cmp.Diff([]any{apps, states}, []any{summary(result), got}); diff != "" {
		t.Errorf("%sheld back: %v", diff, result.HeldBack)
	}
	return result
}

func TestWhoKeepsAName(t *testing.T) {
	rbac := live(2, "App pub-a/rbac", local)
	for name, c := range map[string]struct {
		operators string
		other     *Object
		apps      string
		states    []State
	}{
		"no publisher":            {"", live(1, "App lab/rbac", local), "pub-a/rbac:Cluster lab/rbac:Namespace", []State{Current, Current}},
		"younger publisher":       {"", live(3, "App broker/rbac", local), "pub-a/rbac:Cluster", []State{Current, Nothing}},
		"older publisher":         {"", live(1, "App pub-b/rbac", local), "pub-b/rbac:Cluster", []State{Nothing, Current}},
		"own remote half":         {"", live(3, "ClowdAppRef pub-a/rbac", "deployments: []"), "pub-a/rbac:Cluster pub-a/rbac:Cluster", []State{Current, Current}},
		"broker's remote half":    {"", live(3, "App broker/rbac", remoteHalf), "pub-a/rbac:Cluster broker/rbac:Cluster", []State{Current, Current}},
		"another's remote half":   {"", live(3, "App pub-b/rbac", remoteHalf), "pub-a/rbac:Cluster", []State{Current, Nothing}},
		"another's older remote":  {"", live(1, "App pub-b/rbac", remoteHalf), "pub-b/rbac:Cluster", []State{Nothing, Current}},
		"the operator's files":    {app("rbac"), live(3, "App pub-b/x", local), "ops/rbac:Cluster pub-b/x:Cluster", []State{Nothing, Current}},
		"the files' remote half":  {app("rbac", "remote: {}"), live(3, "App pub-b/x", "scope: No"), "pub-a/rbac:Cluster ops/rbac:Cluster", []State{Current, Nothing}},
		"a broken younger claim":  {"", live(3, "App pub-b/rbac", "scop: x"), "pub-a/rbac:Cluster", []State{Current, Nothing}},
		"a broken remote half":    {"", live(3, "App broker/rbac", "remote: {serves: [X]}"), "pub-a/rbac:Cluster", []State{Current, Nothing}},
		"a half of another scope": {"", live(3, "App broker/rbac", "scope: Granted, "+remoteHalf), "pub-a/rbac:Cluster", []State{Current, Nothing}},
	} {
		t.Run(name, func(t *testing.T) { apply(t, clusterLoader(t, c.operators), c.apps, c.states, rbac, c.other) })
	}
}

func TestWithinOneSecondTheAppInServiceIsOlder(t *testing.T) {
	l, first := clusterLoader(t, ""), live(1, "App pub-z/rbac", local)
	apply(t, l, "pub-z/rbac:Cluster", []State{Current}, first)
	apply(t, l, "pub-z/rbac:Cluster", []State{Nothing, Current}, live(1, "App pub-a/rbac", local), first)
}

func TestBadObjectKeepsItsLastGoodVersion(t *testing.T) {
	l, bad, moving := clusterLoader(t, ""), live(1, "App pub-a/rbac", "scop: Granted"), live(2, "App broker/rbac", remoteHalf)
	apply(t, l, "", []State{Nothing, Nothing}, bad, moving) // the remote half must not take everyone
	apply(t, l, "pub-a/rbac:Cluster", []State{Current}, live(1, "App pub-a/rbac", local))
	wantProblems(t, apply(t, l, "pub-a/rbac:Cluster", []State{LastGood}, bad).Outcomes[bad.UID].Errors, `namespace pub-a: App rbac: unknown field "scop"`)
	apply(t, l, "", nil)
	apply(t, l, "", []State{Nothing}, bad)
}

func TestEditOfAnOlderObjectTakesNoHostname(t *testing.T) {
	const routed = local + ", routing: {hostname: h.example}"
	for _, namespace := range []string{"pub-", "team-"} {
		l, shop := clusterLoader(t, ""), live(2, "App "+namespace+"a/shop", routed)
		var before string
		l.Apply([]*Object{live(1, "App "+namespace+"b/old", local), shop}, func(r Result, _ error) { before = summary(r) })
		apply(t, l, before, []State{LastGood, Current}, live(1, "App "+namespace+"b/old", routed), shop)
	}
}

func TestEditOnASharedHostnameTakesNoRoute(t *testing.T) {
	routed := func(second int64, name, path string) *Object {
		return live(second, "App "+name, local+", routing: {hostname: h.example, routes: [{pathPrefix: "+path+"}]}")
	}
	const apps = "pub-a/api:Cluster pub-a/ui:Cluster"
	l, api := clusterLoader(t, ""), routed(3, "pub-a/api", "/api")
	apply(t, l, apps, []State{Current, Current}, routed(2, "pub-a/ui", "/"), api)
	apply(t, l, apps, []State{LastGood, Current}, routed(2, "pub-a/ui", "/api/"), api)
	// New routes don't give the hostname up to an older App of another namespace.
	apply(t, l, apps, []State{Nothing, Current, Current}, routed(1, "pub-b/old", "/old"), routed(2, "pub-a/ui", "/ui"), routed(3, "pub-a/api", "/v2"))
}

func TestBrokenObjectKeepsItsNameFromOthers(t *testing.T) {
	const label, typo = "labels: {depbroker.dev/app: rbac}", "annotations: {depbroker.dev/scop: Granted}"
	service := live(2, "Service pub-a/admin", "ports: [{port: 1}]", label, typo)
	for name, objects := range map[string][]*Object{
		"a younger claim":      {live(1, "App pub-a/rbac", "scop: x"), live(2, "App pub-b/rbac", local)},
		"an older remote half": {live(2, "App pub-a/rbac", "scop: x"), live(1, "App broker/rbac", remoteHalf)},
		"a Service's remote":   {service, live(3, "App broker/rbac", remoteHalf)},
		"a sibling Service":    {service, live(1, "Service pub-a/api", "ports: [{port: 1}]", label)},
	} {
		t.Run(name, func(t *testing.T) {
			l := clusterLoader(t, "")
			apply(t, l, "", []State{Nothing, Nothing}, objects...)
			alone := objects[1].Namespace + "/rbac:Cluster"
			apply(t, l, alone, []State{Current}, objects[1])
			apply(t, l, alone, []State{Nothing, Current}, objects...) // but what is in service stays
		})
	}
}

func TestBrokersNamespaceHoldsRemoteHalvesWithoutPublishing(t *testing.T) {
	l := clusterLoader(t, "")
	l.options.Publishers = []string{"pub-*"}
	apply(t, l, "broker/other:Namespace pub-a/rbac:Cluster broker/rbac:Cluster", []State{Current, Current, Current},
		live(1, "App pub-a/rbac", local), live(2, "App broker/rbac", remoteHalf), live(2, "App broker/other", remoteHalf))
}

func TestBadEnvironmentHoldsBackOnlyClowdersApps(t *testing.T) {
	l := clusterLoader(t, app("a")+"---\n{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdApp, metadata: {name: c}, spec: {}}")
	apply(t, l, "ops/a:Cluster", []State{Nothing}, live(1, "ClowdEnvironment /prod", "providers: {web: {port: x}}"))
}

func TestConflictTellsNoTeamOfAHiddenApp(t *testing.T) {
	const routed = local + ", routing: {hostname: h.example}"
	squatter := live(1, "App lab/mine", routed)
	r := apply(t, clusterLoader(t, ""), "pub-a/vault:Granted", []State{Nothing, Current}, squatter, live(2, "App pub-a/vault", "scope: Granted, "+routed))
	if told := r.Outcomes[squatter.UID].Errors.Error(); strings.Contains(told, "vault") || !strings.Contains(r.HeldBack.Error(), "vault") {
		t.Errorf("the team is told %q, and the operator %q", told, r.HeldBack)
	}
}

func TestBadPolicyNeverWidensOrEmpties(t *testing.T) {
	l := clusterLoader(t, app("rbac"))
	check := func(spec string, state State, want string) {
		t.Helper()
		r := apply(t, l, "ops/rbac:Cluster", []State{state}, live(1, "CatalogPolicy /p", spec))
		var got []string
		for _, namespace := range []string{"", "lab", "shop"} {
			view := r.Policies.View(r.Catalog, namespace)
			if view.Err() != nil {
				got = append(got, "503")
			} else {
				got = append(got, fmt.Sprint(view.DecideApp(view.Offering("rbac")).Allowed()))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", spec, got, want)
		}
	}
	check("namespaces: [lab], blaklist: [rbac]", Nothing, "true 503 true")
	check("namespaces: [L_B], blacklist: [rbac]", Nothing, "503 503 503")
	check("namespace: [lab], blacklist: [rbac]", Nothing, "503 503 503")
	check("namespaces: [lab], blacklist: [rbac]", Current, "true false true")
	check("namespaces: [lab]", LastGood, "true false true")
	check("namespaces: [], blaklist: [rbac]", LastGood, "true false true")
}

func uris(c *catalog.Catalog) (all []string) {
	for _, o := range c.Offerings() {
		for _, e := range o.App().Endpoints() {
			all = append(all, e.Plan+" "+e.URI())
		}
	}
	return all
}

func TestLabelledServicesAreOneApp(t *testing.T) {
	const label = "labels: {depbroker.dev/app: rbac}"
	r := apply(t, clusterLoader(t, ""), "pub-a/rbac:Granted", []State{Current, Current, Current, Nothing, Nothing},
		live(1, "Service pub-a/web", "ports: [{name: metrics, port: 9}, {name: http, port: 80}]", label),
		live(2, "Service pub-a/api", "ports: [{port: 80}, {appProtocol: https, port: 443}]", label, "annotations: {depbroker.dev/scope: Granted}"),
		live(3, "Service pub-a/raw", "ports: [{port: 53, protocol: UDP}, {port: 7}]", label),
		live(4, "Service pub-a/none", "", label),
		live(5, "Service pub-b/web", "ports: [{name: https, port: 443}]", label),
	)
	if diff := cmp.Diff([]string{"web http://web.pub-a.svc:80", "api https://api.pub-a.svc:443", "raw http://raw.pub-a.svc:7"}, uris(r.Catalog)); diff != "" {
		t.Error(diff)
	}
}

func TestOldestEnvironmentIsServed(t *testing.T) {
	l, rbac := clusterLoader(t, ""), live(1, "ClowdApp pub-a/rbac", "envName: prod, deployments: [{name: d, web: true}]")
	apply(t, l, "", []State{Nothing, Nothing}, rbac, live(1, "ClowdEnvironment /prod", "providers: {web: {port: x}}"))
	r := apply(t, l, "pub-a/rbac:Cluster", []State{Current, Current, Nothing, Skipped}, rbac,
		live(1, "ClowdEnvironment /prod", "providers: {web: {port: 81}}"),
		live(2, "ClowdEnvironment /dev", "providers: {web: {port: 82}}"),
		live(2, "ClowdApp pub-b/rbac", "envName: dev"))
	if diff := cmp.Diff([]string{"d http://rbac-d.pub-a.svc:81"}, uris(r.Catalog)); diff != "" {
		t.Error(diff)
	}
}

func TestBrokenFilesDoNotStopTheCluster(t *testing.T) {
	l := clusterLoader(t, app("a"))
	fileSet{"ops/a.yaml": broken}.write(t)
	wantError(t, l, "ops/a.yaml")
	wantProblems(t, apply(t, l, "ops/a:Cluster pub-a/b:Cluster", []State{Current}, live(1, "App pub-a/b", local)).Refused, "ops/a.yaml")
}

func TestSecondEnvironmentInTheFilesIsAnError(t *testing.T) {
	const environment = "---\n{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdEnvironment, metadata: {name: %s}}\n"
	l, rbac := clusterLoader(t, fmt.Sprintf(environment, "one")), live(1, "ClowdApp pub-a/rbac", "envName: one")
	apply(t, l, "pub-a/rbac:Cluster", []State{Current}, rbac)
	fileSet{"ops/b.yaml": fmt.Sprintf(environment, "two")}.write(t)
	wantError(t, l, "ops/b.yaml:2: ClowdEnvironment two: metadata.name: a broker serves one environment")
	apply(t, l, "pub-a/rbac:Cluster", []State{Current}, rbac)
}

func TestTenantIsToldOnlyOfItsOwnObjects(t *testing.T) {
	const (
		routed   = local + ", routing: {hostname: h.example}"
		redacted = "namespace lab: App mine: spec.routing.hostname: is in use by another app"
	)
	mine := live(2, "App lab/mine", routed+", description: 'namespace lab: App vault'")
	told := func(l *replica, others ...*Object) (errors catalog.Problems) {
		l.Apply(append(others, mine), func(r Result, _ error) { errors = r.Outcomes[mine.UID].Errors })
		return errors
	}
	wantProblems(t, told(clusterLoader(t, ""), live(1, "App lab/vault", routed)),
		`namespace lab: App mine: spec.routing.hostname: "h.example" is already the hostname of namespace lab: App vault`)

	errors := told(clusterLoader(t, ""), live(1, "App other/vault", routed))
	if wantProblems(t, errors, redacted); strings.Contains(fmt.Sprintf("%#v", errors), "vault") {
		t.Errorf("the tenant is given %#v", errors)
	}

	// A file whose name reads like the tenant's namespace.
	l := fileSet{"ops/a.yaml": "", "namespace lab": app("vault", "routing: {hostname: h.example}")}.loader(t, Options{Manifests: []string{"namespace lab"}})
	wantApps(t, l, "default/vault:Cluster")
	wantProblems(t, told(l), redacted)

	// A message that quotes a tenant's imitation, with another's app or no known one.
	vault := catalog.Origin{File: "namespace other", Object: "App vault"}
	const message = `"namespace lab: x" is taken by App vault`
	errors = catalog.Problems{{Message: message, Other: vault}, {Message: message}}
	(&load{declared: map[catalog.Origin]declaration{vault: {owner: &unit{object: &Object{}, namespace: "other"}}}}).redact(errors, "lab")
	wantProblems(t, errors, "is in use by another app", "is in use by another app")
}
