package manifest

import (
	"cmp"
	"slices"

	"github.com/depbroker/depbroker/catalog"
)

// AppLabel makes a Service in the cluster a deployment of the app that it names.
const AppLabel = annotationPrefix + "app"

// addServiceApp makes an app of a labelled Service. Its one deployment has the
// Service's name. Package source joins the Services of one app.
func addServiceApp(d *decoder, meta metadata, spec ServiceSpec, into *Set) {
	service := meta.Name
	meta.Name = meta.Labels[AppLabel]
	d.rename = annotatedFields(
		"metadata.name", keyField("metadata.labels", AppLabel),
		"spec.deployments[0].name", "metadata.name",
		"spec.deployments[0].public", "spec.ports",
	)
	a := newApp(d, meta, into)

	tcp := spec.Offers()
	if len(tcp) == 0 {
		d.failf("spec.ports", "has no TCP port to offer; add one, or remove the label %s", AppLabel)
		return
	}
	first := func(protocol string) (port OfferedPort) {
		if i := slices.IndexFunc(tcp, func(p OfferedPort) bool { return p.Protocol == protocol }); i >= 0 {
			port = tcp[i]
		}
		return port
	}
	plain, tls := first("http"), first("https")
	if plain.Port == 0 && tls.Port == 0 {
		plain = tcp[0]
	}
	for _, p := range []OfferedPort{plain, tls} {
		if p.Guessed {
			d.warnf("spec.ports", "the Service is headless, so callers reach its pods, and %d is a guess for their port %.100q; write targetPort as a number", p.Called, p.Target)
		}
	}
	ports := &catalog.Ports{Port: plain.Called, TLSPort: tls.Called}
	a.Declared.Deployments = []catalog.Deployment{{Name: service, Service: service, Public: ports}}

	r := a.annotatedRouting(meta.Annotations)
	if r == nil {
		return
	}
	if r.Deployment != "" && r.Deployment != service {
		d.failf(annotationField(deploymentAnnotation), "is %.100q, but the gateway leads to the Service that has %s; move the annotations there", r.Deployment, HostnameAnnotation)
	}
	if routed := cmp.Or(plain, tls); routed.Called != routed.Port {
		d.failf(annotationField(HostnameAnnotation), "the Service is headless, so callers use its targetPort, but a route needs its port; make the two the same")
	}
	if plain.Port == 0 {
		r.Routes = []catalog.Route{{Path: "/", Port: ports.TLSPort}}
	}
	r.Deployment, a.Declared.Routing = service, r
}
