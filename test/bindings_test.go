package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/depbroker/depbroker/test/harness"
)

var routedRBAC = app("rbac", `deployments: [{name: service, public: {port: 8000, tlsPort: 8443}}],
  routing: {hostname: rbac.eu.example.com, routes: [{pathPrefix: /api}], publicRoutes: [{pathPrefix: /healthz}]}`)

func TestSecondBrokerBindsTheGatewayThatRenderRemoteDescribes(t *testing.T) {
	t.Parallel()
	home := serve(t, routedRBAC)
	away := serve(t, home.Run("render", "remote", "rbac", "--manifests", "manifests").Stdout).Client("shop")
	want := harness.Credentials{"uri": "https://rbac.eu.example.com:443", "authenticated": true}
	plan := home.Client("shop").Plan("rbac/service")
	same(t, "ids", plan, away.Plan("rbac/service"))
	same(t, "credentials", want, away.Depend("i", plan, "checkout"))
	same(t, "credentials with mountPath", want, away.Bind("i", "mounted", plan, map[string]string{"mountPath": "/bindings/rbac"}).Want(http.StatusCreated).Credentials())
}

func TestBadBindParameterIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	c := serve(t, routedRBAC).Client("shop")
	plan := c.Plan("rbac/service")
	c.Depend("i", plan, "")
	for parameter, words := range map[[2]string][]string{
		{"mountPath", "bindings/rbac"}:  {"mountPath", "absolute"},
		{"mountPath", "/bindings/rbac"}: {"--ca-file"},
		{"route", "/nowhere"}:           {"/nowhere", "/api", "/healthz"},
		{"format", "v3"}:                {"format", "servicebinding"},
	} {
		refusal := c.Bind("i", "b", plan, map[string]string{parameter[0]: parameter[1]}).Want(http.StatusBadRequest)
		mentions(t, "the refusal of "+parameter[1], refusal.Description(), words...)
		c.Do(http.MethodGet, harness.BindingPath("i", "b"), nil).Want(http.StatusNotFound)
	}
	same(t, "credentials after the refusals", rbacPublic, c.FetchBinding("i", "i"))
}

func TestCAFileWithAKeyIsRefusedAndTheLastGoodOneStays(t *testing.T) {
	t.Parallel()
	old, next := harness.NewCA(t, "old"), harness.NewCA(t, "next")
	w := harness.New(t)
	w.Write(appsFile, rbac)
	w.Write(caFile, old.PEM)
	flags := []string{"--manifests", "manifests", "--ca-file", caFile}
	b := w.Serve(flags...)
	c := b.Client("shop")
	plan := c.Plan("rbac/service")
	c.Depend("i", plan, "")

	w.Write(caFile, next.PEM+next.KeyPEM)
	b.Await("the log to name the cause", func() bool { return strings.Contains(b.Logs(), "private key") })
	want := harness.Credentials{"uri": rbacPublic["uri"], "authenticated": false, "ca_certificate": "/bindings/rbac/ca.crt", "ca.crt": old.PEM}
	same(t, "credentials", want, c.Bind("i", "b", plan, map[string]string{"mountPath": "/bindings/rbac"}).Want(http.StatusCreated).Credentials())

	second := w.Exec(w.Binary, append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", "second"}, flags...)...)
	same(t, "exit status of a broker that starts on that file", 1, second.Status)
	mentions(t, "its message", second.Stderr, caFile, "private key")

	w.Write(caFile, next.PEM)
	b.Await("the mended file", func() bool { return c.FetchBinding("i", "b")["ca.crt"] == next.PEM })
}

func TestBadRoutingIsRefusedAndTheCatalogStays(t *testing.T) {
	t.Parallel()
	nebariApp := func(spec string) string {
		return "---\napiVersion: reconcilers.nebari.dev/v1\nkind: NebariApp\nmetadata: {name: chat, namespace: packs}\nspec: {" + spec + "}\n"
	}
	const service = "---\napiVersion: v1\nkind: Service\nmetadata: {name: chat, namespace: packs}\nspec: {ports: [{port: 80}]}\n"
	tests := map[string]struct {
		manifests string
		words     []string
	}{
		"a port that the Service lacks": {
			service + nebariApp("hostname: chat.example.com, service: {name: chat, port: 80}, routing: {routes: [{pathPrefix: /events, port: 8081}]}"),
			[]string{"spec.routing.routes[0].port", "8081"},
		},
		"a Service in another namespace": {
			nebariApp("hostname: chat.example.com, service: {name: chat, namespace: elsewhere, port: 80}, routing: {}"),
			[]string{"spec.service.namespace", "elsewhere"},
		},
		"two apps on one hostname": {
			nebariApp("hostname: rbac.eu.example.com, service: {name: chat, port: 80}, routing: {}"),
			[]string{"rbac.eu.example.com", "already the hostname", "apps.yaml"},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := serve(t, routedRBAC)
			b.Write("manifests/chat.yaml", audit+tt.manifests)
			b.Await("the log to name the file", func() bool { return strings.Contains(b.Logs(), "chat.yaml") })
			mentions(t, "the log", b.Logs(), tt.words...)
			same(t, "depbroker_reload_success", 0, b.Metric("depbroker_reload_success"))
			c := b.Client("shop")
			same(t, "plans", []string{"rbac/service", "rbac/service.gateway"}, planNames(c))
			same(t, "credentials", rbacPublic, c.Depend("i", c.Plan("rbac/service"), ""))
		})
	}
}
