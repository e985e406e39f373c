package secrets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/depbroker/depbroker/bindings"
)

// hashAnnotation changes with the credentials, for tools that restart pods.
const hashAnnotation = "depbroker.dev/credentials-hash"

// errTransformed keeps a binding stale, and is not worth a retry.
var errTransformed = errors.New("the ServiceBinding has secretTransforms")

func (t *term) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, t.refresh(ctx, request.NamespacedName)
}

// refresh updates the Secret of one ServiceBinding, if the binding is stale.
func (t *term) refresh(ctx context.Context, name client.ObjectKey) error {
	binding, instance := newObject(bindingKind), newObject(instanceKind)
	err := t.objects.Get(ctx, name, binding)
	if apierrors.IsNotFound(err) || binding.GetDeletionTimestamp() != nil {
		t.warned.Delete(name)
		return nil
	}
	if err != nil {
		return err
	}
	if err := t.objects.Get(ctx, client.ObjectKey{Namespace: name.Namespace, Name: instanceName(binding)[0]}, instance); err != nil {
		return client.IgnoreNotFound(err) // its arrival brings us back
	}
	err = t.broker.Redeliver(ctx, refOf(binding, instance), func(last, today bindings.Binding) error {
		secret := client.ObjectKey{Namespace: name.Namespace, Name: cmp.Or(spec(binding, "secretName"), name.Name)}
		if hasTransforms(binding) {
			t.warn(binding, secret.Name, today)
			return errTransformed
		}
		if err := t.patch(ctx, secret, binding, last, today); err != nil {
			return fmt.Errorf("refreshing Secret %s: %w", secret, err)
		}
		t.log.InfoContext(ctx, "refreshed a Secret", "namespace", name.Namespace, "secret", secret.Name, "service_binding", name.Name)
		return nil
	})
	if errors.Is(err, errTransformed) {
		return nil
	}
	return err
}

// patch replaces the keys that were last issued with today's.
func (t *term) patch(ctx context.Context, name client.ObjectKey, owner metav1.Object, last, today bindings.Binding) error {
	issued, err := bindings.Files(last.Credentials)
	if err != nil {
		return err
	}
	files, err := bindings.Files(today.Credentials)
	if err != nil {
		return err
	}
	var before corev1.Secret
	if err := t.secrets.Get(ctx, name, &before); err != nil {
		return err
	}
	if !metav1.IsControlledBy(&before, owner) {
		return fmt.Errorf("it does not belong to ServiceBinding %s", owner.GetName())
	}
	after := before.DeepCopy()
	if after.Data == nil {
		after.Data = map[string][]byte{}
	}
	for key := range issued {
		delete(after.Data, key)
	}
	for key, value := range files {
		after.Data[key] = []byte(value)
	}
	metav1.SetMetaDataAnnotation(&after.ObjectMeta, hashAnnotation, hash(today))
	// The lock fails the patch unless this is still the Secret whose owner we checked.
	return t.secrets.Patch(ctx, after, client.MergeFromWithOptions(&before, client.MergeFromWithOptimisticLock{}))
}

// A warning tells one Event from the next, so that each change is told once.
type warning struct {
	binding types.UID
	hash    string
}

func (t *term) warn(binding *unstructured.Unstructured, secret string, today bindings.Binding) {
	next := warning{binding.GetUID(), hash(today)}
	if last, _ := t.warned.Swap(client.ObjectKeyFromObject(binding), next); last != next {
		t.events.Eventf(binding, nil, corev1.EventTypeWarning, "SecretNotRefreshed", "RefreshSecret",
			"Secret %s is out of date, and depbroker leaves it because of spec.secretTransforms; delete this ServiceBinding and create it again", secret)
	}
}

func hash(b bindings.Binding) string {
	return fmt.Sprintf("%x", sha256.Sum256(b.Credentials))
}
