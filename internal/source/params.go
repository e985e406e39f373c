package source

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/depbroker/depbroker/internal/names"
)

// warnOfUnusedParams checks --param and --param-file against every Template.
func (r *Files) warnOfUnusedParams() {
	declared, complete := slices.Clone(r.own.Parameters), r.Errors == nil
	for _, u := range r.teams {
		declared, complete = append(declared, u.version.set().Parameters...), complete && u.Errors == nil
	}
	if !complete {
		return // the Template may be in what could not be read
	}
	eachUndeclared(r.own.params, declared, func(name, message string) {
		r.Warnings.Addf(r.own.paramOrigins[name], "", "%s", message)
	})
}

// eachUndeclared calls warn for each of params that would be ignored.
func eachUndeclared(params map[string]string, declared []string, warn func(name, message string)) {
	declared = sets.List(sets.New(declared...))
	for _, name := range sets.List(sets.KeySet(params).Delete(declared...)) {
		warn(name, fmt.Sprintf("no Template declares the parameter %.100q, so it has no effect%s", name, names.Hint(name, declared)))
	}
}
