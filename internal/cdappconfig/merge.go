// Package cdappconfig lays a bundle's endpoints over a cdappconfig.json that has
// the rest of an app's settings. Those are passwords, so no error quotes them.
package cdappconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/depbroker/depbroker/bindings"
)

// Key is the file's name, in a binding and in a Secret.
const Key = "cdappconfig.json"

// A Base is a file to merge into. With nil, a bundle stays as it is.
type Base []byte

// Parse accepts any JSON object.
func Parse(text []byte) (Base, error) {
	var value json.RawMessage
	// A syntax error's own message quotes the text.
	if syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &value)); broken {
		return nil, syntaxError(text, syntax)
	}
	switch {
	case !utf8.Valid(text):
		return nil, errors.New("not UTF-8 text")
	case value[0] != '{':
		return nil, errors.New("not a JSON object")
	}
	return text, nil
}

// Merge returns b with the endpoints of a bundle's file, the CA that goes with them, and
// those of its other fields that b lacks. The rest of b stays, byte for byte.
func (b Base) Merge(bundle []byte) ([]byte, error) {
	if _, err := Parse(bundle); err != nil {
		return nil, fmt.Errorf("the bundle's %s is %w", Key, err)
	}
	if b == nil {
		return bundle, nil
	}
	return overlay(b, bundle), nil
}

// Credentials is Merge for a bundle's binding.
func (b Base) Credentials(credentials json.RawMessage) (json.RawMessage, error) {
	if b == nil {
		return credentials, nil
	}
	files, err := bindings.Files(credentials)
	if err != nil {
		return nil, err
	}
	merged, err := b.Merge([]byte(files[Key]))
	if err != nil {
		return nil, err
	}
	files[Key] = string(merged)
	return json.Marshal(files)
}

// overlay takes two valid JSON objects.
func overlay(base, top []byte) []byte {
	for _, m := range members(top) {
		value := top[m.start:m.end]
		base = set(base, m.name, value, func(old []byte) []byte {
			switch m.name {
			case "dependencyEndpoints", "privateDependencyEndpoints":
				if old[0] == '{' && value[0] == '{' {
					return overlay(old, value) // it may have versions besides v2
				}
				return value
			case "endpoints", "privateEndpoints", "v2", "tlsCAPath":
				return value
			default:
				return old
			}
		})
	}
	return base
}

// set passes each of an object's values of a name through replace. With none, it adds one.
func set(object []byte, name string, value []byte, replace func(old []byte) []byte) []byte {
	all, found := members(object), false
	for _, m := range slices.Backward(all) {
		if m.name == name {
			object, found = slices.Concat(object[:m.start], replace(object[m.start:m.end]), object[m.end:]), true
		}
	}
	if found {
		return object
	}
	at, comma := bytes.IndexByte(object, '{')+1, ""
	if len(all) > 0 {
		at, comma = all[len(all)-1].end, ","
	}
	quoted, _ := json.Marshal(name) // strings always encode
	return slices.Concat(object[:at], fmt.Appendf(nil, "%s%s:%s", comma, quoted, value), object[at:])
}

// A member says where in an object's text the value of a name is.
type member struct {
	name       string
	start, end int
}

func members(object []byte) (all []member) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	_, _ = decoder.Token() // the opening brace
	for decoder.More() {
		var value json.RawMessage
		token, _ := decoder.Token()
		name, isName := token.(string)
		if !isName || decoder.Decode(&value) != nil {
			break
		}
		end := int(decoder.InputOffset())
		all = append(all, member{name, end - len(value), end})
	}
	return all
}

func syntaxError(text []byte, syntax *json.SyntaxError) error {
	at := max(int(syntax.Offset)-1, 0)
	before, cause := bytes.TrimSpace(text[:at]), "a character that can't stand there, such as after a missing comma or quote"
	switch err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)); {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		cause = "it ends too early"
	case bytes.HasSuffix(before, []byte(",")) && (text[at] == '}' || text[at] == ']'):
		at, cause = bytes.LastIndexByte(text[:at], ','), "a comma before a closing bracket"
	case text[at] == '/' || text[at] == '#':
		cause = "a comment"
	}
	return fmt.Errorf("not valid JSON, on line %d: %s", 1+bytes.Count(text[:at], []byte("\n")), cause)
}
