package manifest

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/names"
)

// A decoder fills structs, by their json tags, from one object's nodes. Unlike
// a library's, it looks only at the fields that the struct has, expands
// parameters in just those, and goes on after an error.
type decoder struct {
	*Object
	kind     string
	node     *yaml.Node
	template *template // nil outside a Template
	strict   bool      // for our own kinds: an unknown field is an error, and so is any annotation of ours

	reader *reader
	shape  reflect.Type // of the whole object
	// droppedNamespace is the one that a Template wrote, and oc would drop.
	droppedNamespace string

	blank []string // the fields written as null or ""
	// anyEnvironment says that the environment's name was left to a parameter.
	anyEnvironment bool
}

type metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations annotations       `json:"annotations"`
}

// annotations holds only those under annotationPrefix; no others are read.
type annotations map[string]string

const annotationPrefix = v1.Group + "/"

func isOurAnnotation(key string) bool {
	return strings.HasPrefix(strings.ToLower(key), annotationPrefix)
}

// decodeObject reads an object whose spec is an S.
func decodeObject[S any](d *decoder) (metadata, S) {
	var object struct {
		Metadata metadata `json:"metadata"`
		Spec     S        `json:"spec"`
	}
	if line := find(members(d.node), "kind").line; line != 0 {
		d.lines["kind"] = line
	}
	d.shape = reflect.TypeOf(object)
	d.decode(d.node, "", d.Origin.Line, reflect.ValueOf(&object).Elem())
	d.dropLiteralNamespace(&object.Metadata)

	d.Name = object.Metadata.Name
	d.Origin.Object = strings.TrimSpace(d.kind + " " + printable(d.Name))
	for i := range d.Errors {
		d.Errors[i].Object = d.Origin.Object
	}
	for i := range d.Warnings {
		d.Warnings[i].Object = d.Origin.Object
	}
	if d.Name == "" && !d.anyEnvironment {
		d.failf("metadata.name", "is required")
	}
	if d.strict {
		d.refuseAnnotations(object.Metadata)
	}
	return object.Metadata, object.Spec
}

// printable keeps a manifest's text from forging lines in a report.
func printable(s string) string {
	const longest = 253
	if len(s) > longest || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return fmt.Sprintf("%.*q", longest, s)
	}
	return s
}

func (d *decoder) isBlank(field string) bool { return slices.Contains(d.blank, field) }

// decode fills out from n, the value of a field that is written on line.
func (d *decoder) decode(n *yaml.Node, field string, line int, out reflect.Value) {
	d.reader.fields++
	n = unalias(n)
	if t := d.template; t != nil && n.Kind == yaml.ScalarNode && strings.Contains(n.Value, "${") {
		if n = d.substitute(n, field, out); n == nil {
			return
		}
		// A parameter's value is not searched for further parameters.
		d.template = nil
		defer func() { d.template = t }()
	}
	if n.Kind == yaml.ScalarNode && (n.Tag == nullTag || n.Value == "") {
		d.blank = append(d.blank, field)
	}
	if n.Tag == nullTag {
		if out.Kind() == reflect.Slice {
			out.Set(reflect.MakeSlice(out.Type(), 0, 0)) // "whitelist:" is there, and empty
		}
		return
	}
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	if entry, ok := out.Addr().Interface().(*v1.Entry); ok {
		if out = reflect.ValueOf(&entry.Pattern).Elem(); n.Kind == yaml.MappingNode {
			out = reflect.ValueOf(&entry.Selector).Elem()
		}
	}
	shape, wanted := shapeOf(out.Kind())
	if n.Kind != shape {
		d.failf(field, "must be %s, not %s", wanted, describeNode(n))
		return
	}
	switch out.Kind() {
	case reflect.Struct:
		d.decodeStruct(n, field, line, out)
	case reflect.Map:
		d.decodeMap(n, field, line, out)
	case reflect.Slice:
		out.Set(reflect.MakeSlice(out.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			d.decodeMember(member{line: item.Line, value: item}, field+"["+strconv.Itoa(i)+"]", line, out.Index(i))
		}
	case reflect.String:
		out.SetString(n.Value)
	default:
		if !setScalar(n, out) {
			d.failf(field, "must be %s, not %s", wanted, describeNode(n))
		} else if isQuoted(n) {
			d.failf(field, "must be %s, not the text %q; remove the quotes", wanted, n.Value)
		}
	}
}

func (d *decoder) decodeMember(m member, field string, parentLine int, out reflect.Value) {
	if line := cmp.Or(m.repeated, m.line); line != parentLine {
		d.lines[field] = line
	}
	d.decode(m.value, field, m.line, out)
	if m.repeated != 0 {
		d.failf(field, "%s", m.repetition())
	}
}

func (d *decoder) decodeStruct(n *yaml.Node, field string, line int, out reflect.Value) {
	known := layoutOf(out.Type())
	for _, m := range members(n) {
		if i := slices.Index(known.names, m.key); i >= 0 {
			d.decodeMember(m, join(field, m.key), line, out.FieldByIndex(known.indexes[i]))
			continue
		}
		switch {
		case slices.Contains(unreadFields[field], m.key):
		case d.strict:
			d.unknownField(m, field, known.names)
		default:
			d.strayField(m, field, known.names)
		}
	}
}

// unreadFields are those that Kubernetes gives every object.
var unreadFields = map[string][]string{
	"":         {"apiVersion", "kind", "status"},
	"metadata": append([]string{"clusterName"}, layoutOf(reflect.TypeFor[metav1.ObjectMeta]()).names...),
}

func (d *decoder) unknownField(m member, parent string, known []string) {
	if len(d.Errors) >= MaxProblems {
		return
	}
	hint := names.Hint(m.key, slices.Concat(known, unreadFields[parent]))
	for _, name := range known {
		if strings.Contains(hint, strconv.Quote(name)) {
			d.faulty = append(d.faulty, join(parent, name)) // so that it is not also reported as missing
		}
	}
	if hint == "" {
		hint = fmt.Sprintf("; %s has %s", cmp.Or(parent, "the top level"), strings.Join(known, ", "))
	}
	d.Errors.Addf(d.reader.origin(m.line, d.Origin.Object), "", "unknown field %.100q%s", m.key, hint)
	d.faulty = append(d.faulty, join(parent, m.key))
}

func (d *decoder) decodeMap(n *yaml.Node, field string, line int, out reflect.Value) {
	_, oursOnly := out.Interface().(annotations)
	out.Set(reflect.MakeMap(out.Type()))
	for _, m := range members(n) {
		if oursOnly && !isOurAnnotation(m.key) {
			continue
		}
		key, value := reflect.New(out.Type().Key()).Elem(), reflect.New(out.Type().Elem()).Elem()
		at := keyField(field, m.key)
		d.decodeMember(m, at, line, value)
		d.decode(plain(m.key, m.line), at, m.line, key)
		out.SetMapIndex(key, value)
	}
}

func keyField(field, key string) string { return field + "[" + printable(key) + "]" }

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

func plain(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: stringTag, Value: text, Line: line}
}

// A layout lists a struct's fields, with those of the structs that it embeds.
type layout struct {
	names   []string
	indexes [][]int
}

var layouts sync.Map // by reflect.Type

func layoutOf(t reflect.Type) *layout {
	cached, _ := layouts.Load(t)
	l, ok := cached.(*layout)
	if !ok {
		l = &layout{}
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				l.names, l.indexes = append(l.names, name), append(l.indexes, field.Index)
			}
		}
		layouts.Store(t, l)
	}
	return l
}
