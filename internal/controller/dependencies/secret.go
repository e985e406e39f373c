package dependencies

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/render"
	"github.com/depbroker/depbroker/internal/store"
)

var errNotOwned = errors.New("the Secret is someone else's")

// forbids says why the broker may not read or write the Secret of a name, if it may not.
func (o Options) forbids(d *dependency, name string) string {
	switch isMap := cluster.IsConfigMap(name); {
	case !isMap && o.NoSecrets:
		return "this broker writes no Secrets, since the chart's value dependencies.secrets is off; set spec.configMapName"
	case isMap && !o.ConfigMaps:
		return "this broker writes no ConfigMaps, since the chart's value dependencies.configMaps is off; remove spec.configMapName, or ask the platform team"
	case isMap && strings.HasPrefix(d.Namespace, "kube-"):
		return "the broker writes no ConfigMap in a namespace that starts with kube-, since those configure the cluster"
	}
	return ""
}

// findSecret returns a Secret that d owns or may take back, or nil if none has the name.
// The cache has no values, and will do only if it agrees with d's status.
func (b *binder) findSecret(ctx context.Context, d *dependency, name string) (*corev1.Secret, error) {
	cached := &corev1.Secret{}
	if b.Cache.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: name}, cached) == nil && metav1.IsControlledBy(cached, d.object) &&
		controller.StampOf(cached).Status(name) == d.before.Binding && cluster.Hash(cached) == d.before.Binding.Hash {
		return cached, nil
	}
	secret, err := b.getSecret(ctx, d, name)
	if secret != nil && !metav1.IsControlledBy(secret, d.object) && !isRestored(secret) {
		return nil, errNotOwned
	}
	return secret, err
}

// readSecret returns a Secret that d owns from the API server, or nil if none has the name.
func (b *binder) readSecret(ctx context.Context, d *dependency, name string) (*corev1.Secret, error) {
	secret, err := b.getSecret(ctx, d, name)
	if secret != nil && !metav1.IsControlledBy(secret, d.object) {
		return nil, errNotOwned
	}
	return secret, err
}

func (b *binder) getSecret(ctx context.Context, d *dependency, name string) (*corev1.Secret, error) {
	if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, v1.ConfigMapPrefix))) > 0 || b.forbids(d, name) != "" {
		return nil, nil // d's status reports either
	}
	secret := &corev1.Secret{}
	if err := b.Client.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: name}, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return secret, nil
}

func (d *dependency) asOwner() []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: v1.APIVersion, Kind: cluster.Dependency.Kind, Name: d.Name, UID: d.object.GetUID(), Controller: new(true)}}
}

// held returns what d's Secret holds, if that is as the broker wrote it, and the
// store remembers something else or nothing.
func (b *binder) held(ctx context.Context, d *dependency, records store.State) (*lifecycle.Held, error) {
	written := d.before.Binding
	if written.Name == "" || records.Binding != nil && hashOf(records.Binding.Latest()) == written.Hash {
		return nil, nil
	}
	secret, err := b.readSecret(ctx, d, written.Name)
	if secret == nil || cluster.Hash(secret) != written.Hash && cluster.Hash(secret) != controller.StampOf(secret).Hash {
		if errors.Is(err, errNotOwned) {
			err = nil
		}
		return nil, err
	}
	held := &lifecycle.Held{App: d.before.App, Plan: d.before.Plan, ChangedAt: controller.StampOf(secret).ChangedAt, Files: map[string]string{}, Apps: givenIn(secret)}
	for key, value := range secret.Data {
		held.Files[key] = string(value)
	}
	return unmerged(held, records), nil
}

func secretFor(name render.Ref, delivery store.Delivery) (*corev1.Secret, error) {
	files, err := bindings.Files(delivery.Credentials)
	if err != nil {
		return nil, err
	}
	// The values decide, not the spec: they may be the last ones, in another format.
	format := bindings.FormatV2
	if files["provider"] == "depbroker" && catalog.IsScheme(files["type"]) {
		format = bindings.FormatServiceBinding
	}
	secret, err := render.BindingSecret(name, format, files)
	if err == nil {
		annotateGiven(secret, delivery.Apps)
	}
	return secret, err
}

func hashOf(delivery store.Delivery) string {
	secret, err := secretFor(render.Ref{}, delivery)
	if err != nil {
		return ""
	}
	return cluster.Hash(secret)
}

// WillChange reports whether a Dependency's Secret, whose values have a hash, is
// yet to get a snapshot's.
func WillChange(ctx context.Context, env *controller.Env, s *lifecycle.Rules, object *cluster.Object, hash string) bool {
	d := read(object)
	ready := meta.FindStatusCondition(d.before.Conditions, v1.ConditionReady)
	if object.GetDeletionTimestamp() != nil || ready != nil && (slices.Contains([]string{v1.ReasonInvalid, v1.ReasonSecretNotOwned, v1.ReasonTurnedOff}, ready.Reason)) {
		return false
	}
	d.keepPlan(store.State{})
	next, known := s.Next(ctx, d.Declaration)
	if !known {
		return false
	}
	next, err := mergeFrom(ctx, env, client.ObjectKey{Namespace: d.Namespace, Name: d.MergeSecret}, next)
	return err == nil && hashOf(next) != hash
}

// writeSecret makes the Secret of a name hold a Result's credentials and nothing
// else, and notes that in d's status.
func (b *binder) writeSecret(ctx context.Context, d *dependency, name string, present *corev1.Secret, result lifecycle.Result) error {
	wanted, err := secretFor(render.Ref{Namespace: d.Namespace, Name: name}, result.Delivery)
	if err != nil {
		return err
	}
	if cluster.IsConfigMap(name) {
		wanted.Type = corev1.SecretTypeOpaque // the last values may be in another format
	}
	metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, controller.BrokerAnnotation, b.Identity())
	stamp := stampFor(d, present, wanted)
	if present == nil || !same(present, wanted, stamp) {
		if stamp, err = b.replace(ctx, d, present, wanted); err != nil {
			if d.merged != "" {
				err = withoutText(err)
			}
			return refusal(name, err)
		}
	}
	if stamp != controller.StampIn(d.before.Binding) {
		// No time on the Secret will do: all are set before the admission webhooks have answered.
		d.status.WrittenAt = controller.Timestamp(time.Now())
	}
	d.status.App, d.status.Plan, d.status.URI = result.Instance.App, result.Instance.Plan, string(wanted.Data["uri"])
	if result.Binding.Parameters.Keys != nil {
		d.status.URI = keyedAddress(d, result)
	}
	d.status.Binding, d.status.MergeSecret = stamp.Status(name), d.merged
	return nil
}

// keyedAddress stands in for the URI of a Secret with keys.
func keyedAddress(d *dependency, result lifecycle.Result) string {
	switch addresses := result.Delivery.Endpoints; {
	case result.Instance.App == catalog.BundleName:
		return ""
	case len(addresses) == 1:
		return net.JoinHostPort(addresses[0].Host, addresses[0].Ports[0])
	}
	return d.before.URI // the values were read back from the Secret
}

// deleteOthers deletes the Secrets that d had under other names, which would go out
// of date in silence. One that pods still use is kept, and their names are returned.
func (b *binder) deleteOthers(ctx context.Context, d *dependency, name string) (users []string, _ error) {
	var cached corev1.SecretList
	if err := b.Cache.List(ctx, &cached, client.InNamespace(d.Namespace), client.MatchingFields{cluster.ByOwner: string(d.object.GetUID())}); err != nil {
		return nil, err
	}
	others := sets.New(d.before.Binding.Name) // the cache lacks it if its label was removed
	for _, secret := range cached.Items {
		others.Insert(secret.Name)
	}
	for other := range others.Delete(name) {
		old, err := b.readSecret(ctx, d, other)
		var using []corev1.Pod
		if old != nil && b.CountPods {
			using, err = b.PodsUsing(ctx, client.ObjectKeyFromObject(old))
		}
		if old != nil && err == nil && len(using) == 0 {
			err = b.delete(ctx, old)
		}
		if err != nil && !errors.Is(err, errNotOwned) {
			return nil, err
		}
		for i := range using {
			users = append(users, using[i].Name)
		}
	}
	slices.Sort(users)
	return users, nil
}

// stampFor keeps the stamp of values that have not changed, so that a Secret which
// is put back rolls no pod. The status has it if the Secret's own is lost, and the
// Secret has a later one if the broker stopped before it wrote the status.
func stampFor(d *dependency, present, wanted *corev1.Secret) controller.Stamp {
	last := controller.StampIn(d.before.Binding)
	if present != nil && controller.StampOf(present).Revision > last.Revision {
		last = controller.StampOf(present)
	}
	return last.For(cluster.Hash(wanted))
}

func same(present, wanted *corev1.Secret, stamp controller.Stamp) bool {
	_, labelled := present.Labels[cluster.ManagedLabel]
	return labelled && present.Type == wanted.Type && present.Annotations[givenAnnotation] == wanted.Annotations[givenAnnotation] &&
		present.Annotations[controller.BrokerAnnotation] == wanted.Annotations[controller.BrokerAnnotation] &&
		cluster.Hash(present) == stamp.Hash && controller.StampOf(present) == stamp
}

// replace writes over the version of the Secret that was found, or with nil makes one.
// If that version is not the latest, the API server refuses, and the queue tries again.
func (b *binder) replace(ctx context.Context, d *dependency, live, wanted *corev1.Secret) (_ controller.Stamp, err error) {
	if live != nil && cluster.LacksAnnotations(live) {
		found := live.ResourceVersion
		if live, err = b.readSecret(ctx, d, wanted.Name); live != nil && live.ResourceVersion != found {
			err = apierrors.NewConflict(corev1.Resource("secrets"), wanted.Name, errors.New("the cache is behind"))
		}
	}
	stamp := stampFor(d, live, wanted)
	switch {
	case err != nil || live != nil && same(live, wanted, stamp):
		return stamp, err
	case live != nil && live.Type == wanted.Type && (live.Immutable == nil || !*live.Immutable):
		live = live.DeepCopy() // it may be the cache's own
		live.Data, live.StringData = wanted.Data, nil
		for key, value := range wanted.Annotations {
			metav1.SetMetaDataAnnotation(&live.ObjectMeta, key, value)
		}
		stamp.Apply(live)
		err = b.Client.Update(ctx, live, client.FieldOwner(controller.FieldOwner))
	default:
		wanted.OwnerReferences = d.asOwner()
		stamp.Apply(wanted)
		if live != nil { // its type can't be changed
			err = b.makeRoom(ctx, live, wanted)
		}
		if err == nil {
			err = b.Client.Create(ctx, wanted, client.FieldOwner(controller.FieldOwner))
		}
	}
	if err == nil {
		d.wrote = true
		b.Log.InfoContext(ctx, "wrote a Secret", "namespace", d.Namespace, "secret", wanted.Name, "dependency", d.Name, "revision", stamp.Revision)
	}
	return stamp, err
}

// makeRoom deletes a Secret, but only if the API server would take the next one.
func (b *binder) makeRoom(ctx context.Context, live, wanted *corev1.Secret) error {
	if err := b.Client.Create(ctx, wanted.DeepCopy(), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return b.delete(ctx, live)
}

func (b *binder) delete(ctx context.Context, secret *corev1.Secret) error {
	return client.IgnoreNotFound(b.Client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion}))
}

// refusal tells the Dependency's team of a quota or an admission policy that
// stands in the way.
func refusal(secret string, err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) {
		return &lifecycle.Error{Kind: lifecycle.Invalid, Message: fmt.Sprintf("the API server refuses %s: %v", manifest.OutputOf(secret), err)}
	}
	return err
}

// withoutText drops the API server's message, in which an admission policy may quote a merged file.
func withoutText(err error) error {
	refused, fromServer := errors.AsType[*apierrors.StatusError](err)
	if !fromServer {
		return err
	}
	s := refused.ErrStatus
	message := fmt.Sprintf("status %d %s (the details are hidden, since they may quote the merged file); look for a quota or an admission policy on Secrets", s.Code, s.Reason)
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: s.Code, Reason: s.Reason, Message: message}}
}
