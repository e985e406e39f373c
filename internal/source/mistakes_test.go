package source

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
)

// wantStarts checks that each problem starts with the text in its place.
func wantStarts(t *testing.T, problems catalog.Problems, want ...string) {
	t.Helper()
	var got []string
	for i, p := range problems {
		if got = append(got, p.String()); i < len(want) && strings.HasPrefix(got[i], want[i]) {
			got[i] = want[i]
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func templateOf(objects ...string) string {
	return "kind: Template\nparameters: [{name: REGION, value: west}]\nobjects: [" + strings.Join(objects, ", ") + "]\n"
}

func clowdAppIn(namespace string) string {
	return "{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdApp, metadata: {name: a, namespace: '" + namespace + "'}, spec: {deployments: [{name: d, web: true}]}}"
}

func TestParameterThatNoTemplateDeclaresWarns(t *testing.T) {
	const unused = `no Template declares the parameter %q, so it has no effect; did you mean "REGION"?`
	says := func(name string) string { return strings.Replace(unused, "%q", `"`+name+`"`, 1) }
	template := templateOf(clowdAppIn("t"))
	for name, c := range map[string]struct {
		files   fileSet
		options Options
		want    []string
	}{
		"a flag": {fileSet{"ops/a.yaml": template}, Options{Params: []string{"REGOIN=x", "REGION=x"}}, []string{"--param: " + says("REGOIN")}},
		"a file": {fileSet{"ops/a.yaml": template, "p.env": "REGION=x\nregion=x"}, Options{ParamFiles: []string{"p.env"}}, []string{"p.env:2: " + says("region")}},
		"a Source": {
			fileSet{"ops/s.yaml": team("t", "publishes: [a], params: {REGIONS: x}"), "t/a.yaml": template}, Options{},
			[]string{"ops/s.yaml:5: Source t: spec.params[REGIONS]: " + says("REGIONS")},
		},
		"a flag for a Source's Template": {fileSet{"ops/s.yaml": team("t", "publishes: [a]"), "t/a.yaml": template}, Options{Params: []string{"REGION=x"}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			wantStarts(t, wantApps(t, c.files.loader(t, c.options), "t/a:Cluster").Warnings, c.want...)
		})
	}
}

func TestTemplatesLiteralNamespaceGivesWay(t *testing.T) {
	const (
		nebariApp  = "{apiVersion: reconcilers.nebari.dev/v1, kind: NebariApp, metadata: {name: a, namespace: dev}, spec: {service: {name: s, namespace: dev, port: 80}}}"
		dependency = "{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: a, namespace: dev}}"
	)
	for name, c := range map[string]struct {
		files      fileSet
		flag, want string
	}{
		"to the flag":        {fileSet{"ops/a.yaml": templateOf(clowdAppIn("dev"), dependency)}, "live", "live"},
		"to a Source":        {fileSet{"ops/s.yaml": team("t", "publishes: [a]"), "t/a.yaml": templateOf(clowdAppIn("dev"), dependency)}, "", "t"},
		"with its Service's": {fileSet{"ops/a.yaml": templateOf(nebariApp)}, "live", "live"},
		"not to a guess":     {fileSet{"ops/a.yaml": templateOf(clowdAppIn("dev"), dependency)}, "", "dev"},
		"not a parameter":    {fileSet{"ops/a.yaml": templateOf(clowdAppIn("x-${REGION}"))}, "live", "x-west"},
		"not outside one":    {fileSet{"ops/a.yaml": clowdAppIn("dev")}, "live", "dev"},
	} {
		t.Run(name, func(t *testing.T) {
			r := wantApps(t, c.files.loader(t, Options{DefaultNamespace: c.flag}), c.want+"/a:Cluster")
			wantStarts(t, r.Warnings)
			for _, d := range r.Dependencies {
				if d.Namespace != c.want || d.Errors != nil {
					t.Errorf("the Dependency is in %q with errors %v, want %q and none", d.Namespace, d.Errors, c.want)
				}
			}
		})
	}
}

func TestBundleHasTheEnvironmentsH2CPorts(t *testing.T) {
	type ports struct{ H2CPublicPort, H2CPrivatePort *int }
	for web, want := range map[string]ports{
		"h2cPort: 71, h2cPrivatePort: 72":        {new(71), new(72)},
		"h2cPort: 71":                            {H2CPublicPort: new(71)},
		"h2cPrivatePort: 72":                     {H2CPrivatePort: new(72)},
		"tls: {h2cPort: 73, h2cPrivatePort: 74}": {},
	} {
		t.Run(web, func(t *testing.T) {
			env := "\n---\n{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdEnvironment, metadata: {name: e}, spec: {providers: {web: {" + web + "}}}}"
			r := wantApps(t, fileSet{"ops/a.yaml": clowdAppIn("n") + env}.loader(t, Options{}), "n/a:Cluster")
			bundle, err := bindings.NewBundle(r.Policies.View(r.Catalog, "n"), bindings.Needs{Consumer: catalog.Consumer{Namespace: "n", Name: "a"}})
			must(t, err)
			binding, err := bundle.Bind(bindings.Parameters{}, bindings.CA{})
			must(t, err)
			files, err := bindings.Files(binding.Credentials)
			must(t, err)
			var got ports
			must(t, json.Unmarshal([]byte(files["cdappconfig.json"]), &got))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestHeadlessServiceLeadsToItsTargetPort(t *testing.T) {
	for name, c := range map[string]struct {
		spec, want string
		warnings   []string
	}{
		"http":             {spec: "clusterIP: None, ports: [{name: http, port: 80, targetPort: 3000}]", want: "http://s.pub-a.svc:3000"},
		"https":            {spec: "clusterIP: None, ports: [{appProtocol: https, port: 443, targetPort: 3443}]", want: "https://s.pub-a.svc:3443"},
		"one of two ports": {spec: "clusterIP: None, ports: [{name: http, port: 7, targetPort: 3007}, {name: b, port: 8, targetPort: other}]", want: "http://s.pub-a.svc:3007"},
		"no targetPort":    {spec: "clusterIP: None, ports: [{port: 7}]", want: "http://s.pub-a.svc:7"},
		"not headless":     {spec: "clusterIP: 10.0.0.1, ports: [{port: 80, targetPort: 3000}]", want: "http://s.pub-a.svc:80"},
		"a named port": {
			"clusterIP: None, ports: [{port: 80, targetPort: web}]", "http://s.pub-a.svc:80",
			[]string{`namespace pub-a: Service s: spec.ports: the Service is headless, so callers reach its pods, and 80 is a guess for their port "web"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := apply(t, clusterLoader(t, "# none"), "pub-a/a:Cluster", []State{Current}, live(1, "Service pub-a/s", c.spec, "labels: {depbroker.dev/app: a}"))
			if diff := cmp.Diff([]string{"s " + c.want}, uris(r.Catalog)); diff != "" {
				t.Error(diff)
			}
			wantStarts(t, r.Warnings, c.warnings...)
		})
	}
}

func TestAppOnAHeadlessServicesOwnPortWarns(t *testing.T) {
	const headless = "---\n{apiVersion: v1, kind: Service, metadata: {name: s, namespace: n}, spec: {clusterIP: None, ports: [{port: 80, targetPort: 3000}]}}\n"
	const says = ": the Service is headless, so callers reach its pods, which listen on 3000 and not 80"
	for name, c := range map[string]struct {
		app  string
		want []string
	}{
		"an App":         {object("App", "name: a, namespace: n", "deployments: [{name: d, service: s, private: {port: 80}}]"), []string{"ops/a.yaml:5: App a: spec.deployments[0].private" + says}},
		"a NebariApp":    {nebari("name: a, namespace: n", "service: {name: s, port: 80}"), []string{"ops/a.yaml:5: NebariApp a: spec.service.port" + says}},
		"the pods' port": {object("App", "name: a, namespace: n", "deployments: [{name: d, service: s, public: {port: 3000}}]"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			wantStarts(t, wantApps(t, fileSet{"ops/a.yaml": c.app + headless}.loader(t, Options{}), "n/a:Cluster").Warnings, c.want...)
		})
	}
}

func TestTokenForNebarisBrowserLoginWarns(t *testing.T) {
	const says = ": a binding of service.gateway asks for a token"
	notice := []string{"ops/a.yaml:5: NebariApp a: spec.auth.enabled" + says}
	for name, c := range map[string]struct {
		auth, dependency  string
		notices, warnings []string
	}{
		"the gateway plan":      {"enabled: true", "plan: service.gateway", notice, []string{"ops/d.yaml:5: Dependency a: spec.plan" + says}},
		"a public route":        {"enabled: true", "plan: service.gateway, route: /open", notice, nil},
		"the Service":           {"enabled: true", "plan: service", notice, nil},
		"the app checks tokens": {"enabled: true, enforceAtGateway: false", "plan: service.gateway", nil, nil},
		"no login":              {"enabled: false", "plan: service.gateway", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := wantApps(t, fileSet{
				"ops/a.yaml": nebari("name: a, namespace: n", "hostname: a.example.com, service: {name: s, port: 80}, routing: {publicRoutes: [{pathPrefix: /open}]}, auth: {"+c.auth+"}"),
				"ops/d.yaml": object("Dependency", "name: a, namespace: m", c.dependency),
			}.loader(t, Options{}), "n/a:Cluster")
			wantStarts(t, r.Notices, c.notices...)
			wantStarts(t, append(r.Warnings, r.Dependencies[0].Warnings...), c.warnings...)
		})
	}
}
