package server

import (
	"cmp"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/source"
)

// lastLoad is what the console says of the catalog in service.
type lastLoad struct {
	warnings catalog.Problems
	heldBack catalog.Problems // Sources and objects
	failure  catalog.Problems // of the last load that failed as a whole
}

func (l *lastLoad) take(loaded source.Result) {
	l.warnings, l.heldBack = loaded.Warnings, slices.SortedFunc(slices.Values(loaded.Withheld), func(a, b catalog.Problem) int { return cmp.Compare(a.Object, b.Object) })
}

// heldBackBy says what the problems of each input keep out of service.
func (l *lastLoad) heldBackBy(problems map[string]catalog.Problems) (all catalog.Problems) {
	// A load for a change in the cluster repeats the errors of the files.
	if len(l.failure) > 0 && slices.Contains(problems[catalogInput], l.failure[0]) {
		all.Addf(catalog.Origin{Object: "Every change to the files"}, "", "they stay in service as they were when they last had no error")
	}
	for _, input := range []string{caInput, certificateInput} {
		if len(problems[input]) > 0 {
			all.Addf(catalog.Origin{Object: "The new " + input}, "", "the last good one, if there was one, stays in service")
		}
	}
	return append(all, l.heldBack...)
}
