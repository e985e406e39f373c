package query

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/peers"
)

// maxUnmatched bounds the entries of one serves that are named, since each is compared with every consumer.
const maxUnmatched = 20

// servesOf returns the list that says who is to move, also while the import is missing.
func (p Platform) servesOf(o *catalog.Offering) []string {
	if o.Remote != nil {
		return o.Remote.Remote.Serves
	}
	if from := p.Peers.Moving(o.Name); from != nil {
		return from.Spec.Import.Serves[o.Name]
	}
	return nil
}

// unmatched has a sentence for each entry of serves that names none of an app's consumers.
func unmatched(serves []string, movers []Mover) (warnings []string) {
	consumers := make([]catalog.Consumer, len(movers))
	for i, m := range movers {
		consumers[i] = m.asConsumer()
	}
	for _, entry := range serves {
		if !namesSome(entry) || slices.ContainsFunc(consumers, func(c catalog.Consumer) bool { return c.In([]string{entry}) }) {
			continue
		}
		if len(warnings) == maxUnmatched {
			return append(warnings, "More entries of serves match no consumer.")
		}
		hint := catalog.NearestConsumer(entry, consumers)
		if !strings.HasSuffix(hint, "?") {
			hint += "."
		}
		warnings = append(warnings, fmt.Sprintf("The entry %q of serves matches no consumer%s", entry, hint))
	}
	return warnings
}

// namesSome is false for the entry that stands for everybody, which can't be misspelt.
func namesSome(entry string) bool { return entry != "*" }

// Unmatched names the entries of a Peer's serves that match no consumer, each after its app.
func (p Platform) Unmatched(ctx context.Context, from *peers.Peer) (lines []string, _ error) {
	for _, app := range slices.Sorted(maps.Keys(from.Spec.Import.Serves)) {
		serves := from.Spec.Import.Serves[app]
		if o := p.Catalog.Offering("", app); o == nil || !p.IsMoving(o) || !slices.ContainsFunc(serves, namesSome) {
			continue
		}
		var movers []Mover
		doubt, err := p.doubts(ctx, func() error {
			movers = nil
			_, err := Platform{Snapshot: p.Snapshot, Store: p.Store, Index: p.Index, PeerNotes: p.PeerNotes}.moves(ctx, app, func(m Mover) { movers = append(movers, m) })
			return err
		})
		if err != nil {
			return nil, err
		}
		if doubt(app) != "" { // the entry may be for a Dependency that the store has lost
			continue
		}
		for _, warning := range unmatched(serves, movers) {
			lines = append(lines, app+": "+warning)
		}
	}
	return lines, nil
}
