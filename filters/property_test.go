package filters_test

import (
	"cmp"
	"flag"
	"log"
	"maps"
	"os"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/depbroker/depbroker/filters"
)

// TestMain makes every run try the same cases. To try others:
//
//	go test ./filters -rapid.seed=0 -rapid.checks=100000
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"rapid.seed":       cmp.Or(os.Getenv("RAPID_SEED"), "1"),
		"rapid.checks":     cmp.Or(os.Getenv("RAPID_CHECKS"), "1000"),
		"rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// callers has the shared catalog, and a namespace that only "*" covers.
var callers = append([]string{"", "stranger"}, namespaces...)

func rows(v filters.View) set {
	s := set{}
	for p := range v.Plans() {
		if p.Offering.IsBundle() {
			continue // it has rules, and tests, of its own
		}
		a := p.Offering.App()
		s[row{a.Namespace, a.Name, p.Name, a.Labels["tier"], a.Scope, a.Paid}] = true
	}
	return s
}

func TestViewFollowsTheFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		policies := w.policies(t)
		for _, namespace := range callers {
			if want, got := w.visible(namespace, true), rows(policies.View(w.catalog, namespace)); !maps.Equal(want, got) {
				t.Fatalf("View(%q) (-formula +got):\n%s", namespace, gocmp.Diff(want, got))
			}
			if want, got := w.visible(namespace, false), rows(policies.SharedView(w.catalog, namespace)); !maps.Equal(want, got) {
				t.Fatalf("SharedView(%q) (-formula +got):\n%s", namespace, gocmp.Diff(want, got))
			}
		}
	})
}

func TestWhitelistsAndBlacklistsNeverWiden(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		before := w.policies(t)
		added := rapid.Custom(drawRule).Draw(t, "added")
		added.Grant = nil
		w.rules = slices.Insert(w.rules, rapid.IntRange(0, len(w.rules)).Draw(t, "position"), added)
		after := w.policies(t)
		for _, namespace := range callers {
			had := rows(before.View(w.catalog, namespace))
			if gained := rows(after.View(w.catalog, namespace)).where(func(r row) bool { return !had[r] }); len(gained) > 0 {
				t.Fatalf("%q gains %v", namespace, gained)
			}
		}
	})
}

// The broker encodes one catalog for each key, so a key shared by mistake would
// show one namespace another's plans.
func TestViewsWithOneKeyListTheSamePlans(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		policies := w.policies(t)
		byKey := map[string]set{}
		for _, namespace := range callers {
			for _, v := range []filters.View{policies.View(w.catalog, namespace), policies.SharedView(w.catalog, namespace)} {
				got := rows(v)
				if first, seen := byKey[v.Key()]; seen && !maps.Equal(first, got) {
					t.Fatalf("key %q (-another view +that of %q):\n%s", v.Key(), namespace, gocmp.Diff(first, got))
				}
				byKey[v.Key()] = got
			}
		}
	})
}
