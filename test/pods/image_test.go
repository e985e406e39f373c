//go:build pods

package pods

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/test/need"
	"github.com/depbroker/depbroker/test/node"
)

type image struct {
	Config struct {
		User                 string
		Env, Entrypoint, Cmd []string
		ExposedPorts         map[string]struct{}
	}
	Owners map[string]string // of each file, and each folder with nothing in it
}

func TestImageIsTheDockerfiles(t *testing.T) {
	t.Parallel()
	archive := untar(t, bytes.NewReader(readFile(t, node.Archive(t))))
	var manifest []struct {
		Config           string
		RepoTags, Layers []string
	}
	must(t, json.Unmarshal(archive["manifest.json"].data, &manifest))
	got := image{Owners: map[string]string{}}
	must(t, json.Unmarshal(archive[manifest[0].Config].data, &got))
	for _, name := range manifest[0].Layers {
		layer, err := gzip.NewReader(bytes.NewReader(archive[name].data))
		must(t, err)
		files := untar(t, layer)
		for name, file := range files {
			got.Owners["/"+name] = file.owner
		}
		for name := range files {
			delete(got.Owners, "/"+path.Dir(name))
		}
	}
	if diff := cmp.Diff(readDockerfile(t), got); diff != "" {
		t.Errorf("-Dockerfile +tools/image:\n%s", diff)
	}

	chart := readFile(t, filepath.Join(need.Root(), "charts", "depbroker", "Chart.yaml"))
	version := regexp.MustCompile(`(?m)^appVersion: (.*)$`).FindSubmatch(chart)[1]
	if diff := cmp.Diff([]string{"depbroker:" + string(version)}, manifest[0].RepoTags); diff != "" {
		t.Errorf("-the chart's name +the image's:\n%s", diff)
	}
}

// readDockerfile reads the last stage, and fails on what it does not know.
func readDockerfile(t *testing.T) image {
	t.Helper()
	_, stage, found := strings.Cut(string(readFile(t, filepath.Join(need.Root(), "Dockerfile"))), "\nFROM scratch\n")
	if !found {
		t.Fatal("the Dockerfile has no stage FROM scratch")
	}
	want := image{Owners: map[string]string{}}
	want.Config.ExposedPorts = map[string]struct{}{}
	for line := range strings.Lines(stage) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		words := strings.Fields(rest)
		switch instruction {
		case "", "#":
		case "COPY":
			owner := "0:0"
			if chown := regexp.MustCompile(`--chown=(\S+)`).FindStringSubmatch(rest); chown != nil {
				owner = chown[1]
			}
			want.Owners[words[len(words)-1]] = owner
		case "ENV":
			want.Config.Env = append(want.Config.Env, words...)
		case "USER":
			want.Config.User = rest
		case "EXPOSE":
			want.Config.ExposedPorts[rest+"/tcp"] = struct{}{}
		case "ENTRYPOINT":
			must(t, json.Unmarshal([]byte(rest), &want.Config.Entrypoint))
		case "CMD":
			must(t, json.Unmarshal([]byte(rest), &want.Config.Cmd))
		default:
			t.Fatalf("teach tools/image and this test the Dockerfile's %s", line)
		}
	}
	return want
}

type entry struct {
	owner string
	data  []byte
}

func untar(t *testing.T, from io.Reader) map[string]entry {
	t.Helper()
	entries := map[string]entry{}
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		must(t, err)
		data, err := io.ReadAll(archive)
		must(t, err)
		entries[path.Clean(header.Name)] = entry{fmt.Sprintf("%d:%d", header.Uid, header.Gid), data}
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func readFile(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(name)
	must(tb, err)
	return data
}
