package dependencies

import (
	"context"
	"crypto/sha256"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
)

// An answer records the request of a bound Dependency, and a hash of the credentials that it got.
// If a new snapshot gives the same credentials, the Dependency needs no reconcile.
type answer struct {
	instance    *store.Instance
	parameters  store.BindingParameters
	apps        []store.Given
	credentials [sha256.Size]byte // they may carry a large CA
}

// answerIn is nil for a refusal, whose message may depend on any app in the catalog.
func answerIn(result lifecycle.Result) *answer {
	if result.Gone != nil {
		return nil
	}
	return &answer{result.Instance, result.Binding.Parameters, result.Delivery.Apps, sha256.Sum256(result.Delivery.Credentials)}
}

func (a *answer) holdsIn(s *lifecycle.Rules) bool {
	today, err := s.Credentials(s.View(a.instance.Namespace, a.instance.Namespace), a.instance, a.parameters, a.apps...)
	return err == nil && sha256.Sum256(today.Credentials) == a.credentials && slices.Equal(today.Apps, a.apps)
}

// answers has the answer of each Dependency whose last reconcile succeeded, and none
// for one that is being reconciled.
type answers struct{ controller.Memory[*answer] }

// outdated reads neither a manifest nor the store.
func (all *answers) outdated(ctx context.Context, env *controller.Env, s *lifecycle.Rules) (keys []client.ObjectKey) {
	objects, _ := env.List(ctx, cluster.Dependency) // it fails only as the kind's State changes, which queues everything again
	for _, object := range objects {
		if a, found := all.Get(object); !found || !a.holdsIn(s) {
			keys = append(keys, client.ObjectKeyFromObject(object))
		}
	}
	return keys
}
