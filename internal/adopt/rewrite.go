package adopt

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
)

// maxKey bounds a value that is copied into a Dependency, so that all of a workload's fit in one.
const maxKey = 256

// An operation is one step of a JSON Patch. A strategic merge would reorder env, on
// whose order $(VAR) depends. Each change follows a test, so that it fails if the workload is edited.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// A rewrite is a workload's keys, and the patch that has it take them.
type rewrite struct {
	source      string // what the Dependency writes
	isConfigMap bool
	keys        bindings.Keys
	patch       []operation
}

func (c *caller) rewrite() rewrite {
	r := rewrite{source: c.dependency + bindingSuffix, isConfigMap: c.ConfigMaps, keys: bindings.Keys{}}
	for _, k := range c.containers {
		r.container(k)
	}
	return r
}

func (r *rewrite) container(k *container) {
	step := func(op, path string, value any) { r.patch = append(r.patch, operation{op, k.path + path, value}) }
	step("test", "/name", k.Name)
	var first []corev1.EnvVar // to go before all others, which may refer to them
	for _, f := range slices.Concat(k.order, k.arguments) {
		if f.edits == nil {
			continue
		}
		slices.SortFunc(f.edits, func(a, b edit) int { return cmp.Compare(a.Start, b.Start) })
		switch {
		case f.path == "":
			first = append(first, r.variable(f.name, f.template()))
		case f.name == "":
			step("test", f.path, f.written)
			step("replace", f.path, r.withVariables(f, &first))
		case f.configMap != "" || f.isOnlyAddresses():
			step("test", f.path+"/name", f.name)
			step("replace", f.path, r.variable(f.name, f.template()))
		default:
			step("test", f.path+"/value", f.written)
			step("replace", f.path+"/value", r.withVariables(f, &first))
		}
	}
	if len(k.Env) == 0 {
		step("add", "/env", first)
		return
	}
	for i, variable := range first {
		step("add", "/env/"+strconv.Itoa(i), variable)
	}
}

var notInKey = regexp.MustCompile(`[^\w-]`)

// variable returns one that takes its value from a key.
func (r *rewrite) variable(name, template string) corev1.EnvVar {
	source, key := corev1.LocalObjectReference{Name: r.source}, r.key(name, template)
	if r.isConfigMap {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: source, Key: key}}}
	}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: source, Key: key}}}
}

// key adds one. It has the variable's name, unless another container has another value there.
func (r *rewrite) key(name, template string) string {
	stem := notInKey.ReplaceAllString(name, "_")
	key := stem
	for n := 2; r.keys[key] != "" && r.keys[key] != template; n++ {
		key = fmt.Sprint(stem, "_", n)
	}
	r.keys[key] = template
	return key
}

// replace gives what is written, with each edit and each text between two passed through a function.
func (f *field) replace(between func(string) string, with func(edit) string) string {
	var text strings.Builder
	done := 0
	for _, e := range f.edits {
		text.WriteString(between(f.written[done:e.Start]) + with(e))
		done = e.End
	}
	return text.String() + between(f.written[done:])
}

func asItIs(text string) string { return text }

// isOnlyAddresses reports whether the rest of the value is no more than schemes and paths. Any
// other stays in the workload, since keys are shown to operators and Kubernetes does not expand them.
func (f *field) isOnlyAddresses() bool {
	return len(f.written) <= maxKey && !f.mayBeSecret() && partOfAddress.MatchString(f.replace(asItIs, func(edit) string { return "" }))
}

func (t target) placeholder(word string) string {
	return "{" + t.reference().String() + ":" + word + "}"
}

// template has {uri} where that gives the same, so that the app can follow a move to TLS.
func (f *field) template() string {
	text := f.replace(bindings.Literal, func(e edit) string { return e.placeholder(e.word) })
	for _, e := range f.edits {
		scheme := catalog.Endpoint{Ports: &catalog.Ports{Protocol: e.port.Protocol}, TLS: e.port.TLS}.Scheme()
		if rest, found := strings.CutPrefix(text, scheme+"://"+e.placeholder("host")+":"+e.placeholder("port")); found {
			return e.placeholder("uri") + rest
		}
	}
	return text
}

// withVariables gives a field with $(VAR) for each host and port, and adds those variables to a list.
func (r *rewrite) withVariables(f *field, list *[]corev1.EnvVar) string {
	return f.replace(asItIs, func(e edit) string {
		// Without the prefix, KAFKA_PORT would replace the variable that Kubernetes makes for the Service.
		stem := strings.ToUpper(strings.NewReplacer("-", "_", "/", "_").Replace("depbroker_" + e.reference().String() + "_" + e.word))
		variable := r.variable(r.key(stem, e.placeholder(e.word)), e.placeholder(e.word))
		if !slices.ContainsFunc(*list, func(v corev1.EnvVar) bool { return v.Name == variable.Name }) {
			*list = append(*list, variable)
		}
		return "$(" + variable.Name + ")"
	})
}
