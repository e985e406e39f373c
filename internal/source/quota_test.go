package source

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/internal/osb"
	"github.com/depbroker/depbroker/internal/source/files"
)

func deployments(count int) string {
	var all []string
	for i := range count {
		all = append(all, fmt.Sprintf("{name: d%d, public: {port: 80}}", i))
	}
	return "deployments: [" + strings.Join(all, ", ") + "]"
}

func TestNamespaceThatIsNoPublisherHasAQuota(t *testing.T) {
	l, half := clusterLoader(t, ""), deployments(namespaceLimit.Fields/6)
	a, b := live(1, "App shop/a", half), live(2, "App shop/b", half)
	r := apply(t, l, "shop/a:Namespace lab/b:Namespace shop/c:Namespace pub-a/d:Cluster", []State{Current, Nothing, Current, Current, Current},
		a, b, live(3, "App shop/c", local), live(4, "App lab/b", half), live(5, "App pub-a/d", deployments(5000)))
	wantProblems(t, r.HeldBack, "namespace shop: App b: with this object, the namespace is over its limit")

	const both = "shop/a:Namespace shop/b:Namespace"
	t.Log("An object that shrinks makes room at once, and one that grows takes no other out of service.")
	apply(t, l, both, []State{Current, Current}, live(1, "App shop/a", local), b)
	apply(t, l, both, []State{Current, LastGood}, a, b)
	t.Log("Last good versions have a limit too, or breaking each object would make room for the next.")
	apply(t, l, "shop/a:Namespace", []State{LastGood, Nothing}, live(1, "App shop/a", "scop: x"), live(2, "App shop/b", "scop: x"))
}

func TestObjectsPastTheQuotaAreNotParsed(t *testing.T) {
	objects, large, parsed := []*Object{}, live(1, "App shop/a", deployments(5000)), 0
	for i := range 40 {
		objects = append(objects, NewObject(Meta{Kind: "App", Namespace: "shop", UID: fmt.Sprint(i)}, large.Object))
	}
	apply(t, clusterLoader(t, ""), "", make([]State, len(objects)), objects...)
	for _, o := range objects {
		if o.fields > 0 {
			parsed += len(o.Object)
		}
		if o.parsed != nil {
			t.Error("a refused object stays in memory, parsed")
		}
	}
	if parsed > namespaceLimit.Bytes {
		t.Errorf("%d bytes were parsed", parsed)
	}
}

func TestSourceOverItsLimitKeepsItsLastGoodVersion(t *testing.T) {
	const tooLarge = "with this file, the Source is over its limit"
	grows := "{kind: Template, parameters: [{name: P, value: " + strings.Repeat("x", 100_000) + "}], objects: [" +
		"{apiVersion: depbroker.dev/v1, kind: App, metadata: {name: b}, spec: {description: '" + strings.Repeat("${P}", 100) + "'}}]}"
	many := fileSet{}
	for i := range files.MaxEntries {
		many[fmt.Sprint("t/deep/", i)] = ""
	}
	for name, c := range map[string]struct {
		files fileSet
		want  string
	}{
		"bytes":     {fileSet{"t/b.yaml": strings.Repeat("x", sourceLimit.Bytes)}, "t/b.yaml: " + tooLarge},
		"expansion": {fileSet{"t/b.yaml": grows, "t/c.yaml": grows}, "t/c.yaml: " + tooLarge},
		"fields":    {fileSet{"t/b.yaml": app("b", "dependencies: ["+strings.Repeat("a,", sourceLimit.Fields)+"]")}, "t/b.yaml: " + tooLarge},
		"entries":   {many, "t: the Source is over its limit of 10000 files"},
	} {
		t.Run(name, func(t *testing.T) {
			l := fileSet{"ops/t.yaml": team("t", ""), "t/a.yaml": app("a")}.loader(t, Options{})
			wantApps(t, l, "t/a:Namespace")
			c.files.write(t)
			wantProblems(t, wantApps(t, l, "t/a:Namespace").HeldBack, c.want)
		})
	}
}

func TestConflictsTakeFewRounds(t *testing.T) {
	var before, chain, services []*Object
	for i := range 50 {
		name := fmt.Sprint("App shop/a", i)
		before = append(before, live(2, name, routed(fmt.Sprint("h", i+1))))
		chain = append(chain, live(2, name, routed(fmt.Sprint("h", i))))
		services = append(services, live(2, fmt.Sprint("Service shop/s", i), "ports: [{port: 80}]", "labels: {depbroker.dev/app: first}"))
	}
	l, first := clusterLoader(t, ""), live(1, "App shop/first", routed("h0"))
	good := run(l.options, nil, l.last.used, append(before, first), nil, nil)
	for name, objects := range map[string][]*Object{"each App asks for the next one's hostname": chain, "Services ask for an App's name": services} {
		done := run(l.options, good.next, l.last.used, append(objects, first), nil, nil)
		if done.rounds > maxRounds+1 || len(done.result.HeldBack) != len(objects) || done.result.Outcomes[first.UID].State != Current {
			t.Errorf("%s: %d rounds held back %v", name, done.rounds, done.result.HeldBack)
		}
	}
}

// Allocated bytes stand in for time, which a busy machine stretches.
func TestLargeAppCostsInProportion(t *testing.T) {
	allocated := func(count int) float64 {
		l, object := clusterLoader(t, ""), live(1, "App pub-a/a", deployments(count))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		osb.NewEncoder(apply(t, l, "pub-a/a:Cluster", []State{Current}, object).Catalog)
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if ratio := allocated(5000) / allocated(500); ratio > 15 {
		t.Errorf("ten times the deployments took %.0f times the memory", ratio)
	}
}

func BenchmarkReloadBesideALargeApp(b *testing.B) {
	for _, count := range []int{500, 5000, 20_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			l := fileSet{"ops/a.yaml": object("App", "name: a", deployments(count))}.loader(b, Options{})
			_, err := l.Load()
			must(b, err)
			for b.Loop() {
				l.Apply(nil, func(r Result, _ error) { osb.NewEncoder(r.Catalog) })
			}
		})
	}
}
