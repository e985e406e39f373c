//go:build envoy

package envoy

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// gatewayLimits would cut a stream short, and also limit the rate of requests.
const gatewayLimits = `---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: {name: limits, namespace: envoy-gateway-system}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: nebari-gateway}]
  timeout: {http: {requestTimeout: 10s, maxStreamDuration: 20s, streamIdleTimeout: 5s}}
  rateLimit: {local: {rules: [{limit: {requests: 100, unit: Minute}}]}}
`

func TestStreamOutlastsTheGatewaysTimeoutsAndKeepsItsRateLimit(t *testing.T) {
	type limits struct {
		Request, Stream, Idle string
		Rate                  tokenBucket
	}
	rate := tokenBucket{MaxTokens: 100, FillInterval: "60s"}
	streaming := rendered(t, chat(open, "streaming: true"))
	applied := readBack(t, streaming)
	applied.Streaming.Fit(func(string) bool { return false })
	for _, test := range []struct {
		name     string
		objects  string
		policies []string
		want     limits
	}{
		{"an app that does not stream", rendered(t, chat(open)), nil, limits{"10s", "20s", "5s", rate}},
		// A printed policy has no streamIdleTimeout, which older CRDs refuse.
		{"a printed policy", streaming, []string{"chat-streaming"}, limits{"0s", "0s", "5s", rate}},
		{"an applied policy", printed(t, applied), []string{"chat-streaming"}, limits{"0s", "0s", "0s", rate}},
	} {
		t.Run(test.name, func(t *testing.T) {
			x := translate(t, gatewayLimits, test.objects)
			x.wantAccepted(slices.Concat(chatObjects, test.policies, []string{"limits"})...)
			for _, path := range []string{protectedPath, publicPath} {
				r := x.route(path)
				if r.Route == nil || r.TypedPerFilterConfig.RateLimit == nil {
					t.Fatalf("%s lacks a cluster or a rate limit: %+v", path, r)
				}
				got := limits{r.Route.Timeout, r.Route.MaxStreamDuration.MaxStreamDuration, r.Route.IdleTimeout, r.TypedPerFilterConfig.RateLimit.TokenBucket}
				if diff := cmp.Diff(test.want, got); diff != "" {
					t.Errorf("%s (-want +got):\n%s", path, diff)
				}
			}
		})
	}
}
