package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// An Extract is what was read of one file, and no more: no object of another kind, no
// field that is never looked at, and no parameter that only those use. Reading it gives
// the same objects, on the same lines. The rest of a file often holds passwords.
//
// A Source's params have their names and no values, since only its folder tells which are used.
type Extract struct {
	Text []byte // JSON values in a row
	// Params are those of the given ones that Text uses.
	Params map[string]string

	lines int // that Text has ended
	depth int // of brackets
}

// ExtractObject gives the Extract of an object from an API server.
func ExtractObject(text string) string {
	if strings.HasPrefix(text, `{"apiVersion":"`+v1.APIVersion+`"`) {
		return text // an unknown field is an error in our own kinds, so all of it was read
	}
	set := Set{Extract: &Extract{}}
	set.ReadObject("", text)
	return string(set.Extract.Text)
}

// next begins an object, a key or an item on a line, unless an alias has led back to an earlier one.
func (e *Extract) next(line int) {
	if e.depth > 0 && !bytes.ContainsAny(e.Text[len(e.Text)-1:], "[{") {
		e.write(",")
	}
	for ; e.lines+1 < line; e.lines++ {
		e.write("\n")
	}
}

func (e *Extract) write(text string) { e.Text = append(e.Text, text...) }

func (e *Extract) open(text string) {
	e.write(text)
	e.depth++
}

func (e *Extract) close(bracket string) {
	e.write(bracket)
	e.depth--
}

func quoted(text string) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // or a text could grow to six times its size
	_ = encoder.Encode(text)
	return strings.TrimSuffix(encoded.String(), "\n")
}

// addObject adds one that d has read.
func (e *Extract) addObject(d *decoder, apiVersion string) {
	e.next(d.node.Line)
	e.open(`{"apiVersion":` + quoted(apiVersion) + `,"kind":` + quoted(d.kind))
	extractor{e, d.template, d.strict}.members(d.node, "", d.shape)
	e.close("}")
}

func (e *Extract) beginTemplate() {
	e.next(0)
	e.open(`{"kind":"Template","objects":[`)
}

// endTemplate declares the parameters that the objects use. A default that a given
// value overrides is not used.
func (e *Extract) endTemplate(t *template, hasApps bool) {
	e.write("]")
	if hasApps && t.labels.line != 0 {
		extractor{e, t, false}.member(t.labels, "labels", reflect.TypeFor[map[string]string]())
	}
	e.open(`,"parameters":[`)
	for _, name := range slices.Sorted(maps.Keys(t.parameters)) {
		p := t.parameters[name]
		if !p.extracted {
			continue
		}
		e.next(0)
		switch e.write(`{"name":` + quoted(name)); {
		case p.given:
			if e.Params == nil {
				e.Params = map[string]string{}
			}
			e.Params[name] = p.value
		case p.fault != "":
			e.write(`,"value":{}`) // still an error
		case p.known:
			e.write(`,"value":` + quoted(p.value))
		}
		e.write("}")
	}
	e.close("]")
	e.close("}")
}

// An extractor visits the nodes that a decoder does. What was an error stays one, since
// an app of another environment may have errors in a version that is good.
type extractor struct {
	*Extract
	template *template
	strict   bool
}

func (x extractor) value(n *yaml.Node, field string, t reflect.Type) {
	if n = unalias(n); t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[v1.Entry]() {
		if t = reflect.TypeFor[string](); n.Kind == yaml.MappingNode {
			t = reflect.TypeOf(v1.Entry{}.Selector)
		}
	}
	shape, _ := shapeOf(t.Kind())
	switch {
	case n.Tag == nullTag:
		x.write("null")
	case n.Kind == yaml.ScalarNode:
		if out := reflect.New(t).Elem(); shape == yaml.ScalarNode && t.Kind() != reflect.String && !isQuoted(n) && setScalar(n, out) {
			x.write(fmt.Sprint(out))
		} else {
			x.text(n.Value)
		}
	case n.Kind == yaml.SequenceNode:
		x.open("[")
		for i := 0; n.Kind == shape && i < len(n.Content); i++ {
			x.next(n.Content[i].Line)
			x.value(n.Content[i], field+"[]", t.Elem())
		}
		x.close("]")
	default:
		if x.open("{"); n.Kind == shape {
			x.members(n, field, t)
		}
		x.close("}")
	}
}

func (x extractor) members(n *yaml.Node, field string, t reflect.Type) {
	for _, m := range members(n) {
		switch {
		case t.Kind() == reflect.Struct:
			known := layoutOf(t)
			if i := slices.Index(known.names, m.key); i >= 0 {
				x.member(m, join(field, m.key), t.FieldByIndex(known.indexes[i]).Type)
			} else if x.strict && !slices.Contains(unreadFields[field], m.key) {
				x.keyAlone(m)
			}
		case field == sourceParams:
			x.keyAlone(m)
		case t != reflect.TypeFor[annotations]() || isOurAnnotation(m.key):
			x.member(m, field+"[]", t.Elem())
		}
	}
}

func (x extractor) member(m member, field string, t reflect.Type) {
	x.next(m.line)
	x.text(m.key)
	x.write(":")
	if x.value(m.value, field, t); m.repeated != 0 {
		x.keyAlone(m)
	}
}

func (x extractor) keyAlone(m member) {
	x.next(m.line)
	x.text(m.key)
	x.write(":null")
}

func (x extractor) text(text string) {
	if x.write(quoted(text)); x.template == nil {
		return
	}
	for _, match := range reference.FindAllString(text, -1) {
		name := strings.Trim(match, "${}")
		if p, declared := x.template.parameters[name]; declared {
			p.extracted = true
			x.template.parameters[name] = p
		}
	}
}
