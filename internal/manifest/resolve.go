package manifest

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
)

// An App is an object of any kind that declares an app, before it is placed in
// an environment and a namespace.
type App struct {
	*Object
	// Declared is as the manifest has it, with no defaults. Its Name is the
	// object's or, for a labelled Service, the label's value.
	Declared catalog.App
	// BrowserLogin says that its gateway lets in no caller that brings a token.
	BrowserLogin bool

	envName string // "" fits any environment
	// serviceNamespace is where a NebariApp says that its Service is, or "".
	serviceNamespace string
	// deployments is for the kinds whose ports depend on the environment.
	deployments func(*Environment, *Findings) []catalog.Deployment
}

// newApp starts an app from the metadata that all kinds share.
func newApp(d *decoder, meta metadata, into *Set) *App {
	if d.template != nil {
		// As in oc, a Template's labels go on each object, over its own.
		var labels map[string]string
		d.decodeMember(d.template.labels, "labels", 0, reflect.ValueOf(&labels).Elem())
		if meta.Labels == nil {
			meta.Labels = map[string]string{}
		}
		for key, value := range labels {
			meta.Labels[key] = value
			d.template.budget.spend(nodeSize + len(key) + len(value))
		}
	}
	a := &App{Object: d.Object, Declared: catalog.App{Name: meta.Name, Namespace: meta.Namespace, Labels: meta.Labels, Origin: d.Origin}}
	if !d.strict {
		d.strayAnnotations(meta.Annotations)
		a.annotate(meta.Annotations)
	}
	into.Apps = append(into.Apps, a)
	return a
}

func (a *App) setDependencies(required, optional []string) {
	isEmpty := func(name string) bool { return name == "" }
	a.Declared.Dependencies = slices.DeleteFunc(required, isEmpty)
	a.Declared.OptionalDependencies = slices.DeleteFunc(optional, isEmpty)
}

// The annotations that stand for App's fields on other projects' kinds.
const (
	scopeAnnotation       = annotationPrefix + "scope"
	descriptionAnnotation = annotationPrefix + "description"
	freeAnnotation        = annotationPrefix + "free"
	isolateAnnotation     = annotationPrefix + "isolate"
)

var annotationNames = []string{"scope", "description", "free", "isolate", "hostname", "deployment", "enforce-at-gateway", "ports"}

// An unset variable must not publish an app that was meant to be restricted.
const blankScope = "is empty; write the scope, or remove the field for Cluster"

func annotationField(key string) string { return keyField("metadata.annotations", key) }

func (a *App) annotate(all annotations) {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		switch value := all[key]; key {
		case scopeAnnotation:
			if a.Declared.Scope = catalog.Scope(value); value == "" {
				a.failf(annotationField(key), blankScope)
			}
		case descriptionAnnotation:
			a.Declared.Description = value
		case freeAnnotation:
			a.Declared.Paid = !a.flag(key, value)
		case isolateAnnotation:
			a.Declared.Isolate = a.flag(key, value)
		case PortsAnnotation:
			if a.Origin.Kind() != "Service" {
				a.failf(annotationField(key), "is only for a labelled Service; remove it")
			}
		case HostnameAnnotation, deploymentAnnotation, enforceAnnotation: // for each kind to read or refuse
		default:
			hint := names.Hint(key[len(annotationPrefix):], annotationNames)
			a.failf(annotationField(key), "unknown annotation (%s has %s)%s", annotationPrefix, strings.Join(annotationNames, ", "), hint)
		}
	}
}

func (a *App) flag(annotation, value string) bool {
	on, ok := parseBool(value)
	if !ok {
		a.failf(annotationField(annotation), `must be "true" or "false", not %.100q`, value)
	}
	return on
}

// refuseAnnotations is for the kinds on which ours would be silently ignored.
func (d *decoder) refuseAnnotations(meta metadata) {
	for _, key := range slices.Sorted(maps.Keys(meta.Annotations)) {
		d.failf(annotationField(key), "has no meaning on a %s; remove it, and use the fields of spec", d.kind)
	}
}

// Blocked reports whether a needs ports that env cannot give, with an error.
func (a *App) Blocked(env *Environment) (catalog.Problem, bool) {
	if a.deployments == nil || !env.Unreadable {
		return catalog.Problem{}, false
	}
	return a.Problemf("spec.envName", "the ClowdEnvironment %s has errors, so this app's ports are not known", env.Name), true
}

// MayBeRestricted reports whether a's scope is narrower than Cluster, or could not be read.
func (a *App) MayBeRestricted() bool {
	others := Object{faulty: slices.DeleteFunc(slices.Clone(a.faulty), isAddressAnnotation)}
	return a.Declared.Scope != "" && a.Declared.Scope != catalog.ScopeCluster || others.failed("metadata.annotations")
}

// Skipped reports whether a belongs to another environment, with a notice.
func (a *App) Skipped(env *Environment) (catalog.Problem, bool) {
	if a.envName == "" || env.Name == "" || a.envName == env.Name || a.failed("spec.envName") {
		return catalog.Problem{}, false
	}
	return a.Problemf("spec.envName", skipped, a.envName, env.Name), true
}

// Resolve gives the app as it is in env and namespace. With errors, it gives
// only enough to detect a name conflict, or nil if the name or scope is unknown.
// It also gives nil for an app with an envName while no environment is chosen.
func (a *App) Resolve(env *Environment, namespace string) (*catalog.App, Findings) {
	var found Findings
	found.Add(a.Findings)
	app := a.Declared
	app.Namespace = namespace
	if problem, blocked := a.Blocked(env); blocked {
		found.Errors = append(found.Errors, problem)
		app.Routing = nil
	} else if a.deployments != nil {
		app.Deployments = a.deployments(env, &found)
		if app.Routing != nil {
			var problems catalog.Problems
			app.Routing, problems = a.routeAPIPaths(*app.Routing, app.Deployments)
			found.Errors = append(found.Errors, a.newProblems(problems)...)
		}
	}
	found.Errors = append(found.Errors, a.newProblems(app.Validate())...)
	if other := a.serviceNamespace; other != "" && other != namespace && !a.failed("spec.service.namespace") && !a.failed("metadata.namespace") {
		found.Errors = append(found.Errors, a.Problemf("spec.service.namespace",
			"is %.100q, but the app is in %q; one app is one hostname and one Service in its own namespace, so declare the app beside its Service", other, namespace))
	}
	if env.undecided && a.envName != "" {
		return nil, found // apps of the same name may be for other environments, and so no conflict
	}
	if found.Errors == nil {
		return &app, found
	}

	app.Deployments, app.Routing = nil, nil
	if app.Remote != nil {
		app.Remote = &catalog.Remote{}
	}
	identity := []string{"metadata", "spec.scope", "spec.remote", "spec.envName"}
	if app.Validate() != nil || slices.ContainsFunc(identity, a.failed) {
		return nil, found
	}
	return &app, found
}

// NeedsEnvironment reports whether a's ports, or whether it is skipped, depend on the ClowdEnvironment.
func (a *App) NeedsEnvironment() bool { return a.deployments != nil || a.envName != "" }
