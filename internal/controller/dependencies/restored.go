package dependencies

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
)

// A backup tool such as Velero restores a Secret without its ownerReferences, and a
// Dependency without its status.

func isRestored(secret *corev1.Secret) bool {
	return len(secret.OwnerReferences) == 0 && metav1.HasLabel(secret.ObjectMeta, cluster.ManagedLabel) && isIntact(secret)
}

// isIntact reports whether a Secret still has the values that its stamp stands for.
func isIntact(secret *corev1.Secret) bool {
	return cluster.Hash(secret) == controller.StampOf(secret).Hash
}

// takeBack makes d the owner of a restored Secret. The chart's admission policy lets
// that write change no value.
func (b *binder) takeBack(ctx context.Context, d *dependency, secret *corev1.Secret) error {
	if secret == nil || metav1.IsControlledBy(secret, d.object) {
		return nil
	}
	// The cache may still have the Dependency that the backup replaced. Kubernetes would delete a Secret of that one's.
	live := cluster.Dependency.New()
	if err := b.Client.Get(ctx, client.ObjectKeyFromObject(d.object), live); client.IgnoreNotFound(err) != nil {
		return err
	}
	if live.GetUID() != d.object.GetUID() {
		return apierrors.NewConflict(cluster.Dependency.Resource().GroupResource(), d.Name, errors.New("the cache is behind"))
	}
	secret.OwnerReferences = d.asOwner()
	if err := b.Client.Update(ctx, secret, client.FieldOwner(controller.FieldOwner)); err != nil {
		if d.MergeSecret != "" {
			err = withoutText(err)
		}
		return refusal(secret.Name, err)
	}
	b.Log.InfoContext(ctx, "took back a Secret", "namespace", d.Namespace, "secret", secret.Name, "dependency", d.Name)
	return nil
}

// recall fills in a status that names no Secret from the one that d has.
func (d *dependency) recall(secret *corev1.Secret) {
	if d.before.Binding.Name != "" || secret == nil || !isIntact(secret) {
		return
	}
	status, stamp := d.before, controller.StampOf(secret)
	status.Binding, status.URI = stamp.Status(secret.Name), string(secret.Data["uri"])
	status.WrittenAt = status.Binding.ChangedAt
	if stamp.ChangedAt.After(d.object.CreationTimestamp.Time) {
		// It is not from a backup: the broker stopped between this write and the status.
		status.WrittenAt = controller.Timestamp(time.Now())
	}
	file, isBundle := secret.Data[cdappconfig.Key]
	switch given := givenIn(secret); {
	case isBundle, d.App == catalog.BundleName && len(d.Keys) > 0:
		status.App, status.Plan = catalog.BundleName, catalog.BundlePlan
		if _, wasMerged := cdappconfig.Unmerge(string(file)); wasMerged && isBundle {
			status.MergeSecret = d.MergeSecret
		}
	case len(given) == 1:
		status.App, status.Plan = given[0].App, given[0].Plan
	default: // release 0.2.0 did not write that annotation
		status.App, status.Plan = d.App, d.Plan
	}
	d.startFrom(status)
}
