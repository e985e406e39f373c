package storetest

import (
	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/internal/store"
)

func notesSurviveReopeningAndRestoring(s *suite) {
	s.must(s.store.WriteNotes(s.Context(), store.RawNotes{"a": []byte(`1`), "b": []byte(`2`), "é\x00": []byte(`{"z":1,"a":2}`)}))
	s.must(s.store.WriteNotes(s.Context(), store.RawNotes{"a": nil, "b": []byte(`3`), "never written": nil}))
	expect := func(in store.Store) {
		s.Helper()
		got, err := in.ReadNotes(s.Context(), "")
		s.must(err)
		if diff := cmp.Diff(store.RawNotes{"b": []byte(`3`), "é\x00": []byte(`{"z":1,"a":2}`)}, got); diff != "" {
			s.Errorf("notes (-want +got):\n%s", diff)
		}
	}
	s.reopen()
	expect(s.store)

	place := s.fresh(s.T)
	s.must(s.store.Export(s.Context(), place.Restore))
	restored, err := place.Open(Roomy)
	s.must(err)
	expect(restored)
	s.must(restored.Close())
}

func keyChangesOnlyByNamingTheOldOne(s *suite) {
	for _, c := range []struct{ fingerprint, old, want string }{{"a", "", "a"}, {"b", "", "a"}, {"b", "c", "a"}, {"b", "a", "b"}, {"a", "a", "b"}} {
		got, err := s.store.ClaimKey(s.Context(), c.fingerprint, c.old)
		if s.must(err); got != c.want {
			s.Errorf("claiming %q in place of %q left %q, want %q", c.fingerprint, c.old, got, c.want)
		}
		s.reopen()
	}
}
