package dependencies

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/controller"
	"github.com/depbroker/depbroker/internal/store"
	apiserver "github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/controllertest"
)

func TestRestoredNamespaces(t *testing.T) {
	p := controllertest.Start(t)
	p.Run(Controller(Options{CountPods: true}))
	for name, test := range map[string]func(team){
		"app-changed":      restoredAfterTheAppChanged,
		"app-missing":      restoredWhileTheAppIsMissing,
		"merged-bundle":    restoredBundleKeepsItsBase,
		"not-the-brokers":  othersAreNotTakenBack,
		"admission-policy": admissionPolicyAllowsOnlyTakingBack,
	} {
		t.Run(name, func(t *testing.T) {
			p.Namespace(name)
			test(team{t, p.For(t), p.API, name})
		})
	}
}

// backedUp returns a Secret as a backup tool restores it.
func (t team) backedUp(name, apps string, values files) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: name}, Data: map[string][]byte{}}
	for key, value := range values {
		secret.Data[key] = []byte(value)
	}
	controller.StampIn(v1.SecretStatus{Hash: cluster.Hash(secret), ChangedAt: "2020-02-02T00:00:00Z", Revision: 4}).Apply(secret)
	if apps != "" {
		secret.Annotations[givenAnnotation] = apps
	}
	return secret
}

func (t team) runPod(secret string) {
	pod := &corev1.Pod{}
	t.platform.Create(pod, "{metadata: {namespace: %s, name: web}, spec: {containers: [{name: c, image: web, envFrom: [{secretRef: {name: %s}}]}]}}", t.namespace, secret)
	t.platform.SetRunning(pod, true)
}

func (t team) wantStatus(name, want string) {
	t.Helper()
	t.platform.Want(want, "-n "+t.namespace+" dependency "+name, "{.status.app}/{.status.plan} {.status.binding.revision} {.status.pods}")
}

func (t team) binding(name string) (b *store.Binding) {
	for r, err := range store.Scan(t.Context(), t.platform.Broker.Rules().Store, store.Position{}) {
		if t.must(err); r.Base == t.namespace && r.Value.Owner == name {
			b = r.Bindings[0].Value
		}
	}
	return b
}

func restoredAfterTheAppChanged(t team) {
	t.app("letters", 8001, "")
	t.must(t.api.Create(t.Context(), t.backedUp("letters-binding", "letters/api=local", plain("letters", 8000))))
	t.runPod("letters-binding")
	t.depend("letters", "")
	d := t.wantReady("letters", v1.ReasonBound, "")
	if secret := t.wantSecret("letters-binding", plain("letters", 8001)); !metav1.IsControlledBy(&secret, &d) {
		t.Errorf("the Secret has the owners %v", secret.OwnerReferences)
	}
	t.wantStatus("letters", "letters/api 5 0/1")
	if b := t.binding("letters"); b.Underway == nil || !strings.Contains(string(b.Delivered.Credentials), ":8000") {
		t.Errorf("the pod has the old address, and the store says that it has %s", b.Delivered.Credentials)
	}
}

func restoredWhileTheAppIsMissing(t team) {
	moved := files{"uri": "https://parcels.example.com:443", "authenticated": "true"}
	t.must(t.api.Create(t.Context(), t.backedUp("parcels-binding", "parcels/api=remote", moved)))
	t.runPod("parcels-binding")
	t.depend("parcels", "")
	t.wantReady("parcels", v1.ReasonWithdrawn, "parcels/api has left")
	t.wantSecret("parcels-binding", moved)
	t.wantStatus("parcels", "parcels/api 4 1/1")
	if got := fmt.Sprint(t.binding("parcels").Delivered.Apps); got != fmt.Sprint([]store.Given{{App: "parcels", Plan: "api", Side: store.Remote}}) {
		t.Errorf("the store has the apps %s", got)
	}

	// This one is from release 0.2.0, and is restored after its Dependency.
	t.depend("stamps", "")
	t.wantReady("stamps", v1.ReasonNotInCatalog, "")
	t.must(t.api.Create(t.Context(), t.backedUp("stamps-binding", "", plain("stamps", 8000))))
	t.wantReady("stamps", v1.ReasonWithdrawn, "stamps has left")
	t.wantSecret("stamps-binding", plain("stamps", 8000))
	t.app("stamps", 8000, "")
	t.wantReady("stamps", v1.ReasonBound, "")
	t.wantStatus("stamps", "stamps/api 4 0/0")
}

func restoredBundleKeepsItsBase(t team) {
	const spec = "app: dependency-bundle, consumer: web, dependencies: [boxes], mergeSecret: base"
	source := team{t.T, t.platform, t.api, "default"}
	for _, in := range []team{source, t} {
		t.must(apiserver.ApplyYAML(t.Context(), t.api, `{apiVersion: v1, kind: Secret, metadata: {namespace: `+in.namespace+`, name: base}, stringData: {cdappconfig.json: '{"database": 1}'}}`))
	}
	t.apply("App", "default", "boxes", "scope: Namespace, deployments: [{name: api, public: {port: 8000}}]") // no other namespace has it
	source.depend("all", spec)
	source.wantReady("all", v1.ReasonBound, "")
	values := t.platform.Secret("default", "all-binding")

	t.must(t.api.Create(t.Context(), t.backedUp("all-binding", "boxes=private", values)))
	t.hide("dependency-bundle")
	t.app("crates", 8000, "") // an empty catalog has no bundle
	t.depend("all", spec)
	t.wantReady("all", v1.ReasonWithdrawn, "dependency-bundle/default has left")
	t.wantSecret("all-binding", values)
	t.hide("other")
	t.wantReady("all", v1.ReasonWithdrawn, "boxes")
	t.wantSecret("all-binding", values)
	t.wantStatus("all", "dependency-bundle/default 4 0/0")
}

func othersAreNotTakenBack(t team) {
	t.app("cards", 8001, "")
	for name, edit := range map[string]func(*corev1.Secret){
		"edited":     func(s *corev1.Secret) { s.Data["mine"] = []byte("yes") },
		"unlabelled": func(s *corev1.Secret) { s.Labels = nil },
		"owned": func(s *corev1.Secret) {
			s.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "a", UID: "1"}}
		},
	} {
		secret := t.backedUp(name+"-binding", "", plain("cards", 8000))
		edit(secret)
		t.must(t.api.Create(t.Context(), secret))
		t.depend(name, "app: cards")
		t.wantReady(name, v1.ReasonSecretNotOwned, "")
		t.platform.Want(secret.ResourceVersion, "-n "+t.namespace+" secret "+secret.Name, "{.metadata.resourceVersion}")
	}
}

func admissionPolicyAllowsOnlyTakingBack(t team) {
	p := t.platform
	p.Apply(p.Helm("template", "depbroker", apiserver.Chart(), "-n", t.namespace, "--kube-version=1.34.0", "--set=dependencies.enabled=true",
		"-s", "templates/admissionpolicy.yaml", "-s", "templates/rbac.yaml"), "-n", t.namespace)
	restored, unlabelled := t.backedUp("restored", "", plain("cards", 8000)), t.backedUp("unlabelled", "", plain("cards", 8000))
	unlabelled.Labels = nil
	t.must(t.api.Create(t.Context(), restored))
	t.must(t.api.Create(t.Context(), unlabelled))
	const dependency = `{apiVersion: depbroker.dev/v1, kind: Dependency, name: a, uid: "1", controller: true}`
	for _, c := range []struct {
		secret, owner, more string
		allowed             bool
	}{
		{"unlabelled", dependency, "", false},
		{"restored", dependency, "", true},
		{"restored", dependency, "stringData: {uri: other}", false},
		{"restored", "", "", false},
		{"restored", `{apiVersion: servicecatalog.k8s.io/v1beta1, kind: ServiceBinding, name: a, uid: "1", controller: true}`, "", false},
	} {
		p.Write("secret.yaml", p.Kubectl("patch", "secret", c.secret, "-n", t.namespace, "--dry-run=server", "-o=yaml", "--type=merge",
			fmt.Sprintf("--patch=---\n{metadata: {annotations: {note: a}, ownerReferences: [%s]}, %s}", c.owner, c.more)))
		t.await(fmt.Sprintf("%+v", c), func() (any, bool) {
			out := p.TryKubectl("replace", "-f", "secret.yaml", "--dry-run=server", "--as=system:serviceaccount:"+t.namespace+":depbroker")
			return out.Stderr, c.allowed && out.Status == 0 || !c.allowed && strings.Contains(out.Stderr, "depbroker may write only Secrets that")
		})
	}
}
