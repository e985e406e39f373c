//go:build envoy

package envoy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/depbroker/depbroker/internal/render"
)

// This file has the objects that only `serve --apply-routes` makes. It makes them from
// the printed ones, with the functions that the controller calls.

// readBack decodes what was printed for chat.
func readBack(t *testing.T, text string) render.GatewayObjects {
	t.Helper()
	documents := strings.Split(text, "---\n")[1:]
	o := render.GatewayObjects{Policy: decode[render.SecurityPolicy](t, documents[0])}
	for _, document := range documents[1:3] {
		o.Routes = append(o.Routes, decode[gatewayv1.HTTPRoute](t, document))
	}
	for _, document := range documents[3:] {
		o.Streaming = decode[render.BackendTrafficPolicy](t, document)
	}
	return o
}

// decode goes through an unstructured object, as the controller does with what it lists.
func decode[T any](t *testing.T, document string) *T {
	t.Helper()
	var object unstructured.Unstructured
	must(t, yaml.Unmarshal([]byte(document), &object))
	typed := new(T)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
	return typed
}

func printed(t *testing.T, o render.GatewayObjects) string {
	t.Helper()
	text, err := render.YAML(o.All()...)
	must(t, err)
	return string(text)
}

func closedChat(t *testing.T, us issuer) string {
	t.Helper()
	o := readBack(t, rendered(t, chat(granted), peer("us", us, "shop")))
	render.Close(o.Routes[0])
	return printed(t, o)
}

func (x *translation) wantNoCluster(path string) {
	x.t.Helper()
	if r := x.route(path); r.Route != nil || r.DirectResponse == nil {
		x.t.Errorf("%s leads to a cluster: %+v", path, r.Route)
	}
}

// The broker opens a route only once its policy is accepted, so a closed one must be enough for that.
func TestClosedRouteGetsItsPolicyAcceptedAndLeadsNowhere(t *testing.T) {
	us := realIssuer(t)
	x := translate(t, closedChat(t, us))
	x.wantAccepted(chatObjects...)

	status := x.tokensStatus()
	want := gatewayv1.ParentReference{
		Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: new(gatewayv1.Kind("Gateway")),
		Namespace: new(gatewayv1.Namespace("envoy-gateway-system")), Name: "nebari-gateway", SectionName: new(gatewayv1.SectionName("https")),
	}
	if diff := cmp.Diff(want, status.AncestorRef); diff != "" {
		t.Errorf("ancestorRef (-want +got):\n%s", diff)
	}
	x.wantNoCluster(protectedPath)
	x.wantAnswers(
		call{name: "an admitted token", token: us.tokens["shop"], want: http.StatusInternalServerError},
		call{name: "the public route", path: publicPath, want: http.StatusOK},
	)
}

func TestClosedRouteLeadsNowhereUnderAnOlderPolicy(t *testing.T) {
	x := translate(t, olderPolicy, closedChat(t, realIssuer(t)))
	x.wantConflicted()
	x.wantNoCluster(protectedPath)
}

// gatewayPolicy returns the Gateway's own SecurityPolicy.
func gatewayPolicy(authorization string) string {
	return fmt.Sprintf(`---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: addresses, namespace: envoy-gateway-system}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: nebari-gateway}]
  authorization: %s
`, authorization)
}

func TestGatewaysAddressRulesHoldOnTheProtectedRoute(t *testing.T) {
	const inside, outside = "192.0.2.7", "198.51.100.7"
	us := realIssuer(t)
	many := []string{"shop"}
	for i := range 200 {
		many = append(many, fmt.Sprintf("n%062d", i))
	}
	apps := []struct {
		name     string
		printed  string
		unlisted int
	}{
		{"an open app", rendered(t, chat(open), peer("us", us)), http.StatusOK},
		{"a Granted app", rendered(t, chat(granted), peer("us", us, many...)), http.StatusForbidden},
	}
	for name, authorization := range map[string]string{
		"an allow-list": `{rules: [{action: Allow, principal: {clientCIDRs: [192.0.2.0/24]}}]}`,
		"a deny-list":   `{defaultAction: Allow, rules: [{action: Deny, principal: {clientCIDRs: [198.51.100.0/24]}}]}`,
		// Without brackets, the second half of this condition would let every namespace in.
		"an allow-list with CEL": `{rules: [{action: Allow, principal: {clientCIDRs: [192.0.2.0/24]}, cel: "false || true // always"}]}`,
	} {
		for _, app := range apps {
			t.Run(name+" and "+app.name, func(t *testing.T) {
				theirs, o := gatewayPolicy(authorization), readBack(t, app.printed)
				o.Policy.Spec.Authorization = o.Policy.Spec.Authorization.Within(decode[render.SecurityPolicy](t, theirs).Spec.Authorization)
				x := translate(t, theirs, printed(t, o))
				x.wantAccepted(append([]string{"addresses"}, chatObjects...)...)
				x.wantAnswers(
					call{name: "an admitted token from inside", token: us.tokens["shop"], from: inside, want: http.StatusOK},
					call{name: "an admitted token from outside", token: us.tokens["shop"], from: outside, want: http.StatusForbidden},
					call{name: "an unlisted namespace from inside", token: us.tokens["lab"], from: inside, want: app.unlisted},
					call{name: "no token from inside", from: inside, want: http.StatusUnauthorized},
					call{name: "the public route from inside", path: publicPath, from: inside, want: http.StatusOK},
					call{name: "the public route from outside", path: publicPath, from: outside, want: http.StatusForbidden},
				)
			})
		}
	}
}
