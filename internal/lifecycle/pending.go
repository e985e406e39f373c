package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/depbroker/depbroker/internal/osb"
)

// A bundle that lacks a required dependency waits in provision, the one place
// where service-catalog waits. Whether it still does is worked out whenever it
// is asked for, so there is no worker to lose.

// Progress reads an instance that may be pending. It stores a success or a
// failure before anyone is told of it, so both are final.
func (r Rules) Progress(ctx context.Context, q Request) (Result, error) {
	switch result, err := r.get(ctx, q.Ref); {
	case err != nil || !result.Instance.Pending:
		return result, err
	case result.Instance.Owner != "":
		r.settle(q, &result) // not stored, because only a Dependency's controller writes its records
		return result, nil
	}
	return r.update(ctx, q.Ref, func(s *Result) error {
		if s.Instance == nil {
			return noInstance(NotFound)
		}
		if r.settle(q, s); r.hasTimedOut(s) {
			s.Instance = new(*s.Instance)
			s.Instance.Failure = fmt.Sprintf("gave up after %s: %v; correct the name or ask the platform team for access, then provision again", r.WaitTimeout, s.Waiting)
		}
		return nil
	})
}

// settle says in s why an instance is still pending, or marks it provisioned.
func (r Rules) settle(q Request, s *Result) {
	in := *s.Instance
	if !in.Pending {
		return
	}
	if in.Failure != "" {
		s.Waiting = refusef(MissingDependencies, "%s", in.Failure)
		return
	}
	s.Waiting, _ = errors.AsType[*Error](r.Check(r.view(q, &in), &in))
	switch {
	case s.Waiting == nil:
		in.Pending, in.WaitingSince = false, time.Time{}
		s.Instance = &in
	case in.WaitingSince.IsZero() && PlatformOf(q, &in) == osb.Kubernetes:
		// service-catalog takes no edit or delete of an instance that is in
		// progress, and would poll it for 7 days.
		in.WaitingSince = time.Now().UTC()
		s.Instance = &in
	}
}

// hasTimedOut is false while a policy is unreadable, since the bundle may lack nothing.
func (r Rules) hasTimedOut(s *Result) bool {
	in := s.Instance
	return s.Waiting != nil && s.Waiting.Kind != Unavailable && in.Failure == "" &&
		!in.WaitingSince.IsZero() && time.Since(in.WaitingSince) >= r.WaitTimeout
}

func checkCanWait(q Request, s *Result) error {
	if s.Waiting != nil && !q.AcceptsIncomplete {
		return refusef(AsyncRequired, "%v; send accepts_incomplete=true to wait", s.Waiting).because(s.Waiting.Reason)
	}
	return nil
}

// notProvisioned refuses an instance that still waits, or that has failed.
func notProvisioned(s *Result, waiting, failed Kind) error {
	switch {
	case s.Waiting == nil:
		return nil
	case s.Instance.Failure != "":
		return refusef(failed, "the instance's provision failed: %s", s.Instance.Failure)
	default:
		return refusef(waiting, "the instance is still being provisioned: %v", s.Waiting).because(s.Waiting.Reason)
	}
}
