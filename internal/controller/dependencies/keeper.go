package dependencies

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/manifest"
)

// Several brokers may see one Dependency. The first that writes its Secret keeps it.

// keeperOf names the broker that keeps d, or is "" if any may. The Secret decides, so that
// a user can hand it over. The status stands in while the Secret, or its annotation, is missing.
func keeperOf(d *dependency, secret *corev1.Secret) string {
	switch {
	case secret != nil && secret.Annotations[controller.BrokerAnnotation] != "":
		return secret.Annotations[controller.BrokerAnnotation]
	case d.before.Binding.Name != "":
		return d.before.Broker
	}
	return ""
}

// anotherAnswered reports whether another broker has said why this spec gets no Secret, and
// this one has none to give either. Each would otherwise replace the other's message for ever.
func (b *binder) anotherAnswered(d *dependency) bool {
	ready := meta.FindStatusCondition(d.before.Conditions, v1.ConditionReady)
	return d.before.Binding.Name == "" && d.status.Binding.Name == "" && b.IsAnother(d.before.Broker) &&
		ready != nil && ready.ObservedGeneration == d.object.GetGeneration()
}

// A warning said that another broker keeps a Dependency.
type warning struct {
	keeper string
	at     time.Time
}

// leave writes neither the Secret nor the status. It deletes this broker's records, which
// would say that the pods have values that it never gave them.
func (b *binder) leave(ctx context.Context, s *lifecycle.Rules, d *dependency, secret, keeper string) error {
	d.silent, d.again = true, recheck
	b.inputs.watch(client.ObjectKeyFromObject(d.object), "")
	if last, _ := b.left.Get(d.object); last.keeper != keeper || time.Since(last.at) > controller.RepeatEvents {
		b.left.Set(d.object, warning{keeper, time.Now()})
		keeper = controller.Clip(keeper, 128)
		b.Log.WarnContext(ctx, "another broker keeps a Dependency's Secret, so this one leaves it", "namespace", d.Namespace, "dependency", d.Name, "secret", secret, "broker", keeper)
		b.Warn(d.object, "KeptByAnotherBroker", "Bind", fmt.Sprintf(
			"the broker %s ignores %s, because the broker %s manages it; to hand it over, set its annotation %s to %[1]s",
			b.Identity(), manifest.OutputOf(secret), keeper, controller.BrokerAnnotation))
	}
	return s.Release(ctx, d.Declaration)
}
