package secrets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/test/brokertest"
)

type files = map[string]string

var (
	before = files{"uri": "https://rbac-api.platform.svc:8443", "ca_certificate": bindings.DefaultCAPath, "authenticated": "false", "mine": "kept"}
	after  = files{"uri": "https://rbac.eu.example:443", "authenticated": "true", "mine": "kept"}

	bindingName = client.ObjectKey{Namespace: "shop", Name: "rbac"}
)

// A fixture is a binding to rbac in shop, made before rbac moved away.
type fixture struct {
	*refresher
	broker            *brokertest.Broker
	t                 *testing.T
	binding, instance *unstructured.Unstructured
	secret            *corev1.Secret
	recorder          *events.FakeRecorder
}

func bind(t *testing.T, user, base, classRef string) *fixture {
	log := slog.New(slog.DiscardHandler)
	b := brokertest.Open(t, core.Config{}, web.Options{})
	f := &fixture{refresher: &refresher{log: log, answers: &controller.Answers{}}, broker: b, t: t, recorder: events.NewFakeRecorder(10)}

	apps := f.load(catalog.App{Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{TLSPort: 8443}}}})
	body := fmt.Sprintf(`{"service_id": %q, "plan_id": %q, "context": {"namespace": "shop"}}`, apps.OfferingID("rbac"), apps.PlanID("rbac", "api"))
	for _, path := range []string{"/v2/service_instances/i", "/v2/service_instances/i/service_bindings/b"} {
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodPut, base+path, strings.NewReader(body)), httptest.NewRecorder()
		request.SetBasicAuth(user, b.Password(user))
		request.Header.Set("X-Broker-API-Version", "2.14")
		if b.ServeHTTP(reply, request); reply.Code != http.StatusCreated {
			t.Fatalf("PUT %s: %d %s", path, reply.Code, reply.Body)
		}
	}
	f.moveTo("rbac.eu.example")

	f.instance, f.binding = inShop(cluster.ServiceInstance, "dependency"), inShop(cluster.ServiceBinding, bindingName.Name)
	f.set(f.instance, "externalID", "i")
	f.set(f.instance, classRef+".name", apps.OfferingID("rbac"))
	f.set(f.binding, "externalID", "b")
	f.set(f.binding, "instanceRef.name", "dependency")
	f.set(f.binding, "secretName", "rbac-binding")
	f.binding.SetUID("1")
	f.secret = &corev1.Secret{Data: map[string][]byte{}, ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "rbac-binding",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(f.binding, f.binding.GroupVersionKind())},
	}}
	for key, value := range before {
		f.secret.Data[key] = []byte(value)
	}
	return f
}

func bindInShop(t *testing.T) *fixture { return bind(t, "shop", "/namespaces/shop", "serviceClassRef") }

func inShop(kind *cluster.Kind, name string) *unstructured.Unstructured {
	object := kind.New()
	object.SetNamespace("shop")
	object.SetName(name)
	return object
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) set(object *unstructured.Unstructured, field string, value any) {
	f.must(unstructured.SetNestedField(object.Object, value, strings.Split("spec."+field, ".")...))
}

func (f *fixture) load(rbac catalog.App) *catalog.Catalog {
	rbac.Name, rbac.Namespace = "rbac", "platform"
	apps, err := catalog.New(catalog.Config{Apps: []catalog.App{rbac}})
	f.must(err)
	f.must(f.broker.Update(apps, filters.Policies{}))
	return apps
}

func (f *fixture) moveTo(host string) {
	f.load(catalog.App{
		Remote:      &catalog.Remote{Cluster: "eu"},
		Deployments: []catalog.Deployment{{Name: "api", Hostname: host, Public: &catalog.Ports{TLSPort: 443}}},
	})
}

// start puts the fixture's objects in a cluster.
func (f *fixture) start() client.WithWatch {
	api := fake.NewClientBuilder().WithObjects(f.binding, f.instance, f.secret).Build()
	f.objects, f.secrets, f.events = api, api, f.recorder
	return api
}

func (f *fixture) look() error { return f.lookWith(f.broker.Rules()) }

func (f *fixture) lookWith(rules *lifecycle.Rules) error {
	_, err := f.reconcile(f.t.Context(), rules, client.ObjectKey{Namespace: f.binding.GetNamespace(), Name: bindingName.Name})
	return err
}

// wantSecret checks the Secret's keys, and returns its hash.
func (f *fixture) wantSecret(want files) string {
	f.t.Helper()
	var secret corev1.Secret
	f.must(f.secrets.Get(f.t.Context(), client.ObjectKeyFromObject(f.secret), &secret))
	got := files{}
	for key, value := range secret.Data {
		got[key] = string(value)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("the Secret (-want +got):\n%s", diff)
	}
	return secret.Annotations[controller.HashAnnotation]
}

func TestOnlyIssuedKeysChange(t *testing.T) {
	for name, f := range map[string]*fixture{
		"ServiceBroker":        bindInShop(t),
		"ClusterServiceBroker": bind(t, "_cluster", "", "clusterServiceClassRef"),
	} {
		f.start()
		f.must(f.look())
		first := f.wantSecret(after)

		f.moveTo("rbac.us.example")
		f.must(f.look())
		second := f.wantSecret(files{"uri": "https://rbac.us.example:443", "authenticated": "true", "mine": "kept"})
		if first == "" || first == second {
			t.Errorf("%s: the hash went from %q to %q", name, first, second)
		}
	}
}

func TestCurrentBindingsSecretIsNotRead(t *testing.T) {
	f := bindInShop(t)
	f.start()
	f.must(f.look())
	f.must(f.secrets.Delete(t.Context(), f.secret))
	f.must(f.look())
}

func TestTeamsOwnKeyInACurrentSecretStays(t *testing.T) {
	f := bindInShop(t)
	api := f.start()
	f.must(f.look())
	f.must(api.Get(t.Context(), client.ObjectKeyFromObject(f.secret), f.secret))
	f.secret.Data["ca_certificate"] = []byte("/ours")
	f.must(api.Update(t.Context(), f.secret))
	f.seen.Forget(bindingName) // as after a restart
	f.must(f.look())
	f.wantSecret(files{"uri": after["uri"], "authenticated": "true", "mine": "kept", "ca_certificate": "/ours"})
}

func TestSecretIsLeftAlone(t *testing.T) {
	const notOurs = "refreshing Secret shop/rbac-binding: it does not belong to ServiceBinding rbac"
	for _, c := range []struct {
		name    string
		edit    func(*fixture)
		wantErr string
	}{
		{"no owner", func(f *fixture) { f.secret.OwnerReferences = nil }, notOurs},
		{"an earlier binding's", func(f *fixture) { f.secret.OwnerReferences[0].UID = "0" }, notOurs},
		{"owned but not controlled", func(f *fixture) { f.secret.OwnerReferences[0].Controller = nil }, notOurs},
		{"another broker's class", func(f *fixture) { f.set(f.instance, "serviceClassRef.name", "mysql") }, ""},
		{"another binding's id", func(f *fixture) { f.set(f.binding, "externalID", "c") }, ""},
		{"an id that is no string", func(f *fixture) { f.set(f.binding, "externalID", true) }, ""},
		{"no instance", func(f *fixture) { f.instance.SetName("other") }, ""},
		{"no binding", func(f *fixture) { f.binding.SetName("other") }, ""},
		{"binding being deleted", func(f *fixture) {
			f.binding.SetFinalizers([]string{"example.com/unbind"})
			f.binding.SetDeletionTimestamp(new(metav1.Now()))
		}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := bindInShop(t)
			c.edit(f)
			f.start()
			var got string
			if err := f.look(); err != nil {
				got = err.Error()
			}
			if got != c.wantErr {
				t.Errorf("got error %q, want %q", got, c.wantErr)
			}
			f.wantSecret(before)
		})
	}
}

func TestAnotherNamespaceCannotBorrowABindingsIDs(t *testing.T) {
	f := bind(t, "_cluster", "", "clusterServiceClassRef")
	for _, object := range []client.Object{f.binding, f.instance, f.secret} {
		object.SetNamespace("lab")
	}
	f.start()
	f.must(f.look())
	f.wantSecret(before)
}

func TestLateSecretIsRetried(t *testing.T) {
	f := bindInShop(t)
	late := f.secret.DeepCopy()
	f.must(f.start().Delete(t.Context(), f.secret))
	if err := f.look(); !apierrors.IsNotFound(err) {
		t.Fatalf("got %v, want not found", err)
	}
	f.must(f.secrets.Create(t.Context(), late))
	f.must(f.look())
	f.wantSecret(after)
}

func TestSecretThatChangesHandsMidwayIsLeftAlone(t *testing.T) {
	f := bindInShop(t)
	f.secrets = interceptor.NewClient(f.start(), interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, secret client.Object, patch client.Patch, _ ...client.PatchOption) error {
			f.secret.OwnerReferences = nil
			return errors.Join(c.Update(ctx, f.secret), c.Patch(ctx, secret, patch))
		},
	})
	if err := f.look(); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want a conflict", err)
	}
	f.wantSecret(before)
}

func TestTransformedSecretGetsOneEventForEachChange(t *testing.T) {
	f := bindInShop(t)
	f.set(f.binding, "secretTransforms", []any{map[string]any{"removeKey": map[string]any{"key": "authenticated"}}})
	api := f.start()
	for i, host := range []string{"rbac.us.example", "rbac.eu.example"} {
		f.moveTo(host)
		f.must(errors.Join(f.look(), f.look()))
		if got := len(f.recorder.Events); got != i+1 {
			t.Fatalf("%d Events after %d changes", got, i+1)
		}
	}
	if got := <-f.recorder.Events; !strings.HasPrefix(got, "Warning SecretNotRefreshed Secret rbac-binding is out of date") {
		t.Errorf("got Event %q", got)
	}
	f.wantSecret(before)

	// The binding has stayed stale.
	f.set(f.binding, "secretTransforms", []any{})
	f.must(api.Update(t.Context(), f.binding))
	f.must(f.look())
	f.wantSecret(after)
}

type readOnly struct{ store.Store }

func (readOnly) Update(context.Context, store.Ref, store.Change) error {
	return errors.New("the disk is full")
}

func TestSecretFollowsAMoveBackThatTheStoreMissed(t *testing.T) {
	for name, restart := range map[string]bool{"the same leader": false, "a new one": true} {
		t.Run(name, func(t *testing.T) {
			f := bindInShop(t)
			f.start()
			failing := *f.broker.Rules()
			failing.Store = readOnly{failing.Store}
			if err := f.lookWith(&failing); lifecycle.KindOf(err) != lifecycle.Unavailable {
				t.Fatalf("got %v, want the store's error", err)
			}
			f.wantSecret(after)

			if restart {
				f.seen.Forget(bindingName)
			}
			f.load(catalog.App{Deployments: []catalog.Deployment{{Name: "api", Public: &catalog.Ports{TLSPort: 8443}}}})
			f.must(f.look())
			f.wantSecret(before)
		})
	}
}
