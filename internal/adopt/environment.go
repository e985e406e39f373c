package adopt

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/internal/addresses"
	"github.com/depbroker/depbroker/internal/manifest"
)

// A field is one text of a container: a variable's value, or an argument.
type field struct {
	name    string // of a variable
	written string
	addresses.Expansion
	// path is the JSON Pointer to it in its container. It is "" for a variable from envFrom.
	path      string
	configMap string // that has the value, which Kubernetes then does not expand
	// hidden says why the container may have another value, if it may.
	hidden string

	// kept says why the values that refer to it need its spelling, if they do.
	kept    string
	sources []*field // the variables that it refers to

	hasAddress bool // which those that refer to it get from it
	edits      []edit
}

// An edit puts a placeholder in the place of a part of what is written.
type edit struct {
	addresses.Span
	target
	word string
}

// A container is its fields, as Kubernetes works them out at its start.
type container struct {
	*caller
	*manifest.Container
	path      string // the JSON Pointer to it in its workload
	variables map[string]*field
	order     []*field // of the variables that count
	arguments []*field
	adopted   bool // some of its values come from a Dependency already
}

func (c *caller) container(spec *manifest.Container, path string) *container {
	k := &container{caller: c, Container: spec, path: path, variables: map[string]*field{}}
	for _, from := range spec.EnvFrom {
		k.takeAll(from.Prefix, from.ConfigMapRef.Name, from.SecretRef.Name)
	}
	for i, v := range spec.Env {
		f := &field{name: v.Name, path: "/env/" + strconv.Itoa(i)}
		switch from := v.ValueFrom; {
		case from == nil || v.Value != "":
			k.expand(f, v.Value)
		case from.FieldRef.FieldPath == "metadata.namespace":
			f.Text, f.path = c.namespace, "" // known, and no field that could change
		case from.ConfigMapKeyRef.Name != "":
			f.configMap, f.written = from.ConfigMapKeyRef.Name, c.configMap(from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
			f.Text = f.written
		}
		if from := v.ValueFrom; from != nil && c.bindings.Has(c.key(c.namespace, cmp.Or(from.SecretKeyRef.Name, f.configMap))) {
			k.adopted = true
		}
		k.set(f)
	}
	k.order = slices.DeleteFunc(k.order, func(f *field) bool { return k.variables[f.name] != f || f.written == "" })
	for i, list := range [][]string{spec.Command, spec.Args} {
		for j, text := range list {
			f := &field{path: []string{"/command/", "/args/"}[i] + strconv.Itoa(j)}
			k.expand(f, text)
			k.arguments = append(k.arguments, f)
		}
	}
	return k
}

// joined matches two characters that are in one host name.
var joined = regexp.MustCompile(`^[\w.$-]{2}$`)

func (k *container) expand(f *field, text string) {
	f.written, f.Expansion = text, addresses.Expand(text, k.valueOf)
	for _, r := range f.References {
		source := k.variables[r.Variable]
		if source == nil {
			continue
		}
		f.sources = append(f.sources, source)
		for _, at := range []int{r.Now.Start, r.Now.End} {
			if joined.MatchString(f.Text[max(at-1, 0):min(at+1, len(f.Text))]) {
				source.keep("another value makes a longer name of it")
			}
		}
	}
}

func (f *field) keep(reason string) {
	if f.kept == "" {
		f.kept = reason
		for _, source := range f.sources {
			source.keep(reason)
		}
	}
}

func (k *container) set(f *field) { k.variables[f.name], k.order = f, append(k.order, f) }

// takeAll adds an entry of envFrom. One whose keys are not known may replace any earlier variable.
func (k *container) takeAll(prefix, configMap, secret string) {
	data, source := k.secrets[k.key(k.namespace, secret)], "Secret "+secret
	if configMap != "" {
		data, source = k.configMap(configMap), "ConfigMap "+configMap
	}
	for _, earlier := range k.order {
		if data == nil && strings.HasPrefix(earlier.name, prefix) {
			earlier.hidden = "the " + source + " comes later in envFrom, and may replace the value; list it first"
		}
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		k.set(&field{name: prefix + key, written: data[key], Expansion: addresses.Expansion{Text: data[key]}, configMap: configMap})
	}
}

func (c *caller) configMap(name string) map[string]string {
	key := c.key(c.namespace, name)
	if c.configMaps[key] == nil {
		c.Warnings = append(c.Warnings, fmt.Sprintf("the ConfigMap %s is not among the manifests, or is there twice, so any calls in it are not seen", key))
	}
	return c.configMaps[key]
}

var partOfAddress = regexp.MustCompile(`^[\w.:/,-]*$`)

// valueOf fills in only what may be a part of an address, and so never a password.
func (k *container) valueOf(variable string) string {
	if f := k.variables[variable]; f != nil && f.hidden == "" && !secretWord.MatchString(variable) && partOfAddress.MatchString(f.Text) {
		return f.Text
	}
	return ""
}
