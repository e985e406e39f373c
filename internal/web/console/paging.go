package console

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/respond"
)

const pageSize = 50

// A table is one page of a list, with links to the pages around it.
type table[T any] struct {
	Rows  []T
	Range string // such as "51–100 of 120", where that is known

	First, Previous, Next string
}

// paged returns the page that r asks for from a list in memory. Past the end it
// gives the last, since a list may have shrunk since the link was made.
func paged[T any](r request, all []T) (table[T], error) {
	page, last := 1, max(1, (len(all)+pageSize-1)/pageSize)
	if text := r.param("page"); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return table[T]{}, respond.Fail(http.StatusBadRequest, "The page must be a number from 1 up, not %.40q.", text)
		}
		page = min(n, last)
	}
	from, to := (page-1)*pageSize, min(page*pageSize, len(all))
	t := table[T]{Rows: all[from:to], Range: fmt.Sprintf("%s–%s of %s", number(from+1), number(to), number(len(all)))}
	if page > 1 {
		t.Previous = r.with("page", strconv.Itoa(page-1))
	}
	if page < last {
		t.Next = r.with("page", strconv.Itoa(page+1))
	}
	return t, nil
}

// paging asks the store for the page that one of r's parameters names.
func (r request) paging(param string) query.Paging {
	return query.Paging{Token: r.param(param), Limit: pageSize}
}

// scanned links a page from the store, which can only be read forwards.
func scanned[T any](r request, param string, page query.Page[T]) table[T] {
	t := table[T]{Rows: page.Items}
	if r.param(param) != "" {
		t.First = r.with(param, "")
	}
	if page.Next != "" {
		t.Next = r.with(param, page.Next)
	}
	return t
}

// with links to this page with one parameter changed.
func (r request) with(name, value string) string {
	query := maps.Clone(r.query)
	query.Set(name, value)
	return "?" + query.Encode()
}
