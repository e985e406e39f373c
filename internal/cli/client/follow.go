package client

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"
)

// Follow binds r at each interval and hands the result to deliver, until ctx
// is canceled. Before the first delivery, any failure but an outage or a race for a
// bundle's lists is returned: it is likely a mistake. After that, failures are logged,
// once for each cause, and a round that gets no binding hands over the last one again.
func (c *Client) Follow(ctx context.Context, log *slog.Logger, r Request, interval time.Duration, deliver func(Binding) error) error {
	var last *Binding
	var lists listKeeper
	failing, badCA := "", ""
	for {
		badCA = c.reloadCA(ctx, log, badCA)
		binding, err := untilCanceled(ctx, func() (Binding, error) { return c.refresh(ctx, log, r, last, &lists) })
		if errors.Is(err, context.Canceled) {
			return nil
		}
		if err == nil {
			err = deliver(binding)
		} else if last != nil {
			// Files that were deleted must not have to wait for the broker.
			err = errors.Join(err, deliver(*last))
		}
		switch {
		case err == nil:
			if failing != "" {
				log.InfoContext(ctx, "following again", "dependency", r.String())
			}
			last, failing = &binding, ""
		case last == nil && !isOutage(err) && !errors.As(err, new(replacedError)):
			return err
		case err.Error() != failing:
			failing = err.Error()
			log.WarnContext(ctx, "refresh failed; the files stay", "dependency", r.String(), "error", failing)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

// refresh repeats the last bind, and not just a fetch, because only a bind tells
// the broker that the consumer has today's credentials.
func (c *Client) refresh(ctx context.Context, log *slog.Logger, r Request, last *Binding, lists *listKeeper) (Binding, error) {
	if last == nil {
		return c.Bind(ctx, log, r)
	}
	if err := lists.keep(ctx, log, c, r, last.instance); err != nil {
		return Binding{}, err
	}
	binding, err := c.bind(r, last.instance)
	if err == nil && !bytes.Equal(binding.Credentials, last.Credentials) {
		err = c.checkLists(r, last.instance) // they may have been replaced just now
	}
	if hasStatus(err, http.StatusBadRequest) || hasStatus(err, http.StatusUnprocessableEntity) {
		// The instance was deleted, or someone made it again and it is still pending.
		if binding, err = c.Bind(ctx, log, r); err == nil {
			log.InfoContext(ctx, "provisioned again", "dependency", r.String())
		}
	} else if binding.Gone != "" && binding.Gone != last.Gone {
		warnGone(log, r, binding)
	}
	if binding.Gone != "" && r.Plan == "" && !r.IsBundle() {
		if found, err := c.locate(r.Dependency); err == nil && found.planGone {
			return c.Bind(ctx, log, r)
		}
	}
	return binding, err
}

// untilCanceled returns when call does or ctx ends. The library takes no context,
// and a broker that hangs must not hold up a pod's shutdown.
func untilCanceled(ctx context.Context, call func() (Binding, error)) (Binding, error) {
	var binding Binding
	done := make(chan error, 1)
	go func() {
		var err error
		binding, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return binding, err
	case <-ctx.Done():
		return Binding{}, ctx.Err()
	}
}
