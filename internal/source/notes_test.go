package source

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/boltstore"
	"github.com/depbroker/depbroker/internal/store/pgstore"
	"github.com/depbroker/depbroker/test/pgtest"
)

func newStore(t *testing.T) store.Store {
	s, err := boltstore.Open(t.TempDir(), store.Limits{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// restart gives a new Loader of the same files, as a broker that starts on a store has it.
func restart(t *testing.T, l *replica, records store.Store) *replica {
	t.Helper()
	l = newReplica(l.options)
	must(t, l.Recall(t.Context(), records, func() { l.heard.Store(true) }))
	l.in.Files = l.Read(nil)
	return l
}

func routed(hostname string) string { return local + ", routing: {hostname: " + hostname + "}" }

func TestHolderKeepsItsHostnameThroughARestart(t *testing.T) {
	records := newStore(t)
	l := restart(t, clusterLoader(t, ""), records)
	holder := live(2, "App pub-b/b", routed("b.example.com"))
	apply(t, l, "pub-a/a:Cluster pub-b/b:Cluster", []State{Current, Current}, live(1, "App pub-a/a", routed("a.example.com")), holder)
	for range 3 {
		l = restart(t, l, records)
		r := apply(t, l, "pub-a/a:Cluster pub-b/b:Cluster", []State{LastGood, Current}, live(1, "App pub-a/a", routed("b.example.com")), holder)
		if got := r.Catalog.Offering("", "a").Local.Routing.Hostname; got != "a.example.com" {
			t.Errorf("the older app has the hostname %s", got)
		}
	}
}

func TestBrokenSourceAndEmptiedPolicyServeThroughARestart(t *testing.T) {
	records := newStore(t)
	const template = "{apiVersion: v1, kind: Template, parameters: [{name: NAME}], objects: [{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: '${NAME}'}, spec: {" + local + "}}]}"
	l := fileSet{
		"ops/t.yaml": team("t", "publishes: [vault], params: {NAME: vault}"), "t/a.yaml": template, "t/other.yaml": "password: hunter2",
		"ops/p.yaml": object("CatalogPolicy", "name: p", "blacklist: [vault]"),
	}.loader(t, Options{Params: []string{"UNUSED=hunter2"}})
	apply(t, restart(t, l, records), "t/vault:Cluster", nil)

	fileSet{"t/a.yaml": broken, "ops/p.yaml": ""}.write(t)
	for range 2 {
		l = restart(t, l, records)
		r := apply(t, l, "t/vault:Cluster", nil)
		if wantProblems(t, r.HeldBack, "ops/p.yaml", "t/a.yaml"); shopSees(r, "vault") {
			t.Error("the hidden app is published")
		}
	}
	kept := l.notes.known()["Source t"].Good
	must(t, manifest.Unzip(kept.Files, func(name string, _ []byte) { kept.Params[name] = "kept" }))
	if diff := cmp.Diff(map[string]string{"NAME": "vault", "t/a.yaml": "kept"}, kept.Params); diff != "" {
		t.Errorf("the store has other files or parameters than the apps need (-want +got):\n%s", diff)
	}
}

func TestNotesOfWhatHasGoneAreDeleted(t *testing.T) {
	records := newStore(t)
	l := restart(t, clusterLoader(t, ""), records)
	a, b := live(1, "App pub-a/a", local), live(2, "App pub-a/b", local)
	apply(t, l, "pub-a/a:Cluster pub-a/b:Cluster", []State{Current, Current}, a, b)
	apply(t, restart(t, l, records), "pub-a/b:Cluster", []State{Current}, b)
	left, err := records.ReadNotes(t.Context(), store.Manifests)
	must(t, err)
	if diff := cmp.Diff([]string{"manifests/" + b.UID}, slices.Sorted(maps.Keys(left))); diff != "" {
		t.Errorf("notes (-want +got):\n%s", diff)
	}
}

// A silentStore answers no write of notes while it is silent.
type silentStore struct {
	store.Store
	silent bool
}

func (s *silentStore) WriteNotes(ctx context.Context, changes store.RawNotes) error {
	if s.silent {
		<-ctx.Done()
		return ctx.Err()
	}
	return s.Store.WriteNotes(ctx, changes)
}

func TestCatalogIsServedWhileItsNotesCannotBeSaved(t *testing.T) {
	first := clusterLoader(t, "")
	synctest.Test(t, func(t *testing.T) {
		records, a := &silentStore{newStore(t), true}, live(1, "App pub-a/a", local)
		l := restart(t, first, records)
		r := apply(t, l, "pub-a/a:Cluster", []State{Current}, a)
		wantProblems(t, r.Warnings[len(r.Warnings)-1:], "the store has not taken")

		records.silent = false
		time.Sleep(SavePause)
		if r = apply(t, l, "pub-a/a:Cluster", []State{Current}, a); r.Unsaved {
			t.Error("the notes are still not saved")
		}
		apply(t, restart(t, l, records), "pub-a/a:Cluster", []State{LastGood}, live(1, "App pub-a/a", "scop: x"))
	})
}

func TestReplicaWithOtherManifestsTakesAwayNoLastGoodVersion(t *testing.T) {
	database, err := pgstore.Open(t.Context(), pgtest.Start(t).NewDatabase(), store.Limits{})
	must(t, err)
	defer database.Close()
	l := fileSet{
		"ops/t.yaml": team("t", "publishes: [vault]"), "t/a.yaml": object("App", "name: vault", local),
		"ops/p.yaml": object("CatalogPolicy", "name: p", "blacklist: [vault]"), "other/a.yaml": object("App", "name: a, namespace: a", local),
	}.loader(t, Options{})
	l = restart(t, l, database)
	apply(t, l, "t/vault:Cluster", nil)
	apply(t, restart(t, newReplica(Options{Manifests: []string{"other"}}), database), "a/a:Cluster", nil)
	l.exchange(t, database)

	fileSet{"t/a.yaml": broken, "ops/p.yaml": ""}.write(t)
	if r := wantApps(t, l, "t/vault:Cluster"); shopSees(r, "vault") {
		t.Error("the hidden app is published")
	}
	if r := apply(t, restart(t, l, database), "t/vault:Cluster", nil); shopSees(r, "vault") {
		t.Error("the hidden app is published after a restart")
	}
}

func TestReplicaThatIsBehindLeavesNoNoteOfADeletedObject(t *testing.T) {
	database, err := pgstore.Open(t.Context(), pgtest.Start(t).NewDatabase(), store.Limits{})
	must(t, err)
	defer database.Close()
	behind, a := restart(t, clusterLoader(t, ""), database), live(1, "App pub-a/a", local)
	apply(t, behind, "pub-a/a:Cluster", []State{Current}, a)
	ahead := restart(t, behind, database)
	apply(t, ahead, "", nil)
	for _, l := range []*replica{behind, behind, ahead} {
		l.exchange(t, database)
	}
	apply(t, behind, "", nil)
	ahead.exchange(t, database)
	left, err := database.ReadNotes(t.Context(), store.Manifests)
	if must(t, err); len(left)+len(behind.notes.known())+len(ahead.notes.known()) > 0 {
		t.Errorf("the store has %v, and the replicas go by %v and %v", left, behind.notes.known(), ahead.notes.known())
	}
}

func TestSilentStoreLeavesLoadsTheirTurn(t *testing.T) {
	first := clusterLoader(t, "")
	synctest.Test(t, func(t *testing.T) {
		l := restart(t, first, &silentStore{newStore(t), true})
		apply(t, l, "pub-a/a:Cluster", []State{Current}, live(1, "App pub-a/a", local))
		began := time.Now()
		if apply(t, l, "pub-a/b:Cluster", []State{Current}, live(1, "App pub-a/b", local)); time.Since(began) > 0 {
			t.Error("one wait for the store follows another, and no load can run meanwhile")
		}
	})
}

// Replicas see the same edits in different batches, hear of each other late, and restart.
func TestReplicasComeToOneCatalog(t *testing.T) {
	database, err := pgstore.Open(t.Context(), pgtest.Start(t).NewDatabase(), store.Limits{})
	must(t, err)
	defer database.Close()
	first := clusterLoader(t, "")
	rapid.Check(t, func(r *rapid.T) {
		run, specs := rand.Text(), map[string]string{} // no run may find the notes of another
		replicas, answers := []*replica{restart(t, first, database), restart(t, first, database)}, []string{"", ""}
		load := func(i int) {
			replicas[i].Apply(objectsOf(specs, run), func(loaded Result, err error) {
				must(t, err)
				answers[i] = fmt.Sprint(summary(loaded), uris(loaded.Catalog), loaded.Policies.View(loaded.Catalog, "shop").Err())
			})
		}
		for range 12 {
			switch i := rapid.IntRange(0, 1).Draw(r, "replica"); rapid.SampledFrom([]string{"edit", "edit", "load", "exchange", "restart"}).Draw(r, "step") {
			case "edit":
				editOne(r, specs)
			case "exchange":
				replicas[i].exchange(t, database)
				continue
			case "restart":
				replicas[i] = restart(t, first, database)
			}
			load(rapid.IntRange(0, 1).Draw(r, "loader"))
		}
		load(0)
		load(1)
		for round, news := 0, true; news; round++ {
			if news = false; round == 10 {
				r.Fatal("the replicas keep changing each other's notes")
			}
			for i, l := range replicas {
				if l.exchange(t, database) {
					news = true
					load(i)
				}
			}
		}
		before := answers[0]
		replicas[0] = restart(t, first, database)
		if load(0); before != answers[1] || before != answers[0] {
			r.Errorf("one replica has %s, the other %s, and a new one %s", before, answers[1], answers[0])
		}
	})
}

var contenders = []string{"App pub-a/a", "App pub-b/a", "App pub-c/c", "CatalogPolicy /p"}

// editOne changes, breaks or, with "", deletes one of the contenders.
func editOne(r *rapid.T, specs map[string]string) {
	name := rapid.SampledFrom(contenders).Draw(r, "object")
	choices := []string{"", "scop: x", local, routed("x.example.com"), routed("y.example.com")}
	if strings.HasPrefix(name, "CatalogPolicy") {
		choices = []string{"", "blaklist: [a]", "blacklist: [a]"}
	}
	specs[name] = rapid.SampledFrom(choices).Draw(r, "spec")
}

func objectsOf(specs map[string]string, run string) (objects []*Object) {
	for age, name := range contenders {
		if spec := specs[name]; spec != "" {
			o := live(int64(age), name, spec)
			o.UID += run
			objects = append(objects, o)
		}
	}
	return objects
}
