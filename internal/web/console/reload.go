package console

import (
	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/query"
)

type reloadPage struct {
	query.Load
	Errors, HeldBack, Warnings int
	Table                      table[finding]
}

// A finding is an error, a thing that is held back, or a warning.
type finding struct {
	catalog.Problem
	Kind string
}

func loadReload(r request) (any, error) {
	var all []finding
	add := func(kind string, problems catalog.Problems) int {
		for _, p := range problems {
			all = append(all, finding{p, kind})
		}
		return len(problems)
	}
	page := reloadPage{Load: r.Load, Errors: add("error", r.Problems), HeldBack: add("held back", r.Findings.HeldBack), Warnings: add("warning", r.Findings.Warnings)}
	var err error
	page.Table, err = paged(r, all)
	return page, err
}
