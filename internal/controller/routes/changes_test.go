package routes

import (
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/source"
)

func TestSnapshotQueuesOnlyTheAppsThatDifferInIt(t *testing.T) {
	snapshotAfter := func(edit func(*lifecycle.Snapshot)) *lifecycle.Rules {
		s := &lifecycle.Snapshot{Outcomes: map[string]source.Outcome{}}
		for _, name := range []string{"checked", "open", "private"} {
			app := &catalog.App{Name: name, Routing: &catalog.Routing{Hostname: name + ".example.com", EnforceAtGateway: name == "checked"}}
			if name == "private" {
				app.Scope = catalog.ScopeNamespace
			}
			s.Outcomes[name] = source.Outcome{Meta: source.Meta{Kind: "App", Name: name, UID: name}, State: source.Current, App: app}
		}
		edit(s)
		return &lifecycle.Rules{Snapshot: s}
	}
	for name, tt := range map[string]struct {
		edit func(*lifecycle.Snapshot)
		want []string
	}{
		"nothing":            {func(*lifecycle.Snapshot) {}, nil},
		"a hostname":         {func(s *lifecycle.Snapshot) { s.Outcomes["open"].App.Routing.Hostname = "new.example.com" }, []string{"open"}},
		"a deleted App":      {func(s *lifecycle.Snapshot) { delete(s.Outcomes, "open") }, []string{"open"}},
		"an unreadable Peer": {func(s *lifecycle.Snapshot) { s.Peers = peers.Set{{Unreadable: true}} }, []string{"checked"}},
		"an App with no good version": {
			func(s *lifecycle.Snapshot) {
				s.Outcomes["new"] = source.Outcome{Meta: source.Meta{Kind: "App", Name: "new"}}
			},
			[]string{"new", "private"},
		},
	} {
		var got []string
		a := &applier{requeue: func(keys ...client.ObjectKey) {
			for _, key := range keys {
				got = append(got, key.Name)
			}
		}}
		if a.advance(t.Context(), snapshotAfter(func(*lifecycle.Snapshot) {})); len(got) != 3 {
			t.Errorf("the first snapshot queues %q, want all", got)
		}
		got = nil
		a.advance(t.Context(), snapshotAfter(tt.edit))
		if got = slices.Compact(slices.Sorted(slices.Values(got))); !slices.Equal(got, tt.want) {
			t.Errorf("%s: %q are queued, want %q", name, got, tt.want)
		}
	}
}
