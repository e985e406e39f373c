package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	wire "github.com/depbroker/depbroker/internal/osb"
)

// A consumer has one instance of the bundle in a namespace. Its parameters are two lists:
// the required and the optional dependencies. A bind that passes other lists therefore
// changes the bundle for every process that binds it under that consumer's name.

// listsOf describes a bundle's dependency lists, for messages and for comparison. It sorts
// them, because a change of order alone does not change the bundle's file.
func listsOf(p wire.InstanceParameters) string {
	if p.Dependencies == nil && p.OptionalDependencies == nil {
		return "the manifest's lists"
	}
	sorted := func(apps []string) string { return strings.Join(slices.Sorted(slices.Values(apps)), ",") }
	return fmt.Sprintf("dependencies [%s], optional [%s]", sorted(p.Dependencies), sorted(p.OptionalDependencies))
}

func warnReplaced(ctx context.Context, log *slog.Logger, r Request, old string) {
	if lists := listsOf(r.instanceParameters()); lists != old {
		log.WarnContext(ctx, "replaced the lists of this consumer's bundle, for all who bind it", "consumer", r.Consumer, "old", old, "new", lists)
	}
}

// A replacedError says that another bind has changed the bundle's dependency lists. Its
// value describes the new ones.
type replacedError string

func (e replacedError) Error() string {
	return "another bind has given this consumer's bundle " + string(e) + "; give each set of lists its own --consumer"
}

// checkLists returns a replacedError if a bundle no longer has the lists of r.
func (c *Client) checkLists(r Request, in instance) error {
	if !r.IsBundle() || r.Parameters.Keys != nil {
		return nil
	}
	found, err := c.fetch(in.id)
	if lists := listsOf(found.Parameters); err == nil && found.state == provisioned && lists != listsOf(r.instanceParameters()) {
		return replacedError(lists)
	}
	return err
}

// Two runs of bind --follow with different lists would overwrite each other forever. So
// each restores its lists at most maxPutBacks times, and the first to reach that limit
// stops. The count starts again after calmRounds refreshes that found the lists unchanged.
const (
	maxPutBacks = 3
	calmRounds  = 10
)

// A listKeeper restores the dependency lists of one bind --follow when another bind has
// replaced them.
type listKeeper struct{ putBacks, calm int }

// keep restores the lists of r if it still may. It returns an error while the bundle has
// other lists.
func (k *listKeeper) keep(ctx context.Context, log *slog.Logger, c *Client, r Request, in instance) error {
	err := c.checkLists(r, in)
	other, replaced := errors.AsType[replacedError](err)
	switch {
	case err == nil:
		if k.calm++; k.calm >= calmRounds {
			k.putBacks = 0
		}
		return nil
	case !replaced:
		return err
	case k.putBacks == maxPutBacks:
		// The process keeps running. If it exited, the kubelet would restart it, and it would
		// start to overwrite the lists again.
		return fmt.Errorf("stopped following, after putting its lists back %d times: %w, or end the other and restart this one", maxPutBacks, err)
	}
	if refusal := c.update(r, in); refusal != nil {
		return fmt.Errorf("%w; putting these back failed: %w", err, refusal)
	}
	k.putBacks, k.calm = k.putBacks+1, 0
	log.WarnContext(ctx, "put the bundle's lists back", "consumer", r.Consumer, "old", string(other), "new", listsOf(r.instanceParameters()))
	return nil
}
