package dependencies

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/controller/networkpolicies"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

const (
	// rulePatience is how long new values wait for their rule in a NetworkPolicy
	// before that counts as a fault. Until then the status says nothing of it.
	rulePatience = 5 * time.Second
	rulePoll     = 100 * time.Millisecond
)

// awaitsRule holds back a Secret's new values until an isolated app lets their
// namespace in. A Secret's first values wait for as long as a NetworkPolicy shuts them out. Later
// ones are written after rulePatience, since a running pod may need the new address to keep working.
func (b *binder) awaitsRule(ctx context.Context, s *lifecycle.Rules, d *dependency, result lifecycle.Result) (bool, error) {
	var awaited networkpolicies.Awaited
	if b.NetworkPolicies && hashOf(result.Delivery) != d.before.Binding.Hash {
		var err error
		record := store.Record{Key: d.Ref().Key, Value: result.Instance, Bindings: []store.BindingRecord{{Value: result.Binding}}}
		if awaited, err = networkpolicies.Awaiting(ctx, b.Env, s, record); err != nil {
			return false, err
		}
	}
	since, waiting := b.waitingSince.Get(d.object)
	if !waiting {
		since = time.Now()
	}
	switch {
	case (awaited.Shut || awaited.Unmade) && time.Since(since) < rulePatience:
		b.waitingSince.Set(d.object, since)
		d.silent, d.again = true, rulePoll
	case awaited.Shut && d.before.Binding.Name == "":
		d.refuse(v1.ReasonWaiting, "an isolated app's NetworkPolicy does not let this namespace in yet; see the condition Isolated on that App")
		d.retryLater()
	default:
		b.waitingSince.Forget(client.ObjectKeyFromObject(d.object))
		return false, nil
	}
	return true, nil
}
