// Package storetest is the conformance suite that every store runs.
package storetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/store"
)

// A Place is where one store lives.
type Place struct {
	Open    func(store.Limits) (store.Store, error)
	Restore func(store.Dump) error
}

// Roomy are limits that no test reaches by chance.
var Roomy = store.Limits{Instances: 1 << 30, Bindings: 1 << 30, Bytes: 1 << 40}

// Run holds a store to the behaviour that the broker relies on. fresh gives the
// place of a new, empty store.
func Run(t *testing.T, fresh func(*testing.T) Place) {
	for name, test := range map[string]func(*suite){
		"RecordsSurviveReopening":            recordsSurviveReopening,
		"KeysNeverCollide":                   keysNeverCollide,
		"ErrorStoresNothing":                 errorStoresNothing,
		"InstanceTakesItsBindings":           instanceTakesItsBindings,
		"RacingChangesTakeTurns":             racingChangesTakeTurns,
		"RacingDeleteLeavesNoOrphan":         racingDeleteLeavesNoOrphan,
		"ScanSeesEachRecordOnce":             scanSeesEachRecordOnce,
		"CutoffsOnlyMoveForward":             cutoffsOnlyMoveForward,
		"LimitsAreExactAndEachNamespacesOwn": limitsAreExact,
		"EqualCredentialsAreStoredOnce":      equalCredentialsAreStoredOnce,
		"BytesAreLimited":                    bytesAreLimited,
		"PagesAreBounded":                    pagesAreBounded,
		"ExportIsOfOneMoment":                exportIsOfOneMoment,
		"RestoreIsWholeOrNothing":            restoreIsWholeOrNothing,
		"SeedIsRemembered":                   seedIsRemembered,
		"KeyChangesOnlyByNamingTheOldOne":    keyChangesOnlyByNamingTheOldOne,
		"NotesSurviveReopeningAndRestoring":  notesSurviveReopeningAndRestoring,
		"FeedTellsWhereWritesWent":           feedTellsWhereWritesWent,
		"FeedTellsOfOwnWritesAtOnce":         feedTellsOfNotesAndRevocationsBeforeTheirWriteReturns,
		"IDSurvivesReopeningAndRestoring":    idSurvivesReopeningAndRestoring,
		"FeedNamesInstancesOnTheSharedURL":   feedNamesTheInstancesWrittenOnTheSharedURL,
		"ScanBaseSeesOneBaseWhole":           scanBaseSeesOneBaseWhole,
		"OnlyIsAScanWithoutTheRest":          onlyIsAScanWithoutTheRest,
		"ClosedStoreRefuses":                 closedStoreRefuses,
	} {
		t.Run(name, func(t *testing.T) {
			s := &suite{T: t, fresh: fresh, place: fresh(t), limits: Roomy}
			s.reopen()
			t.Cleanup(func() { s.must(s.store.Close()) })
			test(s)
		})
	}
}

type suite struct {
	*testing.T
	fresh  func(*testing.T) Place
	place  Place
	limits store.Limits
	store  store.Store
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) reopen() {
	s.Helper()
	if s.store != nil {
		s.must(s.store.Close())
	}
	var err error
	s.store, err = s.place.Open(s.limits)
	s.must(err)
}

func (s *suite) update(ref store.Ref, edit func(*store.State)) {
	s.Helper()
	err := s.store.Update(s.Context(), ref, func(state store.State) (store.State, error) {
		edit(&state)
		return state, nil
	})
	if err != nil {
		s.Error(err)
	}
}

func (s *suite) put(ref store.Ref, state store.State) {
	s.Helper()
	s.update(ref, func(old *store.State) { *old = state })
}

func (s *suite) expect(ref store.Ref, want store.State) {
	s.Helper()
	got, err := s.store.Get(s.Context(), ref)
	s.must(err)
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("%q (-want +got):\n%s", ref, diff)
	}
}

func (s *suite) expectCount(instances, bindings int) {
	s.Helper()
	got, err := s.store.Count(s.Context())
	s.must(err)
	if want := (store.Count{Instances: instances, Bindings: bindings, Bytes: got.Bytes}); got != want || instances == 0 && got.Bytes != 0 {
		s.Errorf("Count() = %+v, want %+v", got, want)
	}
}

func ref(base, instance, binding string) store.Ref {
	return store.Ref{Key: store.Key{Base: base, Instance: instance}, Binding: binding}
}

// sample is a state in which every field is set, and which name tells apart.
func sample(name string) store.State {
	credentials, _ := json.Marshal(bindings.V2{URI: "http://" + name})
	return store.State{
		Instance: &store.Instance{
			Namespace: "shop", Name: name, App: "rbac", Plan: "api",
			Parameters: store.InstanceParameters{Consumer: "checkout", Dependencies: []string{}, OptionalDependencies: []string{"audit"}},
			Pending:    true,
		},
		Binding: &store.Binding{
			Parameters:  store.BindingParameters{MountPath: "/b", Route: "/r", Format: "v2"},
			Predecessor: name,
			Delivered: store.Delivery{
				Credentials: credentials,
				Endpoints:   []store.Address{{Host: "rbac", Ports: []string{"80"}}},
			},
		},
	}
}

// sampleAt is in the namespace of its base URL, as every instance there is.
func sampleAt(r store.Ref) store.State {
	state := sample(r.Base + r.Instance)
	if r.Base != "" {
		state.Instance.Namespace = r.Base
	}
	return state
}

func recordsSurviveReopening(s *suite) {
	first, want := ref("shop", "i", "first"), sample("one")
	s.expect(first, store.State{})
	s.put(first, sample("zero"))
	s.put(first, want)
	s.update(ref("shop", "i", "deleted"), func(state *store.State) { state.Binding = want.Binding })
	s.update(ref("shop", "i", "deleted"), func(state *store.State) { state.Binding = nil })
	s.expectCount(1, 1)

	s.reopen()
	s.expect(first, want)
	s.expect(store.Ref{Key: first.Key, Binding: "deleted", Predecessor: "first"}, store.State{Instance: want.Instance, Predecessor: want.Binding})
	s.expectCount(1, 1)
}

func keysNeverCollide(s *suite) {
	refs := []store.Ref{
		ref("", "a", "b"), ref("a", "a", "b"), ref("a", "ab", "c"), ref("aa", "b", "c"), ref("a", "A", "b"),
		ref("", "a\x00a", "b"), ref("a", "a/b", "c"), ref("a", "a\x00", "\x00"), ref("a", "'; --", `"\`), ref("a", "ÿ", "ÿ"),
		ref("a", strings.Repeat("x", 255), strings.Repeat("x", 255)),
	}
	for _, r := range refs {
		s.put(r, sampleAt(r))
	}
	s.put(refs[1], store.State{})
	for i, r := range refs {
		if i != 1 {
			s.expect(r, sampleAt(r))
		}
	}
	s.expectCount(len(refs)-1, len(refs)-1)
}

func errorStoresNothing(s *suite) {
	refused := errors.New("refused")
	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() {
			var want error
			if i%2 == 0 {
				want = refused
			}
			err := s.store.Update(s.Context(), ref("shop", strconv.Itoa(i), "b"), func(store.State) (store.State, error) {
				return sample("x"), want
			})
			if !errors.Is(err, want) {
				s.Errorf("writer %d got %v, want %v", i, err, want)
			}
		})
	}
	writers.Wait()
	s.expect(ref("shop", "0", "b"), store.State{})
	s.expectCount(20, 20)
}

func instanceTakesItsBindings(s *suite) {
	for i := range 100 {
		s.put(ref("shop", "i", strconv.Itoa(i)), sample("old"))
	}
	s.update(ref("shop", "i", ""), func(state *store.State) { state.Instance = nil })
	s.expectCount(0, 0)

	again := store.State{Instance: sample("new").Instance}
	s.put(ref("shop", "i", ""), again)
	for i := range 100 {
		s.expect(ref("shop", "i", strconv.Itoa(i)), again)
	}
}

// Each writer adds one mark to a record that none of them finds at first.
func racingChangesTakeTurns(s *suite) {
	const writers = 50
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			s.update(ref("shop", "i", ""), func(state *store.State) {
				marks := "x"
				if state.Instance != nil {
					marks += state.Instance.Name
				}
				state.Instance = sample(marks).Instance
			})
		})
	}
	group.Wait()
	s.expect(ref("shop", "i", ""), store.State{Instance: sample(strings.Repeat("x", writers)).Instance})
}

func racingDeleteLeavesNoOrphan(s *suite) {
	var group sync.WaitGroup
	for i := range 20 {
		id := strconv.Itoa(i)
		s.put(ref("shop", id, "first"), sample("x"))
		for j := range 6 {
			group.Go(func() {
				s.update(ref("shop", id, fmt.Sprint("binding", j)), func(state *store.State) {
					if j == 3 {
						state.Instance = nil
					} else if state.Instance != nil {
						state.Binding = sample("x").Binding
					}
				})
			})
		}
	}
	group.Wait()
	s.reopen()
	s.expectCount(0, 0)
}

func scanSeesEachRecordOnce(s *suite) {
	want := map[store.Key]store.Record{}
	for i, id := range []string{"a", "a\x00", "ab", "a/b", "B", "ÿ", "a b"} {
		for _, base := range []string{"", "a", "a-b"} {
			state := sampleAt(ref(base, id, ""))
			r := store.Record{Key: store.Key{Base: base, Instance: id}, Value: state.Instance}
			s.put(ref(base, id, ""), store.State{Instance: state.Instance})
			for _, binding := range []string{"B", "a", "é"}[:i%4] {
				s.put(ref(base, id, binding), state)
				r.Bindings = append(r.Bindings, store.BindingRecord{ID: binding, Value: state.Binding})
			}
			want[r.Key] = r
		}
	}
	got, seen := map[store.Key]store.Record{}, 0
	for next := new(store.Position); next != nil; {
		page, after, err := s.store.Page(s.Context(), *next, 2)
		s.must(err)
		for _, r := range page {
			if seen += r.Count().Instances; r.Continued {
				r.Bindings, r.Continued = append(got[r.Key].Bindings, r.Bindings...), false
			}
			got[r.Key] = r
		}
		next = after
	}
	if diff := cmp.Diff(want, got); diff != "" || seen != len(want) {
		s.Errorf("saw %d records (-want +got):\n%s", seen, diff)
	}
}

func cutoffsOnlyMoveForward(s *suite) {
	early, late := time.UnixMicro(1_700_000_000_000_001), time.UnixMicro(1_700_000_000_000_002)
	for _, cutoff := range []time.Time{early, late, early} {
		s.must(s.store.Revoke(s.Context(), "shop", cutoff))
	}
	s.must(s.store.Revoke(s.Context(), "_admin", early))
	s.reopen()
	got, err := s.store.Revocations(s.Context())
	s.must(err)
	if diff := cmp.Diff(map[string]time.Time{"shop": late, "_admin": early}, got); diff != "" {
		s.Errorf("(-want +got):\n%s", diff)
	}
}

func seedIsRemembered(s *suite) {
	s.must(s.store.ClaimSeed(s.Context(), "one"))
	s.reopen()
	got, _ := errors.AsType[*store.SeedError](s.store.ClaimSeed(s.Context(), "two"))
	if diff := cmp.Diff(&store.SeedError{Stored: "one", Given: "two"}, got); diff != "" {
		s.Errorf("another seed (-want +got):\n%s", diff)
	}
	s.must(s.store.ClaimSeed(s.Context(), "one"))
}

func closedStoreRefuses(s *suite) {
	s.must(s.store.Close())
	if _, err := s.store.Get(s.Context(), ref("shop", "i", "")); err == nil {
		s.Error("Get reported a record absent that it could not look for")
	}
	keep := func(state store.State) (store.State, error) { return state, nil }
	if err := s.store.Update(s.Context(), ref("shop", "i", ""), keep); err == nil {
		s.Error("Update succeeded on a closed store")
	}
}
