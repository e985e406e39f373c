package isolation_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/isolation"
)

const anyPort = isolation.AnyPort

var api = isolation.Ref{Namespace: "platform", Name: "rbac-api"}

// rbac has a public port 80 and a private port 90, both on the Service api.
func rbac(routing *catalog.Routing) *catalog.App {
	return &catalog.App{Name: "rbac", Namespace: api.Namespace, Routing: routing, Deployments: []catalog.Deployment{
		{Name: "api", Service: api.Name, Public: &catalog.Ports{Port: 80}, Private: &catalog.Ports{Port: 90}},
	}}
}

func routed(routes ...catalog.Route) *catalog.Routing {
	return &catalog.Routing{Hostname: "rbac.example.com", Deployment: "api", Routes: routes}
}

func TestPolicyOpensOnlyWhatIsGranted(t *testing.T) {
	pods := map[string]string{"app": "rbac"}
	service := &isolation.Service{Selector: pods, Targets: map[int]string{80: "http", 90: "9090"}}
	grant := func(from string, port int) isolation.Grant {
		return isolation.Grant{Service: api, Port: port, From: from}
	}
	home, shop := []string{"platform"}, []isolation.Grant{grant("shop", 80)}

	for name, tt := range map[string]struct {
		network isolation.Network
		service *isolation.Service
		routing *catalog.Routing
		grants  []isolation.Grant
		want    isolation.Allowed
		fault   string
	}{
		"no grant admits the app's own namespace alone": {service: service, want: isolation.Allowed{anyPort: home}},
		"a grant opens the pods' port": {
			service: service, grants: []isolation.Grant{grant("shop", 80), grant("lab", 80), grant("shop", 80), grant("lab", 90)},
			want: isolation.Allowed{anyPort: home, "http": {"lab", "shop"}, "9090": {"lab"}},
		},
		"a namespace that reaches every port needs no grant": {
			network: isolation.Network{AlwaysAllow: []string{"shop"}}, service: service, grants: shop,
			want: isolation.Allowed{anyPort: {"platform", "shop"}},
		},
		"the gateway reaches the routed port alone": {
			network: isolation.Network{Gateway: isolation.GatewayIn("envoy")}, service: service, routing: routed(),
			want: isolation.Allowed{anyPort: home, "http": {"envoy"}},
		},
		"the gateway does not reach an app with no routing": {
			network: isolation.Network{Gateway: isolation.GatewayIn("envoy")}, service: service, want: isolation.Allowed{anyPort: home},
		},
		"a headless Service maps no port": {
			service: &isolation.Service{Selector: pods, Headless: true, Targets: service.Targets}, grants: shop,
			want: isolation.Allowed{anyPort: home, "80": {"shop"}},
		},
		"a port that the Service lacks stays closed": {
			service: &isolation.Service{Selector: pods, Targets: map[int]string{90: "9090"}}, grants: shop,
			want: isolation.Allowed{anyPort: home}, fault: "NoSuchPort",
		},
		"a missing Service": {grants: shop, want: isolation.Allowed{anyPort: home, "80": {"shop"}}, fault: "NoSuchService"},
		"a Service with no selector": {
			service: &isolation.Service{Targets: service.Targets}, grants: shop,
			want: isolation.Allowed{anyPort: home, "80": {"shop"}}, fault: "NoSelector",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, fault := tt.network.Policy(api, tt.service, []*catalog.App{rbac(tt.routing)}, tt.grants)
			want := isolation.Policy{Namespace: api.Namespace, Service: api.Name, Allowed: tt.want}
			if tt.service != nil {
				want.Selector = tt.service.Selector
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			if (fault == nil) != (tt.fault == "") || fault != nil && fault.Reason != tt.fault {
				t.Errorf("the fault is %v, want %q", fault, tt.fault)
			}
		})
	}
}

func TestJoinedRulesAdmitWhomEitherDoes(t *testing.T) {
	both := isolation.Allowed{"80": {"shop", "lab"}}.With(isolation.Allowed{anyPort: {"lab"}, "90": {"cart"}})
	for _, tt := range []struct {
		namespace, port string
		want            bool
	}{
		{"shop", "80", true}, {"shop", "90", false},
		{"cart", "90", true}, {"cart", "80", false},
		{"lab", "80", true}, {"lab", "1", true},
		{"stranger", "80", false},
	} {
		if got := both.Admits(tt.namespace, tt.port); got != tt.want {
			t.Errorf("Admits(%s, %s) = %t", tt.namespace, tt.port, got)
		}
	}
}

func TestPortsFollowTheRoutes(t *testing.T) {
	admin := catalog.Route{Path: "/admin", Port: 81}
	for name, tt := range map[string]struct {
		routing *catalog.Routing
		want    map[string][]int
	}{
		"no routing":         {nil, map[string][]int{"api": {80}, "api.private": {90}}},
		"every path":         {routed(), map[string][]int{"api": {80}, "api.private": {90}, "api.gateway": {80}}},
		"a route's own port": {routed(admin), map[string][]int{"api": {80, 81}, "api.private": {90}, "api.gateway": {81}}},
	} {
		t.Run(name, func(t *testing.T) {
			got := map[string][]int{}
			for _, e := range rbac(tt.routing).Endpoints() {
				got[e.Plan] = isolation.Ports(e)
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyALocalAppHasServices(t *testing.T) {
	app := rbac(routed())
	if diff := cmp.Diff([]isolation.Ref{api}, isolation.Services(app)); diff != "" {
		t.Error(diff)
	}
	app.Remote = &catalog.Remote{}
	if got := isolation.Services(app); got != nil {
		t.Errorf("a remote app has the Services %v", got)
	}
}
