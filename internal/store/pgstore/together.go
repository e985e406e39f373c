package pgstore

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A transaction costs several times as much as one write in it, so groups from different
// base URLs share one. That must not make a namespace wait for another's locks, or fail by
// another's limit. So a shared transaction waits only briefly, and a group that it can't
// commit then commits on its own.

const (
	// sharedPatience bounds the wait for a place in a shared transaction, and for each lock in it.
	sharedPatience = 100 * time.Millisecond
	// committers is two, so that one can work while the other waits for the disk.
	committers = 2
)

// An offer is a group that waits for a place. Its result is set before done is closed.
type offer struct {
	group  []*write
	done   chan struct{}
	undone bool
	err    error
}

// commitTogether reports whether a shared transaction has settled the group's writes.
func (s *Store) commitTogether(group []*write) (settled bool, _ error) {
	if group[0].alone {
		return false, nil
	}
	o := &offer{group: group, done: make(chan struct{})}
	select {
	case s.offers <- o:
		<-o.done
		return !o.undone, o.err
	case <-time.After(sharedPatience):
		return false, nil
	}
}

// keepCommitting takes the offers that are waiting, in the order of their arrival, until ctx ends.
func (s *Store) keepCommitting(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-s.offers:
			s.commitWith(ctx, first)
		}
	}
}

func (s *Store) commitWith(ctx context.Context, first *offer) {
	taken, size := []*offer{first}, len(first.group)
	for waiting := true; waiting && size < maxGroup; {
		select {
		case o := <-s.offers:
			taken, size = append(taken, o), size+len(o.group)
		default:
			waiting = false
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	for len(taken) > 0 {
		var all []*write
		for _, o := range taken {
			all = append(all, o.group...)
		}
		undone, err := s.commit(ctx, all, true)
		full, isLimit := errors.AsType[*overLimit](err)
		taken = slices.DeleteFunc(taken, func(o *offer) bool {
			if isLimit && !slices.ContainsFunc(o.group, func(w *write) bool { return w.namespace() == full.namespace }) {
				return false // it tries again, without the namespace that is at its limit
			}
			o.undone, o.err = undone, err
			close(o.done)
			return true
		})
	}
}
