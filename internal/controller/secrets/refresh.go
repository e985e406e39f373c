package secrets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
)

var (
	// errTransformed keeps a binding stale, and is not worth a retry.
	errTransformed = errors.New("the ServiceBinding has secretTransforms")
	errNotOwned    = errors.New("it does not belong to ServiceBinding")
)

type refresher struct {
	objects client.Reader // ServiceBindings and ServiceInstances, from the cache
	secrets client.Client
	events  events.EventRecorder
	log     *slog.Logger
	answers *controller.Answers

	// Both hold a hash of credentials: those that a binding's Secret was seen to
	// have, and those that its last Event was about.
	seen, warned controller.Memory[string]
}

func (r *refresher) reconcile(ctx context.Context, s *lifecycle.Rules, name client.ObjectKey) (time.Duration, error) {
	r.answers.Forget(name)
	binding, instance := cluster.ServiceBinding.New(), cluster.ServiceInstance.New()
	if err := r.objects.Get(ctx, name, binding); err != nil || binding.GetDeletionTimestamp() != nil {
		r.seen.Forget(name)
		r.warned.Forget(name)
		return 0, cluster.IgnoreAbsent(err)
	}
	if err := r.objects.Get(ctx, client.ObjectKey{Namespace: name.Namespace, Name: instanceName(binding)}, instance); err != nil {
		return 0, cluster.IgnoreAbsent(err) // the binding is queued again when its instance appears
	}
	q := requestOf(binding, instance)
	if q.Binding == "" {
		return 0, nil
	}
	var answer lifecycle.Answer
	err := s.Deliver(ctx, q, func(today lifecycle.Result) error {
		answer = lifecycle.Granted(q.Base, today)
		return r.refresh(ctx, binding, today)
	})
	if err != nil && !errors.Is(err, errTransformed) {
		return 0, err
	}
	r.answers.Remember(s, binding, answer)
	return recheck, nil
}

// refresh makes sure that a binding's Secret has today's credentials. It looks at
// the Secret even if the store calls the binding current: a patch may have gone
// through whose record in the store did not.
func (r *refresher) refresh(ctx context.Context, binding *unstructured.Unstructured, today lifecycle.Result) error {
	hash := fmt.Sprintf("%x", sha256.Sum256(today.Delivery.Credentials))
	secret := client.ObjectKey{Namespace: binding.GetNamespace(), Name: cmp.Or(spec(binding, "secretName"), binding.GetName())}
	switch seen, _ := r.seen.Get(binding); {
	case !today.IsStale() && (seen == hash || hasTransforms(binding)):
		return nil
	case hasTransforms(binding):
		r.warn(binding, secret.Name, hash)
		return errTransformed
	}
	r.seen.Forget(client.ObjectKeyFromObject(binding))
	switch err := r.patch(ctx, secret, binding, today, hash); {
	case err == nil:
		r.seen.Set(binding, hash)
	case today.IsStale() || !apierrors.IsNotFound(err) && !errors.Is(err, errNotOwned):
		return fmt.Errorf("refreshing Secret %s: %w", secret, err)
	}
	return nil
}

// patch replaces the keys that the broker issues with today's, if they differ.
func (r *refresher) patch(ctx context.Context, name client.ObjectKey, owner metav1.Object, today lifecycle.Result, hash string) error {
	files, err := bindings.Files(today.Delivery.Credentials)
	if err != nil {
		return err
	}
	var before corev1.Secret
	if err := r.secrets.Get(ctx, name, &before); err != nil {
		return err
	}
	if !metav1.IsControlledBy(&before, owner) {
		return fmt.Errorf("%w %s", errNotOwned, owner.GetName())
	}
	after := before.DeepCopy()
	if after.Data == nil {
		after.Data = map[string][]byte{}
	}
	for key, value := range files {
		after.Data[key] = []byte(value)
	}
	if today.IsStale() || !reflect.DeepEqual(before.Data, after.Data) {
		for _, key := range today.OptionalKeys() {
			if _, issued := files[key]; !issued {
				delete(after.Data, key)
			}
		}
	}
	if reflect.DeepEqual(before.Data, after.Data) {
		return nil
	}
	stamp := controller.StampOf(&before)
	stamp.Hash, stamp.Revision = "", max(stamp.Revision, 1) // service-catalog wrote the first values
	stamp.For(hash).Apply(after)
	// The lock fails the patch unless this is still the Secret whose owner we checked.
	if err := r.secrets.Patch(ctx, after, client.MergeFromWithOptions(&before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(controller.FieldOwner)); err != nil {
		if refused, ok := errors.AsType[*apierrors.StatusError](err); ok {
			// Its text may quote the whole Secret.
			refused.ErrStatus.Message = fmt.Sprintf("the API server refused the patch: %d %s", refused.ErrStatus.Code, refused.ErrStatus.Reason)
		}
		return err
	}
	r.log.InfoContext(ctx, "refreshed a Secret", "namespace", name.Namespace, "secret", name.Name, "service_binding", owner.GetName())
	return nil
}

// warn sends one Event for each change of the credentials.
func (r *refresher) warn(binding *unstructured.Unstructured, secret, hash string) {
	if last, _ := r.warned.Get(binding); last != hash {
		r.warned.Set(binding, hash)
		r.events.Eventf(binding, nil, corev1.EventTypeWarning, "SecretNotRefreshed", "RefreshSecret",
			"Secret %s is out of date, and depbroker can't update it because of spec.secretTransforms; delete this ServiceBinding and create it again", secret)
	}
}
