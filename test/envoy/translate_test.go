//go:build envoy

package envoy

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/test/harness"
)

// A translation is what `egctl x translate` prints: the objects with their statuses, and the xDS.
type translation struct {
	HTTPRoutes                               []gatewayv1.HTTPRoute
	SecurityPolicies, BackendTrafficPolicies []policy
	XDS                                      map[string]struct{ Configs []configDump }

	t       *testing.T
	filters []httpFilter
	routes  []route
}

type policy struct {
	Metadata metav1.ObjectMeta
	Status   gatewayv1.PolicyStatus
}

// A configDump is one part of the xDS. Each part fills only one of the fields.
type configDump struct {
	DynamicListeners []struct {
		ActiveState struct {
			Listener struct {
				Name         string
				FilterChains []struct {
					Filters []struct {
						TypedConfig struct{ HTTPFilters []httpFilter }
					}
				}
			}
		}
	}
	DynamicRouteConfigs []struct {
		RouteConfig struct {
			VirtualHosts []struct {
				Domains []string
				Routes  []route
			}
		}
	}
}

const (
	jwtFilter  = "envoy.filters.http.jwt_authn"
	rbacFilter = "envoy.filters.http.rbac"
)

type httpFilter struct {
	Name        string
	Disabled    bool
	TypedConfig struct {
		Providers      map[string]provider
		RequirementMap map[string]requirement
	}
}

type provider struct {
	Issuer                  string
	Audiences               []string
	LocalJWKS               struct{ InlineString string }
	RemoteJWKS              struct{ HTTPURI struct{ URI string } }
	FromHeaders             []tokenHeader
	FromParams, FromCookies []string
	ClaimToHeaders          []claimToHeader
	PayloadInMetadata       string
}

type tokenHeader struct{ Name, ValuePrefix string }

type claimToHeader struct{ ClaimName, HeaderName string }

type requirement struct {
	ProviderName string
	RequiresAny  struct{ Requirements []requirement }
}

type route struct {
	Match struct{ Path, Prefix, PathSeparatedPrefix string }
	Route *struct {
		Cluster, Timeout, IdleTimeout string
		MaxStreamDuration             struct{ MaxStreamDuration string }
	}
	DirectResponse         *struct{ Status int }
	RequestHeadersToRemove []string
	TypedPerFilterConfig   struct {
		JWT       *struct{ RequirementName string }      `json:"envoy.filters.http.jwt_authn"`
		RBAC      *struct{ RBAC struct{ Matcher rbac } } `json:"envoy.filters.http.rbac"`
		RateLimit *struct{ TokenBucket tokenBucket }     `json:"envoy.filters.http.local_ratelimit"`
	}
}

type tokenBucket struct {
	MaxTokens    int
	FillInterval string
}

// translate runs the translator on the platform and some more objects. The translator
// first validates each of them against its CRD.
func translate(t *testing.T, objects ...string) *translation {
	t.Helper()
	ca := harness.NewCA(t, "gateway", "chat.example.com")
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	w := harness.Unbuilt(t)
	w.Write("objects.yaml", fmt.Sprintf(platform, encode(ca.ServerPEM), encode(ca.ServerKeyPEM))+strings.Join(objects, ""))
	printed := w.Must(egctl(t), "x", "translate", "--to", "gateway-api,xds", "--output", "json", "--file", "objects.yaml").Stdout

	x := &translation{t: t}
	must(t, json.Unmarshal([]byte(printed), x))
	for _, dump := range x.XDS["envoy-gateway-system/nebari-gateway"].Configs {
		x.collect(dump)
	}
	return x
}

func (x *translation) collect(dump configDump) {
	for _, listener := range dump.DynamicListeners {
		if l := listener.ActiveState.Listener; l.Name == "envoy-gateway-system/nebari-gateway/https" {
			x.filters = l.FilterChains[0].Filters[0].TypedConfig.HTTPFilters
		}
	}
	for _, config := range dump.DynamicRouteConfigs {
		for _, host := range config.RouteConfig.VirtualHosts {
			if slices.Contains(host.Domains, "chat.example.com") {
				x.routes = append(x.routes, host.Routes...)
			}
		}
	}
}

// wantAccepted checks that these routes and policies are all that there are, and that each is accepted.
func (x *translation) wantAccepted(names ...string) {
	x.t.Helper()
	var got []string
	for _, r := range x.HTTPRoutes {
		for _, parent := range r.Status.Parents {
			got = append(got, r.Name)
			x.wantTrue(r.Name, parent.Conditions, "Accepted")
			x.wantTrue(r.Name, parent.Conditions, "ResolvedRefs")
		}
	}
	for _, p := range slices.Concat(x.SecurityPolicies, x.BackendTrafficPolicies) {
		for _, ancestor := range p.Status.Ancestors {
			got = append(got, p.Metadata.Name)
			x.wantTrue(p.Metadata.Name, ancestor.Conditions, "Accepted")
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(names))) {
		x.t.Errorf("the objects with a status are %v, want %v", got, names)
	}
}

func (x *translation) wantTrue(name string, conditions []metav1.Condition, kind string) {
	x.t.Helper()
	if !meta.IsStatusConditionTrue(conditions, kind) {
		x.t.Errorf("%s is not %s: %+v", name, kind, conditions)
	}
}

// tokensStatus returns the one status of chat's SecurityPolicy.
func (x *translation) tokensStatus() gatewayv1.PolicyAncestorStatus {
	x.t.Helper()
	at := slices.IndexFunc(x.SecurityPolicies, func(p policy) bool { return p.Metadata.Name == "chat-tokens" })
	if at < 0 || len(x.SecurityPolicies[at].Status.Ancestors) != 1 {
		x.t.Fatalf("want chat-tokens with one ancestor, got %+v", x.SecurityPolicies)
	}
	return x.SecurityPolicies[at].Status.Ancestors[0]
}

// route returns the first route that matches a path.
func (x *translation) route(path string) route {
	x.t.Helper()
	at := slices.IndexFunc(x.routes, func(r route) bool {
		m := r.Match
		return m.Path == path || m.Prefix != "" && strings.HasPrefix(path, m.Prefix) ||
			m.PathSeparatedPrefix != "" && strings.HasPrefix(path+"/", m.PathSeparatedPrefix+"/")
	})
	if at < 0 {
		x.t.Fatalf("no route matches %s: %+v", path, x.routes)
	}
	return x.routes[at]
}

// filter returns the place of a filter in the chain, where it must be on.
func (x *translation) filter(name string) int {
	x.t.Helper()
	at := slices.IndexFunc(x.filters, func(f httpFilter) bool { return f.Name == name && !f.Disabled })
	if at < 0 {
		x.t.Fatalf("the listener does not run %s", name)
	}
	return at
}

// providers returns those of which a route requires one. A requirement that lets a
// missing or bad token through names no provider, and fails the test.
func (x *translation) providers(r route) (all []provider) {
	x.t.Helper()
	if r.TypedPerFilterConfig.JWT == nil {
		return nil
	}
	config := x.filters[x.filter(jwtFilter)].TypedConfig
	required := config.RequirementMap[r.TypedPerFilterConfig.JWT.RequirementName]
	choices := required.RequiresAny.Requirements
	if len(choices) == 0 {
		choices = []requirement{required}
	}
	for _, choice := range choices {
		p, ok := config.Providers[choice.ProviderName]
		if !ok {
			x.t.Fatalf("the route's requirement has a choice that is no provider: %+v", required)
		}
		all = append(all, p)
	}
	return all
}
