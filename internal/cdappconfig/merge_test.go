package cdappconfig

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/bindings"
)

func TestMergeKeepsEveryOtherByte(t *testing.T) {
	const bundle = `{"webPort":8000,"endpoints":[1],"dependencyEndpoints":{"v2":{"new":{}}}}`
	for _, c := range []struct{ name, base, want string }{
		{"empty", " { }\n", " {" + bundle[1:len(bundle)-1] + " }\n"},
		{
			"spelling, order and space",
			"{\n \"z\": [1.0, 1e3, 12345678901234567890, \"<\\u00e9>\"],\n \"endpoints\" : [ 0 ] ,\n \"webPort\": 1, \"tlsCAPath\": \"/ca\"\n}",
			"{\n \"z\": [1.0, 1e3, 12345678901234567890, \"<\\u00e9>\"],\n \"endpoints\" : [1] ,\n \"webPort\": 1, \"tlsCAPath\": \"/ca\",\"dependencyEndpoints\":{\"v2\":{\"new\":{}}}\n}",
		},
		{
			"other versions, and nested names",
			`{"dependencyEndpoints":{"v3":7,"v2":{"old":{}}},"kafka":{"endpoints":2},"v2":3}`,
			`{"dependencyEndpoints":{"v3":7,"v2":{"new":{}}},"kafka":{"endpoints":2},"v2":3,"webPort":8000,"endpoints":[1]}`,
		},
		{
			"null, and a name given twice",
			`{"endpoints":null,"dependencyEndpoints":null,"endpoint\u0073":[0]}`,
			`{"endpoints":[1],"dependencyEndpoints":{"v2":{"new":{}}},"endpoint\u0073":[1],"webPort":8000}`,
		},
	} {
		base, err := Parse([]byte(c.base))
		if err != nil {
			t.Fatal(err)
		}
		got, err := base.Merge([]byte(bundle))
		if diff := cmp.Diff(c.want, string(got)); err != nil || diff != "" {
			t.Errorf("%s: %v, -want +got:\n%s", c.name, err, diff)
		}
	}
}

func TestErrorsQuoteNothing(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "not valid JSON, on line 1: it ends too early",
		`{"password": hunter2}`:     "not valid JSON, on line 1: a character that can't stand there, such as after a missing comma or quote",
		`{} // hunter2`:             "not valid JSON, on line 1: a comment",
		"{\n\"a\": \"hunter2\",\n}": "not valid JSON, on line 2: a comma before a closing bracket",
		`"hunter2"`:                 "not a JSON object",
		` null`:                     "not a JSON object",
		"{\"a\":\"\xff\"}":          "not UTF-8 text",
	} {
		if _, err := Parse([]byte(text)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// It fails if File lacks a field that package bindings writes.
func TestABundleIsNotTakenForMerged(t *testing.T) {
	binding, _ := bindings.Bundle{}.Bind(bindings.Parameters{}, bindings.CA{})
	files, _ := bindings.Files(binding.Credentials)
	if got, wasMerged := Unmerge(files[Key]); wasMerged {
		t.Errorf("got  %s\nwant %s", got, files[Key])
	}
}

func TestUnmergeLeavesNothingOfTheBase(t *testing.T) {
	file := emptyBundle()
	file.TLSCAPath, file.PrivateV1 = "/ca.crt", []V1{{App: "rbac", TLSCAPath: "/ca.crt"}}
	bundle, _ := json.Marshal(file)
	if got, wasMerged := Unmerge(string(bundle)); wasMerged || got != string(bundle) {
		t.Errorf("a bundle became %s", got)
	}
	for _, base := range []string{
		`{"database":{"password":"hunter2"},"metricsPath":"/hunter2","webPort":"hunter2","dependencyEndpoints":{"v3":"hunter2"}}`,
		strings.Replace(string(bundle), `"secretAccessKey":""`, `"secretAccessKey":"hunter2"`, 1),
	} {
		merged, _ := Base(base).Merge(bundle)
		if got, wasMerged := Unmerge(string(merged)); !wasMerged || got != string(bundle) {
			t.Errorf("got  %s\nwant %s", got, bundle)
		}
	}
}
