package source

import (
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/depbroker/depbroker/internal/manifest"
)

func TestPanicOverOneObjectHoldsBackOnlyThatObject(t *testing.T) {
	good, other := live(1, "App pub-a/a", local), live(2, "App pub-a/b", local)
	for name, read := range map[string]func(*manifest.Set){
		"reading":   func(*manifest.Set) { panic("bug") },
		"resolving": func(set *manifest.Set) { set.Apps = []*manifest.App{{}} },
	} {
		t.Run(name, func(t *testing.T) {
			l := clusterLoader(t, "")
			apply(t, l, "pub-a/a:Cluster", []State{Current}, good)
			r := apply(t, l, "pub-a/a:Cluster pub-a/b:Cluster", []State{LastGood, Current}, &Object{Meta: good.Meta, version: &version{parsed: parse("", read)}, title: good.title}, other)
			if !strings.Contains(r.HeldBack.Error(), "internal error") {
				t.Errorf("held back: %v", r.HeldBack)
			}
		})
	}
}

func TestPanicInALoadKeepsTheLastGoodVersions(t *testing.T) {
	l := clusterLoader(t, "")
	apply(t, l, "pub-a/a:Cluster", []State{Current}, live(1, "App pub-a/a", local))
	var got error
	l.Apply([]*Object{nil}, func(_ Result, err error) { got = err })
	wantProblems(t, Problems(got), "internal error: runtime error: invalid memory address or nil pointer dereference (source.")
	l.Apply(nil, func(_ Result, err error) {
		must(t, err)
		got = l.Serve(func() error { panic("in report") })
	})
	wantProblems(t, Problems(got), "internal error: in report")
	apply(t, l, "pub-a/a:Cluster", []State{LastGood}, live(1, "App pub-a/a", "scop: x"))
}

type panickyFS struct{ panics atomic.Bool }

func (p *panickyFS) Open(name string) (fs.File, error) {
	if p.panics.Load() {
		panic("bug")
	}
	return fstest.MapFS{}.Open(name)
}

func TestWatchOutlivesAPanicInReading(t *testing.T) {
	example := &panickyFS{}
	l := fileSet{"ops/a.yaml": app("a")}.loader(t, Options{Example: example})
	wantApps(t, l, "default/a:Cluster")
	synctest.Test(t, func(t *testing.T) {
		reports := make(chan error)
		go l.Watch(t.Context(), func(_ Result, err error) { reports <- err })
		example.panics.Store(true)
		fileSet{"ops/b.yaml": app("b")}.write(t)
		wantProblems(t, Problems(<-reports), "internal error: bug")
		apply(t, l, "default/a:Cluster", nil)

		example.panics.Store(false)
		fileSet{"ops/c.yaml": app("c")}.write(t)
		must(t, <-reports)
		apply(t, l, "default/a:Cluster default/b:Cluster default/c:Cluster", nil)
	})
}
