package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/humanize"
	"github.com/depbroker/depbroker/internal/names"
)

// AppLabel makes a Service a part of the app that it names.
const AppLabel = annotationPrefix + "app"

// PortsAnnotation lists the ports that a labelled Service offers.
const PortsAnnotation = annotationPrefix + "ports"

// A ServicePlan is one plan of a labelled Service, with a port without TLS, one with, or both.
type ServicePlan struct {
	Name       string
	Plain, TLS OfferedPort
}

func (p *ServicePlan) add(port OfferedPort) {
	if port.TLS {
		p.TLS = port
	} else {
		p.Plain = port
	}
}

// Plans says what a Service offers once it has AppLabel. list is its PortsAnnotation, or "".
// It never guesses: the first port is often one for metrics, which nobody should be given.
func (s ServiceSpec) Plans(service, list string) (plans []ServicePlan, _ error) {
	ports := s.Offers()
	if len(ports) == 0 {
		return nil, fmt.Errorf("has no TCP port to offer; add one, or remove the label %s", AppLabel)
	}
	if list == "" {
		return onlyPlan(service, ports)
	}
	var listed []OfferedPort
	for word := range strings.SplitSeq(list, ",") {
		word = strings.TrimSpace(word)
		at := slices.IndexFunc(ports, func(p OfferedPort) bool { return word != "" && p.Name == word || strconv.Itoa(p.Port) == word })
		plan := ServicePlan{Name: service}
		if plans != nil {
			plan.Name += "-" + word
		}
		switch {
		case at < 0:
			return nil, fmt.Errorf("the Service has no TCP port %.100q, only %s", word, describePorts(ports))
		case slices.Contains(listed, ports[at]):
			return nil, fmt.Errorf("names the port %s twice", word)
		case len(plan.Name) > names.MaxLabel && plans != nil:
			return nil, fmt.Errorf("the plan name %q is over %d characters; list that port first, or by its number", plan.Name, names.MaxLabel)
		}
		plan.add(ports[at])
		plans, listed = append(plans, plan), append(listed, ports[at])
	}
	return plans, nil
}

// onlyPlan takes a Service's only port, or else the one that is called http and the one that is called https.
func onlyPlan(service string, ports []OfferedPort) ([]ServicePlan, error) {
	chosen := ports
	if len(ports) > 1 {
		isWeb := func(word string) bool { return word == "http" || word == "https" }
		chosen = slices.DeleteFunc(slices.Clone(ports), func(p OfferedPort) bool { return !isWeb(p.Label) && (!isWeb(p.Name) || p.Protocol != "") })
	}
	if len(chosen) == 0 || len(chosen) > 2 || len(chosen) == 2 && chosen[0].TLS == chosen[1].TLS {
		return nil, fmt.Errorf("the Service has the ports %s, and the broker does not guess which are called; list those in the annotation %s", describePorts(ports), PortsAnnotation)
	}
	plan := ServicePlan{Name: service}
	for _, p := range chosen {
		plan.add(p)
	}
	return []ServicePlan{plan}, nil
}

func describePorts(ports []OfferedPort) string {
	all := make([]string, len(ports))
	for i, p := range ports {
		if all[i] = strconv.Itoa(p.Port); p.Name != "" {
			all[i] = fmt.Sprintf("%s (%d)", printable(p.Name), p.Port)
		}
	}
	return humanize.List(all, 20)
}

// addServiceApp makes an app of a labelled Service, with a deployment for each of its plans.
// Package source joins the Services of one app.
func addServiceApp(d *decoder, meta metadata, spec ServiceSpec, into *Set) {
	service := meta.Name
	meta.Name = meta.Labels[AppLabel]
	d.rename = annotatedFields(
		"metadata.name", keyField("metadata.labels", AppLabel),
		"spec.deployments[0].name", "metadata.name",
		"spec.deployments[0].hostname", "spec.externalName",
		"spec.deployments[0].public", "spec.ports",
	)
	a, field := newApp(d, meta, into), "spec.ports"
	list := meta.Annotations[PortsAnnotation]
	if list != "" && len(spec.Offers()) > 0 {
		field = annotationField(PortsAnnotation)
	}
	plans, err := spec.Plans(service, list)
	if err != nil {
		d.failf(field, "%v", err)
		return
	}
	for _, plan := range plans {
		for _, p := range []OfferedPort{plan.Plain, plan.TLS} {
			if p.Guessed {
				d.warnf("spec.ports", "the Service is headless, so callers reach its pods, and %d is a guess for their port %.100q; write targetPort as a number", p.Called, p.Target)
			}
		}
		a.Declared.Deployments = append(a.Declared.Deployments, catalog.Deployment{
			Name: plan.Name, Service: service, Hostname: strings.TrimSuffix(spec.ExternalName, "."), External: spec.ExternalName != "",
			Public: &catalog.Ports{Port: plan.Plain.Called, TLSPort: plan.TLS.Called, Protocol: cmp.Or(plan.Plain, plan.TLS).Protocol},
		})
	}
	a.Declared.Routing = a.serviceRouting(meta.Annotations, plans[0])
}

// serviceRouting leads every path to a Service's first plan.
func (a *App) serviceRouting(all annotations, plan ServicePlan) *catalog.Routing {
	r := a.annotatedRouting(all)
	if r == nil {
		return nil
	}
	if r.Deployment != "" && r.Deployment != plan.Name {
		a.failf(annotationField(deploymentAnnotation), "is %.100q, but the gateway leads to the Service that has %s; move the annotations there", r.Deployment, HostnameAnnotation)
	}
	if routed := cmp.Or(plan.Plain, plan.TLS); routed.Called != routed.Port {
		a.failf(annotationField(HostnameAnnotation), "the Service is headless, so callers use its targetPort, but a route needs its port; make the two the same")
	}
	if plan.Plain.Port == 0 {
		r.Routes = []catalog.Route{{Path: "/", Port: plan.TLS.Called}}
	}
	r.Deployment = plan.Name
	return r
}
