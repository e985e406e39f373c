package gaterules

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/peers"
	"github.com/depbroker/depbroker/internal/serving"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/harness"
)

func keys(set string) callers.Keys {
	return callers.Keys{Issuer: "us", URL: "https://us.example.com", Set: set, Fetched: time.Now()}
}

func TestEachExportedAppHasItsRules(t *testing.T) {
	t.Parallel()
	p := controllertest.Start(t)
	notes := p.Broker.PeerNotes
	want := func(app, issuers string) {
		t.Helper()
		harness.Eventually(t, app+" to admit "+issuers, func() bool {
			var object corev1.ConfigMap
			_ = p.API.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: callers.RulesName(app)}, &object) // it has no rules then
			rules, err := callers.ReadRules(&object)
			got := ""
			for _, i := range rules.Issuers {
				got += fmt.Sprint(i.Keys, i.Namespaces)
			}
			return err == nil && rules.Namespace == "default" && got == issuers
		})
	}
	p.Must(notes.SaveKeys(t.Context(), "us", keys("old")))
	p.App("rbac", 8000, "scope: Granted, routing: {hostname: rbac.example.com}")
	p.App("wiki", 8000, "routing: {hostname: wiki.example.com}")
	p.App("home", 8000, "routing: {hostname: home.example.com}")
	p.Apply(`{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: us}, spec: {export: [rbac, wiki], tokens: {issuer: us, jwksURI: "https://us.example.com"}}}`)
	stop := p.Run(Controller(notes, &serving.Board{}))
	want("rbac", "old[]")
	want("wiki", "old[*]")

	t.Log("They follow the report and the keys, and are put back.")
	p.Must(notes.SaveReport(t.Context(), "us", []peers.Dependent{{App: "rbac", Namespace: "shop", Bindings: 1}}))
	want("rbac", "old[shop]")
	p.Must(notes.SaveKeys(t.Context(), "us", keys("new")))
	want("rbac", "new[shop]")
	p.Kubectl("delete", "configmap/"+callers.RulesName("wiki"))
	want("wiki", "new[*]")

	t.Log("A broker that starts on an older store keeps what the rules have learned, and still follows the Peer.")
	stop()
	stale := keys("old")
	stale.Fetched = stale.Fetched.Add(-time.Hour)
	p.Must(notes.Delete(t.Context(), notes.Leftovers(nil)))
	p.Must(notes.SaveKeys(t.Context(), "us", stale))
	p.Kubectl("patch", "peer/us", "--type=merge", "-p", `{"spec": {"tokens": {"namespaces": ["batch"]}}}`)
	p.App("wiki", 8000, "scop: Granted") // with no good version
	fresh, err := peers.OpenNotes(t.Context(), p.Broker.Store)
	p.Must(err)
	p.Run(Controller(fresh, &serving.Board{}))
	want("rbac", "new[batch shop]")
	p.Must(fresh.SaveReport(t.Context(), "us", nil))
	want("rbac", "new[batch]")
	want("wiki", "new[*]")

	p.Kubectl("delete", "app/wiki", "peer/us")
	p.Want("", "configmaps -l "+callers.RulesLabel, "{.items[*].metadata.name}")
}
