package test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	bolt "go.etcd.io/bbolt"

	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/test/certstest"
	"github.com/depbroker/depbroker/test/harness"
	"github.com/depbroker/depbroker/test/pgtest"
)

// Each file here is named KIND-FORMAT, and is never changed or removed.
const formatsDir = "testdata/formats"

// kept is what the stores and backups of format 1 hold. It uses every field.
var kept = contents{
	Seed:        "east",
	Revocations: map[string]time.Time{"shop": time.Date(2026, 1, 2, 3, 4, 5, 678901000, time.UTC)},
	Records: []store.Record{{
		Key: store.Key{Instance: "waiting"},
		Value: &store.Instance{Namespace: "web", App: harness.Bundle, Plan: "default", Pending: true, Parameters: store.InstanceParameters{
			Consumer: "site", Dependencies: []string{}, OptionalDependencies: []string{"audit"},
		}},
	}, {
		Key:   store.Key{Base: "shop", Instance: "a/b é\x00"},
		Value: &store.Instance{Namespace: "shop", Name: "cart-rbac", App: "rbac", Plan: "service", Parameters: store.InstanceParameters{Consumer: "cart"}},
		Bindings: []store.BindingRecord{{ID: "first", Value: &store.Binding{
			Delivered: store.Delivery{Credentials: []byte(`{"uri":"https://old.example.com:443/a\u0026b","authenticated":true}`)},
		}}, {ID: "second", Value: &store.Binding{
			Parameters:  store.BindingParameters{MountPath: "/bindings/rbac", Route: "/events", Format: "servicebinding"},
			Predecessor: "first",
			Delivered: store.Delivery{
				Credentials: []byte(`{"type":"http"}`),
				Endpoints:   []store.Address{{Host: "rbac-service.platform.svc", Ports: []string{"8443"}}},
			},
		}}},
	}, {
		Key: store.Key{Base: "shop", Instance: "bundle"},
		Value: &store.Instance{Namespace: "shop", App: harness.Bundle, Plan: "default", Parameters: store.InstanceParameters{
			Consumer: "cart", Dependencies: []string{"rbac"},
		}},
	}},
}

// addedIn2 is what those of formats 2 and 3 hold as well.
var addedIn2 = []store.Record{{
	Key: store.Key{Base: "web", Instance: "failed"},
	Value: &store.Instance{
		Namespace: "web", App: harness.Bundle, Plan: "default", Parameters: store.InstanceParameters{Consumer: "site"},
		Platform: "kubernetes", Pending: true, WaitingSince: time.Date(2026, 2, 3, 4, 5, 6, 0, time.UTC), Failure: "gave up",
	},
}, {
	Key: store.Key{Base: "web", Instance: "owned"},
	Value: &store.Instance{
		Namespace: "web", App: "rbac", Plan: "service", Owner: "rbac", OwnerUID: "0a1b",
		Made: store.Made{At: time.Date(2026, 2, 3, 4, 5, 6, 0, time.UTC), NamespaceUID: "2c3d"},
	},
	Bindings: []store.BindingRecord{{ID: "owned", Value: &store.Binding{
		Delivered: store.Delivery{Credentials: []byte(`{"uri":"http://old:80"}`)},
		Underway:  &store.Delivery{Credentials: []byte(`{"uri":"http://new:80"}`), Endpoints: []store.Address{{Host: "new", Ports: []string{"80"}}}},
		Dropped:   []string{"audit"},
	}}},
}, {
	Key:   store.Key{Base: "web", Instance: "shared"},
	Value: &store.Instance{Namespace: "web", App: "rbac", Plan: "service"},
	Bindings: []store.BindingRecord{
		{ID: "a", Value: &store.Binding{Delivered: store.Delivery{Credentials: []byte(`{"ca.crt":"` + strings.Repeat("x", 1024) + `"}`)}}},
		{ID: "b", Value: &store.Binding{Delivered: store.Delivery{Credentials: []byte("null"), Digest: "a7fc325a38815fd5d72713e0a611999d89959e8ee2958d0f56260b9cac19fd5a"}}},
	},
}}

// Format 2 also has the last good versions of a Source with the apps shown and hidden,
// and of a policy file that hides the second.
var brokenSince2 = map[string]string{
	"manifests/team.yaml":   "{apiVersion: depbroker.dev/v1, kind: Source, metadata: {name: team}, spec: {path: ../team, namespace: team, publishes: [shown, hidden]}}",
	"team/apps.yaml":        "apiVersion: depbroker.dev/v1\nkind: App\nspec: [",
	"manifests/policy.yaml": "",
}

// Passwords of shop under the kept key, issued at its cut-off and a microsecond later.
const (
	revokedPassword = "db1-1767323045678901-64e93238ba1ced2c41e8de694bceeb2e"
	goodPassword    = "db1-1767323045678902-4234ff76172c6edf60adc8bb04e800ba"
)

var storeFile = filepath.Join(harness.DataDir, boltstore.FileName)

func fileText(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, "read a file", err)
	return string(data)
}

func TestDataKeepsOpening(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(formatsDir + "/*-*")
	must(t, "list the test data", err)
	for _, file := range files {
		name := filepath.Base(file)
		t.Run(name, func(t *testing.T) {
			w, data := harness.New(t), fileText(t, file)
			w.Write(appsFile, audit)
			flags, key := []string{"--manifests", "manifests", "--id-seed", kept.Seed}, fileText(t, formatsDir, "key-1.txt")
			switch kind, _, _ := strings.Cut(name, "-"); kind {
			case "bbolt":
				zipped, err := gzip.NewReader(bytes.NewBufferString(data))
				must(t, "unzip", err)
				plain, err := io.ReadAll(zipped)
				must(t, "unzip", err)
				w.Write(storeFile, string(plain))
			case "postgres":
				server := pgtest.Start(t)
				url := server.NewDatabase()
				server.Exec(url, data)
				flags = append(flags, "--database-url", url)
			case "key":
				key, data = data, fileText(t, formatsDir, "backup-1.jsonl")
				fallthrough
			case "backup":
				w.Write("kept", data)
				w.Run("restore", "kept")
			default:
				t.Fatalf("no test opens a %s", kind)
			}
			w.Write(harness.DataDir+"/key", key)
			want, plans := kept, []string{"audit/api"}
			if !strings.Contains(name, "-1.") {
				want.Records, plans = slices.Concat(kept.Records, addedIn2), append(plans, "shown/api")
				for name, text := range brokenSince2 {
					w.Write(name, text)
				}
			}
			b := w.Serve(flags...)
			same(t, "the plans", plans, slices.Sorted(maps.Keys(b.Client("web").Plans())))
			same(t, "the contents", want.asReleased(t), backUp(t, b, "now").asReleased(t))
			if strings.Contains(name, "-3.") {
				same(t, "the apps that a binding was given", []store.Given{{App: "rbac", Plan: "service", Side: store.Remote, Guessed: true}},
					backUp(t, b, "again").Records[1].Bindings[0].Value.Delivered.Apps)
			}

			shop := b.Client("shop")
			shop.Password = revokedPassword
			shop.Do(http.MethodGet, "/v2/catalog", nil).Want(http.StatusUnauthorized)
			shop.Password = goodPassword
			same(t, "what was last delivered", harness.Credentials{"uri": "https://old.example.com:443/a&b", "authenticated": true},
				shop.FetchBinding(kept.Records[1].Instance, "first"))
			shop.Depend("new", shop.Plan("audit/api"), "")
		})
	}
}

// The backup is of a broker that imported billing from eu, where shop/cart used its audit.
func TestWhatPeersSentKeepsOpening(t *testing.T) {
	t.Parallel()
	away := httptest.NewServer(http.NotFoundHandler())
	defer away.Close()
	w := harness.New(t)
	w.Write("kept", fileText(t, formatsDir, "peers", "backup-2.jsonl"))
	w.Run("restore", "kept")
	w.Write("manifests/password", "any")
	w.Write(appsFile, app("audit", "deployments: [{name: api, public: {port: 8000}}], routing: {hostname: audit.example.com}")+manifest("Peer", "name: eu",
		`export: [audit], import: {url: "`+away.URL+`/peers/us", passwordFile: password, apps: ["*"], hostnames: ["*.example.com"]}`))
	b := w.Serve("--manifests", "manifests")

	web := b.Client("web")
	web.Depend("billing", web.Plan("billing/api"), "")
	same(t, "the import", onGateway("billing.example.com"), web.FetchBinding("billing", "billing"))
	mentions(t, "the dependents", b.Run("dependents", "audit", "--url", b.URL).Stdout, "shop@eu", "cart")
}

// hasTestData wants a file for every format up to the one that this build writes.
func hasTestData(t *testing.T, kind, written string) {
	t.Helper()
	newest, err := strconv.Atoi(written)
	must(t, "read the format of a new "+kind, err)
	for n := range newest {
		pattern := formatsDir + "/" + kind + "-" + strconv.Itoa(n+1) + ".*"
		if found, _ := filepath.Glob(pattern); len(found) == 0 {
			t.Errorf("this build writes %s format %d, and there is no %s; CONTRIBUTING.md says how to make it", kind, newest, pattern)
		}
	}
}

func TestEveryFormatHasTestData(t *testing.T) {
	t.Parallel()
	b := serve(t, audit)
	backUp(t, b, "new")
	b.Stop()
	number := regexp.MustCompile(`\d+`)
	hasTestData(t, "backup", number.FindString(fileText(t, b.Dir, "new")))
	hasTestData(t, "key", number.FindString(fileText(t, b.Dir, harness.DataDir, "key")))

	db, err := bolt.Open(filepath.Join(b.Dir, storeFile), 0o600, &bolt.Options{ReadOnly: true})
	must(t, "open the store", err)
	defer db.Close()
	must(t, "read the store", db.View(func(tx *bolt.Tx) error {
		hasTestData(t, "bbolt", string(tx.Bucket([]byte("meta")).Get([]byte("format"))))
		return nil
	}))

	t.Run("postgres", func(t *testing.T) {
		url := pgtest.Start(t).NewDatabase()
		b.Run("restore", "new", "--database-url", url)
		conn, err := pgx.Connect(t.Context(), url)
		must(t, "connect", err)
		defer conn.Close(t.Context())
		var format string
		must(t, "read the format", conn.QueryRow(t.Context(), `SELECT format::text FROM depbroker_meta`).Scan(&format))
		hasTestData(t, "postgres", format)
	})
}

var promise = flag.Bool("promise", false, "add this build's names to "+namesFile)

const namesFile = "testdata/promised.txt"

var (
	helpCommands = regexp.MustCompile(`\n(?:Available Commands|For [\w ]+):\n((?:  [^\n]*\n)+)`)
	helpFlag     = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
	metricType   = regexp.MustCompile(`(?m)^# TYPE (depbroker_.*)`)
	// exampleLine is a line that uses one of our packages, the broker b, or a field.
	exampleLine = regexp.MustCompile(`(?m)^.*(?:\b(?:b|broker|catalog|filters|bindings)\.[A-Z]|, b\)|\t[A-Z]\w*: ).*`)
)

// commandNames lists a command, its flags, and the same for those below it.
func commandNames(w *harness.Workspace, path ...string) []string {
	command := strings.Join(append([]string{"command depbroker"}, path...), " ")
	help, names := w.Run(append(slices.Clone(path), "--help")...).Stdout, []string{command}
	for _, found := range helpFlag.FindAllStringSubmatch(help, -1) {
		if found[2] == "--help" {
			continue
		}
		names = append(names, command+" "+found[2])
		if found[1] != "" {
			names = append(names, command+" "+found[2]+" "+found[1])
		}
	}
	for _, found := range helpCommands.FindAllStringSubmatch(help, -1) {
		for line := range strings.Lines(found[1]) {
			names = append(names, commandNames(w, append(slices.Clone(path), strings.Fields(line)[0])...)...)
		}
	}
	return names
}

func TestPromisedNamesStay(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Write(appsFile, rbac+app("shop", "deployments: [{name: web, public: {port: 80}}], routing: {hostname: shop.example.com}"))
	w.Write("ca.crt", certstest.PEM(t, time.Now().Add(time.Hour)))
	b, names := w.Serve("--manifests", "manifests", "--ca-file", "ca.crt"), commandNames(w)
	for _, offering := range b.Client("").Catalog() {
		names = append(names, "id "+offering.Name+" "+offering.ID)
		for _, plan := range offering.Plans {
			names = append(names, "id "+offering.Name+"/"+plan.Name+" "+plan.ID)
		}
	}
	// If these changed, a second bind would leave the first one's instance behind.
	w.Run("bind", "rbac/service", "--url", b.URL, "--consumer", "cart")
	w.Run("bind", "rbac/service", "--url", b.URL, "--consumer", "cart", "--format", "servicebinding", "--mount-path", "/b")
	for _, r := range backUp(t, b, "now").Records {
		for _, binding := range r.Bindings {
			names = append(names, "id of bind "+r.Instance+" "+binding.ID)
		}
	}
	for _, found := range metricType.FindAllStringSubmatch(string(b.Anonymous().Do(http.MethodGet, "/metrics", nil).Body), -1) {
		names = append(names, "metric "+found[1])
	}
	for _, line := range exampleLine.FindAllString(fileText(t, "../broker/example_test.go"), -1) {
		names = append(names, "example "+strings.TrimSpace(line))
	}

	for line := range strings.Lines(fileText(t, namesFile)) {
		if name := strings.TrimSpace(line); !slices.Contains(names, name) {
			t.Errorf("%s promises %q, which this build lacks", namesFile, name)
		}
	}
	if *promise && !t.Failed() {
		slices.Sort(names)
		must(t, "write the names", os.WriteFile(namesFile, []byte(strings.Join(names, "\n")+"\n"), 0o600))
	}
}
