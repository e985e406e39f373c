package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/isolation"
)

const coreAPIVersion = "v1"

// A Service is what the broker needs of a Kubernetes Service in a file.
type Service struct {
	Name, Namespace string
	ServiceSpec     // its Ports are nil where they are not all known
	Origin          catalog.Origin
	App, Listed     string // its AppLabel and its PortsAnnotation
}

// readService takes a labelled Service for an app. It reports nothing about any other:
// most are no concern of the broker's, so what cannot be read of one counts as unknown.
func readService(d *decoder, into *Set) {
	meta, spec := decodeObject[ServiceSpec](d)
	switch _, labelled := meta.Labels[AppLabel]; {
	case d.reader.live || labelled && (spec.Ports != nil || spec.Selector != nil || spec.ExternalName != ""):
		addServiceApp(d, meta, spec, into)
	case labelled:
		d.reader.warnf(d.Origin.Line, d.Origin.Object, "spec.ports", "is missing, so this Service is taken for a patch, and declares no app; pass what kustomize build prints")
		fallthrough
	default:
		d.Findings = Findings{}
	}
	if d.reader.live || d.failed("metadata.name") || d.failed("metadata.namespace") {
		return
	}
	if d.failed("spec.selector") {
		spec.Selector = nil
	}
	for i, p := range spec.Ports {
		if p.Port == 0 || d.failed(fmt.Sprintf("spec.ports[%d].port", i)) {
			spec.Ports = nil
		}
	}
	into.Services = append(into.Services, Service{meta.Name, meta.Namespace, spec, d.Origin, meta.Labels[AppLabel], meta.Annotations[PortsAnnotation]})
}

// Services holds Services by namespace and name. A name may have several
// manifests, such as a Kustomize base and its patch.
type Services map[isolation.Ref][]Service

// Add puts services in s, in namespace where they name none.
func (s Services) Add(namespace string, services ...Service) {
	for _, service := range services {
		key := isolation.Ref{Namespace: cmp.Or(service.Namespace, namespace), Name: service.Name}
		s[key] = append(slices.Clip(s[key]), service) // a clone of s shares the slice
	}
}

// of gives the manifests of a deployment's Service.
func (s Services) of(app *catalog.App, d catalog.Deployment) []Service {
	return s[isolation.Ref{Namespace: app.Namespace, Name: cmp.Or(d.Service, app.Name+"-"+d.Name)}]
}

// Find gives a Service for isolation, or nil if it has no manifest.
func (s Services) Find(ref isolation.Ref) *isolation.Service { return Overlay(s[ref]...) }

// Overlay lays the manifests of one Service over each other.
func Overlay(manifests ...Service) (found *isolation.Service) {
	for _, service := range manifests {
		if found == nil {
			found = &isolation.Service{Selector: map[string]string{}, Targets: map[int]string{}}
		}
		found.Headless = found.Headless || service.Headless()
		maps.Copy(found.Selector, service.Selector)
		for _, p := range service.Offers() {
			found.Targets[p.Port] = p.Target
		}
	}
	return found
}

// Check finds the routes of app whose port its Service is known to lack. Fields
// are named as in an App manifest.
func (s Services) Check(app *catalog.App) (problems catalog.Problems) {
	r := app.Routing
	at := slices.IndexFunc(app.Deployments, func(d catalog.Deployment) bool {
		return r != nil && (r.Deployment == "" || r.Deployment == d.Name)
	})
	if at < 0 || app.Remote != nil {
		return nil
	}
	d := app.Deployments[at]
	manifests := s.of(app, d)
	exposed := exposedPorts(manifests)
	check := func(field string, port int) {
		if port != 0 && exposed != nil && !slices.Contains(exposed, port) {
			list := strings.ReplaceAll(strings.Trim(fmt.Sprint(exposed), "[]"), " ", ", ")
			problems.Addf(app.Origin, field, "the Service does not expose port %d, only %s (%s)", port, list, manifests[0].Origin)
		}
	}

	usesDefault := len(r.Routes) == 0
	checkRoutes := func(list string, routes []catalog.Route) {
		for i, route := range routes {
			usesDefault = usesDefault || route.Port == 0
			check(fmt.Sprintf("%s[%d].port", list, i), route.Port)
		}
	}
	checkRoutes("spec.routing.routes", r.Routes)
	checkRoutes("spec.routing.publicRoutes", r.PublicRoutes)
	if usesDefault && d.Public != nil {
		check(fmt.Sprintf("spec.deployments[%d].public.port", at), d.Public.Port)
	}
	return problems
}

// CheckHeadless finds the addresses of app that have a headless Service's port,
// where its pods listen on another.
func (s Services) CheckHeadless(app *catalog.App) (problems catalog.Problems) {
	for i, d := range app.Deployments {
		if app.Remote != nil || d.Hostname != "" {
			continue
		}
		for _, service := range s.of(app, d) {
			for _, p := range service.Offers() {
				check := func(side string, used *catalog.Ports) {
					if used != nil && slices.Contains([]int{used.Port, used.TLSPort, used.H2CPort, used.H2CTLSPort}, p.Port) {
						problems.Addf(app.Origin, fmt.Sprintf("spec.deployments[%d].%s", i, side),
							"the Service is headless, so callers reach its pods, which listen on %d and not %d; use %[1]d here and as the Service's port (%[3]s)", p.Called, p.Port, service.Origin)
					}
				}
				if p.Called != p.Port {
					check("public", d.Public)
					check("private", d.Private)
				}
			}
		}
	}
	return problems
}

// exposedPorts gives nil if any of the manifests has ports that could not be read.
func exposedPorts(manifests []Service) (ports []int) {
	for _, service := range manifests {
		if len(service.Ports) == 0 {
			return nil
		}
		for _, p := range service.Ports {
			ports = append(ports, int(p.Port))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
