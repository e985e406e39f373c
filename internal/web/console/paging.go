package console

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/respond"
)

const pageSize = 50

// A table is one page of a list, with links to the pages around it.
type table[T any] struct {
	Rows  []T
	Range string // such as "51–100 of 120", where that is known

	First, Previous, Next string
	Anchor                string // the table's id, to which those links scroll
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
	t := table[T]{Anchor: "page", Rows: all[from:to], Range: fmt.Sprintf("%s–%s of %s", number(from+1), number(to), number(len(all)))}
	if page > 1 {
		t.Previous = r.pageLink("page", strconv.Itoa(page-1), t.Anchor)
	}
	if page < last {
		t.Next = r.pageLink("page", strconv.Itoa(page+1), t.Anchor)
	}
	return t, nil
}

// paging asks the store for the page that one of r's parameters names.
func (r request) paging(param string) query.Paging {
	trail := r.param(param)
	return query.Paging{Token: trail[strings.LastIndex(trail, ".")+1:], Limit: pageSize}
}

// maxTrail bounds how far Previous goes back, and so the length of a link.
const maxTrail = 20

// scanned links a page from the store. That can only be read forwards, so the parameter
// has the tokens of the pages before too, with dots between.
func scanned[T any](r request, param string, page query.Page[T]) table[T] {
	t, trail := table[T]{Anchor: "rows-" + param, Rows: page.Items}, strings.Split(r.param(param), ".")
	if r.param(param) != "" {
		t.First = r.pageLink(param, "", t.Anchor)
	}
	if len(trail) > 1 {
		t.Previous = r.pageLink(param, strings.Join(trail[:len(trail)-1], "."), t.Anchor)
	}
	if page.Next != "" {
		t.Next = r.pageLink(param, strings.Join(append(trail[max(0, len(trail)-maxTrail):], page.Next), "."), t.Anchor)
	}
	return t
}

func (r request) pageLink(param, value, anchor string) string {
	return r.with(param, value) + "#" + anchor
}

// with links to this page with one parameter changed.
func (r request) with(name, value string) string {
	query := maps.Clone(r.query)
	query.Set(name, value)
	return "?" + query.Encode()
}
