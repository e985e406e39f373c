package storetest

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/store/backup"
)

// catchUp returns the bases that a follower is told to read again, of those that tests write under.
func (s *suite) catchUp(f *store.Follower) (bases []string) {
	s.Helper()
	s.must(f.CatchUp(s.Context(), s.store, func(stale store.Stale, _ iter.Seq2[store.Record, error]) error {
		bases = slices.DeleteFunc([]string{"", "lab", "shop"}, func(base string) bool { return !stale.Has(store.Key{Base: base}) })
		return nil
	}))
	return bases
}

func (s *suite) id() string {
	s.Helper()
	var f store.Follower
	s.catchUp(&f)
	return f.StoreID
}

func feedTellsWhereWritesWent(s *suite) {
	var f store.Follower
	want := func(when string, bases ...string) {
		s.Helper()
		if got := s.catchUp(&f); !slices.Equal(got, bases) {
			s.Errorf("%s, the bases to read are %q, want %q", when, got, bases)
		}
	}
	want("at first", "", "lab", "shop")
	for _, base := range []string{"shop", ""} {
		r := ref(base, "i", "b")
		// The second write changes no count, and no size.
		for i, state := range []store.State{sampleAt(r), sampleAt(r), {}} {
			s.put(r, state)
			want("after write "+strconv.Itoa(i), base)
			want("with no write")
		}
	}
}

func feedNamesTheInstancesWrittenOnTheSharedURL(s *suite) {
	f := store.Follower{ByInstance: true}
	want := func(when string, staleIDs, readIDs string) {
		s.Helper()
		var gotStale, gotRead string
		s.must(f.CatchUp(s.Context(), s.store, func(stale store.Stale, records iter.Seq2[store.Record, error]) error {
			for _, id := range []string{"a", "b", "c"} {
				if stale.Has(store.Key{Instance: id}) {
					gotStale += id
				}
			}
			for r, err := range records {
				s.must(err)
				gotRead += r.Instance
			}
			return nil
		}))
		if gotStale != staleIDs || gotRead != readIDs {
			s.Errorf("%s, %q are stale and %q are read, want %q and %q", when, gotStale, gotRead, staleIDs, readIDs)
		}
	}
	a, b, c := ref("", "a", "x"), ref("", "b", "x"), ref("", "c", "x")
	s.put(a, sampleAt(a))
	want("at first", "abc", "a")
	s.put(b, sampleAt(b))
	s.put(c, sampleAt(c))
	want("after two new instances", "bc", "bc")
	s.put(b, store.State{})
	want("after a deletion", "b", "")
	want("with no write", "", "")
}

func feedTellsOfNotesAndRevocationsBeforeTheirWriteReturns(s *suite) {
	ours, err := store.OpenNotes[int](s.Context(), s.store, store.Peers)
	s.must(err)
	var cutoffs auth.Cutoffs
	s.store.Feed().Subscribe(s.Context(), func(news store.News) { cutoffs.Add(news.Revocations) })

	now := time.Now().Truncate(time.Second)
	if s.must(s.store.Revoke(s.Context(), "shop", now)); !cutoffs.Revoked("shop", now) {
		s.Error("the revocation is not known")
	}
	s.must(s.store.WriteNotes(s.Context(), store.RawNotes{"peers/a": []byte("1"), "peers/b": []byte("2"), "manifests/c": []byte("3")}))
	s.must(ours.Save(s.Context(), map[string]int{"d": 4}, "a", "c"))
	again, err := store.OpenNotes[int](s.Context(), s.store, store.Peers)
	s.must(err)
	others, err := s.store.ReadNotes(s.Context(), store.Manifests)
	s.must(err)
	if want := map[string]int{"b": 2, "d": 4}; !maps.Equal(ours.All(), want) || !maps.Equal(again.All(), want) || len(others) != 1 {
		s.Errorf("the owner has %v, the store %v, and another owner %s", ours.All(), again.All(), others)
	}
}

func idSurvivesReopeningAndRestoring(s *suite) {
	id := s.id()
	var file bytes.Buffer
	s.must(s.store.Export(s.Context(), func(dump store.Dump) error { return backup.Write(&file, dump, time.Now()) }))
	if s.reopen(); id == "" || s.id() != id {
		s.Errorf("the id was %q, and is %q", id, s.id())
	}
	s.place = s.fresh(s.T)
	if s.reopen(); s.id() == id {
		s.Errorf("a new store has the id %q too", id)
	}
	dump, err := backup.Read(&file)
	s.must(err)
	s.place = s.fresh(s.T)
	s.must(s.place.Restore(dump))
	if s.reopen(); s.id() != id {
		s.Errorf("the restored store has the id %q, want %q", s.id(), id)
	}
}

func scanBaseSeesOneBaseWhole(s *suite) {
	counts := map[string]int{"": 2, "a": 20, "a-b": 1, "absent": 0, "b": 3}
	for base, count := range counts {
		for i := range count {
			r := ref(base, "\x00"+strconv.Itoa(i), "b")
			s.put(r, sampleAt(r))
		}
	}
	for base, want := range counts {
		var got store.Count
		for r, err := range store.ScanBase(s.Context(), s.store, base) {
			s.must(err)
			got = got.Plus(r.Count())
		}
		if got != (store.Count{Instances: want, Bindings: want}) {
			s.Errorf("%q has %+v, want %d of each", base, got, want)
		}
	}
}
