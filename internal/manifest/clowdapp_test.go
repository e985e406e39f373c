package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/depbroker/depbroker/catalog"
)

func TestClowderPorts(t *testing.T) {
	const (
		tlsOn  = "port: 1, privatePort: 2, h2cPort: 3, h2cPrivatePort: 4, tls: {enabled: true, port: 5, privatePort: 6, h2cPort: 7, h2cPrivatePort: 8}"
		tlsOff = "port: 1, privatePort: 0, tls: {port: 5, privatePort: 6}"
		both   = "webServices: {public: {enabled: true}, private: {enabled: true}}"
	)
	type ports = catalog.Ports
	paths := []string{"/api/a-d/"}
	for name, c := range map[string]struct {
		head, web, deployment, remote string
		public, private               *ports
	}{
		"a worker":       {head: clowdHead, web: tlsOn},
		"defaults":       {head: clowdHead, deployment: both, public: &ports{Port: 8000, APIPaths: paths}, private: &ports{Port: 10000}},
		"web: true":      {head: clowdHead, web: tlsOn, deployment: "web: true", public: &ports{Port: 1, TLSPort: 5, APIPaths: paths}},
		"half TLS":       {head: clowdHead, web: "tls: {enabled: true, port: 5}", deployment: "web: true", public: &ports{Port: 8000, APIPaths: paths}},
		"opts out":       {head: clowdHead, web: tlsOn, deployment: "webServices: {private: {enabled: true, tls: false, authenticated: true}}", private: &ports{Port: 2, Authenticated: new(true)}},
		"opts in":        {head: clowdHead, web: tlsOff, deployment: "webServices: {private: {enabled: true, tls: true}}", private: &ports{Port: 10000, TLSPort: 6}},
		"h2c alone":      {head: clowdHead, web: tlsOn, deployment: "webServices: {private: {h2cEnabled: true}}", private: &ports{H2CPort: 4, H2CTLSPort: 8}},
		"no h2c port":    {head: clowdHead, deployment: "webServices: {private: {h2cEnabled: true}}"},
		"apiPath":        {head: clowdHead, deployment: "web: true, webServices: {public: {apiPath: x}}", public: &ports{Port: 8000, APIPaths: []string{"/api/x/"}}},
		"apiPaths":       {head: clowdHead, deployment: "web: true, webServices: {public: {apiPath: x, apiPaths: [/y/]}}", public: &ports{Port: 8000, APIPaths: []string{"/y/"}}},
		"ref, local TLS": {head: refHead, web: tlsOn, deployment: both, remote: "port: 11, tls: {port: 15}", public: &ports{Port: 11, TLSPort: 15, APIPaths: paths}, private: &ports{Port: 2, TLSPort: 6}},
		"ref, one port":  {head: refHead, deployment: both, remote: "tls: {enabled: true, port: 15}", public: &ports{Port: 8000, TLSPort: 15, APIPaths: paths}, private: &ports{Port: 10000, TLSPort: 15}},
	} {
		t.Run(name, func(t *testing.T) {
			o := mustRead(t, envHead+"spec: {providers: {web: {"+c.web+"}}}\n---\n"+
				c.head+"spec: {disabled: true, remoteEnvironment: {"+c.remote+"}, deployments: [{name: d, hostname: h, "+c.deployment+"}]}", nil)
			d := o.apps[0].Deployments[0]
			if diff := cmp.Diff([]*ports{c.public, c.private}, []*ports{d.Public, d.Private}); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnnotationsStandForFields(t *testing.T) {
	text := strings.Replace(clowdHead, "ns}", "ns, annotations: {depbroker.dev/scope: Granted, depbroker.dev/free: 'false', depbroker.dev/description: Hi}}", 1)
	want := []catalog.App{{Name: "a", Namespace: "ns", Scope: catalog.ScopeGranted, Paid: true, Description: "Hi"}}
	if diff := cmp.Diff(want, mustRead(t, text, nil).apps, ignoreOrigin); diff != "" {
		t.Error(diff)
	}
}
