package source

import (
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/store"
)

func TestStoreHoldsOnlyWhatWasReadOfAnObject(t *testing.T) {
	const spec = "deployments: [{name: api, web: true, podSpec: {env: [{name: PASSWORD, value: hunter2}]}}]"
	records := newStore(t)
	good, environment := live(1, "ClowdApp pub-a/a", spec), live(2, "ClowdEnvironment /e", "providers: {web: {port: 81}, db: {password: hunter2}}")
	apply(t, restart(t, clusterLoader(t, ""), records), "pub-a/a:Cluster", []State{Current, Current}, good, environment)

	check := func(who string) {
		notes, err := records.ReadNotes(t.Context(), store.Manifests)
		must(t, err)
		for name, text := range notes {
			if strings.Contains(string(text), "hunter2") {
				t.Errorf("%s left the note %s: %s", who, name, text)
			}
		}
		apply(t, restart(t, clusterLoader(t, ""), records), "pub-a/a:Cluster", []State{LastGood, LastGood},
			live(1, "ClowdApp pub-a/a", "deployments: 1"), live(2, "ClowdEnvironment /e", "providers: 1"))
	}
	check("a load")

	old := store.RawNotes{}
	for _, o := range []*Object{good, environment} {
		old[o.UID] = []byte(`{"good":{"place":"` + o.Place + `","object":"` + strings.ReplaceAll(o.Object, `"`, `\"`) + `"}}`)
	}
	must(t, records.WriteNotes(t.Context(), store.UpgradeNotes(old)))
	check("the migration")
}

func TestPartialObjectKeepsItsLastGoodVersion(t *testing.T) {
	records := newStore(t)
	apply(t, restart(t, clusterLoader(t, ""), records), "shop/a:Namespace", []State{Current}, live(1, "App shop/a", local))
	outline := live(1, "App shop/a", "")
	outline.Partial = true
	apply(t, restart(t, clusterLoader(t, ""), records), "shop/a:Namespace", []State{LastGood}, outline)
}
