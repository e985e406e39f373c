package adopt_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/adopt"
	"github.com/depbroker/depbroker/test/need"
)

const services = `
{apiVersion: v1, kind: Service, metadata: {name: cart}, spec: {selector: {app: cart}, ports: [{name: http, port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{name: sql, port: 5432}, {port: 9187, name: metrics}, {name: stats, port: 8125, protocol: UDP}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: db, namespace: data}, spec: {ports: [{port: 5432}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: old, labels: {depbroker.dev/app: legacy}}, spec: {ports: [{name: http, port: 80}, {name: admin, port: 81}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {CART_URL: "http://cart:80/{id}/$(X)", DB_HOST: db, DB_PORT: "5432"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: leaky}, data: {A: "x://u:$hunter2@cart:80", B: "http://hunter2@cart", C: "cart:80,pw=hunter2", SECRET_URL: "http://cart/hunter2", TOKEN_URL: "http://cart/"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: known}, data: {DB_HOST: aGlkZGVu}}
---
`

func workload(kind, name, containers string) string {
	spec, version := fmt.Sprintf("{template: {metadata: {labels: {app: %s}}, spec: {%s}}}", name, containers), "apps/v1"
	if strings.HasSuffix(kind, "Job") {
		version = "batch/v1"
	}
	if kind == "CronJob" {
		spec = "{jobTemplate: {spec: " + spec + "}}"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: %s}\n---\n", version, kind, name, spec)
}

// env takes NAME=value.
func env(variables ...string) string {
	for i, v := range variables {
		name, value, _ := strings.Cut(v, "=")
		variables[i] = fmt.Sprintf("{name: %s, value: %q}", name, value)
	}
	return "env: [" + strings.Join(variables, ", ") + "]"
}

func TestCallsAreToldFromOtherWords(t *testing.T) {
	reason := regexp.MustCompile(`password|no telling|no TCP port|one pod|certificate|no plan|may replace|shell|longer name|made from|compared`)
	for container, want := range map[string]string{
		env("A=http://cart", "B=db.data.svc.cluster.local:5432", "C=db:9187"): "cart:80 data/db:5432 db:9187",
		env("DB_HOST=db", "DB_PORT=5432", "DB_STATS_PORT=9187", "PORT=9187"):  "db:5432",
		env("NAME=db", "URL=pg://$(USER):$(PW)@$(NAME):5432/x?a=$$b"):         "db:5432",
		env("DB_HOST=db", "DB_PORT=5432", "URL=pg://$(DB_HOST):$(DB_PORT)"):   "db:5432",
		env("DB_HOST=db", "URL=http://$(DB_HOST):9187"):                       "db:9187 db:9187",
		env("A=http://old:80"): "old:80",
		`command: [psql, -h, db, -p, "5432"], args: ["--next=cart:80", "nc -z db 9187"]`:  "db:5432 cart:80 db:9187",
		"envFrom: [{configMapRef: {name: settings}}], " + env("COPY=$(CART_URL)"):         "cart:80 db:5432",
		"envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: known}}]":         "cart:80",
		"env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: CART_URL}}}]": "cart:80",

		env("NAME=cart", "IMAGE=cart:7", "TOPIC=db.data", "NO_PROXY=cart.default.svc", "SELF=http://web:8080", "URL=http://${DB}:80"): "",
		`args: [cart, db, "sleep 80"]`: "",

		env("URL=pg://app:hunter2/x@db:5432"):                                                      "db:5432(password)",
		env("URL=pg://app:hunter2@db:5432"):                                                        "db:5432(password)",
		env("DSN=Host=db;Port=5432;Password=hunter2"):                                              "db:5432(password)",
		`args: ["redis-cli -h cart -a hunter2"]`:                                                   "cart:80(password)",
		env("DB_HOST=db"):                                                                          "db:0(no telling)",
		env("STATS=db:8125"):                                                                       "db:8125(no TCP port)",
		env("A=db-0.db:5432", "B=mongodb+srv://db"):                                                "db:5432(one pod) db:5432(one pod)",
		env("A=https://cart:80"):                                                                   "cart:80(certificate)",
		`args: [sh, -c, "X=$(wget -qO- http://cart:80/x); wget cart:80"]`:                          "cart:80(shell) cart:80",
		`args: ["mkdir -pv /x; app --tls-key=/k --cart=cart:80"]`:                                  "cart:80",
		`args: [--issuer-url=http://cart:80, --allowed-origins=http://cart:80]`:                    "cart:80(compared)",
		env("CART_HOST=cart", "B=$(CART_HOST)", "QUEUE=$(B)-queue"):                                "cart:80(longer name)",
		env("CART_HOST=cart", "A=$(CART_HOST).default.svc:80"):                                     "cart:80(longer name) cart:80(made from)",
		env("CART_HOST=cart", "A=https://$(CART_HOST)/x"):                                          "cart:80(certificate)",
		env("CART_HOST=cart", "CART_TLS=true", "DB=db:5432"):                                       "cart:80(certificate) db:5432",
		env("DB=db:5432", "PGSSLMODE=verify-full"):                                                 "db:5432(certificate)",
		env("CART_SERVICE=cart", "CART_SERVICE_PORT=80", "ORIGINATION=cart:80", "DB_HOST_TYPE=db"): "cart:80 cart:80",
		env("A=pg://app:hunter2:12&x@db:5432", "PASSWORD=x://hunter2"):                             "db:5432(password)",
		"envFrom: [{configMapRef: {name: leaky}}]":                                                 strings.Repeat("cart:80(password) ", 4) + "cart:80",
		env("A=http://old:81"):                                                                     "old:81(no plan)",
		"envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: elsewhere}}]":              "cart:80(may replace) db:5432(may replace)",
	} {
		t.Run(container, func(t *testing.T) {
			var got []string
			for _, c := range adoptAndCheck(t, []byte(services+workload("Deployment", "web", "containers: [{name: app, "+container+"}]")), "hunter2", "aGlkZGVu").Calls {
				call := fmt.Sprint(strings.TrimPrefix(c.ServiceNamespace+"/"+c.Service, "default/"), ":", c.Port)
				if c.Left != "" {
					call += "(" + reason.FindString(c.Left) + ")"
				}
				got = append(got, call)
			}
			if strings.Join(got, " ") != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestRandomPlatformsKeepTheirValues(t *testing.T) {
	names := []string{"A", "B", "DB_HOST", "DB_PORT", "CART_URL", "NAME", "PW", "URL"}
	values := []string{
		"db", "cart", "5432", "80", "db:5432", "db.data:5432", "cart.default.svc:80,db:9187", "http://cart:80/a", "http://cart/{x}?b=$$c", "$(A)", "$(NAME):5432",
		"http://$(DB_HOST):$(DB_PORT)", "$(CART_URL)/more", "pg://u:$(PW)@db:5432", "pg://u:hunter2@db:5432", "db.$(NS).svc", "$$(A) db:5432", "nc $(B) 5432", "--host", "http://old", "",
		"$(DB_HOST)-0", "$(NAME).default.svc:5432", "https://$(DB_HOST)", "$(wget cart:80)",
	}
	kinds := []string{"Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		some := func(most int, one func() string) string {
			items := make([]string, random.IntN(most+1))
			for i := range items {
				items[i] = one()
			}
			return strings.Join(items, ", ")
		}
		container := func(name string) string {
			shuffled := random.Perm(len(names))
			return fmt.Sprintf("{name: %s, env: [{name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, %s], args: [%s], envFrom: [%s]}", name,
				some(6, func() string {
					name := names[shuffled[0]]
					if shuffled = shuffled[1:]; random.IntN(6) == 0 {
						return fmt.Sprintf("{name: %s, valueFrom: {configMapKeyRef: {name: random, key: %s}}}", name, pick(names))
					}
					return fmt.Sprintf("{name: %s, value: %q}", name, pick(values))
				}),
				some(3, func() string { return strconv.Quote(pick(values)) }),
				some(2, func() string {
					return pick([]string{"{configMapRef: {name: settings}}", "{configMapRef: {name: random}}", "{prefix: DB_, configMapRef: {name: random}}", "{secretRef: {name: known}}"})
				}))
		}
		text := services + "{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {"
		for _, name := range names {
			text += fmt.Sprintf("%s: %q, ", name, pick(values))
		}
		text += "}}\n---\n"
		for _, name := range []string{"web", "cart"} {
			text += workload(pick(kinds), name, "initContainers: ["+container("init")+"], containers: ["+container("a")+", "+container("b")+"]")
		}
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { adoptAndCheck(t, []byte(text), "hunter2") }) {
			t.Fatal(text)
		}
	}
}

func TestRealPlatformsAreAdopted(t *testing.T) {
	table, err := os.ReadFile(need.Shared(t, "real/platforms/addresses.tsv"))
	must(t, err)
	reader := csv.NewReader(bytes.NewReader(table))
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	must(t, err)
	for platform, least := range map[string]float64{"boutique": 1, "bank-of-anthos": 0.87, "otel-demo": 0.97} {
		t.Run(platform, func(t *testing.T) {
			calls, listed, converted := adoptAndCheck(t, realManifests(t, platform), "accounts-pwd", "astronomy_password").Calls, 0, 0
			expected := make([]bool, len(calls))
			for _, row := range slices.DeleteFunc(slices.Clone(rows), func(row []string) bool { return row[0] != platform }) {
				var found *adopt.Call
				for i, c := range calls {
					if isRow(c, row) {
						found, expected[i] = &calls[i], true
					}
				}
				switch {
				case found == nil:
					t.Errorf("%q is not found", row)
				case strconv.Itoa(found.Port) != row[6] && (row[3] != "jaeger" || found.Port != 4318): // the table has 4317, and the manifest's only port is 4318
					t.Errorf("%q has the port %d", row, found.Port)
				case row[1] != "config file":
					if listed++; found.Left == "" {
						converted++
					}
				}
			}
			if at := slices.Index(expected, false); at >= 0 {
				t.Errorf("%+v is no call", calls[at])
			}
			if t.Logf("%d of %d are converted", converted, listed); float64(converted) < least*float64(listed) {
				t.Fail()
			}
		})
	}
}

func TestAnAppThatTwoNamespacesClaimIsNotBound(t *testing.T) {
	const twin = "{apiVersion: v1, kind: Service, metadata: {name: twin, namespace: %s, labels: {depbroker.dev/app: twin}}, spec: {ports: [{port: 80}]}}\n---\n"
	found := find(t, []byte(fmt.Sprintf(twin, "a")+fmt.Sprintf(twin, "b")+workload("Deployment", "web", "containers: [{name: app, "+env("A=twin.b:80")+"}]")))
	if len(found.Calls) != 1 || !strings.Contains(found.Calls[0].Left, "several namespaces") || found.Component() != nil {
		t.Errorf("got %+v", found.Calls)
	}
}

func realManifests(t *testing.T, platform string) []byte {
	t.Helper()
	var manifests []byte
	must(t, filepath.WalkDir(need.Shared(t, "real/platforms/"+platform), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		manifests = slices.Concat(manifests, []byte("\n---\n"), text)
		return err
	}))
	return manifests
}

func isRow(c adopt.Call, row []string) bool {
	return (c.Workload == row[3] || c.ConfigMap == row[3]) && (c.Setting == row[4] || c.Setting == "args" && row[4] == "") && c.Service == row[5]
}
