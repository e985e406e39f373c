package server

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/source"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/test/brokertest"
)

// A broker keeps what it has parsed and encoded from one load to the next. A new one,
// on a copy of the notes in the store, has nothing of that.
func TestAnySeriesOfEditsEndsAsAFreshStartDoes(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { editAndCompare(t, seed) })
		})
	}
}

func editAndCompare(t *testing.T, seed uint64) {
	time.Sleep(time.Until(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))) // so that no file is too new to be kept
	w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 18)), dir: t.TempDir(), objects: map[source.Meta]string{}, applied: map[string]*source.Object{}, offered: map[string]string{}}
	w.write("ops/base.yaml", manifestOf("Source", "name: lab", "path: ../lab, namespace: lab, publishes: [e]")+
		manifestOf("Peer", "name: eu", `export: ["*"], import: {url: "https://eu.example.com/peers/us", secretName: s, apps: ["*"], hostnames: ["*.example.com"]}`))
	w.write("ops/template.yaml", "{apiVersion: v1, kind: Template, parameters: [{name: P}], objects: [{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdApp, "+
		`metadata: {name: t}, spec: {envName: env, deployments: [{name: "${P}", webServices: {public: {enabled: true}}}]}}]}`)
	w.write("params", "P=api")
	w.write("lab/e.yaml", w.app("e"))

	running := w.start(nil)
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() { running.watchFiles(ctx) })
	watching.Go(func() { w.must(running.run(ctx, 0)) })

	revisions := map[string]bool{}
	for step := range 50 {
		notes, err := running.broker.Store.ReadNotes(ctx, store.Manifests)
		w.must(err)
		edit := w.edit(running)
		time.Sleep(3 * time.Second) // for the files to be looked at
		synctest.Wait()
		fresh := w.start(notes)
		if diff := cmp.Diff(fresh.state(), running.state(), cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("step %d, %s (-fresh +running):\n%s", step, edit, diff)
		}
		revisions[running.broker.Rules().Revision] = true
	}
	if len(revisions) < 15 {
		t.Errorf("the edits made only %d revisions", len(revisions))
	}
}

// A world is all that a broker loads.
type world struct {
	*testing.T
	*rand.Rand
	dir     string
	objects map[source.Meta]string
	applied map[string]*source.Object // by their JSON, since a running broker gets the same ones again
	offered map[string]string
}

func manifestOf(kind, metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: depbroker.dev/v1, kind: %s, metadata: {%s}, spec: {%s}}\n", kind, metadata, spec)
}

func (w *world) pick(all ...string) string { return all[w.IntN(len(all))] }

func (w *world) app(name string, more ...string) string {
	return manifestOf("App", fmt.Sprintf("name: %s, labels: {tier: t%d}", name, w.IntN(2)), strings.Join(append(more, fmt.Sprintf(
		"description: d%d, free: %t, scope: %s, dependencies: [%s], deployments: [{name: %s, hostname: h.example.com, %s: {port: %d}}]",
		w.IntN(3), w.IntN(3) > 0, w.pick("Cluster", "Cluster", "Granted", "Namespace"), w.pick("a", "b", "z"), w.pick("api", "web"), w.pick("public", "private"), 80+w.IntN(2))), ", "))
}

func (w *world) routing(host string) string {
	return fmt.Sprintf("routing: {hostname: %s.example.com, streaming: %t}", host, w.IntN(2) == 0)
}

func (w *world) policy(name string) string {
	return manifestOf("CatalogPolicy", "name: "+name, w.pick("namespaces: [shop]", "namespaces: [lab, pub]", "namespaceSelector: {matchLabels: {team: t1}}")+
		", "+w.pick("whitelist", "blacklist", "grant")+": ["+w.pick("a", "b", "c/*.private", "{labels: tier=t1}", `"*"`)+"]")
}

// write gives each version its own time, as the waits that a real clock allows would.
func (w *world) write(name, text string) {
	path := filepath.Join(w.dir, name)
	for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, time.Now(), time.Now())} {
		if err != nil {
			w.Fatal(err)
		}
	}
}

func (w *world) json(text string) string {
	json, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		w.Fatal(err)
	}
	return string(json)
}

// edit changes one thing, and says what.
func (w *world) edit(r *replica) string {
	name := w.pick("a", "b", "c", "d")
	file := func(path string, texts ...string) string {
		if w.IntN(6) == 0 && strings.HasSuffix(path, ".yaml") {
			_ = os.Remove(filepath.Join(w.dir, path)) // it may not exist
			return "delete " + path
		}
		text := w.pick(texts...)
		w.write(path, text)
		return path + ": " + text
	}
	object := func(kind, namespace string, texts ...string) string {
		meta := source.Meta{Kind: kind, Namespace: namespace, Name: name, UID: kind + namespace + name, Created: time.Unix(int64(len(namespace)), 0)}
		if w.objects[meta] = w.json(w.pick(texts...)); w.IntN(6) == 0 {
			delete(w.objects, meta)
		}
		r.set(func(in *inputs) { in.cluster = &source.Cluster{Objects: w.list(w.applied)} })
		return meta.String() + ": " + w.objects[meta]
	}
	switch w.IntN(11) {
	case 0, 1:
		return file("ops/"+name+".yaml", w.app(name), "\n\n"+w.app(name, w.routing(name)), "{{ a template }}: [")
	case 2:
		return file("ops/policy-"+name+".yaml", w.policy(name), w.policy(name), "")
	case 3:
		return file("params", "P=api", "P=web")
	case 4:
		return file("ops/env.yaml",
			fmt.Sprintf("{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdEnvironment, metadata: {name: env}, spec: {providers: {web: {port: %d}}}}", 8000+w.IntN(3)))
	case 5:
		return file("ops/shop.yaml", fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: t%d}}}", w.IntN(2)))
	case 6:
		return file("lab/e.yaml", w.app("e"), w.app("e")+w.app(name), w.app("e", "mistake: 1"))
	case 7, 8:
		return object("App", w.pick("pub", "shop"), w.app(name), w.app(name, w.routing(w.pick("a", "x"))), w.app(name, "remote: {}"), w.app(name, "mistake: 1"))
	case 9:
		return object("CatalogPolicy", "", w.policy(name), w.policy(name), w.policy(name), manifestOf("CatalogPolicy", "name: "+name, "namespaces: [lab], mistake: 1"))
	}
	if w.offered[name] = w.json(w.app(name, w.routing(w.pick("eu-"+name, "x")))); w.IntN(6) == 0 {
		delete(w.offered, name)
	}
	w.offerTo(r)
	return "import " + name + ": " + w.offered[name]
}

// list takes from known the objects that have not changed, and adds the rest to it.
func (w *world) list(known map[string]*source.Object) (all []*source.Object) {
	for meta, json := range w.objects {
		if known[meta.UID+json] == nil {
			known[meta.UID+json] = source.NewObject(meta, json)
		}
		all = append(all, known[meta.UID+json])
	}
	return all
}

func (w *world) offerTo(r *replica) {
	items := strings.Join(slices.Sorted(maps.Values(w.offered)), ",")
	offer, err := peers.ReadOffer(strings.NewReader(`{"apiVersion":"depbroker.dev/v1","kind":"AppList","items":[` + items + "]}"))
	if err != nil {
		w.Fatal(err)
	}
	w.must(r.broker.PeerNotes.SaveContact(w.Context(), "eu", peers.Contact{}, offer))
}

type replica struct {
	*loop
	site *brokertest.Broker
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Error(err)
	}
}

func (r *replica) get(path, coding string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.SetBasicAuth("_admin", r.broker.Password("_admin"))
	request.Header.Set("X-Broker-API-Version", "2.17")
	request.Header.Set("Accept-Encoding", coding)
	r.site.ServeHTTP(reply, request)
	return reply
}

// start does as Run does, on a store that has some notes.
func (w *world) start(notes store.RawNotes) *replica {
	w.Helper()
	b, config := brokertest.Open(w, core.Config{}, web.Options{}), Config{Cluster: &Cluster{}, Sources: source.Options{
		Manifests: []string{filepath.Join(w.dir, "ops")}, ParamFiles: []string{filepath.Join(w.dir, "params")}, DefaultNamespace: "ops", Publishers: []string{"pub"},
	}}
	first := inputs{files: source.NewLoader(config.Sources).Read(nil)}
	w.must(config.check(w.Context(), first))
	first.cluster = &source.Cluster{Objects: w.list(map[string]*source.Object{})}
	r := &replica{config.newLoop(b.Broker, first), b}
	w.must(b.Store.WriteNotes(w.Context(), notes))
	w.offerTo(r)
	w.must(r.recall(w.Context()))
	_, err := r.step(w.Context())
	w.must(err)
	return r
}

// state is all that a caller, a controller or an operator can learn of a load.
func (r *replica) state() map[string]any {
	r.mu.Lock() // each step begins by taking it; the bubble's clock alone would not order this before the next
	l := r.loaded
	r.mu.Unlock()
	all := map[string]any{
		"revision": r.broker.Rules().Revision, "outcomes": l.Outcomes, "findings": []catalog.Problems{l.Refused, l.HeldBack, l.Warnings, l.Notices},
		"environment": l.Catalog.Environment(), "policies": l.Policies.All(), "imported": l.Peers[0].Imported, "exported": string(l.Peers[0].Reply(nil, false).Body),
	}
	for i, o := range l.Catalog.Offerings() {
		all[fmt.Sprint("offering ", i)] = []any{o.ID, o.Local, o.Remote, fmt.Sprint(o.Plans)}
	}
	for _, base := range []string{"", "/namespaces/shop", "/namespaces/lab", "/namespaces/pub", "/namespaces/ops"} {
		for _, coding := range []string{"identity", "gzip"} {
			reply := r.get(base+"/v2/catalog", coding)
			all[base+" "+coding] = []any{reply.Code, reply.Header().Get("Etag"), reply.Body.String()}
		}
	}
	return all
}
