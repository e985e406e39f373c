//go:build envoy

package envoy

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	exprpb "google.golang.org/genproto/googleapis/api/expr/v1alpha1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

// A call is a request, and the status that it should get. The app answers 200.
type call struct {
	name  string
	path  string // protectedPath by default
	token string
	from  string // the client's address
	want  int
}

func (x *translation) wantAnswers(calls ...call) {
	x.t.Helper()
	for _, c := range calls {
		if got := x.answer(c); got != c.want {
			x.t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

// answer follows a request through the JWT filter, the RBAC filter and the route's action.
func (x *translation) answer(c call) int {
	x.t.Helper()
	r := x.route(cmp.Or(c.path, protectedPath))
	var verified payloads
	if providers := x.providers(r); providers != nil {
		if verified = verify(x.t, providers, c.token); verified == nil {
			return http.StatusUnauthorized
		}
		if r.TypedPerFilterConfig.RBAC != nil && x.filter(rbacFilter) < x.filter(jwtFilter) {
			x.t.Fatal("the rules run before the token is checked")
		}
	}
	if r.TypedPerFilterConfig.RBAC != nil && !x.rules(r).allows(x.t, verified, c.from) {
		return http.StatusForbidden
	}
	if r.DirectResponse != nil {
		return r.DirectResponse.Status
	}
	if r.Route == nil || r.Route.Cluster == "" {
		x.t.Fatalf("the route has neither an answer nor a cluster: %+v", r)
	}
	return http.StatusOK
}

// payloads is the JWT filter's metadata: a token's claims, under its provider's payload_in_metadata.
type payloads map[string]json.RawMessage

// verify returns nil if no provider takes the token.
func verify(t *testing.T, providers []provider, token string) payloads {
	t.Helper()
	parsed, err := jwt.ParseSigned(token, algorithms)
	if err != nil {
		return nil
	}
	for _, p := range providers {
		var keys jose.JSONWebKeySet
		must(t, json.Unmarshal([]byte(p.LocalJWKS.InlineString), &keys))
		var claims jwt.Claims
		if parsed.Claims(keys, &claims) == nil && claims.Validate(jwt.Expected{Issuer: p.Issuer, AnyAudience: p.Audiences, Time: time.Now()}) == nil {
			return payloads{p.PayloadInMetadata: payload(t, token)}
		}
	}
	return nil
}

// An rbac is a route's authorization rules. The first that matches decides.
type rbac struct {
	MatcherList struct {
		Matchers []struct {
			Predicate *predicate
			OnMatch   outcome
		}
	}
	OnNoMatch outcome
}

type outcome struct {
	Action struct {
		// Action is empty for ALLOW, which is the enum's zero.
		TypedConfig struct{ Name, Action string }
	}
}

func (o outcome) allows() bool {
	return o.Action.TypedConfig.Name == "ALLOW" && o.Action.TypedConfig.Action == ""
}

type predicate struct {
	AndMatcher      struct{ Predicate []*predicate }
	SinglePredicate struct {
		CustomMatch struct {
			TypedConfig struct {
				ExprMatch  struct{ CELExprParsed json.RawMessage }
				CIDRRanges []struct {
					AddressPrefix string
					PrefixLen     int
				}
			}
		}
	}

	program cel.Program
}

func (x *translation) rules(r route) rbac {
	x.t.Helper()
	if r.TypedPerFilterConfig.RBAC == nil {
		x.t.Fatal("the route has no authorization rules")
	}
	x.filter(rbacFilter)
	return r.TypedPerFilterConfig.RBAC.RBAC.Matcher
}

func (r rbac) allows(t *testing.T, verified payloads, from string) bool {
	t.Helper()
	metadata := map[string]*structpb.Struct{}
	if verified != nil {
		text, err := json.Marshal(verified)
		must(t, err)
		metadata[jwtFilter] = &structpb.Struct{}
		must(t, protojson.Unmarshal(text, metadata[jwtFilter]))
	}
	for _, rule := range r.MatcherList.Matchers {
		if rule.Predicate.holds(t, metadata, from) {
			return rule.OnMatch.allows()
		}
	}
	return r.OnNoMatch.allows()
}

func (p *predicate) holds(t *testing.T, metadata map[string]*structpb.Struct, from string) bool {
	t.Helper()
	match := p.SinglePredicate.CustomMatch.TypedConfig
	switch {
	case len(p.AndMatcher.Predicate) > 0:
		return !slices.ContainsFunc(p.AndMatcher.Predicate, func(part *predicate) bool { return !part.holds(t, metadata, from) })
	case len(match.CIDRRanges) > 0:
		for _, cidr := range match.CIDRRanges {
			if netip.PrefixFrom(netip.MustParseAddr(cidr.AddressPrefix), cidr.PrefixLen).Contains(netip.MustParseAddr(from)) {
				return true
			}
		}
		return false
	case match.ExprMatch.CELExprParsed != nil:
		if p.program == nil {
			p.program = compile(t, match.ExprMatch.CELExprParsed)
		}
		// Envoy takes an error, such as a missing key, for no match.
		result, _, _ := p.program.Eval(map[string]any{"metadata": map[string]any{"filter_metadata": metadata}})
		return result == types.True
	}
	t.Fatalf("these tests can't evaluate the predicate %+v", p)
	return false
}

// compile takes the syntax tree that the translator has put in the xDS.
func compile(t *testing.T, tree json.RawMessage) cel.Program {
	t.Helper()
	var parsed exprpb.ParsedExpr
	must(t, protojson.Unmarshal(tree, &parsed))
	env, err := cel.NewEnv()
	must(t, err)
	program, err := env.Program(cel.ParsedExprToAst(&parsed))
	must(t, err)
	return program
}
