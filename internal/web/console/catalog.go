package console

import (
	"fmt"
	"maps"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/names"
	"github.com/depbroker/depbroker/internal/query"
)

type verdict struct {
	query.Verdict
	Offering *catalog.Offering
}

type catalogPage struct {
	Namespace, Search, Show string
	Namespaces              []string
	Refusal                 string // what is wrong in the form
	Err                     error
	Visible, Hidden         int
	Table                   table[verdict]
}

func loadCatalog(r request) (any, error) {
	page := catalogPage{Namespace: r.lower("namespace"), Search: r.param("q"), Show: r.param("show"), Namespaces: r.namespaces()}
	if page.Namespace != "" && !names.IsLabel(page.Namespace) {
		page.Refusal = fmt.Sprintf("%.100q is not a namespace: %s.", page.Namespace, names.LabelRule)
	}
	if !slices.Contains([]string{"", "visible", "hidden"}, page.Show) {
		page.Refusal = fmt.Sprintf("The catalog can show visible or hidden plans, not %.40q.", page.Show)
	}
	if page.Refusal != "" {
		return page, nil
	}
	view := r.View(page.Namespace, "")
	page.Err = view.Err()
	var shown []verdict
	for _, v := range verdicts(view) {
		if v.Visible {
			page.Visible++
		} else {
			page.Hidden++
		}
		if page.Show == "" || v.Visible == (page.Show == "visible") {
			shown = append(shown, v)
		}
	}
	found := find(page.Search, shown, func(v verdict) subject { return subject{name: v.App, text: []string{v.App + "/" + v.Plan}} })
	var err error
	page.Table, err = paged(r, found)
	return page, err
}

// verdicts has one for each plan, and one for each app that has none.
func verdicts(view filters.View) (all []verdict) {
	for _, o := range query.Explained(view) {
		for _, v := range query.Verdicts(view, o, "") {
			all = append(all, verdict{v, o})
		}
	}
	return all
}

// namespaces lists suggestions for the namespace field. Any other may be typed in.
func (r request) namespaces() []string {
	const limit = 200
	seen := map[string]bool{}
	for _, o := range r.Catalog.Offerings() {
		seen[o.App().Namespace] = true
	}
	return slices.Sorted(maps.Keys(seen))[:min(len(seen), limit)]
}
