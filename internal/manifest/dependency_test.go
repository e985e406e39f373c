package manifest

import "testing"

func TestADependencysNamesAreChecked(t *testing.T) {
	for _, c := range []struct{ name, spec, field string }{
		{"Access_API", "app: access, secretName: access", "metadata.name"},
		{"access.v2", "app: access, configMapName: access", ""},
		{"access", "configMapName: Access", "spec.configMapName"},
		{"access", "configMapName: a, secretName: b", "spec.configMapName"},
		{"access", "configMapName: a, format: servicebinding", "spec.configMapName"},
		{"all", "app: dependency-bundle, configMapName: a, mergeSecret: b", "spec.configMapName"},
		{"access", "secretName: configmap/access", "spec.secretName"},
	} {
		var set Set
		set.Read("a.yaml", []byte("---\n{apiVersion: depbroker.dev/v1, kind: Dependency, metadata: {name: "+c.name+"}, spec: {"+c.spec+"}}"), nil)
		got := ""
		for _, p := range set.Dependencies[0].Errors {
			got += p.Field
		}
		if got != c.field {
			t.Errorf("%+v: the errors are at %q", c, got)
		}
	}
}
