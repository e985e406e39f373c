package manifest

import (
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A template is what an OpenShift Template gives to each of its objects.
type template struct {
	parameters map[string]parameter
	labels     member
	budget     *budget
}

type parameter struct {
	value string
	known bool   // it has a value, if only ""
	given bool   // the value is from --param or a Source, not the default
	fault string // what is wrong with its declaration, which matters only if it is used

	extracted bool // the Set's Extract has a field with it
}

func (r *reader) readTemplate(top []member, origin string) {
	t := &template{parameters: map[string]parameter{}, labels: find(top, "labels"), budget: &r.budget}
	r.warnOfNearKeys(top, origin, "objects", "parameters", "labels")
	for declaration := range r.list(find(top, "parameters"), origin) {
		fields := members(declaration)
		r.warnOfNearKeys(fields, origin, "name", "value")
		name := find(fields, "name").text()
		r.set.Parameters = append(r.set.Parameters, name)
		if value, given := r.params[name]; given {
			t.parameters[name] = parameter{value: value, known: true, given: true}
		} else {
			t.parameters[name] = declared(fields)
		}
	}
	if e, earlier := r.set.Extract, len(r.set.Apps); e != nil {
		e.beginTemplate()
		defer func() { e.endTemplate(t, len(r.set.Apps) > earlier) }()
	}
	for object := range r.list(find(top, "objects"), origin) {
		r.readObject(object, typeMeta{}, t)
	}
}

// dropLiteralNamespace does as oc process, which keeps an object's namespace only
// if a parameter is in it. If no flag or Source gives a namespace, the literal one
// stays, since it is better than a guess.
func (d *decoder) dropLiteralNamespace(meta *metadata) {
	if d.template == nil || !d.reader.set.HasNamespace {
		return
	}
	written := find(members(find(members(d.node), "metadata").value), "namespace").text()
	if !reference.MatchString(written) {
		d.droppedNamespace, meta.Namespace = meta.Namespace, ""
	}
}

func declared(fields []member) parameter {
	value := find(fields, "value")
	required, _ := parseBool(find(fields, "required").text())
	p := parameter{value: value.text(), known: value.value.Tag != nullTag}
	switch {
	case value.repeated != 0:
		p.fault = value.repetition()
	case value.value.Kind != yaml.ScalarNode:
		p.fault = "must be text, not " + describeNode(value.value)
	case p.value == "" && (required || find(fields, "generate").text() != ""):
		p.known = false
	}
	return p
}

// As in oc, ${{P}} counts only where it is the whole value.
var reference = regexp.MustCompile(`\$\{(\w+)\}|^\$\{\{(\w+)\}\}$`)

// An expansion is a text with its parameters replaced.
type expansion struct {
	text      string
	used      string // the last parameter in it
	missing   string // the first that has no value, which stays as it is written
	defaulted bool   // not every parameter in it was given
	fault     string
}

func (t *template) expand(text string) (e expansion) {
	e.text = reference.ReplaceAllStringFunc(text, func(match string) string {
		name := strings.Trim(match, "${}")
		p, declared := t.parameters[name]
		if !declared {
			return match
		}
		e.used, e.defaulted = name, e.defaulted || !p.given
		switch {
		case p.fault != "":
			e.fault = "the value of parameter " + name + " " + p.fault
		case !t.budget.spend(len(p.value)):
		case p.known:
			return p.value
		case e.missing == "":
			e.missing = name
		}
		return match
	})
	return e
}

// substitute expands the parameters in a field that is read. It returns nil if
// there is nothing left to decode.
func (d *decoder) substitute(n *yaml.Node, field string, out reflect.Value) *yaml.Node {
	e := d.template.expand(n.Value)
	if d.template.budget.exhausted() {
		d.faulty = []string{"metadata", "spec"} // the file has the error
		return nil
	}
	isDependency := within(field, "spec.dependencies") || within(field, "spec.optionalDependencies")
	if e.text == "" && (out.Kind() != reflect.String || isDependency || strings.HasSuffix(field, ".name")) {
		e.missing = e.used // in this field, "" counts as no value
	}
	if e.defaulted && (field == "spec.envName" || field == "metadata.name" && d.kind == EnvironmentKind) {
		d.anyEnvironment = true
		if e.missing != "" || e.fault != "" {
			return nil
		}
	}
	switch {
	case e.used == "":
		return n
	case e.fault != "":
		d.failf(field, "%s", e.fault)
	case e.missing == "":
		return d.template.valueNode(n, e.text)
	case field == "metadata.namespace" || field == "spec.targetNamespace" || field == "spec.service.namespace":
		return nil
	case isDependency:
		d.warnf(field, "parameter %s has no value, so this dependency is left out; pass --param %[1]s=…", e.missing)
		return nil
	default:
		d.failf(field, "parameter %s has no value; pass --param %[1]s=…", e.missing)
	}
	if out.Kind() == reflect.String {
		out.SetString(n.Value) // an object with no name is reported as it is written
	}
	return nil
}

// valueNode gives what n becomes: for ${{P}} the JSON that text holds, if it
// does, and else text.
func (t *template) valueNode(n *yaml.Node, text string) *yaml.Node {
	if strings.HasPrefix(n.Value, "${{") && t.budget.spend(countValues(text)*nodeSize) {
		if nodes, err := parseJSON(text); err == nil && len(nodes) == 1 {
			eachNode(nodes[0], func(inner *yaml.Node) { inner.Line = n.Line })
			return nodes[0]
		}
	}
	return plain(text, n.Line)
}
