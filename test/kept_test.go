package test

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

// Each password is "hunter2", and a word for its place.
const (
	teamsTemplate = `# hunter2-comment
apiVersion: template.openshift.io/v1
kind: Template
parameters:
  - {name: NAME, value: hunter2-overridden}
  - {name: DEPLOYMENT, value: api}
  - {name: GIVEN}
  - {name: DEFAULT, value: hunter2-default}
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: hunter2-secret, b: "${GIVEN}"}}
  - apiVersion: cloud.redhat.com/v1alpha1
    kind: ClowdApp
    metadata: {name: "${NAME}", annotations: {note: hunter2-annotation}}
    spec:
      deployments:
        - name: ${DEPLOYMENT}
          webServices: {public: {enabled: yes}}
          podSpec: {env: [{name: A, value: hunter2-env}, {name: B, value: "${DEFAULT}"}]}
`
	operatorsPolicy = `apiVersion: depbroker.dev/v1
kind: CatalogPolicy
metadata: {name: p}
spec: {namespaces: [lab], blacklist: [search]}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2-beside-a-policy}}
---
apiVersion: depbroker.dev/v1
kind: Source
metadata: {name: team}
spec: {path: ../team, namespace: team, publishes: [search], params: {NAME: search, GIVEN: hunter2-given}}
`
)

// passwordsIn also looks into each zip archive that is there in base64.
func passwordsIn(text string) []string {
	for _, encoded := range regexp.MustCompile(`UEsDB[\w+/=]+`).FindAllString(text, -1) {
		data, _ := base64.StdEncoding.DecodeString(encoded)
		files, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			text += " hunter2-perhaps-in-part-of-an-archive"
			continue
		}
		for _, file := range files.File {
			opened, _ := file.Open()
			content, _ := io.ReadAll(opened)
			text += string(content)
		}
	}
	return regexp.MustCompile(`hunter2[\w-]+`).FindAllString(text, -1)
}

func TestStoreHoldsOnlyWhatWasRead(t *testing.T) {
	t.Parallel()
	released, database := harness.ReleasedBinary(t, harness.LatestRelease), pgtest.Start(t)
	for _, name := range []string{"new", "bbolt", "postgres", "backup"} {
		t.Run(name, func(t *testing.T) {
			w, flags, url := harness.New(t), []string{"--manifests", "manifests"}, database.NewDatabase()
			stored := func() string { return fileText(t, w.Dir, harness.DataDir+"/store.db") }
			if name == "postgres" {
				flags = append(flags, "--database-url", url)
				stored = func() string {
					return database.Value(url, "SELECT string_agg(convert_from(body, 'UTF8'), '') FROM depbroker_notes")
				}
			}
			w.Write("team/search.yaml", teamsTemplate)
			w.Write("manifests/policy.yaml", operatorsPolicy)
			current := w.Binary
			if name != "new" {
				w.Binary = released
			}
			b := w.Serve(flags...)
			served := func() (all []string) {
				for _, namespace := range []string{"shop", "lab"} {
					body := string(b.Client(namespace).Do("GET", "/v2/catalog", nil).Body)
					all = append(all, newParameter.ReplaceAllString(body, ""))
				}
				return all
			}
			want := served()
			if !strings.Contains(want[0], "search") || strings.Contains(want[1], "search") {
				t.Fatalf("only shop should have the app: %s", want)
			}
			backUp(t, b, "before")
			b.Stop()
			if found := passwordsIn(fileText(t, w.Dir, "before")); (found == nil) != (name == "new") {
				t.Fatalf("the first backup has %v", found)
			}

			// Only the last good versions can give the catalog now, so no load rewrites them.
			w.Binary = current
			w.Write("team/search.yaml", "kind: ClowdApp\n[")
			w.Write("manifests/policy.yaml", "")
			if name == "backup" {
				w.Remove(harness.DataDir + "/store.db")
				w.Run("restore", "before", "--data-dir", harness.DataDir)
			}
			b = w.Serve(flags...)
			same(t, "the catalogs", want, served())
			backUp(t, b, "after")
			same(t, "the backup's passwords", nil, passwordsIn(fileText(t, w.Dir, "after")))
			same(t, "the store's passwords", nil, passwordsIn(stored()))

			w.Write("team/search.yaml", strings.Replace(teamsTemplate, "value: api", "value: next", 1))
			awaitPlans(t, b.Client("shop"), "search/next") // by the Source's params
		})
	}
}

// newParameter matches the one part of a catalog that the last release lacks.
var newParameter = regexp.MustCompile(`,"keys":\{"description":"[^"]*","type":"object","additionalProperties":\{"type":"string"\}\}`)
