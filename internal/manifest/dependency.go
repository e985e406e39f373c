package manifest

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

const dependencyKind = "Dependency"

// A Dependency asks for an app's address in a Secret.
type Dependency struct {
	*Object
	Namespace string // as the manifest names it, or ""
	// Spec has its app and the name of its Secret filled in. For a ConfigMap, that has v1.ConfigMapPrefix.
	Spec v1.DependencySpec
}

// addMisversioned records a wrong apiVersion as an error of the Dependency, not of
// its file. An error of the file would fail the whole load.
func (s *Set) addMisversioned(origin catalog.Origin, apiVersion string) {
	o := &Object{Origin: origin}
	o.failf("apiVersion", "must be %s, not %.100q", v1.APIVersion, apiVersion)
	s.Dependencies = append(s.Dependencies, &Dependency{Object: o})
}

// readDependency does not check the parameters. The schemas do that, as for an OSB request.
func readDependency(d *decoder, into *Set) {
	meta, spec := decodeObject[v1.DependencySpec](d)
	if meta.Namespace != "" {
		d.requireLabel("metadata.namespace", meta.Namespace)
	}
	if spec.App == "" {
		d.requireLabel("metadata.name", meta.Name)
	} else {
		d.requireLabel("spec.app", spec.App)
		if faults := validation.IsDNS1123Subdomain(meta.Name); len(faults) > 0 && !d.failed("metadata.name") {
			d.failf("metadata.name", "%.260q cannot name a Dependency: %s", meta.Name, strings.Join(faults, "; "))
		}
	}
	if spec.ConfigMapName != "" {
		checkConfigMap(d, spec)
		spec.SecretName = v1.ConfigMapPrefix + spec.ConfigMapName
	}
	spec.App, spec.SecretName = cmp.Or(spec.App, meta.Name), cmp.Or(spec.SecretName, meta.Name+"-binding")
	if faults := validation.IsDNS1123Subdomain(spec.SecretName); len(faults) > 0 && spec.ConfigMapName == "" && !d.failed("metadata.name") {
		d.failf("spec.secretName", "%.260q cannot name a Secret: %s", spec.SecretName, strings.Join(faults, "; "))
	}
	switch faults := validation.IsDNS1123Subdomain(spec.MergeSecret); {
	case spec.MergeSecret == "":
	case len(faults) > 0:
		d.failf("spec.mergeSecret", "%.260q cannot name a Secret: %s", spec.MergeSecret, strings.Join(faults, "; "))
	case spec.App != catalog.BundleName:
		d.failf("spec.mergeSecret", "is only for the app %s", catalog.BundleName)
	case spec.MergeSecret == spec.SecretName:
		d.failf("spec.mergeSecret", "%s is the Secret that this Dependency writes; name another, or set spec.secretName", spec.MergeSecret)
	}
	if len(spec.Keys) > 0 && spec.MergeSecret != "" {
		d.failf("spec.mergeSecret", "needs a cdappconfig.json, and with spec.keys the Secret has those keys alone; remove one of the two")
	}
	if len(spec.Keys) > 0 && len(spec.Dependencies)+len(spec.OptionalDependencies) > 0 {
		d.failf("spec.keys", "name the apps that are needed, so dependencies and optionalDependencies would have no effect; remove those lists")
	}
	into.Dependencies = append(into.Dependencies, &Dependency{Object: d.Object, Namespace: meta.Namespace, Spec: spec})
}

func checkConfigMap(d *decoder, spec v1.DependencySpec) {
	switch faults := validation.IsDNS1123Subdomain(spec.ConfigMapName); {
	case len(faults) > 0:
		d.failf("spec.configMapName", "%.260q cannot name a ConfigMap: %s", spec.ConfigMapName, strings.Join(faults, "; "))
	case spec.SecretName != "":
		d.failf("spec.configMapName", "takes the place of spec.secretName; remove one of the two")
	case spec.MergeSecret != "":
		d.failf("spec.configMapName", "can't go with spec.mergeSecret, whose passwords would be copied into a ConfigMap")
	case spec.Format == "servicebinding":
		d.failf("spec.configMapName", "can't go with the format servicebinding, which is a kind of Secret")
	}
}
