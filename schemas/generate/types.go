package main

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"

	v1 "github.com/depbroker/depbroker/internal/api/v1"
)

// comments are doc comments, by "Type" and "Type.Field".
type comments map[string]string

func readComments(folder string) (comments, error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	if err != nil {
		return nil, err
	}
	docs := comments{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		var declaration, owner string
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GenDecl:
				declaration = node.Doc.Text()
			case *ast.TypeSpec:
				owner = node.Name.Name
				docs[owner] = declaration
			case *ast.Field:
				if node.Doc != nil && len(node.Names) > 0 {
					docs[owner+"."+node.Names[0].Name] = node.Doc.Text()
				}
			}
		}
	}
	return docs, nil
}

func (docs comments) schemaOf(t reflect.Type) (s schema) {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[v1.Entry]():
		s.AnyOf = []schema{{Type: "string"}, docs.schemaOf(reflect.TypeFor[v1.Selector]())}
	case kind == reflect.Pointer:
		return docs.schemaOf(t.Elem())
	case kind == reflect.String:
		s.Type = "string"
	case kind == reflect.Bool:
		s.Type = "boolean"
	case kind == reflect.Int32:
		s.Type = "integer"
	case kind == reflect.Slice:
		s = schema{Type: "array", Items: new(docs.schemaOf(t.Elem()))}
	case kind == reflect.Map:
		s = schema{Type: "object", Others: docs.schemaOf(t.Elem())}
	case kind == reflect.Struct:
		s = schema{Type: "object", Others: false, Properties: map[string]schema{}}
		for field := range t.Fields() {
			name, optional := jsonName(field)
			s.Properties[name] = docs.schemaOf(field.Type).with(docs[t.Name()+"."+field.Name])
			if !optional {
				s.Required = append(s.Required, name)
			}
		}
	default:
		panic("no schema for " + t.String())
	}
	return s.with(docs[t.Name()])
}

func jsonName(field reflect.StructField) (name string, optional bool) {
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name, strings.Contains(options, "omit")
}

// with adds a comment's prose, and the limits that its markers give the CRDs.
func (s schema) with(comment string) schema {
	var prose []string
	for line := range strings.Lines(comment) {
		switch marker, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
		case marker == "+kubebuilder:validation:Enum":
			s.Enum = strings.Split(value, ";")
		case marker == "+kubebuilder:validation:Minimum":
			s.Minimum = json.Number(value)
		case marker == "+kubebuilder:validation:Maximum":
			s.Maximum = json.Number(value)
		case !strings.HasPrefix(marker, "+"):
			prose = append(prose, strings.Fields(line)...)
		}
	}
	s.Description = cmp.Or(strings.Join(prose, " "), s.Description)
	return s
}
