package source

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/peers"
)

func importSpec(more string) string {
	return `import: {url: "https://broker.example.com/peers/us", secretName: s, apps: ["*"], hostnames: ["*.example.com"], ` + more + "}"
}

func importing(name, more string) string { return object("Peer", "name: "+name, importSpec(more)) }

func offered(name, host, more string) string {
	return fmt.Sprintf("{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: %s, namespace: theirs}, "+
		"spec: {deployments: [{name: d, hostname: %s, public: {tlsPort: 443}}], routing: {hostname: %[2]s}, %s}}", name, host, more)
}

func listOf(tb testing.TB, apps ...string) string {
	tb.Helper()
	text, err := yaml.YAMLToJSON([]byte("{apiVersion: depbroker.dev/v1, kind: AppList, items: [" + strings.Join(apps, ",") + "]}"))
	must(tb, err)
	return string(text)
}

// give has each peer, by name, offer one app.
func give(t *testing.T, l *replica, byPeer map[string]string) {
	t.Helper()
	replies := map[string]*peers.Offer{}
	for peer, app := range byPeer {
		var err error
		replies[peer], err = peers.ReadOffer(strings.NewReader(listOf(t, app)))
		must(t, err)
	}
	l.Import(replies)
}

func hostFor(r Result, consumer string) string {
	return r.Catalog.Offering("", "rbac").AppFor(catalog.Consumer{Namespace: "shop", Name: consumer}).Deployments[0].Hostname
}

func TestWhatAPeerMayOffer(t *testing.T) {
	rbac := func(more string) string { return offered("rbac", "eu.example.com", more) }
	for name, c := range map[string]struct{ ours, offer, apps, heldBack string }{
		"its scope":               {importing("eu", ""), rbac("scope: Granted"), "eu/rbac:Granted", ""},
		"no wider than its Peer":  {importing("eu", "scope: Granted"), rbac("scope: Cluster"), "eu/rbac:Granted", ""},
		"no private app":          {importing("eu", ""), rbac("scope: Namespace"), "", "peer eu: App rbac: spec.scope: is Namespace"},
		"under a narrower local":  {importing("eu", "") + app("rbac", "scope: Granted"), rbac(""), "ops/rbac:Granted eu/rbac:Granted", ""},
		"under a wider local":     {importing("eu", "") + app("rbac"), rbac("scope: Granted"), "ops/rbac:Cluster eu/rbac:Cluster", ""},
		"beside a private copy":   {importing("eu", "") + app("rbac, namespace: theirs", "scope: Namespace"), rbac(""), "eu/rbac:Cluster theirs/rbac:Namespace", ""},
		"not a declared remote":   {importing("eu", "") + app("rbac", "remote: {}"), rbac(""), "ops/rbac:Cluster", "peer eu: App rbac: metadata.name: the name"},
		"not a hostname of ours":  {importing("eu", "") + app("chat", "routing: {hostname: eu.example.com}"), rbac(""), "ops/chat:Cluster", "peer eu: App rbac: spec.routing.hostname"},
		"not the bare domain":     {importing("eu", ""), offered("rbac", "example.com", ""), "", "peer eu: App rbac: the hostname example.com is not among"},
		"nor one foreign host":    {importing("eu", ""), strings.Replace(rbac(""), "example.com", "example.org", 1), "", "peer eu: App rbac: the hostname eu.example.org"},
		"no plan that ours lacks": {importing("eu", "") + app("rbac"), strings.Replace(rbac(""), "name: d", "name: v2", 1), "ops/rbac:Cluster", "peer eu: App rbac: has the plan v2"},
		"not the bundle":          {importing("eu", ""), offered("dependency-bundle", "eu.example.com", ""), "", "peer eu: App dependency-bundle: metadata.name"},
		"a later release's":       {importing("eu", ""), rbac(`tier: 3, description: "\x7f ${P}"`), "eu/rbac:Cluster", ""},
		"one over a limit":        {importing("eu", ""), "{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: rbac}}", "", "peer eu: App rbac: has no address"},
	} {
		t.Run(name, func(t *testing.T) {
			l := clusterLoader(t, c.ours)
			give(t, l, map[string]string{"eu": c.offer})
			r := wantApps(t, l, c.apps)
			want := strings.FieldsFunc(c.heldBack, func(r rune) bool { return r == '\n' })
			wantProblems(t, r.HeldBack, want...)
			wantProblems(t, r.Peers[0].Refused, want...)
		})
	}
}

func TestOnlyThePeerObjectSaysWhoIsServed(t *testing.T) {
	l := clusterLoader(t, app("rbac")+importing("eu", "scope: Granted, serves: {rbac: [shop/checkout]}"))
	give(t, l, map[string]string{"eu": offered("rbac", "eu.example.com", `remote: {serves: ["*"], cluster: other}, isolate: true, dependencies: [vault]`)})
	r := wantApps(t, l, "ops/rbac:Cluster eu/rbac:Cluster")
	imported := r.Peers.Importing("rbac").Imported["rbac"]
	got := []any{hostFor(r, "checkout"), hostFor(r, "cart"), imported.Scope, imported.Remote.Cluster, imported.Isolate, len(imported.Dependencies)}
	if diff := cmp.Diff([]any{"eu.example.com", "h", catalog.ScopeGranted, "eu", false, 0}, got); diff != "" {
		t.Error(diff)
	}
}

func TestThePeerThatHasANameKeepsIt(t *testing.T) {
	records := newStore(t)
	l := restart(t, clusterLoader(t, importing("asia", "")+importing("eu", "")), records)
	give(t, l, map[string]string{"eu": offered("rbac", "eu.example.com", "")})
	wantApps(t, l, "eu/rbac:Cluster")
	for _, host := range []string{"eu.example.com", "eu2.example.com", "example.org"} {
		l = restart(t, l, records)
		give(t, l, map[string]string{"asia": offered("rbac", "asia.example.com", ""), "eu": offered("rbac", host, "")})
		if r := wantApps(t, l, "eu/rbac:Cluster"); hostFor(r, "") != strings.Replace(host, "example.org", "eu2.example.com", 1) {
			t.Errorf("offered at %s, it is at %s", host, hostFor(r, ""))
		}
	}

	t.Log("its last good version is judged by today's Peer")
	fileSet{"ops/a.yaml": importing("asia", "") + strings.Replace(importing("eu", ""), "*.example", "*.other.example", 1)}.write(t)
	wantApps(t, l, "asia/rbac:Cluster")
}

func TestAHeldBackImportTakesNoLocalAppWithIt(t *testing.T) {
	l := clusterLoader(t, importing("eu", ""))
	give(t, l, map[string]string{"eu": offered("rbac", "eu.example.com", "")})
	apply(t, l, "eu/rbac:Cluster", nil)
	apply(t, l, "pub-a/rbac:Cluster pub-a/rbac:Cluster", []State{Current, Current},
		live(1, "App pub-a/rbac", local), live(2, "ClowdAppRef pub-a/rbac", "deployments: [{name: d, hostname: h, web: true}]"))

	t.Log("and no tenant takes an import's hostname")
	apply(t, l, "eu/rbac:Cluster", []State{Nothing}, live(3, "App tenant/squat", routed("eu.example.com")))
}

func TestABrokenPeerKeepsItsImports(t *testing.T) {
	l := clusterLoader(t, importing("eu", ""))
	give(t, l, map[string]string{"eu": offered("rbac", "eu.example.com", ""), "asia": offered("chat", "asia.example.com", "")})
	const both = "asia/chat:Cluster eu/rbac:Cluster"
	apply(t, l, both, []State{Current, Nothing}, live(1, "Peer /asia", importSpec("")), live(1, "Peer /eu", "export: []"))
	apply(t, l, both, []State{LastGood}, live(1, "Peer /asia", importSpec("hostnmes: []")))
	fileSet{"ops/a.yaml": ""}.write(t)
	wantApps(t, l, both)
}

func TestWhatIsExported(t *testing.T) {
	on := func(name string, more ...string) string {
		return app(name, append(more, "routing: {hostname: "+strings.Split(name, ",")[0]+".example.com}")...)
	}
	apps := on("rbac, labels: {tier: core}") + on("vault, labels: {tier: core}", "scope: Granted") + on("mine", "scope: Namespace") +
		on("far", "remote: {}") + app("plain") + importing("eu", "")
	for export, want := range map[string]string{
		`"*"`: "rbac", `{labels: tier=core}`: "rbac", "rbac/d.gateway, Vault": "rbac vault", "vault/d": "vault",
		`"vaul?"`: "", "mine": "", "far": "", "plain": "", "imported": "", "rbac/d.private": "",
	} {
		t.Run(export, func(t *testing.T) {
			l := clusterLoader(t, apps+object("Peer", "name: us", "export: ["+export+"]"))
			give(t, l, map[string]string{"eu": offered("imported", "eu.example.com", "")})
			r, err := l.Load()
			must(t, err)
			if got := strings.Join(r.Peers.Get("us").ExportedApps(), " "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if warned := strings.Contains(r.Warnings.Error(), "exports nothing"); warned != (want == "") {
				t.Errorf("the warnings are: %v", r.Warnings)
			}
		})
	}
}

func TestWarningsOfTokensThatWouldFailOrShow(t *testing.T) {
	l := clusterLoader(t, app("chat", "routing: {hostname: chat.example.org, enforceAtGateway: true}")+object("Peer", "name: eu", "export: [chat], "+importSpec("")))
	give(t, l, map[string]string{"eu": strings.Replace(offered("rbac", "eu.example.com", ""), "tlsPort: 443", "port: 80", 1)})
	wantProblems(t, wantApps(t, l, "ops/chat:Cluster eu/rbac:Cluster").Warnings,
		"ops/a.yaml:10: Peer eu: spec.tokens: is missing", "peer eu: App rbac: asks for a token over plain http")
}

func TestAnEnforcedPathCannotAlsoBePublic(t *testing.T) {
	for _, routes := range []string{"routes: [{pathPrefix: /api/}], publicRoutes: [{pathPrefix: /api", "publicRoutes: [{pathPrefix: /"} {
		ours := app("chat, namespace: ops", "routing: {hostname: h, enforceAtGateway: true, "+routes+", pathType: PathPrefix}]}")
		wantError(t, fileSet{"ops/a.yaml": ours}.loader(t, Options{}), "ops/a.yaml:5: App chat: spec.routing.publicRoutes[0].pathPrefix: ")
	}
}

func TestAHugeAppCostsNoOtherItsExport(t *testing.T) {
	exporter := clusterLoader(t, app("chat", "routing: {hostname: chat.example.com}", "description: "+strings.Repeat("x", 65<<10))+
		app("rbac", "routing: {hostname: rbac.example.com}")+object("Peer", "name: us", `export: ["*"]`))
	reply := wantApps(t, exporter, "ops/chat:Cluster ops/rbac:Cluster").Peers[0].Reply(nil, false)
	offer, err := peers.ReadOffer(strings.NewReader(string(reply.Body)))
	must(t, err)
	l := clusterLoader(t, importing("eu", ""))
	l.Import(map[string]*peers.Offer{"eu": offer})
	wantProblems(t, wantApps(t, l, "eu/rbac:Cluster").HeldBack, "peer eu: App chat: has no address")
	if offer.Exports.ETag != reply.ETag {
		t.Errorf("the importer would send %s for %s", offer.Exports.ETag, reply.ETag)
	}
}

func TestMistakesInAPeer(t *testing.T) {
	edit := func(old, to string) string { return strings.Replace(importSpec(""), old, to, 1) }
	for spec, want := range map[string]string{
		"":                       "spec: has no export",
		"export: , tokens: ":     "spec.export: is blank",
		"export: [a/b/c]":        "spec.export[0]: ",
		"exports: [a]":           `unknown field "exports"`,
		"tokens: {issuer: i}":    "spec.tokens: needs the issuer's keys",
		"tokens: {issuer: 'i '}": `spec.tokens.issuer: "i " is not`,
		"tokens: {issuer: i, jwksURI: 'https://u:secret@h'}":                   "spec.tokens.jwksURI: must be",
		"tokens: {issuer: i, jwks: '{}'}":                                      "spec.tokens.jwks: is no set of keys",
		"tokens: {issuer: i, jwksURI: http://h}":                               "spec.tokens.jwksURI: must be an https URL",
		`tokens: {issuer: i, jwks: '{"keys": [{"kty": "oct", "k": "AAAA"}]}'}`: "spec.tokens.jwks: holds a private key",

		edit("https", "http"):                "spec.import.url: plain http is for loopback only",
		edit("//", "//u:secret@"):            "spec.import.url: leave the user name",
		edit("/peers/us", ""):                "spec.import.url: must be https://",
		edit("secretName: s,", ""):           "spec.import.passwordFile: give either",
		edit(`["*"]`, "[]"):                  "spec.import.apps: is required",
		edit("*.example.com", "*"):           "spec.import.hostnames[0]: ",
		edit("*.example", "*example"):        "spec.import.hostnames[0]: ",
		importSpec("scope: "):                "spec.import.scope: is empty",
		importSpec("serves: {rbac: [Shop]}"): `spec.import.serves[rbac][0]: "Shop" names no consumer`,
		importSpec("serves: {rbac: shop}"):   "spec.import.serves[rbac]: must be a list",

		edit(`["*"]`, "[rbac], serves: {rbca: [a]}"): `spec.import.serves[rbca]: names no app that spec.import.apps allows; did you mean "rbac"`,
	} {
		t.Run(want, func(t *testing.T) {
			_, err := fileSet{"ops/a.yaml": object("Peer", "name: eu", spec)}.loader(t, Options{}).Load()
			if err == nil || !strings.Contains(err.Error(), "Peer eu: "+want) || strings.Contains(err.Error(), "secret@") {
				t.Errorf("%s gives: %v", spec, err)
			}
		})
	}

	t.Log("one in the cluster could send any of the broker's files to its URL")
	r := apply(t, clusterLoader(t, ""), "", []State{Nothing}, live(1, "Peer /eu", edit("secretName", "passwordFile")))
	wantProblems(t, r.HeldBack, "cluster: Peer eu: spec.import.passwordFile: a Peer in the cluster can't name")

	t.Log("and a team may declare none")
	r = wantApps(t, fileSet{"ops/a.yaml": team("shop", ""), "shop/a.yaml": importing("eu", "")}.loader(t, Options{}), "")
	wantProblems(t, r.HeldBack, "shop/a.yaml:3: Peer eu: kind: only the operator")
}

// FuzzImport checks that no reply fails a load, or gets more than its Peer allows.
func FuzzImport(f *testing.F) {
	for _, more := range []string{"", "scope: Namespace", `remote: {serves: ["*"]}, free: false`, "description: é"} {
		f.Add(listOf(f, offered("rbac", "a.example.com", more), offered("rbac-2", "b.example.com", more), offered("vault", "example.org", more)))
	}
	f.Add(listOf(f, strings.Replace(offered("rbac", "a.example.com", ""), "routing: {", "routing: {routes: [{pathPrefix: /a, port: 1}], ", 1)))
	ours := app("rbac", "scope: Granted", "routing: {hostname: ours.example.com}") + app("vault") +
		strings.Replace(importing("eu", "scope: Granted"), `["*"]`, `["r*"]`, 1)
	dir := f.TempDir()
	fileSet{dir + "/a.yaml": ours}.write(f)
	options := Options{Manifests: []string{dir}, DefaultNamespace: "ops"}
	files := read(options, nil, nil)
	f.Fuzz(func(t *testing.T, reply string) {
		offer, err := peers.ReadOffer(strings.NewReader(reply))
		if err != nil {
			return
		}
		_, err = json.Marshal(offer)
		must(t, err)
		l := newReplica(options)
		l.Import(map[string]*peers.Offer{"eu": offer})
		r, err := l.with(func(in *Inputs) { in.Files = files })
		must(t, err)
		if hostFor(r, "any") != "h" || r.Catalog.Offering("", "vault").Remote != nil || strings.Contains(r.HeldBack.Error(), "internal error") {
			t.Fatalf("the catalog has %s, and holds back: %v", summary(r), r.HeldBack)
		}
		for _, o := range r.Catalog.Offerings() {
			if o.Remote == nil {
				continue
			}
			for _, e := range o.Remote.Endpoints() {
				if o.Name[0] != 'r' || o.Remote.Scope != catalog.ScopeGranted || !strings.HasSuffix(names.Host(e.Host), ".example.com") {
					t.Fatalf("the catalog has %s, at %s", summary(r), e.URI())
				}
			}
		}
	})
}
