package manifest

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/test/need"
)

func extractOf(text string, params map[string]string) (*Extract, Set) {
	set := Set{Extract: &Extract{}}
	set.Read("f", []byte(text), params)
	return set.Extract, set
}

// wantSameFromExtract skips a file that has an error outside its objects, which is never a good version.
func wantSameFromExtract(t *testing.T, text string, params map[string]string, options ...cmp.Option) string {
	t.Helper()
	e, set := extractOf(text, params)
	if set.Errors != nil {
		return ""
	}
	want, got := readAll(text, "", params), readAll(string(e.Text), "", e.Params)
	if (want.Errors == nil) != (got.Errors == nil) {
		t.Errorf("the file has the errors %v, and its extract %v:\n%s", want.Errors, got.Errors, e.Text)
	}
	if diff := cmp.Diff([]any{want.apps, want.policies}, []any{got.apps, got.policies}, options...); diff != "" && want.Errors == nil {
		t.Errorf("(-file +extract):\n%s\n%s", diff, e.Text)
	}
	return string(e.Text)
}

func TestExtractOfARealFileReadsTheSameAndHasNoMore(t *testing.T) {
	files := os.DirFS(need.Shared(t, "real"))
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		t.Run(name, func(t *testing.T) {
			for _, params := range []map[string]string{nil, {"ENV_NAME": "stage", "IMAGE_TAG": "hunter2"}} {
				text := wantSameFromExtract(t, string(data), params)
				for _, unread := range []string{`"Secret"`, `"podSpec"`, `"stringData"`, "IMAGE_TAG", "hunter2"} {
					if strings.Contains(text, unread) {
						t.Errorf("the extract has %s", unread)
					}
				}
			}
		})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestExtractOfALargeFileStaysWithinTheLimits(t *testing.T) {
	// Each document has few enough values, and all together have too many.
	document := appHead + "spec: {description: '" + strings.Repeat(",<", 1000) + "'}\n---\n"
	text := strings.Repeat(document, MaxValues/1000+1)
	e, whole := extractOf(text, nil)
	if _, again := extractOf(string(e.Text), nil); again.Errors != nil || len(again.Apps) != len(whole.Apps) || len(e.Text) > 2*len(text) {
		t.Errorf("%d bytes became %d, and %d apps %d: %v", len(text), len(e.Text), len(whole.Apps), len(again.Apps), again.Errors)
	}
}

func FuzzExtract(f *testing.F) {
	f.Add(appHead + "spec: {free: no, remote: {serves: [b]}, deployments: [&d {name: d, hostname: h, public: {port: 0x50}}, {<<: *d, name: e}]}")
	f.Add(appHead + "spec: {scoep: Granted, deployments: [{name: d, public: {port: 1}}]}")
	f.Add(appHead + "spec: {deployments: [{name: d, public: {port: '1'}}]}")
	f.Add(clowdHead + "spec: {deployments: [{name: d, name: e, web: true}]}")
	f.Add(clowdHead + "spec: {deployments: {name: d}}")
	f.Add(policyHead + "spec:\n  namespaces: [a]\n  whitelist:\n  grant:\n  - a/b\n  - {labels: a=b}\n---\n" + sourceHead + "spec: {path: x, namespace: y, params: {A: b}}")
	f.Add(envHead + "spec: {providers: {web: {tls: {port: 1}}}}\n---\n" + refHead + "spec: {deployments: [{name: d, hostname: h, web: true}]}")
	f.Add(`{"apiVersion":"depbroker.dev/v1","kind":"AppList","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`)
	f.Add(inTemplate(`{name: P, value: '["b"]'}, {name: GIVEN}, {name: L, value: l}`, "name: a", "envName: '${GIVEN}', dependencies: '${{P}}'") + "labels: {'${L}': '${GIVEN}'}")
	f.Add(inTemplate("{name: P, required: true}", "name: '${P}'", ""))
	f.Add("kind: Template\nobjects: [{kind: Template}, {kind: Template, objects: [{kind: List, items: [{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: a}}]}]}]")
	lines := cmp.FilterPath(func(p cmp.Path) bool { return p.Last().String() == ".Line" }, cmp.Ignore()) // an alias changes them
	f.Fuzz(func(t *testing.T, text string) { wantSameFromExtract(t, text, map[string]string{"GIVEN": "g"}, lines) })
}
