package networkpolicies_test

import (
	"testing"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/cluster"
	"github.com/depbroker/depbroker/internal/core"
	"github.com/depbroker/depbroker/internal/lifecycle"
	"github.com/depbroker/depbroker/internal/store/pgstore"
	"github.com/depbroker/depbroker/internal/web"
	"github.com/depbroker/depbroker/test/brokertest"
	"github.com/depbroker/depbroker/test/controllertest"
	"github.com/depbroker/depbroker/test/pgtest"
	"github.com/depbroker/depbroker/test/storetest"
)

// The cases share an API server, which is slow to start. Each has apps of its own.
func TestNetworkPolicies(t *testing.T) {
	shared := controllertest.Start(t)
	shared.CreateNamespaces("shop", "web", "lab")
	stop := shared.Run(controllers()...)
	run := func(name string, test func(platform)) {
		t.Run(name, func(t *testing.T) { test(platform{shared.For(t), t}) })
	}
	run("rules follow bindings", rulesFollowBindings)
	run("a bundle opens what its catalog allows", bundleOpensWhatItsCatalogAllows)
	run("a private copy opens nothing", privateCopyOpensNothing)
	run("a rule stays during a move", ruleStaysDuringAMove)
	run("a Service's faults are reported", serviceFaultsAreReported)
	run("only its own policy is kept", onlyItsOwnPolicyIsKept)
	run("a first Secret follows its rule", firstSecretFollowsItsRule)
	run("an unreadable policy takes no rule", unreadablePolicyTakesNoRule)
	run("a hard-coded caller is warned of", hardCodedCallerIsWarnedOf)
	run("a first Secret waits for a rule that doesn't come", func(p platform) {
		p.isolate("stuck")
		stop()
		stop = p.Run(controllers()[1])
		p.object("Dependency", "shop", "stuck", "")
		p.Want("Waiting", "-n shop dependency/stuck", "{.status.conditions[0].reason}")
		p.Want("", "-n shop secrets --field-selector=metadata.name=stuck-binding", "{.items[*].metadata.name}")
		stop()
		stop = shared.Run(controllers()...)
		p.Want("Bound", "-n shop dependency/stuck", "{.status.conditions[0].reason}")
	})
	run("another store takes no rule", func(p platform) {
		p.isolate("lost")
		p.isolate("mistyped")
		p.bind(p.rules(), "shop", "shop", "lost", "api", "")
		p.wantRules("lost", "8000=shop")
		stop()
		p.object("App", "default", "mistyped", "isolate: true, misspelt: 1, "+deployments)

		database := pgtest.Start(p.t)
		url := database.NewDatabase()
		p.Broker = brokertest.Open(p.t, core.Config{DatabaseURL: url}, web.Options{})
		p.Run(controllers()...)
		anotherStoreTakesNoRule(p)
		replicasAndOutages(p, database, url)
	})
}

func rulesFollowBindings(p platform) {
	p.isolate("rbac")
	p.wantCondition("rbac", "True Applied")
	p.Want(`{"matchLabels":{"app":"api"}} ["Ingress"]`, "networkpolicy/rbac-api-dependents", "{.spec.podSelector} {.spec.policyTypes}")
	public := p.bind(p.rules(), "shop", "shop", "rbac", "api", "")
	p.bind(p.rules(), "web", "web", "rbac", "api.private", "")
	p.bind(p.rules(), "", "lab", "rbac", "api", "")
	p.bind(p.rules(), "", "", "rbac", "api", "") // a platform that names no namespace
	p.wantRules("rbac", "8000=lab,shop admin=web")
	p.unbind(public) // its instance stays
	p.wantRules("rbac", "8000=lab admin=web")

	p.object("App", "default", "rbac", "isolate: true, routing: {hostname: rbac.example.com, routes: [{pathPrefix: /a, port: 70}]}, "+deployments)
	p.wantRules("rbac", "70=edge,lab 8000=lab admin=web")
	p.bind(p.rules(), "shop", "shop", "rbac", "api.gateway", "")
	p.object("CatalogPolicy", "", "rbac", "namespaces: [web], blacklist: [rbac/api.private]")
	p.wantRules("rbac", "70=edge,lab 8000=lab")

	p.object("App", "default", "rbac", deployments)
	p.wantRules("rbac", "none")
	p.wantCondition("rbac", "")
}

func bundleOpensWhatItsCatalogAllows(p platform) {
	p.isolate("first")
	p.isolate("second")
	p.bind(p.rules(), "shop", "shop", catalog.BundleName, catalog.BundlePlan, `{"consumer": "site", "dependencies": ["first", "second"]}`)
	p.wantRules("second", "8000=shop admin=shop")
	p.object("CatalogPolicy", "", "bundle", "namespaces: [shop], blacklist: [first, second/api.private]")
	p.wantRules("first", "")
	p.wantRules("second", "8000=shop")
	p.object("CatalogPolicy", "", "bundle", "namespaces: [shop], blacklist: [dependency-bundle]")
	p.wantRules("second", "")
	p.Kubectl("delete", "apps.depbroker.dev/second")
	p.wantRules("second", "none")
}

func privateCopyOpensNothing(p platform) {
	p.isolate("vault")
	p.object("App", "lab", "vault", "scope: Namespace, deployments: [{name: api, hostname: vault-api.default.svc, public: {port: 80}}]")
	p.awaitCatalog("the copy", func(r lifecycle.Rules) bool { return r.Catalog.HasOwnApps("lab") })
	p.bind(p.rules(), "lab", "lab", "vault", "api", "")
	p.bind(p.rules(), "lab", "lab", catalog.BundleName, catalog.BundlePlan, `{"consumer": "site", "dependencies": ["vault"]}`)
	p.bind(p.rules(), "web", "web", "vault", "api", "")
	p.wantRules("vault", "8000=web")
}

func ruleStaysDuringAMove(p platform) {
	p.isolate("ledger")
	p.bind(p.rules(), "shop", "shop", "ledger", "api", "")
	p.bind(p.rules(), "web", "web", "ledger", "api", "")
	p.wantRules("ledger", "8000=shop,web")
	p.InstallLoose(cluster.ClowdAppRef)
	p.apply(`{apiVersion: cloud.redhat.com/v1alpha1, kind: ClowdAppRef, metadata: {namespace: default, name: ledger}, spec: {serves: ["*"],
		remoteEnvironment: {port: 80}, deployments: [{name: api, hostname: ledger.eu.example.com, web: true}]}}`)
	p.awaitCatalog("the move", func(r lifecycle.Rules) bool { return r.Catalog.Offering("", "ledger").Remote != nil })
	p.bind(p.rules(), "lab", "lab", "ledger", "api", "") // it is given the remote address from the start
	p.bind(p.rules(), "shop", "shop", "ledger", "api", "")
	p.wantRules("ledger", "8000=web")
	p.object("CatalogPolicy", "", "ledger", "namespaces: [web], blacklist: [ledger]")
	p.wantRules("ledger", "")
}

func serviceFaultsAreReported(p platform) {
	p.object("App", "default", "late", "isolate: true, "+deployments)
	p.wantCondition("late", "False NoSuchService")
	p.service("late-api", "ports: [{name: a, port: 80}]")
	p.wantCondition("late", "False NoSelector")
	p.wantRules("late", "none")
	p.service("late-api", "selector: {app: api}, ports: [{name: a, port: 80}]")
	p.wantCondition("late", "False NoSuchPort")
	p.service("late-api", servicePods)
	p.wantCondition("late", "True Applied")
	leaves := p.bind(p.rules(), "shop", "shop", "late", "api", "")
	p.bind(p.rules(), "web", "web", "late", "api", "")
	p.wantRules("late", "8000=shop,web")

	p.Kubectl("delete", "service/late-api")
	p.wantCondition("late", "False NoSuchService")
	p.unbind(leaves)
	p.wantRules("late", "8000=web")
}

func onlyItsOwnPolicyIsKept(p platform) {
	p.apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: default, name: taken-api-dependents}, spec: {podSelector: {}}}")
	p.service("taken-api", servicePods)
	p.object("App", "default", "taken", "isolate: true, "+deployments)
	p.wantCondition("taken", "False NotOwned")
	p.Want("1", "networkpolicy/taken-api-dependents", "{.metadata.generation}")

	p.isolate("edited")
	p.Kubectl("patch", "networkpolicy/edited-api-dependents", "--type=merge", `--patch={"spec": {"ingress": [{}]}}`)
	p.Want("3", "networkpolicy/edited-api-dependents", "{.metadata.generation}")
	p.wantRules("edited", "")
	p.Kubectl("delete", "networkpolicy/edited-api-dependents", "--wait=false")
	p.wantRules("edited", "")
}

func firstSecretFollowsItsRule(p platform) {
	p.isolate("billing")
	p.object("Dependency", "shop", "billing", "")
	p.Want("billing-binding", "-n shop secret/billing-binding", "{.metadata.name}")
	// One etcd counts all writes, so its revisions give their order.
	rule := p.Kubectl("get", "networkpolicy/billing-api-dependents", "-o=jsonpath={.metadata.resourceVersion}")
	secret := p.Kubectl("get", "-n", "shop", "secret/billing-binding", "-o=jsonpath={.metadata.resourceVersion}")
	if got := p.rulesOf("billing"); got != "8000=shop" || len(rule) > len(secret) || len(rule) == len(secret) && rule > secret {
		p.t.Errorf("the rules %q are of revision %s, and the Secret of %s", got, rule, secret)
	}
	p.Kubectl("delete", "-n", "shop", "dependency/billing")
	p.wantRules("billing", "")
}

func unreadablePolicyTakesNoRule(p platform) {
	p.isolate("audit")
	p.bind(p.rules(), "shop", "shop", "audit", "api", "")
	leaves := p.bind(p.rules(), "web", "web", "audit", "api", "")
	p.wantRules("audit", "8000=shop,web")
	p.object("CatalogPolicy", "", "broken", "namespaces: [shop], blaklist: [audit]")
	p.wantCondition("audit", "Unknown CatalogUnavailable")
	p.unbind(leaves)
	p.bind(p.rules(), "lab", "lab", "audit", "api", "")
	p.wantRules("audit", "8000=lab,shop,web")

	p.service("new-api", servicePods)
	p.object("App", "default", "new", "isolate: true, "+deployments)
	p.wantCondition("new", "Unknown CatalogUnavailable")
	p.wantRules("new", "none")

	p.Kubectl("delete", "catalogpolicy/broken")
	p.wantRules("audit", "8000=lab,shop")
	p.wantRules("new", "")
}

func anotherStoreTakesNoRule(p platform) {
	p.wantCondition("lost", "Unknown OtherStore")
	p.wantCondition("mistyped", "Unknown NoGoodVersion")
	p.bind(p.rules(), "web", "web", "lost", "api", "")
	p.wantRules("lost", "8000=shop,web")
	p.wantRules("mistyped", "")
	p.Kubectl("delete", "networkpolicy/lost-api-dependents", "--wait=false")
	p.wantRules("lost", "8000=web")
	p.wantCondition("lost", "True Applied")
}

func replicasAndOutages(p platform, database *pgtest.Server, url string) {
	replica := p.rules()
	other, err := pgstore.Open(p.t.Context(), url, storetest.Roomy)
	p.Must(err)
	defer other.Close()
	replica.Store = other
	p.bind(replica, "lab", "lab", "lost", "api", "")
	p.wantRules("lost", "8000=lab,web")
	p.bind(replica, "", "shop", "lost", "api.private", "")
	p.wantRules("lost", "8000=lab,web admin=shop")

	database.Crash()
	p.wantCondition("lost", "Unknown StoreUnavailable")
	p.object("CatalogPolicy", "", "lost", "namespaces: [lab], blacklist: [lost]")
	p.service("later-api", servicePods)
	p.object("App", "default", "later", "isolate: true, "+deployments)
	p.wantCondition("later", "Unknown StoreUnavailable")
	p.wantRules("later", "none")
	p.wantRules("lost", "8000=lab,web admin=shop")
	database.Resume()
	p.wantRules("lost", "8000=web admin=shop")
	p.wantRules("later", "")
}

func hardCodedCallerIsWarnedOf(p platform) {
	p.isolate("named")
	p.wantCondition("named", "True Applied")
	p.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: lab, name: caller}}")
	p.apply(`{apiVersion: v1, kind: Pod, metadata: {namespace: lab, name: old}, spec: {serviceAccountName: caller, containers: [{name: a, image: a, args: ["http://named-api.default.svc"]}]}}`)
	p.wantCondition("named", "True HardCodedCallers")
	p.Kubectl("-n", "lab", "delete", "pod/old")
	p.wantCondition("named", "True Applied")
}
