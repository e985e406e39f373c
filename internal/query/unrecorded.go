package query

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// Unrecorded finds the Dependencies whose Secret the store doesn't know, as after a loss
// or a restore. It gives each as the record that it may stand for, with pods that are behind.
// It fails with ErrDependenciesUnread until the broker has read them.
type Unrecorded func(context.Context, *lifecycle.Snapshot) ([]store.Record, error)

// ErrDependenciesUnread says that no count of consumers can be trusted yet.
var ErrDependenciesUnread = errors.New("the broker has not read the cluster's Dependencies and their Secrets yet")

// Beside calls read, which reads the store, and returns the Dependencies that read may have
// missed. They are looked for first, since the controller may record one at any moment.
func (find Unrecorded) Beside(ctx context.Context, s *lifecycle.Snapshot, from store.Store, read func() error) (missed []store.Record, err error) {
	if find == nil {
		return nil, read()
	}
	err = store.Steadily(ctx, from, func() error {
		if missed, err = find(ctx, s); err != nil {
			return err
		}
		return read()
	})
	return missed, err
}

// doubts is Beside for a report to an operator. It returns the function that says why
// an answer about an app, or with "" about any, may be incomplete, or else "".
func (p Platform) doubts(ctx context.Context, read func() error) (func(app string) string, error) {
	missed, err := p.Unrecorded.Beside(ctx, p.Snapshot, p.Store, read)
	if errors.Is(err, ErrDependenciesUnread) {
		return func(string) string { return ErrDependenciesUnread.Error() }, read()
	}
	return func(app string) string {
		var names []string
		for _, r := range missed {
			if app == "" || mayHold(r, app) {
				names = append(names, r.Base+"/"+r.Value.Owner)
			}
		}
		if names == nil {
			return ""
		}
		slices.Sort(names)
		return fmt.Sprintf("the store has no record of what the Secret of %s holds (%s)", humanize.Count(len(names), "Dependency"), humanize.List(names, maxNamed))
	}, err
}

// mayHold is true of a Secret that doesn't say which apps it has.
func mayHold(r store.Record, app string) bool {
	apps := r.Bindings[0].Value.Delivered.Apps
	return apps == nil || slices.ContainsFunc(apps, func(g store.Given) bool { return g.App == app })
}

// recordsOf makes a scan of some records.
func recordsOf(all []store.Record) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		for _, r := range all {
			if !yield(r, nil) {
				return
			}
		}
	}
}
