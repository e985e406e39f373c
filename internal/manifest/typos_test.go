package manifest

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/test/need"
)

const nebariHead = "apiVersion: reconcilers.nebari.dev/v1\nkind: NebariApp\nmetadata: {name: a, namespace: ns}\n"

func TestNearlyATypeThatIsReadWarns(t *testing.T) {
	const kindIs = `f:2: %s x: kind: is unknown, so the object is ignored; did you mean `
	for _, c := range []struct{ apiVersion, kind, want string }{
		{clowderAPIVersion, "ClowdEnvironmnt", kindIs + `"ClowdEnvironment"?`},
		{clowderAPIVersion, "clowdapp", kindIs + `"ClowdApp"?`},
		{clowderAPIVersion, "ClowdAppReff", kindIs + `"ClowdAppRef"?`},
		{clowderAPIVersion, "CloudAppList", kindIs + `"ClowdApp"?`},
		{nebariAPIVersion, "NebariAPP", kindIs + `"NebariApp"?`},
		{"template.openshift.io/v1", "Templete", kindIs + `"Template"?`},
		{"v1", "list", kindIs + `"List"?`},
		{"v1", "Servce", kindIs + `"Service"?`},
		{"cloud.redhat.co/v1alpha1", "ClowdApp", `f:1: %s x: apiVersion: "cloud.redhat.co" is unknown, so the object is ignored; did you mean "cloud.redhat.com"?`},
		{"depbrokr.dev/v1", "App", `f:1: %s x: apiVersion: "depbrokr.dev" is unknown, so the object is ignored; did you mean "depbroker.dev"?`},
		{nebariAPIVersion, "", "f:2: x: kind: is missing"},
		{clowderAPIVersion, "ClowdJobInvocation", ""},
		{clowderAPIVersion, "FrontendEnvironment", ""},
		{"serving.knative.dev/v1", "Service", ""},
		{"example.com/v1", "ClowdAp", ""},
		{"v1", "PodTemplate", ""},
		{"v1", "PodList", ""},
		{"v1", "Secret", ""},
		{"v1", "ServiceAccount", ""},
		{"v2", "", ""},
		{"v2", "Service", ""},
		{"v3", "Test", ""},
	} {
		t.Run(c.apiVersion+" "+c.kind, func(t *testing.T) {
			var want []string
			if c.want != "" {
				want = append(want, strings.Replace(c.want, "%s", c.kind, 1))
			}
			wantProblems(t, mustRead(t, "apiVersion: "+c.apiVersion+"\nkind: "+c.kind+"\nmetadata: {name: x}\n", nil).Warnings, want...)
		})
	}
}

func TestNearlyAFieldThatIsReadWarns(t *testing.T) {
	const (
		nebari    = nebariHead + "spec:\n  hostname: a.example.com\n  service: {name: s, port: 80}\n  "
		ref       = refHead + "spec:\n  deployments:\n  - name: d\n    hostname: h.example.com\n    web: true\n    "
		elsewhere = ": is ignored here; the value comes from "
	)
	for name, c := range map[string]struct{ text, want string }{
		"a letter missing":   {nebari + "routing: {streming: true}", `f:7: NebariApp a: spec.routing.streming: is ignored; did you mean "streaming"?`},
		"in a list":          {nebari + "routing: {routes: [{pathPrefix: /, prot: 1}]}", `f:7: NebariApp a: spec.routing.routes[0].prot: is ignored; did you mean "port"?`},
		"too deep":           {nebari + "routing: {routes: [{pathPrefix: /, streaming: true}]}", "f:7: NebariApp a: spec.routing.routes[0].streaming" + elsewhere + "spec.routing.streaming"},
		"too shallow":        {envHead + "spec: {web: {port: 1}}", "f:4: ClowdEnvironment e: spec.web" + elsewhere + "spec.providers.web"},
		"another case":       {clowdHead + "spec: {deployments: [{name: d, webservices: {}}]}", `f:4: ClowdApp a: spec.deployments[0].webservices: is ignored; did you mean "webServices"?`},
		"at the top":         {envHead + "Spec: {}", `f:4: ClowdEnvironment e: Spec: is ignored; did you mean "spec"?`},
		"in metadata":        {strings.Replace(clowdHead, "namespace", "namspace", 1), `f:3: ClowdApp a: metadata.namspace: is ignored; did you mean "namespace"?`},
		"a ref's port":       {ref + "port: 80", "f:9: ClowdAppRef a: spec.deployments[0].port" + elsewhere + "spec.remoteEnvironment.port"},
		"a ref's TLS port":   {ref + "tlsPort: 443", "f:9: ClowdAppRef a: spec.deployments[0].tlsPort" + elsewhere + "spec.remoteEnvironment.tls.port"},
		"a ref's other port": {ref + "privatePort: 81", "f:9: ClowdAppRef a: spec.deployments[0].privatePort" + elsewhere + "spec.remoteEnvironment.privatePort"},
		"a side's port":      {ref + "webServices: {public: {h2cPort: 82}}", "f:9: ClowdAppRef a: spec.deployments[0].webServices.public.h2cPort" + elsewhere + "spec.remoteEnvironment.h2cPort"},
		"a Template's":       {"kind: Template\nobject: []", `f:2: Template: object: is ignored; did you mean "objects"?`},
		"a parameter's":      {"kind: Template\nparameters: [{name: P, vaule: x}]", `f:2: Template: vaule: is ignored; did you mean "value"?`},
		"a List's":           {"kind: List\nItems: []", `f:2: List: Items: is ignored; did you mean "items"?`},
	} {
		t.Run(name, func(t *testing.T) { wantProblems(t, mustRead(t, c.text, nil).Warnings, c.want) })
	}
}

func TestMistakeThatWouldPublishAnAppWarns(t *testing.T) {
	const scope = `: sets no scope; did you mean the annotation "depbroker.dev/scope"?`
	app := func(meta string) string {
		return "apiVersion: " + clowderAPIVersion + "\nkind: ClowdApp\nmetadata: {name: a, " + meta + "}"
	}
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"a scope under another prefix":   {app("annotations: {depbroker.io/scope: Granted}"), []string{"f:3: ClowdApp a: metadata.annotations[depbroker.io/scope]" + scope}},
		"a scope under a short prefix":   {app("annotations: {depbroker/scope: Granted}"), []string{"f:3: ClowdApp a: metadata.annotations[depbroker/scope]" + scope}},
		"a scope among the labels":       {app("labels: {depbroker.dev/scope: Granted}"), []string{"f:3: ClowdApp a: metadata.labels[depbroker.dev/scope]" + scope}},
		"others' keys":                   {text: app("annotations: {example.com/scope: a, description: b}, labels: {scope: a, depbroker.dev/app: a}")},
		"a label that repeats the scope": {text: app("annotations: {depbroker.dev/scope: Granted}, labels: {depbroker.dev/scope: Granted}")},
		"a policy's keys in capitals": {"ApiVersion: depbroker.dev/v1\nKind: CatalogPolicy", []string{
			`f:1: ApiVersion: is ignored; did you mean "apiVersion"?`, `f:2: Kind: is ignored; did you mean "kind"?`,
		}},
		"another tool's keys in capitals": {text: "ApiVersion: v1\nKind: Report"},
	} {
		t.Run(name, func(t *testing.T) { wantProblems(t, mustRead(t, c.text, nil).Warnings, c.want...) })
	}
}

func TestFieldThatAnAPIServerKeptIsNoMistake(t *testing.T) {
	var set Set
	set.ReadObject("cluster", `{"apiVersion":"cloud.redhat.com/v1alpha1","kind":"ClowdApp","metadata":{"name":"a"},"spec":{"envNames":[]}}`)
	wantProblems(t, set.Apps[0].Warnings)
}

func TestWarningsOfOneFileAreLimited(t *testing.T) {
	text := clowdHead + "spec:\n  deployments:\n" + strings.Repeat("  - {wbe: true}\n", MaxProblems+1)
	var set Set
	set.Read("f", []byte(text), nil)
	if got := len(set.Apps[0].Warnings); got != MaxProblems {
		t.Errorf("got %d warnings, want %d", got, MaxProblems)
	}
}

type crdSchema struct {
	Properties map[string]crdSchema
	Items      *crdSchema
}

// everyField gives an object with all the fields of s.
func (s crdSchema) everyField() any {
	if s.Items != nil {
		return []any{s.Items.everyField()}
	}
	if s.Properties == nil {
		return nil
	}
	object := map[string]any{}
	for name, field := range s.Properties {
		object[name] = field.everyField()
	}
	return object
}

func TestLookalikeFieldsAreJustThoseOfTheRealCRDs(t *testing.T) {
	listed := maps.Clone(lookalikeFields)
	t.Cleanup(func() { lookalikeFields = listed })
	for kind, want := range listed {
		t.Run(kind, func(t *testing.T) {
			data, err := os.ReadFile(need.Shared(t, "specs/crds/"+strings.ToLower(kind)+"s.yaml"))
			if err != nil {
				t.Fatal(err)
			}
			var crd struct {
				Spec struct {
					Versions []struct {
						Schema struct{ OpenAPIV3Schema crdSchema }
					}
				}
			}
			if err := yaml.Unmarshal(data, &crd); err != nil {
				t.Fatal(err)
			}
			spec := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].everyField()
			text, err := json.Marshal(map[string]any{"apiVersion": kinds[kind].apiVersion, "kind": kind, "spec": spec})
			if err != nil {
				t.Fatal(err)
			}
			lookalikeFields[kind] = nil
			var got []string
			for _, p := range readAll(string(text), "", nil).Warnings {
				got = append(got, listIndex.ReplaceAllString(p.Field, "[]"))
			}
			if diff := cmp.Diff(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))); diff != "" {
				t.Errorf("-the CRD's fields that look like mistakes +those listed:\n%s", diff)
			}
			lookalikeFields[kind] = want
			wantProblems(t, readAll(string(text), "", nil).Warnings)
		})
	}
}

func TestFileThatLooksCutShortWarns(t *testing.T) {
	const (
		blank = ": is blank, as if the file were cut short"
		empty = "f: the file is empty"
	)
	for name, c := range map[string]struct {
		text      string
		want      []string
		blankList bool
	}{
		"blacklist":        {policyHead + "spec:\n  blacklist:\n", []string{"f:5: CatalogPolicy p: spec.blacklist" + blank}, true},
		"grant":            {policyHead + "spec:\n  namespaces: [a]\n  blacklist: [b]\n  grant: ~", []string{"f:7: CatalogPolicy p: spec.grant" + blank}, true},
		"whitelist":        {policyHead + "spec:\n  whitelist:\n  # - a\n", []string{"f:5: CatalogPolicy p: spec.whitelist" + blank}, true},
		"empty on purpose": {text: policyHead + "spec: {blacklist: []}"},
		"no bytes":         {want: []string{empty}},
		"only a separator": {text: bom + "---\r\n\r\n", want: []string{empty}},
		"commented out":    {text: "# kind: App\n"},
	} {
		t.Run(name, func(t *testing.T) {
			wantProblems(t, mustRead(t, c.text, nil).Warnings, c.want...)
			var set Set
			set.Read("f", []byte(c.text), nil)
			if got := slices.ContainsFunc(set.Policies, func(p *Policy) bool { return p.LooksCutShort }); got != c.blankList {
				t.Errorf("LooksCutShort = %v, want %v", got, c.blankList)
			}
		})
	}
}
