package console

import (
	"time"

	"github.com/depbroker/depbroker/catalog"
)

type reloadPage struct {
	Time                       time.Time
	Revision                   string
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
	page := reloadPage{Time: r.Loaded, Revision: r.Revision, Errors: add("error", r.Problems), HeldBack: add("held back", r.Withheld), Warnings: add("warning", r.Warnings)}
	var err error
	page.Table, err = paged(r, all)
	return page, err
}
