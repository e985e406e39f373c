package bindings_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
)

func endpoint(t *testing.T, app catalog.App, plan string) catalog.Endpoint {
	t.Helper()
	app.Name, app.Namespace = "rbac", "platform"
	c, err := catalog.New(catalog.Config{Apps: []catalog.App{app}})
	if err != nil {
		t.Fatal(err)
	}
	e, found := c.Offering("", "rbac").App().Endpoint(plan)
	if !found {
		t.Fatalf("no plan %s", plan)
	}
	return e
}

func TestV2Endpoint(t *testing.T) {
	plain, tls := catalog.Ports{Port: 8000, H2CTLSPort: 9443}, catalog.Ports{Port: 8000, TLSPort: 8443}
	for name, c := range map[string]struct {
		host   string
		remote *catalog.Remote
		ports  catalog.Ports
		ca     bindings.CA
		want   string
	}{
		"in-cluster TLS":   {ports: tls, want: `{"uri":"https://rbac-api.platform.svc:8443","ca_certificate":"/cdapp/certs/service-ca.crt","authenticated":false}`},
		"another CA path":  {ports: tls, ca: bindings.CA{Path: "/ca"}, want: `{"uri":"https://rbac-api.platform.svc:8443","ca_certificate":"/ca","authenticated":false}`},
		"in-cluster plain": {ports: plain, want: `{"uri":"http://rbac-api.platform.svc:8000","authenticated":false}`},
		"remote TLS":       {host: "rbac.example", remote: &catalog.Remote{}, ports: tls, want: `{"uri":"https://rbac.example:8443","authenticated":true}`},
		"remote plain":     {host: "rbac.example", remote: &catalog.Remote{}, ports: plain, want: `{"uri":"http://rbac.example:8000","authenticated":true}`},
		"override on IPv6": {host: "fd00::1", ports: catalog.Ports{Port: 80, Authenticated: new(true)}, want: `{"uri":"http://[fd00::1]:80","authenticated":true}`},
	} {
		t.Run(name, func(t *testing.T) {
			app := catalog.App{Remote: c.remote, Deployments: []catalog.Deployment{{Name: "api", Hostname: c.host, Public: &c.ports}}}
			got, err := bindings.New(endpoint(t, app, "api"), bindings.Parameters{}, c.ca)
			if diff := cmp.Diff(c.want, string(got.Credentials)); diff != "" || err != nil {
				t.Errorf("err = %v; (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestFilesKeepStringsAndEncodeTheRest(t *testing.T) {
	got, err := bindings.Files(json.RawMessage(`{"text": "a\n\"b\"", "flag": false, "list": [1]}`))
	want := map[string]string{"text": "a\n\"b\"", "flag": "false", "list": "[1]"}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("err = %v; (-want +got):\n%s", err, diff)
	}
}

func TestParametersShapeTheCredentials(t *testing.T) {
	app := catalog.App{
		Deployments: []catalog.Deployment{{Name: "api", Hostname: "rbac", Public: &catalog.Ports{Port: 8000, TLSPort: 8443}}},
		Routing: &catalog.Routing{
			Hostname:     "rbac.example",
			Routes:       []catalog.Route{{Path: "/api"}, {Path: "/events", Port: 8081}, {Path: "/tls", Port: 8443}},
			PublicRoutes: []catalog.Route{{Path: "/healthz", Exact: true}, {Path: "/api", Exact: true}},
		},
	}
	const servicebinding = bindings.FormatServiceBinding
	for _, c := range []struct {
		plan string
		p    bindings.Parameters
		want string
	}{
		{"api", bindings.Parameters{MountPath: "/b"}, `{"uri":"https://rbac:8443","ca_certificate":"/b/ca.crt","authenticated":false,"ca.crt":"PEM"}`},
		{"api", bindings.Parameters{Route: "/api"}, `{"uri":"https://rbac:8443/api","ca_certificate":"/ca","authenticated":false}`},
		{"api", bindings.Parameters{Route: "/tls"}, `{"uri":"https://rbac:8443/tls","ca_certificate":"/ca","authenticated":false}`},
		{"api", bindings.Parameters{Route: "/events", MountPath: "/b"}, `{"uri":"http://rbac:8081/events","authenticated":false}`},
		{"api", bindings.Parameters{Format: servicebinding}, `{"type":"http","provider":"depbroker","uri":"https://rbac:8443","host":"rbac","port":"8443","authenticated":"false","certificates":"PEM"}`},
		{"api.gateway", bindings.Parameters{MountPath: "/b"}, `{"uri":"https://rbac.example:443","authenticated":true}`},
		{"api.gateway", bindings.Parameters{Route: "/events"}, `{"uri":"https://rbac.example:443/events","authenticated":true}`},
		{"api.gateway", bindings.Parameters{Route: "/api"}, `{"uri":"https://rbac.example:443/api","authenticated":true}`},
		{"api.gateway", bindings.Parameters{Route: "/healthz"}, `{"uri":"https://rbac.example:443/healthz","authenticated":false}`},
		{"api.gateway", bindings.Parameters{Format: servicebinding}, `{"type":"http","provider":"depbroker","uri":"https://rbac.example:443","host":"rbac.example","port":"443","authenticated":"true"}`},
	} {
		got, err := bindings.New(endpoint(t, app, c.plan), c.p, bindings.CA{Path: "/ca", PEM: "PEM"})
		if diff := cmp.Diff(c.want, string(got.Credentials)); diff != "" || err != nil {
			t.Errorf("%s %+v: err = %v; (-want +got):\n%s", c.plan, c.p, err, diff)
		}
	}
}
