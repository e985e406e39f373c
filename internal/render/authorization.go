package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/depbroker/depbroker/internal/callers"
)

// The actions of a SecurityPolicy.
const (
	allow = "Allow"
	deny  = "Deny"
)

// maxListBytes leaves room, within the 4,096 bytes of a rule, for a condition of the Gateway's own.
const maxListBytes = 3000

// Authorization is the part of a SecurityPolicy that says which requests pass. The first rule that matches decides.
type Authorization struct {
	DefaultAction string `json:"defaultAction"`
	Rules         []rule `json:"rules"`
}

// A rule matches a request that meets all of its parts.
type rule struct {
	Action    string                `json:"action"`
	CEL       string                `json:"cel,omitempty"`
	Operation *runtime.RawExtension `json:"operation,omitempty"`
	Principal principal             `json:"principal,omitzero"`
}

type principal struct {
	ClientCIDRs          *runtime.RawExtension `json:"clientCIDRs,omitempty"`
	ClientIPGeoLocations *runtime.RawExtension `json:"clientIPGeoLocations,omitempty"`
	Headers              *runtime.RawExtension `json:"headers,omitempty"`
	JWT                  *runtime.RawExtension `json:"jwt,omitempty"`
}

// authorize narrows the tokens that a policy's providers take to those of some namespaces.
// That takes CEL, since a claim can only be matched whole, and by a name with no dot in it.
func authorize(allowed callers.Allowed) Authorization {
	if allowed.Everybody() {
		return Authorization{allow, []rule{}}
	}
	a := Authorization{deny, []rule{}}
	for i, issuer := range allowed {
		const claims = "metadata.filter_metadata['envoy.filters.http.jwt_authn']"
		if issuer.AdmitsAll() {
			a.Rules = append(a.Rules, rule{Action: allow, CEL: fmt.Sprintf("'%s' in %s", providerName(i), claims)})
			continue
		}
		for _, list := range quotedLists(issuer.Namespaces) {
			a.Rules = append(a.Rules, rule{Action: allow, CEL: fmt.Sprintf("%s['%s']['kubernetes.io']['namespace'] in [%s]", claims, providerName(i), list)})
		}
	}
	return a
}

// quotedLists splits namespaces into lists that each fit a rule. They are DNS labels, and so need no escapes.
func quotedLists(namespaces []string) (lists []string) {
	for len(namespaces) > 0 {
		count := 0
		for size := 0; count < len(namespaces) && size < maxListBytes; count++ {
			size += len(namespaces[count]) + len("'',")
		}
		lists, namespaces = append(lists, "'"+strings.Join(namespaces[:count], "','")+"'"), namespaces[count:]
	}
	return lists
}

// NeedsCEL reports whether a takes Envoy Gateway 1.9 or later.
func (a Authorization) NeedsCEL() bool {
	return slices.ContainsFunc(a.Rules, func(r rule) bool { return r.CEL != "" })
}

// Within lets through only what both a and the Gateway's own policy do. A route's policy
// replaces the Gateway's, so the route would otherwise lose an allow-list of addresses.
// What the Gateway asks of its own tokens is left out, since ours take their place.
func (a Authorization) Within(gateway Authorization) Authorization {
	both := Authorization{deny, []rule{}}
	for _, r := range gateway.Rules {
		asksForToken := r.Principal.JWT != nil
		switch r.Principal.JWT = nil; {
		case r.Action == allow:
			both.Rules = append(both.Rules, a.narrow(r)...)
		case !asksForToken:
			both.Rules = append(both.Rules, r)
		}
	}
	if gateway.DefaultAction == allow {
		both.DefaultAction, both.Rules = a.DefaultAction, append(both.Rules, a.Rules...)
	}
	return both
}

// narrow makes rules that allow what both r and a do.
func (a Authorization) narrow(r rule) (rules []rule) {
	if a.DefaultAction == allow {
		if r.Principal == (principal{}) {
			r.CEL = cmp.Or(r.CEL, "true") // a rule needs one of the two
		}
		return []rule{r}
	}
	for _, ours := range a.Rules {
		joined := r
		if joined.CEL = ours.CEL; r.CEL != "" {
			joined.CEL += " && (" + r.CEL + "\n)" // it may end in a comment
		}
		rules = append(rules, joined)
	}
	return rules
}
