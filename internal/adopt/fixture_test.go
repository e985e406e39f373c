package adopt_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/adopt"
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/source"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// find has half of the platforms take ConfigMaps.
func find(tb testing.TB, manifests []byte) *adopt.Result {
	tb.Helper()
	set := &manifest.Set{ReadsWorkloads: true}
	if set.Read("all.yaml", manifests, nil); set.Errors != nil {
		tb.Fatal(set.Errors)
	}
	return adopt.Find(set, adopt.Options{DefaultNamespace: "default", ConfigMaps: len(manifests)%2 == 0})
}

func build(t *testing.T, manifests []byte, component map[string][]byte) resmap.ResMap {
	t.Helper()
	files, top := filesys.MakeFsInMemory(), "resources: [all.yaml]\n"
	for name, text := range component {
		must(t, files.WriteFile("/adopted/"+name, text))
	}
	if component != nil {
		top += "components: [adopted]\n"
	}
	must(t, errors.Join(files.WriteFile("/all.yaml", manifests), files.WriteFile("/kustomization.yaml", []byte(top))))
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/")
	must(t, err)
	return built
}

// secretsOf gives what a broker would write for the Dependencies in some manifests, by namespace/name.
func secretsOf(t *testing.T, manifests []byte) map[string]map[string]string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "all.yaml")
	must(t, os.WriteFile(file, manifests, 0o600))
	loader := source.NewLoader(source.Options{Manifests: []string{file}, DefaultNamespace: "default"})
	loaded, err := loader.Load(t.Context(), source.Inputs{Files: loader.Read(nil)})
	must(t, err)
	secrets := map[string]map[string]string{}
	for _, d := range loaded.Dependencies {
		_, binding, err := query.Offline(loaded.Catalog, loaded.Policies, nil, "").Resolve(query.DeclarationOf(d))
		if err != nil || d.Errors != nil {
			t.Fatal(d.Name, err, d.Errors)
		}
		secrets[d.Namespace+"/"+d.Spec.SecretName], err = bindings.Files(binding.Delivered.Credentials)
		must(t, err)
	}
	return secrets
}

// anyObject has what the kubelet's part needs of every kind.
type anyObject struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta
	Data     map[string]string
	Spec     struct {
		Template    corev1.PodTemplateSpec
		JobTemplate batchv1.JobTemplateSpec
	}
}

var (
	variable = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	dnsName  = regexp.MustCompile(`[a-z0-9][a-z0-9.-]*`)
)

// started does the kubelet's part: it gives each container's variables and arguments. A name
// of a Service is in one spelling, and the variables that adopt adds are left out.
func started(t *testing.T, built resmap.ResMap, secrets map[string]map[string]string) map[string]string {
	t.Helper()
	var objects []anyObject
	configMaps, services, all := map[string]map[string]string{}, map[string]bool{}, map[string]string{}
	for name, data := range secrets {
		configMaps[strings.Replace(name, "/configmap/", "/", 1)] = data
	}
	for _, r := range built.Resources() {
		var o anyObject
		text, err := r.MarshalJSON()
		must(t, errors.Join(err, json.Unmarshal(text, &o)))
		if o.Metadata.Namespace == "" {
			o.Metadata.Namespace = "default"
		}
		switch objects = append(objects, o); o.Kind {
		case "ConfigMap":
			configMaps[o.Metadata.Namespace+"/"+o.Metadata.Name] = o.Data
		case "Secret":
			secrets[o.Metadata.Namespace+"/"+o.Metadata.Name] = o.Data
		case "Service":
			services[o.Metadata.Name+"."+o.Metadata.Namespace] = true
		}
	}
	for _, o := range objects {
		namespace, pod := o.Metadata.Namespace, o.Spec.Template.Spec
		if o.Kind == "CronJob" {
			pod = o.Spec.JobTemplate.Spec.Template.Spec
		}
		respell := func(name string) string {
			for _, full := range []string{name + "." + namespace, strings.TrimSuffix(strings.TrimSuffix(name, ".cluster.local"), ".svc")} {
				if services[full] {
					return "<" + full + ">"
				}
			}
			return name
		}
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			for name, value := range valuesOf(c, namespace, configMaps, secrets) {
				if !strings.HasPrefix(name, "DEPBROKER_") {
					all[strings.Join([]string{o.Kind, namespace, o.Metadata.Name, c.Name, name}, " ")] = dnsName.ReplaceAllStringFunc(value, respell)
				}
			}
		}
	}
	return all
}

func valuesOf(c corev1.Container, namespace string, configMaps, secrets map[string]map[string]string) map[string]string {
	env := map[string]string{}
	expand := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(written string) string {
			if written == "$$" {
				return "$"
			}
			if value, set := env[written[2:len(written)-1]]; set {
				return value
			}
			return written
		})
	}
	for _, from := range c.EnvFrom {
		var data map[string]string
		if from.SecretRef != nil {
			data = secrets[namespace+"/"+from.SecretRef.Name]
		} else {
			data = configMaps[namespace+"/"+from.ConfigMapRef.Name]
		}
		for key, value := range data {
			env[from.Prefix+key] = value
		}
	}
	for _, v := range c.Env {
		switch from := v.ValueFrom; {
		case from == nil:
			env[v.Name] = expand(v.Value)
		case from.ConfigMapKeyRef != nil:
			env[v.Name] = configMaps[namespace+"/"+from.ConfigMapKeyRef.Name][from.ConfigMapKeyRef.Key]
		case from.SecretKeyRef != nil:
			env[v.Name] = secrets[namespace+"/"+from.SecretKeyRef.Name][from.SecretKeyRef.Key]
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			env[v.Name] = namespace
		default:
			env[v.Name] = "(the pod's)"
		}
	}
	values := maps.Clone(env)
	for i, argument := range slices.Concat(c.Command, c.Args) {
		values[fmt.Sprint("argument ", i)] = expand(argument)
	}
	return values
}

// adoptAndCheck adopts a platform, and checks that its containers have the values that they had,
// that no password is shown, and that a second run finds nothing to change.
func adoptAndCheck(t *testing.T, manifests []byte, passwords ...string) *adopt.Result {
	t.Helper()
	found := find(t, manifests)
	component := found.Component()
	before, after := build(t, manifests, nil), build(t, manifests, component)
	adopted, err := after.AsYaml()
	must(t, err)
	if diff := cmp.Diff(started(t, before, map[string]map[string]string{}), started(t, after, secretsOf(t, adopted))); diff != "" {
		t.Errorf("-before +after:\n%s", diff)
	}
	report, err := json.Marshal(found)
	must(t, err)
	for _, password := range passwords {
		if shown := string(slices.Concat(report, component["dependencies.yaml"], component["kustomization.yaml"])); strings.Contains(shown, password) {
			t.Errorf("%s is in:\n%s", password, shown)
		}
	}
	if again := find(t, adopted).Component(); again != nil {
		t.Errorf("a second run changes more:\n%s", again)
	}
	return found
}
