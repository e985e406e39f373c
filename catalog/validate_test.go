package catalog_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
)

func deployed(deployments ...catalog.Deployment) catalog.App {
	app := local("rbac")
	app.Deployments = deployments
	return app
}

func TestInvalidAppIsRefusedByFieldAndCause(t *testing.T) {
	type deployment = catalog.Deployment
	const first = "spec.deployments[0]"
	port := &catalog.Ports{Port: 80}
	listening := func(p catalog.Ports) catalog.App { return deployed(deployment{Name: "api", Public: &p}) }
	serving := func(entry string) catalog.App {
		app := remote("rbac", "api")
		app.Remote.Serves = []string{"shop", entry}
		return app
	}
	nowhere := local("rbac", "api")
	nowhere.Remote = &catalog.Remote{}

	tests := []struct {
		name         string
		app          catalog.App
		field, cause string
	}{
		{"no name", local("", "api"), "metadata.name", "required"},
		{"upper case", local("RBAC", "api"), "metadata.name", "DNS label"},
		{"long name", local(strings.Repeat("a", 64), "api"), "metadata.name", "63"},
		{"reserved name", local("dependency-bundle"), "metadata.name", "reserved"},
		{"no namespace", placed(local("rbac"), "", ""), "metadata.namespace", "required"},
		{"bad namespace", placed(local("rbac"), "a/b", ""), "metadata.namespace", "DNS label"},
		{"misspelt scope", placed(local("rbac"), "platform", "granted"), "spec.scope", `did you mean "Granted"?`},
		{"unnamed deployment", local("rbac", ""), first + ".name", "required"},
		{"deployment named like a plan", local("rbac", "api.private"), first + ".name", "DNS label"},
		{"repeated deployment", local("rbac", "api", "api"), "spec.deployments[1].name", "already"},
		{"plan name of 64", deployed(deployment{Name: strings.Repeat("d", 56), Private: port}), first + ".name", "plan name"},
		{"Service name of 64", local("rbac", strings.Repeat("d", 59)), first + ".name", "Service name"},
		{"bad Service", deployed(deployment{Name: "api", Service: "a.b", Public: port}), first + ".service", "DNS label"},
		{"URL for a hostname", deployed(deployment{Name: "api", Hostname: "https://a.example.com", Public: port}), first + ".hostname", "no scheme"},
		{"remote with no hostname", nowhere, first + ".hostname", "required"},
		{"no public port", listening(catalog.Ports{}), first + ".public", "no port"},
		{"no private port", deployed(deployment{Name: "api", Private: &catalog.Ports{}}), first + ".private", "no port"},
		{"negative port", listening(catalog.Ports{Port: -1}), first + ".public.port", "1 to 65535"},
		{"high TLS port", listening(catalog.Ports{TLSPort: 65536}), first + ".public.tlsPort", "1 to 65535"},
		{"high h2c port", listening(catalog.Ports{H2CPort: 65536}), first + ".public.h2cPort", "1 to 65535"},
		{"high h2c TLS port", listening(catalog.Ports{H2CTLSPort: 65536}), first + ".public.h2cTLSPort", "1 to 65535"},
		{"serves nothing", serving(""), "spec.remote.serves[1]", "namespace/app"},
		{"serves half a name", serving("shop/"), "spec.remote.serves[1]", "namespace/app"},
		{"serves a path", serving("a/b/c"), "spec.remote.serves[1]", "namespace/app"},
		{"serves upper case", serving("Shop"), "spec.remote.serves[1]", "lower case"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := refused(t, tt.app)
			if len(got) != 1 || got[0].Field != tt.field || !strings.Contains(got[0].Message, tt.cause) {
				t.Errorf("want one error on %s that says %q, got:\n%v", tt.field, tt.cause, got)
			}
			if diff := cmp.Diff(got, tt.app.Validate()); diff != "" {
				t.Errorf("problems (-New +Validate):\n%s", diff)
			}
		})
	}
}

func TestAppAtTheLimitsIsValid(t *testing.T) {
	port := &catalog.Ports{Port: 1, TLSPort: 65535}
	worker := deployed(catalog.Deployment{Name: "worker"})
	worker.Remote = &catalog.Remote{Serves: []string{"*", "*/*", "shop/cart"}}
	for name, app := range map[string]catalog.App{
		"name of 63":                     local(strings.Repeat("a", 63)),
		"public plan of 63":              deployed(catalog.Deployment{Name: strings.Repeat("d", 63), Service: "rbac", Public: port}),
		"private plan of 63":             deployed(catalog.Deployment{Name: strings.Repeat("d", 55), Private: port}),
		"Service name of 63":             local("rbac", strings.Repeat("d", 58)),
		"remote worker with no hostname": worker,
	} {
		if problems := app.Validate(); problems != nil {
			t.Errorf("%s: %v", name, problems)
		}
	}
}

func TestAllErrorsAreReportedTogether(t *testing.T) {
	var got []string
	for _, p := range refused(t, placed(local("A", "B"), "platform", "c"), local("ok"), local("ok"), local("z", "")) {
		got = append(got, p.Object+": "+p.Field)
	}
	want := []string{
		"App A: metadata.name", "App A: spec.scope", "App A: spec.deployments[0].name",
		"App ok: metadata.name", "App z: spec.deployments[0].name",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("errors (-want +got):\n%s", diff)
	}
}

func TestProblemsPrintOnlyWhatTheyKnow(t *testing.T) {
	var problems catalog.Problems
	problems.Addf(catalog.Origin{File: "a.yaml", Line: 4, Object: "App rbac"}, "spec.scope", "is %s", "wrong")
	problems.Addf(catalog.Origin{File: "a.yaml"}, "", "is empty")
	problems.Addf(catalog.Origin{Line: 4}, "", "no apps")
	want := "a.yaml:4: App rbac: spec.scope: is wrong\na.yaml: is empty\nno apps"
	if diff := cmp.Diff(want, problems.Error()); diff != "" {
		t.Errorf("text (-want +got):\n%s", diff)
	}
}
