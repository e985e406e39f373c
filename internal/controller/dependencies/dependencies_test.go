package dependencies

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/controllertest"
)

// The cases share an API server, which is slow to start. Each has a namespace of its own.
func TestDependencies(t *testing.T) {
	p := controllertest.Start(t)
	api := p.API
	stop := p.Run(Controller(Options{}), Sweeper())
	for name, test := range map[string]func(team){
		"bound":              bound,
		"not-in-catalog":     notInCatalog,
		"hidden-like-absent": hiddenLikeAbsent,
		"waiting":            waiting,
		"withdrawn":          withdrawn,
		"secret-not-owned":   secretNotOwned,
		"invalid":            invalid,
		"plan-is-kept":       planIsKept,
		"plan-is-followed":   planIsFollowed,
		"keys":               keys,
		"put-back":           putBack,
		"others-metadata":    othersMetadata,
		"renamed":            renamed,
		"unreadable-policy":  unreadablePolicy,
		"merge":              merges,
		"quota":              quota,
		"redirected":         redirected,
	} {
		t.Run(name, func(t *testing.T) {
			own := team{t, p, api, name}
			own.must(api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
			test(own)
		})
	}
	t.Run("made anew while no broker led", func(t *testing.T) {
		own := team{t, p, api, "default"}
		own.app("payroll", 8000, "")
		own.depend("payroll", "")
		old := own.wantReady("payroll", v1.ReasonBound, "")
		secret := own.wantSecret("payroll-binding", plain("payroll", 8000))
		stop()
		own.must(api.Delete(t.Context(), &old))
		own.must(api.Delete(t.Context(), &secret))
		own.hide("payroll")
		own.depend("payroll", "")
		p.For(t).Run(Controller(Options{}), Sweeper())
		own.wantReady("payroll", v1.ReasonNotInCatalog, "")
		own.wantSecret("payroll-binding", nil)
		own.wantRecords("payroll", "")
	})
}

func bound(t team) {
	t.app("rbac", 8000, "")
	t.must(cluster.ApplyYAML(t.Context(), t.api, `{apiVersion: depbroker.dev/v1, kind: Dependency,
  metadata: {namespace: bound, name: rbac, labels: {app.kubernetes.io/instance: shop}, annotations: {team: shop}}}`))
	d := t.wantReady("rbac", v1.ReasonBound, "")
	secret := t.wantSecret("rbac-binding", plain("rbac", 8000))
	if got := fmt.Sprint(d.Status.App, " ", d.Status.Plan, " ", d.Status.URI, " ", d.Status.Binding.Name); got != "rbac api http://rbac-api.default.svc:8000 rbac-binding" {
		t.Errorf("the status has %s", got)
	}
	if !metav1.IsControlledBy(&secret, &d) || len(d.Finalizers) > 0 || len(secret.Labels) != 1 || secret.Annotations["team"] != "" {
		t.Errorf("the Secret has %+v, and the Dependency the finalizers %v", secret.ObjectMeta, d.Finalizers)
	}
	t.wantRecords("rbac", "rbac/api 1")

	t.app("rbac", 8001, "")
	changed := t.wantSecret("rbac-binding", plain("rbac", 8001))
	for _, key := range []string{"depbroker.dev/credentials-hash", "depbroker.dev/changed-at"} {
		if secret.Annotations[key] == "" || secret.Annotations[key] == changed.Annotations[key] {
			t.Errorf("%s went from %q to %q", key, secret.Annotations[key], changed.Annotations[key])
		}
	}
	t.wantEvents("rbac", v1.ReasonBound, "AddressChanged")

	t.must(t.api.Delete(t.Context(), &d))
	t.wantRecords("rbac", "")
}

func notInCatalog(t team) {
	t.app("ledger", 8000, "")
	t.app("ledgers", 8000, "scope: Granted") // nearer, and hidden
	t.depend("books", "app: ledgersx")
	t.wantReady("books", v1.ReasonNotInCatalog, `did you mean "ledger"?`)
	t.wantSecret("books-binding", nil)
	t.wantRecords("books", "")
	t.app("ledgersx", 8000, "")
	t.wantSecret("books-binding", plain("ledgersx", 8000))
	t.wantEvents("books", v1.ReasonNotInCatalog, v1.ReasonBound)
}

func hiddenLikeAbsent(t team) {
	t.app("open", 8000, "")
	t.app("hidden-1", 8000, "")
	t.hide("hidden-1, open/api.private")
	t.app("hidden-2", 8000, "scope: Granted")
	t.apply("App", "default", "open", "deployments: [{name: api, public: {port: 8000}, private: {port: 1}}]")
	t.depend("last", "app: hidden-2") // once it is judged, so are the others
	t.wantReady("last", v1.ReasonNotInCatalog, "")

	for _, c := range []struct{ spec, reason, absent, hidden string }{
		{"app: %s", v1.ReasonNotInCatalog, "hidden-0", "hidden-1"},
		{"app: %s, plan: api", v1.ReasonNotInCatalog, "hidden-0", "hidden-2"},
		{"app: open, plan: %s", v1.ReasonNotInCatalog, "apo.private", "api.private"},
		{"app: dependency-bundle, consumer: cart, dependencies: [open, %s]", v1.ReasonWaiting, "hidden-0", "hidden-1"},
	} {
		told := func(what string) string {
			name := "d-" + strings.ToLower(rand.Text())
			t.depend(name, fmt.Sprintf(c.spec, what))
			status := t.wantReady(name, c.reason, "").Status
			status.Conditions[0].LastTransitionTime = metav1.Time{}
			return strings.ReplaceAll(fmt.Sprint(status, t.wantEvents(name, c.reason)), what, "NAME")
		}
		if diff := cmp.Diff(told(c.absent), told(c.hidden)); diff != "" {
			t.Errorf("%s (-absent +hidden):\n%s", c.spec, diff)
		}
	}
}

func waiting(t team) {
	wantFile := func(words ...string) {
		t.Helper()
		t.await(fmt.Sprint("a file with ", words), func() (any, bool) {
			var secret corev1.Secret
			t.must(t.api.Get(t.Context(), t.key("all-binding"), &secret))
			file := string(secret.Data["cdappconfig.json"])
			return file, !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(file, word) })
		})
	}
	t.app("stock", 8000, "")
	t.depend("all", "app: dependency-bundle, consumer: cart, dependencies: [stock, prices]")
	t.wantReady("all", v1.ReasonWaiting, "prices")
	t.wantSecret("all-binding", nil)
	t.wantRecords("all", "dependency-bundle/default 0")

	t.app("prices", 8000, "")
	t.wantReady("all", v1.ReasonBound, "")
	t.hide("prices")
	t.wantReady("all", v1.ReasonWithdrawn, "prices")
	t.app("prices", 9999, "")
	t.app("stock", 8001, "")
	wantFile("stock-api.default.svc:8001", "prices-api.default.svc:8000")

	t.depend("all", "app: dependency-bundle, consumer: cart, dependencies: [stock, taxes]")
	t.wantReady("all", v1.ReasonWaiting, "taxes")
	t.app("stock", 8002, "")
	wantFile("stock-api.default.svc:8002")
}

func withdrawn(t team) {
	t.app("vault", 8000, "")
	t.depend("vault", "")
	t.wantReady("vault", v1.ReasonBound, "")
	t.hide("vault")
	t.wantReady("vault", v1.ReasonWithdrawn, "vault/api")
	t.app("vault", 8001, "")
	secret := t.wantSecret("vault-binding", plain("vault", 8000))
	t.must(t.api.Delete(t.Context(), &secret))
	t.wantSecret("vault-binding", plain("vault", 8000))
	t.wantRecords("vault", "vault/api 1")

	t.hide("other")
	t.wantSecret("vault-binding", plain("vault", 8001))
	t.wantEvents("vault", v1.ReasonBound, v1.ReasonWithdrawn, v1.ReasonBound, "AddressChanged")
}

func secretNotOwned(t team) {
	theirs := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: "mail-binding"}, StringData: files{"mine": "yes"}}
	t.must(t.api.Create(t.Context(), theirs))
	t.app("mail", 8000, "")
	t.depend("mail", "")
	t.wantReady("mail", v1.ReasonSecretNotOwned, "mail-binding")
	if got := t.wantSecret("mail-binding", files{"mine": "yes"}); got.ResourceVersion != theirs.ResourceVersion {
		t.Error("the Secret was touched")
	}
	t.must(t.api.Delete(t.Context(), theirs))
	t.wantSecret("mail-binding", plain("mail", 8000))

	t.depend("rival", "app: mail, secretName: mail-binding")
	t.wantReady("rival", v1.ReasonSecretNotOwned, "mail-binding")
}

func invalid(t team) {
	t.app("chat", 8000, "")
	t.depend("chat", "")
	t.wantReady("chat", v1.ReasonBound, "")
	for spec, words := range map[string]string{
		"route: /none":         "unknown route",
		"mountPath: relative":  "absolute path",
		"mountpath: /b":        `did you mean "mountPath"`,
		"secretName: Not_One":  "cannot name a Secret",
		"dependencies: [rbac]": "unknown parameter",
		"consumer: Cart":       "consumer",
	} {
		t.depend("chat", spec)
		t.wantReady("chat", v1.ReasonInvalid, words)
		t.wantSecret("chat-binding", plain("chat", 8000))
		t.wantRecords("chat", "chat/api 1")
	}
	t.apply("App", "default", "secure", "deployments: [{name: api, public: {tlsPort: 8443}}]")
	t.depend("secure", "mountPath: /b")
	t.wantReady("secure", v1.ReasonInvalid, "clusterCA.configMap")
	t.wantSecret("secure-binding", nil)
}

func planIsKept(t team) {
	t.app("search", 8000, "")
	t.depend("search", "")
	t.wantReady("search", v1.ReasonBound, "")
	t.apply("App", "default", "search", "deployments: [{name: api, public: {port: 8001}}, {name: admin, public: {port: 1}}]")
	t.wantSecret("search-binding", plain("search", 8001))
	t.depend("later", "app: search")
	t.wantReady("later", v1.ReasonInvalid, "set spec.plan to one of admin, api")
}

func putBack(t team) {
	t.app("audit", 8000, "")
	t.depend("audit", "")
	t.wantReady("audit", v1.ReasonBound, "")
	t.app("audit", 8001, "")
	want := plain("audit", 8001)
	first := t.wantSecret("audit-binding", want)
	t.await("its status", func() (any, bool) {
		status := t.wantReady("audit", v1.ReasonBound, "").Status
		return status, status.URI == want["uri"]
	})
	for name, edit := range map[string]func(*corev1.Secret){
		"a value":       func(s *corev1.Secret) { s.Data["uri"] = []byte("x") },
		"another key":   func(s *corev1.Secret) { s.Data["mine"] = []byte("x") },
		"no label":      func(s *corev1.Secret) { s.Labels, s.Annotations, s.Data = nil, nil, nil },
		"made constant": func(s *corev1.Secret) { s.Immutable, s.Data = new(true), nil },
		"deleted":       nil,
	} {
		secret := t.wantSecret("audit-binding", want)
		if edit == nil {
			t.must(t.api.Delete(t.Context(), &secret))
		} else {
			edit(&secret)
			t.must(t.api.Update(t.Context(), &secret))
		}
		if now := t.wantSecret("audit-binding", want); !maps.Equal(now.Annotations, first.Annotations) {
			t.Errorf("%s: the annotations went from %v to %v, which would roll pods", name, first.Annotations, now.Annotations)
		}
	}
}

// The cache keeps others' labels and drops their annotations. New values delete neither.
func othersMetadata(t team) {
	t.app("quotes", 8000, "")
	t.depend("quotes", "")
	for i, add := range []func(*metav1.ObjectMeta, string, string){metav1.SetMetaDataLabel, metav1.SetMetaDataAnnotation} {
		secret := t.wantSecret("quotes-binding", plain("quotes", 8000+i))
		add(&secret.ObjectMeta, "example.com/team", "shop")
		t.must(t.api.Update(t.Context(), &secret))
		t.app("quotes", 8001+i, "")
	}
	secret := t.wantSecret("quotes-binding", plain("quotes", 8002))
	if secret.Labels["example.com/team"] != "shop" || secret.Annotations["example.com/team"] != "shop" {
		t.Errorf("the Secret has the labels %v and the annotations %v", secret.Labels, secret.Annotations)
	}
}

func renamed(t team) {
	t.app("docs", 8000, "")
	t.depend("docs", "")
	t.wantReady("docs", v1.ReasonBound, "")
	t.depend("docs", "secretName: other")
	t.wantSecret("other", plain("docs", 8000))
	t.wantSecret("docs-binding", nil)

	t.depend("docs", "secretName: other, format: servicebinding")
	secret := t.wantSecret("other", files{
		"type": "http", "provider": "depbroker", "uri": "http://docs-api.default.svc:8000", "host": "docs-api.default.svc", "port": "8000", "authenticated": "false",
	})
	if secret.Type != "servicebinding.io/http" || controller.StampOf(&secret).Revision != 2 {
		t.Errorf("got the type %s and %v", secret.Type, secret.Annotations)
	}
}

func unreadablePolicy(t team) {
	t.app("news", 8000, "")
	t.depend("news", "")
	before := t.wantReady("news", v1.ReasonBound, "")
	t.apply("CatalogPolicy", "", t.namespace, "namespaces: [unreadable-policy], blaklist: [news]")
	t.app("news", 8001, "")

	// Another namespace's Dependency shows that the change has been loaded.
	other := team{t.T, t.platform, t.api, "default"}
	other.depend("news", "")
	other.wantSecret("news-binding", plain("news", 8001))
	t.wantSecret("news-binding", plain("news", 8000))
	if diff := cmp.Diff(before, t.wantReady("news", v1.ReasonBound, ""), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the Dependency changed (-before +after):\n%s", diff)
	}
	t.hide("other")
	t.wantSecret("news-binding", plain("news", 8001))
}

func quota(t team) {
	t.app("photos", 8000, "")
	t.depend("album", "app: photos")
	t.wantReady("album", v1.ReasonBound, "")
	// With no controller manager, nobody else fills in the quota's status.
	none := corev1.ResourceList{corev1.ResourceSecrets: resource.MustParse("0")}
	q := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: "none"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}
	t.must(t.api.Create(t.Context(), q))
	q.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	t.must(t.api.Status().Update(t.Context(), q))
	t.await("the quota to hold", func() (any, bool) {
		err := t.api.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: "probe"}}, client.DryRunAll)
		return err, err != nil && strings.Contains(err.Error(), "exceeded quota")
	})
	t.depend("photos", "")
	t.wantReady("photos", v1.ReasonInvalid, "exceeded quota")
	t.depend("album", "app: photos, format: servicebinding") // another type needs another Secret
	t.wantReady("album", v1.ReasonInvalid, "exceeded quota")
	t.wantSecret("album-binding", plain("photos", 8000))
	t.must(t.api.Delete(t.Context(), q))
	t.wantReady("photos", v1.ReasonBound, "")
}

func redirected(t team) {
	t.app("journal", 80, "")
	t.depend("journal", "")
	if got := t.wantReady("journal", v1.ReasonBound, "").Status.ServedBy; got != "local" {
		t.Errorf("it is served by %q", got)
	}
	t.must(cluster.ApplyYAML(t.Context(), t.api, "{apiVersion: v1, kind: Service, metadata: {namespace: redirected, name: forgotten, labels: {depbroker.dev/app: journal}}, spec: {ports: [{port: 81}]}}"))
	const want = "Normal AddressChanged served by private copy (Service forgotten); uri: http://journal-api.default.svc:80 → http://forgotten.redirected.svc:81"
	if got := t.wantEvents("journal", v1.ReasonBound, "AddressChanged")[1]; got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	// Another object takes over, at the same address.
	t.apply("App", t.namespace, "journal", "scope: Namespace, deployments: [{name: forgotten, service: forgotten, public: {port: 81}}]")
	t.must(t.api.Delete(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: "forgotten"}}))
	t.await("the status to name the App", func() (any, bool) {
		got := t.wantReady("journal", v1.ReasonBound, "").Status.ServedBy
		return got, got == "private copy (App journal)"
	})
}
