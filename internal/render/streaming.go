package render

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/depbroker/depbroker/catalog"
)

// A BackendTrafficPolicy is the little that we set of Envoy Gateway's kind,
// whose own Go module would bring in the whole gateway.
type BackendTrafficPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		TargetRefs []gatewayv1.LocalPolicyTargetReference `json:"targetRefs"`
		MergeType  string                                 `json:"mergeType"`
		Timeout    struct {
			HTTP struct {
				RequestTimeout    gatewayv1.Duration `json:"requestTimeout"`
				MaxStreamDuration gatewayv1.Duration `json:"maxStreamDuration,omitempty"`
				StreamIdleTimeout gatewayv1.Duration `json:"streamIdleTimeout,omitempty"`
			} `json:"http"`
		} `json:"timeout"`
	} `json:"spec"`
}

func streamingPolicy(app *catalog.App, routes []*gatewayv1.HTTPRoute) *BackendTrafficPolicy {
	p := &BackendTrafficPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: envoyAPIVersion, Kind: "BackendTrafficPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: app.Name + StreamingSuffix, Namespace: app.Namespace},
	}
	for _, route := range routes {
		p.Spec.TargetRefs = append(p.Spec.TargetRefs, routeTarget(route.Name))
	}
	// Without it, a route's policy displaces the Gateway's own, rate limits included.
	p.Spec.MergeType = "StrategicMerge"
	// Zero turns off Envoy's limit on a whole response, 15 s by default.
	p.Spec.Timeout.HTTP.RequestTimeout = "0s"
	p.Spec.Timeout.HTTP.MaxStreamDuration = "0s" // or the route would inherit the Gateway's
	return p
}

// Fit suits p to an installed CRD, which lacks some fields. It lifts the limit on silence that a
// route would otherwise inherit from the Gateway. Printed objects go without that, because
// CRDs before Envoy Gateway 1.8 refuse it.
func (p *BackendTrafficPolicy) Fit(lacks func(field string) bool) {
	if lacks("spec.timeout.http.maxStreamDuration") {
		p.Spec.Timeout.HTTP.MaxStreamDuration = ""
	}
	if !lacks("spec.timeout.http.streamIdleTimeout") {
		p.Spec.Timeout.HTTP.StreamIdleTimeout = "0s"
	}
}
