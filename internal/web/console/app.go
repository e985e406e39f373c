package console

import (
	"errors"
	"math"
	"net/http"
	"slices"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/respond"
)

// maxCopies bounds an app's page where every developer has a copy of it.
const maxCopies = 10

type appPage struct {
	*app
	Declarations []*catalog.App
	Namespace    string // whose private copy was asked for
	MoreCopies   bool
	Away         error // of the store; the page then has only what the manifests say
	Unread       error // why the refusals are not known

	Move       *query.Move
	Dependents table[query.Dependent]
	Unbound    table[query.Unbound]
	Refusals   table[query.Refusal]
	Import     *query.PeerStatus // of the Peer that it comes from
	Hits       table[query.Hit]
	Chain      chain
}

// A chain counts all that is hit if an app goes.
type chain struct{ Bound, Declared int }

func chainOf(hits []query.Hit) (c chain) {
	for _, h := range hits {
		if h.Declared {
			c.Declared++
		} else {
			c.Bound++
		}
	}
	return c
}

func (r request) hits(app string) ([]query.Hit, error) {
	page, err := r.Impact(r.Context(), app, query.Paging{Limit: math.MaxInt}) // one for each node of the graph, at most
	return page.Items, err
}

func loadApp(r request) (any, error) {
	if r.name == catalog.BundleName {
		return note{r.name, "This is not an app, but a way to bind several at once. A bundle is among the dependents of each app that it holds.", "List the apps", root + "/"}, nil
	}
	refusals, unread := r.Refusals(r.Context(), r.name, r.paging("refused"))
	if unread != nil && !errors.Is(unread, query.ErrDependenciesUnread) {
		return nil, unread
	}
	uses, away := r.Uses(r.Context(), r.name)
	all := r.apps(uses)
	if len(refusals.Items) > 0 {
		all = append(all, &app{Name: r.name}) // in case nothing else knows it
	}
	i := slices.IndexFunc(all, func(a *app) bool { return a.Name == r.name })
	switch {
	case i < 0 && away != nil:
		return nil, away
	case i < 0 && unread != nil:
		return nil, respond.Fail(http.StatusServiceUnavailable, "No manifest declares an app %.100q, and %v.", r.name, unread)
	case i < 0:
		return nil, respond.Fail(http.StatusNotFound, "No manifest declares an app %.100q, and nothing depends on one.", r.name)
	}
	a := all[i]
	page := appPage{app: a, Namespace: r.lower("namespace"), Away: away, Unread: unread, Refusals: scanned(r, "refused", refusals)}
	if peer := r.Peers.Importing(a.Name); peer != nil {
		page.Import = new(r.PeerStatus(peer))
	}
	copies := slices.DeleteFunc(slices.Clone(a.Copies), func(o *catalog.Offering) bool {
		return page.Namespace != "" && o.App().Namespace != page.Namespace
	})
	copies = copies[:min(len(copies), maxCopies)]
	page.Declarations, page.MoreCopies = append(declarations(a.Shared), declarations(copies...)...), len(copies) < len(a.Copies)
	var err error
	if away == nil {
		err = page.loadConsumers(r)
	}
	return page, err
}

func (page *appPage) loadConsumers(r request) error {
	if page.Shared != nil && r.IsMoving(page.Shared) {
		move, err := r.Move(r.Context(), page.Name, query.Paging{Limit: 1})
		if err != nil {
			return err
		}
		page.Move = &move.Move
	}
	dependents, err := r.MarkedDependents(r.Context(), page.Name, r.paging("from"))
	if err != nil {
		return err
	}
	unbound, err := r.Unbound(r.Context(), page.Name, r.paging("unbound"))
	if err != nil {
		return err
	}
	hits, err := r.hits(page.Name)
	if err != nil {
		return err
	}
	page.Dependents, page.Unbound, page.Chain = scanned(r, "from", dependents), scanned(r, "unbound", unbound), chainOf(hits)
	page.Hits, err = paged(r, hits)
	return err
}
