package adopt

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/manifest"
)

const dependenciesFile = "dependencies.yaml"

type component struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Resources  []string `yaml:"resources"`
	Patches    []patch  `yaml:"patches"`
}

type patch struct {
	Target selector `yaml:"target,flow"`
	Patch  string   `yaml:"patch"`
}

// A selector's names are regular expressions.
type selector struct {
	Group     string `yaml:"group,omitempty"`
	Version   string `yaml:"version"`
	Kind      string `yaml:"kind"`
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace,omitempty"`
}

type object[Spec any] struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   meta   `yaml:"metadata"`
	Spec       Spec   `yaml:"spec,omitempty"`
}

type meta struct {
	Name        string            `yaml:"name"`
	Namespace   string            `yaml:"namespace,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

type dependencySpec struct {
	App           string        `yaml:"app"`
	Consumer      string        `yaml:"consumer"`
	ConfigMapName string        `yaml:"configMapName,omitempty"`
	Restart       bool          `yaml:"restart"`
	Keys          bindings.Keys `yaml:"keys"`
}

// Component returns the files of a kustomize Component by name, or none if nothing is to change.
// An object that names no namespace gets none, so that it goes where the rest of them do.
func (r *Result) Component() map[string][]byte {
	if r.callers == nil {
		return nil
	}
	c := component{APIVersion: "kustomize.config.k8s.io/v1alpha1", Kind: "Component", Resources: []string{dependenciesFile}}
	for _, s := range r.services {
		m := meta{Name: s.Name, Labels: map[string]string{manifest.AppLabel: s.app}}
		if s.Listed != "" {
			m.Annotations = map[string]string{manifest.PortsAnnotation: s.Listed}
		}
		text := encode(object[*struct{}]{APIVersion: "v1", Kind: "Service", Metadata: m})
		c.Patches = append(c.Patches, patch{selector{"", "v1", "Service", s.Name, r.namespaceOf("Service", s.Namespace, s.Name)}, string(text)})
	}
	var dependencies bytes.Buffer
	for _, w := range r.callers {
		change, steps, group := w.rewrite(), "", "apps"
		for _, step := range change.patch {
			var text strings.Builder
			encoder := json.NewEncoder(&text)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(step) // it holds only strings
			steps += "- " + text.String()
		}
		if strings.HasSuffix(w.Kind, "Job") {
			group = "batch"
		}
		c.Patches = append(c.Patches, patch{selector{group, "v1", w.Kind, regexp.QuoteMeta(w.Name), r.namespaceOf(w.Kind, w.Namespace, w.Name)}, steps})
		dependencies.WriteString("---\n")
		spec := dependencySpec{App: catalog.BundleName, Consumer: withSuffix(strings.ReplaceAll(w.Name, ".", "-"), 1), Restart: true, Keys: change.keys}
		if change.isConfigMap {
			spec.ConfigMapName = change.source
		}
		dependencies.Write(encode(object[dependencySpec]{v1.APIVersion, "Dependency", meta{Name: w.dependency, Namespace: w.Namespace}, spec}))
	}
	return map[string][]byte{"kustomization.yaml": encode(c), dependenciesFile: dependencies.Bytes()}
}

// namespaceOf gives a patch's. With none, it would also match an object of that name in any
// namespace, and to kustomize an object with none is in default.
func (r *Result) namespaceOf(kind, written, name string) string {
	if written == "" && r.placed.Has([2]string{kind, name}) {
		return "default"
	}
	return written
}

func encode(value any) []byte {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = errors.Join(encoder.Encode(value), encoder.Close()) // these types always encode
	return text.Bytes()
}
