//go:build e2e

package servicecatalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/test/cluster"
	"github.com/depbroker/depbroker/test/harness"
)

const (
	values = "refreshSecrets: true\n"

	// refreshBound is how soon after a move its Secrets are promised to follow.
	refreshBound = 5 * time.Second

	localRBAC  = "deployments: [{name: service, public: {port: 8000, tlsPort: 8443}, private: {port: 10000}}]"
	remoteRBAC = "remote: {cluster: eu}, deployments: [{name: service, hostname: rbac.eu.example.com, public: {tlsPort: 443}}]"
	plain      = "deployments: [{name: service, public: {port: 8000}}]"

	grant = `---
apiVersion: depbroker.dev/v1
kind: CatalogPolicy
metadata: {name: sre}
spec: {namespaces: [sre], grant: [vault]}
`
)

type files = map[string]string

var (
	local  = files{"uri": "https://rbac-service.platform.svc:8443", "ca_certificate": "/cdapp/certs/service-ca.crt", "authenticated": "false"}
	remote = files{"uri": "https://rbac.eu.example.com:443", "authenticated": "true"}
)

func object(apiVersion, kind, namespace, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s}}\n", apiVersion, kind, namespace, name, spec)
}

func app(name, spec string) string {
	return object("depbroker.dev/v1", "App", "platform", name, spec)
}

func instance(namespace, name, spec string) string {
	return object("servicecatalog.k8s.io/v1beta1", "ServiceInstance", namespace, name, spec)
}

// binding asks for a Secret named NAME-binding.
func binding(namespace, name, instance, more string) string {
	spec := fmt.Sprintf("instanceRef: {name: %s}, secretName: %s-binding, %s", instance, name, more)
	return object("servicecatalog.k8s.io/v1beta1", "ServiceBinding", namespace, name, spec)
}

// A platform is a cluster with the broker and service-catalog in it.
type platform struct {
	*cluster.Cluster
	t       *testing.T
	release *cluster.Release
	broker  *harness.Broker
}

// Each step builds on the ones before it.
func TestServiceCatalog(t *testing.T) {
	isolate(t, func(t *testing.T, program string) {
		p := &platform{Cluster: cluster.Start(t, cluster.Old), t: t}
		p.release = p.Install("platform", values)
		p.CreateNamespaces("shop", "sre")
		p.Apply(app("rbac", localRBAC) + app("vault", "scope: Granted, "+plain) + grant)
		p.broker = p.release.Serve() // ready before service-catalog's CRDs exist
		startServiceCatalog(t, p.Cluster, program)

		p.grantedClassAppearsInItsNamespaceAlone()
		p.bindingGivesASecret()
		p.bundleWaitsForItsDependency()
		p.secretsFollowAMove()
		p.secretsFollowAMoveThatTheBrokerMissed()
		p.secretFollowsAChangeOfPlan()
		p.deletingEverythingEmptiesTheStore()
		p.namespaceCanBeEmptied()
		p.chartRegistersTheBroker()
	})
}

func (p *platform) grantedClassAppearsInItsNamespaceAlone() {
	var yaml string
	for _, flag := range []string{"--secret-namespace=platform", "--namespace=shop", "--namespace=sre"} {
		yaml += p.broker.Run("credentials", "-o", "service-catalog", flag).Stdout
	}
	p.Apply(yaml)
	p.awaitReady("clusterservicebrokers,servicebrokers", "--all", "-A")
	p.equal("classes", []string{
		"/dependency-bundle", "/rbac",
		"shop/dependency-bundle", "shop/rbac",
		"sre/dependency-bundle", "sre/rbac", "sre/vault",
	}, p.classes())
}

func (p *platform) bindingGivesASecret() {
	p.Apply(instance("shop", "rbac", "serviceClassExternalName: rbac, servicePlanExternalName: service") +
		instance("sre", "rbac", "clusterServiceClassExternalName: rbac, clusterServicePlanExternalName: service") +
		instance("sre", "vault", "serviceClassExternalName: vault, servicePlanExternalName: service") +
		binding("shop", "rbac", "rbac", "") +
		binding("shop", "transformed", "rbac", "secretTransforms: [{renameKey: {from: uri, to: RBAC_URL}}]") +
		binding("shop", "keyed", "rbac", `parameters: {keys: {RBAC_ADDR: "{host}:{port}", RBAC_TLS: "{tls}"}}`) +
		binding("sre", "rbac", "rbac", "") +
		binding("sre", "vault", "vault", ""))
	p.awaitReady("servicebindings", "--all", "-A")
	p.equal("the Secret from a ServiceBroker", local, p.Secret("shop", "rbac-binding"))
	p.equal("the Secret from the ClusterServiceBroker", local, p.Secret("sre", "rbac-binding"))
	p.equal("the Secret with keys", files{"RBAC_ADDR": "rbac-service.platform.svc:8443", "RBAC_TLS": "true"}, p.Secret("shop", "keyed-binding"))
	p.equal("the granted Secret", files{"uri": "http://vault-service.platform.svc:8000", "authenticated": "false"}, p.Secret("sre", "vault-binding"))
}

func (p *platform) bundleWaitsForItsDependency() {
	p.Apply(instance("shop", "bundle", "serviceClassExternalName: dependency-bundle, servicePlanExternalName: default, "+
		"parameters: {consumer: checkout, dependencies: [rbac, inventory]}") + binding("shop", "bundle", "bundle", ""))
	p.broker.Await("the instance to say what it waits for", func() bool {
		return strings.Contains(p.field("shop", "serviceinstance/bundle", `.status.conditions[?(@.reason=="Provisioning")].message`), "inventory")
	})
	p.equal("the bundle's Secret while it waits", "", p.Kubectl("get", "secret/bundle-binding", "-n", "shop", "--ignore-not-found"))

	p.Apply(app("inventory", plain))
	p.awaitReady("servicebinding/bundle", "-n", "shop")
	p.equal("the bundle", files{"rbac": local["uri"], "inventory": "http://inventory-service.platform.svc:8000"}, p.bundle())
}

func (p *platform) secretsFollowAMove() {
	p.Kubectl("patch", "secret/rbac-binding", "-n", "sre", "-p", `{"stringData": {"note": "ours"}}`)
	withNote := maps.Clone(remote)
	withNote["note"] = "ours"
	uid := p.field("shop", "secret/rbac-binding", ".metadata.uid")
	transformed, vault := p.Secret("shop", "transformed-binding"), p.field("sre", "secret/vault-binding", ".metadata.resourceVersion")

	p.Apply(app("rbac", remoteRBAC))
	moved := time.Now()
	p.Kubectl("wait", "secret/rbac-binding", "-n", "shop", "--timeout="+refreshBound.String(),
		`--for=jsonpath={.metadata.annotations.depbroker\.dev/credentials-hash}`)
	p.t.Logf("the Secret followed the move in %s", time.Since(moved))
	p.equal("the Secret", remote, p.Secret("shop", "rbac-binding"))
	p.equal("its UID", uid, p.field("shop", "secret/rbac-binding", ".metadata.uid"))

	p.awaitSecret("sre", "rbac-binding", withNote)
	p.awaitSecret("shop", "keyed-binding", files{"RBAC_ADDR": "rbac.eu.example.com:443", "RBAC_TLS": "true"})
	p.broker.Await("the bundle to follow", func() bool { return p.bundle()["rbac"] == remote["uri"] })
	p.equal("the version of a Secret that is current", vault, p.field("sre", "secret/vault-binding", ".metadata.resourceVersion"))

	var events string
	p.broker.Await("an Event about the transformed Secret", func() bool {
		events = p.Kubectl("get", "events", "-A", "--field-selector=reason=SecretNotRefreshed",
			"-o", "jsonpath={range .items[*]}{.type} {.involvedObject.kind} {.involvedObject.name};{end}")
		return events != ""
	})
	p.equal("Events", "Warning ServiceBinding transformed;", events)
	p.equal("the transformed Secret", transformed, p.Secret("shop", "transformed-binding"))
}

func (p *platform) secretsFollowAMoveThatTheBrokerMissed() {
	p.broker.Stop()
	p.Apply(app("rbac", localRBAC))
	p.broker = p.release.Serve()
	p.awaitSecret("shop", "rbac-binding", local)
}

func (p *platform) secretFollowsAChangeOfPlan() {
	// The webhook of v0.3.1 lets only an instance of a cluster class change its plan.
	p.Kubectl("patch", "serviceinstance/rbac", "-n", "sre", "--type=merge", "-p", `{"spec": {"clusterServicePlanExternalName": "service.private"}}`)
	p.awaitSecret("sre", "rbac-binding", files{"uri": "http://rbac-service.platform.svc:10000", "authenticated": "false", "note": "ours"})
}

func (p *platform) deletingEverythingEmptiesTheStore() {
	stored := func() []float64 {
		return []float64{p.broker.Metric("depbroker_instances"), p.broker.Metric("depbroker_bindings")}
	}
	p.equal("instances and bindings before", []float64{4, 6}, stored())
	for _, kinds := range []string{"servicebindings", "serviceinstances", "servicebrokers", "clusterservicebrokers"} {
		p.Kubectl("delete", kinds, "--all", "-A")
	}
	p.equal("instances and bindings after", []float64{0, 0}, stored())
	p.equal("classes", []string(nil), p.classes())
}

func (p *platform) chartRegistersTheBroker() {
	p.Kubectl("delete", "secret/depbroker-cluster-auth", "-n", "platform") // the broker makes its own
	p.release.Upgrade(values + fmt.Sprintf("clusterServiceBroker: {enabled: true, caBundle: %q}", p.Secret("platform", "depbroker-tls")["ca.crt"]))
	p.broker.Stop()
	p.broker = p.release.Serve()
	// The Service's name means nothing without pods.
	p.Kubectl("patch", "clusterservicebroker", cluster.Name, "--type=merge", "-p", fmt.Sprintf(`{"spec": {"url": %q}}`, p.broker.URL))
	p.awaitReady("clusterservicebroker", cluster.Name)
	p.equal("classes", []string{"/dependency-bundle", "/inventory", "/rbac"}, p.classes())
}

func (p *platform) equal(what string, want, got any) {
	p.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// awaitReady takes the arguments that name objects to kubectl.
func (p *platform) awaitReady(objects ...string) {
	p.t.Helper()
	if r := p.TryKubectl(append([]string{"wait", "--for=condition=Ready", "--timeout=30s"}, objects...)...); r.Status != 0 {
		p.t.Fatalf("%s%s", r.Stderr, p.Kubectl("get", "events", "-A", "--field-selector=type=Warning"))
	}
}

func (p *platform) awaitSecret(namespace, name string, want files) {
	p.t.Helper()
	p.broker.Await(fmt.Sprintf("Secret %s/%s to hold %v", namespace, name, want), func() bool {
		return maps.Equal(want, p.Secret(namespace, name))
	})
}

func (p *platform) field(namespace, object, path string) string {
	p.t.Helper()
	return p.Kubectl("get", object, "-n", namespace, "-o", "jsonpath={"+path+"}")
}

// classes returns each class as NAMESPACE/NAME, in order.
func (p *platform) classes() []string {
	p.t.Helper()
	return slices.Sorted(strings.FieldsSeq(p.Kubectl("get", "clusterserviceclasses,serviceclasses", "-A",
		"-o", "jsonpath={range .items[*]}{.metadata.namespace}/{.spec.externalName} {end}")))
}

// bundle returns the uri of each app in the bundle's Secret.
func (p *platform) bundle() files {
	p.t.Helper()
	var config struct {
		DependencyEndpoints struct {
			V2 map[string]struct{ Service struct{ URI string } }
		}
	}
	if err := json.Unmarshal([]byte(p.Secret("shop", "bundle-binding")["cdappconfig.json"]), &config); err != nil {
		p.t.Fatal(err)
	}
	uris := files{}
	for name, deployments := range config.DependencyEndpoints.V2 {
		uris[name] = deployments.Service.URI
	}
	return uris
}
