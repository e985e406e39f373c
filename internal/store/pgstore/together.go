package pgstore

import (
	"context"
	"time"
)

// A transaction costs several times as much as one write in it, so groups from different
// base URLs share one. That must not make a namespace wait for another's locks, or fail by
// another's limit. So a shared transaction waits only briefly, and if it is undone for any
// reason, each group commits on its own.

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
	taken, all := []*offer{first}, append([]*write(nil), first.group...)
	for waiting := true; waiting && len(all) < maxGroup; {
		select {
		case o := <-s.offers:
			taken, all = append(taken, o), append(all, o.group...)
		default:
			waiting = false
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	undone, err := s.commit(ctx, all, true)
	for _, o := range taken {
		o.undone, o.err = undone, err
		close(o.done)
	}
}
