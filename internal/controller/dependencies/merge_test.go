package dependencies

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/test/cluster"
)

func merges(t team) {
	const spec = "app: dependency-bundle, consumer: checkout, dependencies: [till], "
	input := func(text string) {
		t.must(cluster.ApplyYAML(t.Context(), t.api, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: merge, name: clowder}, stringData: {cdappconfig.json: %q}}", text)))
	}
	file := func(password string) string {
		return `{"database": {"password": "` + password + `", "port": 5432.0}, "metricsPath": "/hunter"}`
	}
	// wantFile also checks that nothing else has the input's values.
	wantFile := func(password string, port int, revision int64) (secret corev1.Secret) {
		t.Helper()
		t.await(fmt.Sprint("the file to have ", password, " and ", port, " at revision ", revision), func() (any, bool) {
			secret = corev1.Secret{}
			t.must(client.IgnoreNotFound(t.api.Get(t.Context(), t.key("config-binding"), &secret)))
			text := string(secret.Data[cdappconfig.Key])
			return text, strings.HasPrefix(text, strings.TrimSuffix(file(password), "}")) && strings.Contains(text, plain("till", port)["uri"]) && controller.StampOf(&secret).Revision == revision
		})
		var d v1.Dependency
		var events eventsv1.EventList
		t.must(t.api.Get(t.Context(), t.key("config"), &d))
		t.must(t.api.List(t.Context(), &events, client.InNamespace(t.namespace)))
		records, err := t.platform.Broker.Rules().Store.Get(t.Context(), lifecycle.Declaration{Namespace: t.namespace, Name: "config"}.Ref())
		t.must(err)
		if seen, _ := json.Marshal([]any{d, events, records, secret.ObjectMeta}); records.Binding == nil || strings.Contains(string(seen), "hunter") {
			t.Fatalf("no binding, or the input has leaked: %s", seen)
		}
		return secret
	}

	t.app("till", 8000, "")
	t.depend("config", spec+"mergeSecret: clowder")
	t.wantReady("config", v1.ReasonInvalid, "spec.mergeSecret: the Secret clowder does not exist")
	t.wantSecret("config-binding", nil)
	input(file("hunter1"))
	t.wantReady("config", v1.ReasonBound, "")
	wantFile("hunter1", 8000, 1)

	t.Log("a change to either input is a change of the Secret")
	input(file("hunter2"))
	wantFile("hunter2", 8000, 2)
	t.app("till", 9000, "")
	wantFile("hunter2", 9000, 3)

	t.Log("a broken or deleted input leaves the last values")
	input(`{"password": hunter3}`)
	t.wantReady("config", v1.ReasonInvalid, "has a cdappconfig.json that is not valid JSON, on line 1: a character")
	t.must(t.api.Delete(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: "clowder"}}))
	t.wantReady("config", v1.ReasonInvalid, "does not exist")
	wantFile("hunter2", 9000, 3)
	input(file("hunter2"))
	t.wantReady("config", v1.ReasonBound, "")

	t.Log("so does a broken spec, also when the Secret is deleted or the store is lost")
	t.depend("config", spec+"mergeSecrte: clowder")
	t.wantReady("config", v1.ReasonInvalid, "mergeSecrte")
	secret := wantFile("hunter2", 9000, 3)
	t.must(t.api.Delete(t.Context(), &secret))
	wantFile("hunter2", 9000, 3)
	t.must(t.platform.Broker.Rules().Release(t.Context(), lifecycle.Declaration{Namespace: t.namespace, Name: "config"}))
	t.depend("config", spec+"mergeSecret: config-binding")
	t.wantReady("config", v1.ReasonInvalid, "config-binding is the Secret that this Dependency writes")
	wantFile("hunter2", 9000, 3)

	t.Log("no Dependency's Secret is an input, and only a bundle has one")
	t.depend("other", spec+"mergeSecret: config-binding")
	t.wantReady("other", v1.ReasonInvalid, "is written by a Dependency")
	t.depend("till", "mergeSecret: clowder")
	t.wantReady("till", v1.ReasonInvalid, "is only for the app dependency-bundle")

	t.Log("without the field, the Secret has the bundle alone")
	t.depend("config", spec)
	d := t.wantReady("config", v1.ReasonBound, "")
	t.must(t.api.Get(t.Context(), t.key("config-binding"), &secret))
	if text, wasMerged := cdappconfig.Unmerge(string(secret.Data[cdappconfig.Key])); wasMerged || d.Status.MergeSecret != "" {
		t.Errorf("still merged from %q: %s", d.Status.MergeSecret, text)
	}
}

func TestWatchesAreBoundedAndEnded(t *testing.T) {
	open := 0
	in := inputs{watches: map[string]map[string]input{}, start: func(client.ObjectKey, string) context.CancelFunc {
		open++
		return func() { open-- }
	}}
	key := func(i int) client.ObjectKey { return client.ObjectKey{Namespace: "shop", Name: fmt.Sprint(i)} }
	for i := range maxMerges + 1 {
		if fits := in.watch(key(i), "a") && in.watch(key(i), "b"); fits != (i < maxMerges) {
			t.Fatalf("watch %d fits: %t", i, fits)
		}
	}
	if other := (client.ObjectKey{Namespace: "other"}); !in.watch(other, "a") || open != maxMerges+1 || !in.watch(other, "") {
		t.Errorf("%d watches, with another namespace's", open)
	}
	for i := range maxMerges + 1 {
		in.watch(key(i), "")
	}
	if open != 0 || len(in.watches) != 0 {
		t.Errorf("%d watches are left: %v", open, in.watches)
	}
}

func TestARefusalDoesNotQuoteAMergedFile(t *testing.T) {
	err := refusal("config", withoutText(apierrors.NewForbidden(corev1.Resource("secrets"), "config", errors.New("hunter2 is too short"))))
	if text := err.Error(); lifecycle.KindOf(err) != lifecycle.Invalid || !strings.Contains(text, "403 Forbidden") || strings.Contains(text, "hunter") {
		t.Error(text)
	}
}
