// Apilist prints what the packages that it is given export, one fact to a line,
// so that a line which goes missing is a change that breaks a program.
package main

import (
	"fmt"
	"go/types"
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

func main() {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, os.Args[1:]...)
	if err != nil {
		log.Fatal(err)
	}
	if packages.PrintErrors(loaded) > 0 {
		os.Exit(1)
	}
	for _, p := range loaded {
		scope := p.Types.Scope()
		for _, name := range scope.Names() {
			if object := scope.Lookup(name); object.Exported() {
				list(p.Name+"."+name, object)
			}
		}
	}
}

func list(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		fmt.Println(name, "const", describe(object.Type()), "=", object.Val().ExactString())
	case *types.TypeName:
		listType(name, object.Type())
	default:
		fmt.Println(name, describe(object.Type()))
	}
}

func listType(name string, t types.Type) {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		fmt.Println(name, "type struct")
		for field := range fields.Fields() {
			if field.Exported() {
				fmt.Println(name+"."+field.Name(), "field", describe(field.Type()))
			}
		}
	} else {
		// An interface is one line, because a new method breaks those who implement it.
		fmt.Println(name, "type", describe(t.Underlying()))
	}
	if types.Comparable(t) {
		fmt.Println(name, "is comparable")
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if m := method.Obj(); m.Exported() {
			fmt.Println(name+"."+m.Name(), "method", describe(method.Type()))
			if types.NewMethodSet(t).Lookup(m.Pkg(), m.Name()) != nil {
				fmt.Println(name+"."+m.Name(), "has a value receiver")
			}
		}
	}
}

func describe(t types.Type) string {
	return types.TypeString(unnamed(t), (*types.Package).Name)
}

// unnamed leaves out the names of a function's parameters, which may change.
func unnamed(t types.Type) types.Type {
	f, ok := t.(*types.Signature)
	if !ok || f.TypeParams() != nil {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var all []*types.Var
		for v := range tuple.Variables() {
			all = append(all, types.NewParam(v.Pos(), nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(all...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(f.Params()), strip(f.Results()), f.Variadic())
}
