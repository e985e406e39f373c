package credentials

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// contents reads a folder as a consumer does, and counts the hidden entries.
func contents(t *testing.T, dir string) (files map[string]string, hidden int) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	files = map[string]string{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "..") {
			hidden++
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		files[entry.Name()] = string(text)
	}
	return files, hidden
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir string, files map[string]string) []string {
	t.Helper()
	changed, err := WriteDir(dir, files, Private{})
	must(t, err)
	return changed
}

func TestDirWritesOnlyOnChange(t *testing.T) {
	dir := t.TempDir()
	version := func() string {
		target, _ := os.Readlink(filepath.Join(dir, currentLink))
		return target
	}
	for _, step := range []struct {
		files map[string]string
		want  []string
	}{
		{map[string]string{"cdappconfig.json": "{}", "ca.crt": "old"}, []string{"ca.crt", "cdappconfig.json"}},
		{map[string]string{"cdappconfig.json": "{}", "ca.crt": "old"}, nil},
		{map[string]string{"cdappconfig.json": "{}", "ca.crt": "new"}, []string{"ca.crt"}},
		{map[string]string{"cdappconfig.json": "{}"}, []string{"ca.crt"}},
	} {
		before := version()
		changed := write(t, dir, step.files)
		got, _ := contents(t, dir)
		if diff := cmp.Diff([]any{step.want, step.files, step.want == nil}, []any{changed, got, version() == before}); diff != "" {
			t.Errorf("changed keys, files, untouched (-want +got):\n%s", diff)
		}
	}
}

func TestDirRemovesOnlyWhatItWrote(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "bindings", "rbac")
	write(t, dir, map[string]string{"uri": "old", "ca_certificate": "/ca"})
	must(t, os.WriteFile(filepath.Join(dir, "notes"), []byte("mine"), 0o600))
	write(t, dir, map[string]string{"uri": "new", "authenticated": "true"})

	got, hidden := contents(t, dir)
	if diff := cmp.Diff(map[string]string{"uri": "new", "authenticated": "true", "notes": "mine"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if hidden != 2 {
		t.Errorf("%d hidden entries, want the link and one version", hidden)
	}
}

func TestDirRefusesKeysThatNameNoFile(t *testing.T) {
	dir, want := t.TempDir(), map[string]string{"uri": "old"}
	write(t, dir, want)
	for _, key := range []string{"", ".", "..", "..data", "../out", "a/b", `a\b`, "a\n"} {
		if _, err := WriteDir(dir, map[string]string{"uri": "new", key: "x"}, Private{}); err == nil {
			t.Errorf("took the key %q", key)
		}
	}
	if got, _ := contents(t, dir); !cmp.Equal(want, got) {
		t.Errorf("the folder became %v", got)
	}
}

func TestDirKeepsTheOldFilesWhenItFails(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{"uri": "old"})
	obstacle := filepath.Join(dir, "authenticated")
	must(t, os.Mkdir(obstacle, 0o700))
	if _, err := WriteDir(dir, map[string]string{"uri": "new", "authenticated": "true"}, Private{}); err == nil {
		t.Fatal("replaced a folder")
	}
	must(t, os.Remove(obstacle))
	if got, hidden := contents(t, dir); got["uri"] != "old" || hidden != 2 {
		t.Errorf("the folder became %v, with %d hidden entries", got, hidden)
	}
}
