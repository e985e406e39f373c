//go:build pods

package pods

import (
	"net/http"
	"strings"
)

// The first has a hostname that fits no listener, and the second a Gateway that does not exist.
const unservedApps = `apiVersion: depbroker.dev/v1
kind: App
metadata: {name: wronghost, namespace: platform}
spec:
  deployments: [{name: api, service: rbac-service, public: {port: 8000}}]
  routing: {hostname: wrong.example.org, authenticated: false}
---
apiVersion: depbroker.dev/v1
kind: App
metadata: {name: nogateway, namespace: platform}
spec:
  deployments: [{name: api, service: rbac-service, public: {port: 8000}}]
  routing: {hostname: int.eu.example.com, gateway: internal, authenticated: false}
`

func anAppSaysWhyItsRouteIsNotServed(eu exporter) {
	t := eu.t
	t.Log("an app whose route is refused, or has no Gateway, says so until that is mended")
	eu.Apply(unservedApps)
	mentions(t, "wronghost's condition", eu.awaitCondition("wronghost", "Serving", "False RouteRefused"), "NoMatchingListenerHostname")
	mentions(t, "nogateway's condition", eu.awaitCondition("nogateway", "Serving", "False NoGateway"), "nebari-internal-gateway")
	mentions(t, "kubectl get apps", eu.Kubectl("get", "-n", "platform", "apps.depbroker.dev/wronghost"), "SERVING", "False")

	eu.Apply(strings.NewReplacer("wrong.example.org", "right.eu.example.com", "gateway: internal", "gateway: public").Replace(unservedApps))
	for app, url := range map[string]string{"wronghost": "https://right.eu.example.com/", "nogateway": "https://int.eu.example.com/"} {
		eu.awaitCondition(app, "Serving", "True Serving")
		eu.gateway.await(http.StatusOK, url, "")
	}
}
