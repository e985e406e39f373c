package osb

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/names"
)

// InstanceParameters are the parameters of a provision or an update.
type InstanceParameters struct {
	Consumer string `json:"consumer,omitempty"`
	// For the bundle alone. An empty list differs from none.
	Dependencies         []string `json:"dependencies,omitzero"`
	OptionalDependencies []string `json:"optionalDependencies,omitzero"`
}

// Schemas are what one kind of plan accepts. The catalog publishes them, and
// the same documents do the validating. Each plan repeats them, so keep their descriptions short.
type Schemas struct {
	Instance Schema[InstanceParameters]
	Binding  Schema[bindings.Parameters]
}

//go:embed schemas
var schemaFiles embed.FS

var (
	appSchemas    = Schemas{load[InstanceParameters]("instance"), load[bindings.Parameters]("binding")}
	bundleSchemas = Schemas{load[InstanceParameters]("bundle-instance"), load[bindings.Parameters]("bundle-binding")}
)

// SchemasOf returns the schemas of an offering's plans.
func SchemasOf(offering string) Schemas {
	if offering == catalog.BundleName {
		return bundleSchemas
	}
	return appSchemas
}

// A Schema is a JSON Schema (draft-04) for the parameters that T holds.
type Schema[T any] struct {
	document json.RawMessage
	compiled *jsonschema.Schema
}

func load[T any](name string) Schema[T] {
	path := "schemas/" + name + ".json"
	document, readErr := schemaFiles.ReadFile(path)
	parsed, parseErr := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(readErr, parseErr, compiler.AddResource("embed:///"+path, parsed)); err != nil {
		panic(err)
	}
	return Schema[T]{document, compiler.MustCompile("embed:///" + path)}
}

// IsEmpty reports whether parameters are absent, null or {}.
func IsEmpty(parameters json.RawMessage) bool {
	inner, isObject := bytes.CutPrefix(parameters, []byte("{"))
	return len(parameters) == 0 || string(parameters) == "null" || isObject && string(bytes.TrimSpace(inner)) == "}"
}

// Parse validates and reads parameters. Its error's message names each one that is
// wrong, and its Name is the first of them.
func (s Schema[T]) Parse(parameters json.RawMessage) (T, error) {
	var parsed T
	if IsEmpty(parameters) {
		if len(s.compiled.Required) == 0 {
			return parsed, nil
		}
		parameters = json.RawMessage("{}")
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(parameters))
	if err == nil {
		err = s.compiled.Validate(value)
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		faults := s.explain(invalid)
		slices.SortFunc(faults, func(a, b bindings.ParameterError) int { return strings.Compare(a.Message, b.Message) }) // the validator walks a map
		all := faults[0]
		for _, fault := range faults[1:min(len(faults), maxFaults)] {
			all.Message += "; " + fault.Message
		}
		return parsed, &all
	}
	if err != nil {
		return parsed, err
	}
	return parsed, json.Unmarshal(parameters, &parsed)
}

// maxFaults keeps the description short enough for kubectl describe.
const maxFaults = 10

var english = message.NewPrinter(language.English)

func (s Schema[T]) explain(e *jsonschema.ValidationError) (faults []bindings.ParameterError) {
	for _, cause := range e.Causes {
		faults = append(faults, s.explain(cause)...)
	}
	if len(e.Causes) > 0 {
		return faults
	}
	addf := func(name, format string, args ...any) {
		faults = append(faults, bindings.ParameterError{Name: name, Message: fmt.Sprintf(format, args...)})
	}
	switch fault := e.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		known := slices.Sorted(maps.Keys(s.compiled.Properties))
		for _, name := range fault.Properties {
			addf(name, "unknown parameter %.63q (this plan takes %q)%s", name, known, names.Hint(name, known))
		}
	case *kind.Required:
		for _, name := range fault.Missing {
			addf("", "parameter %q is required: %s", name, s.compiled.Properties[name].Description)
		}
	default:
		if len(e.InstanceLocation) == 0 {
			addf("", "parameters: %s", fault.LocalizedString(english))
			break
		}
		name := e.InstanceLocation[0]
		addf(name, "parameter %q: %.200s; it is %s", name, fault.LocalizedString(english), s.compiled.Properties[name].Description)
	}
	return faults
}
