package dependencies

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/store"
	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

type files = map[string]string

// A team is one namespace on a shared platform. Its want methods wait.
type team struct {
	*testing.T
	platform  *controllertest.Platform
	api       client.Client
	namespace string
}

func (t team) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t team) apply(kind, namespace, name, spec string) {
	t.Helper()
	t.must(cluster.ApplyYAML(t.Context(), t.api, fmt.Sprintf("{apiVersion: depbroker.dev/v1, kind: %s, metadata: {namespace: %q, name: %s}, spec: {%s}}", kind, namespace, name, spec)))
}

// app publishes an app with the plan api. Its name must be this team's alone.
func (t team) app(name string, port int, more string) {
	t.Helper()
	t.apply("App", "default", name, fmt.Sprintf("deployments: [{name: api, public: {port: %d}}], %s", port, more))
	t.await(name+" to be in the catalog", func() (any, bool) {
		rules := t.platform.Broker.Rules()
		return nil, rules != nil && rules.Catalog.Offering("", name) != nil
	})
}

func (t team) hide(app string) {
	t.Helper()
	t.apply("CatalogPolicy", "", t.namespace, fmt.Sprintf("namespaces: [%s], blacklist: [%s]", t.namespace, app))
}

func (t team) depend(name, spec string) {
	t.Helper()
	t.apply("Dependency", t.namespace, name, spec)
}

func (t team) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: t.namespace, Name: name}
}

func (t team) await(want string, look func() (got any, ok bool)) {
	t.Helper()
	var last string
	harness.Eventually(t, want, func() bool {
		got, ok := look()
		if text := fmt.Sprintf("%+v", got); !ok && text != last {
			t.Log("for now:", text)
			last = text
		}
		return ok
	})
}

// wantReady returns the Dependency once its latest spec has this reason, and these words in its message.
func (t team) wantReady(name, reason, words string) (d v1.Dependency) {
	t.Helper()
	t.await(name+" to be "+reason+": "+words, func() (any, bool) {
		d = v1.Dependency{}
		t.must(t.api.Get(t.Context(), t.key(name), &d))
		c := meta.FindStatusCondition(d.Status.Conditions, v1.ConditionReady)
		return c, c != nil && c.ObservedGeneration == d.Generation && c.Reason == reason && strings.Contains(c.Message, words) && (c.Status == "True") == (reason == v1.ReasonBound)
	})
	return d
}

// wantSecret returns the Secret once it has exactly these values. With nil, it must not exist.
func (t team) wantSecret(name string, want files) (secret corev1.Secret) {
	t.Helper()
	t.await(fmt.Sprint("the Secret ", name, " to be ", want), func() (any, bool) {
		secret = corev1.Secret{}
		t.must(client.IgnoreNotFound(t.api.Get(t.Context(), t.key(name), &secret)))
		got := files{}
		for key, value := range secret.Data {
			got[key] = string(value)
		}
		return got, maps.Equal(got, want) && (secret.UID == "") == (want == nil)
	})
	return secret
}

// wantEvents returns the Events of a Dependency once they have these reasons.
func (t team) wantEvents(name string, want ...string) (lines []string) {
	t.Helper()
	t.await(fmt.Sprint("the Events ", want), func() (any, bool) {
		var list eventsv1.EventList
		t.must(t.api.List(t.Context(), &list, client.InNamespace(t.namespace), client.MatchingFields{"regarding.name": name}))
		var reasons []string
		lines = nil
		for _, e := range list.Items {
			reasons, lines = append(reasons, e.Reason), append(lines, e.Type+" "+e.Reason+" "+e.Note)
		}
		return lines, slices.Equal(reasons, want)
	})
	return lines
}

// wantRecords waits until the store has "app/plan" and a number of bindings for a Dependency, or "" for nothing.
func (t team) wantRecords(name, want string) {
	t.Helper()
	t.await("the records "+want, func() (any, bool) {
		got := ""
		for r, err := range store.Scan(t.Context(), t.platform.Broker.Rules().Store, store.Position{}) {
			if t.must(err); r.Base == t.namespace && r.Value.Owner == name {
				got += fmt.Sprint(r.Value.App, "/", r.Value.Plan, " ", len(r.Bindings))
			}
		}
		return got, got == want
	})
}

func plain(app string, port int) files {
	return files{"uri": fmt.Sprintf("http://%s-api.default.svc:%d", app, port), "authenticated": "false"}
}
