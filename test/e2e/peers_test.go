//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/cluster"
)

// Two releases share an API server here, and so every Peer. test/pods has two clusters.
func TestAPeerInTheCluster(t *testing.T) {
	t.Parallel()
	w := &watched{Cluster: cluster.Start(t, cluster.Current), t: t}
	exporter := w.Install("eu", `{kubernetes: false, apps: {billing: {spec: {deployments: [{name: api, public: {port: 80}}], routing: {hostname: billing.eu.example.com}}},
  chat: {spec: {deployments: [{name: api, public: {port: 80}}], routing: {hostname: chat.example.org}}}}, peers: {us: {spec: {export: ["*"]}}}}`)
	eu := exporter.Serve()
	w.release = w.Install("platform", "webhook: {enabled: false}")

	t.Log("a broker without the CRD serves as before, and takes up Peers when it comes")
	w.Kubectl("delete", "crd", "peers.depbroker.dev")
	w.serve(w.release.Serve())
	w.wantLog("Peers in the cluster are off")
	w.app("platform", "rbac", 80, "")
	w.wantPlans("shop", "rbac/api")
	w.InstallCRDs(cluster.Chart() + "/crds/depbroker.dev_peers.yaml")
	peer := func(more string) {
		w.apply(fmt.Sprintf(`{apiVersion: depbroker.dev/v1, kind: Peer, metadata: {name: eu},
			spec: {import: {url: "%s/peers/us", secretName: eu, apps: ["*"], hostnames: ["*.eu.example.com"], %s}}}`, eu.URL, more))
	}
	wantImported := func(words ...string) {
		t.Helper()
		w.await(fmt.Sprint(words), func() (any, bool) {
			got := w.Kubectl("get", "peer/eu", "-o", `jsonpath={.status.conditions[?(@.type=="Imported")]}`)
			for _, word := range words {
				if !strings.Contains(got, word) {
					return got, false
				}
			}
			return got, true
		})
	}

	t.Log("the condition says what is missing")
	peer("")
	wantImported("NoCredentials", "the chart's value peerSecrets", "never answered")
	ca, err := os.ReadFile(exporter.CAFile())
	if err != nil {
		t.Fatal(err)
	}
	w.Write("eu.crt", string(ca))
	w.Kubectl("create", "secret", "generic", "eu", "-n", "platform", "--from-file=ca.crt=eu.crt",
		"--from-literal=password="+eu.Run("credentials", "--peer", "us", "-o", "password").Stdout)
	w.release.Upgrade("{webhook: {enabled: false}, peerSecrets: [eu]}")
	wantImported(`"True"`, "SomeRefused", "1 app", "chat.example.org is not among")
	w.wantURI("shop", "billing/api", "https://billing.eu.example.com:443")
	if out := w.TryKubectl("auth", "can-i", "get", "secret/other", "-n", "platform", "--as=system:serviceaccount:platform:depbroker"); out.Status == 0 {
		t.Error("the broker may read another Secret")
	}

	t.Log("neither a mistake in the Peer nor an outage there changes an answer")
	peer("scpoe: Granted")
	w.wantReady("", "peer/eu", "False ChangeRejected", `did you mean "scope"`)
	eu.Stop()
	wantImported("Unreachable", "stays in service, with 1 app")
	w.broker.Stop()
	w.serve(w.release.Serve())
	if _, listed := w.client("shop").Plans()["billing/api"]; !listed {
		t.Error("the first catalog after a restart lacks the import")
	}
	w.Kubectl("delete", "peer/eu")
	w.wantPlans("shop", "rbac/api")
}
