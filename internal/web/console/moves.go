package console

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/web/respond"
)

func loadMoves(r request) (any, error) {
	moves, err := r.Moves(r.Context(), r.paging("from"))
	return scanned(r, "from", moves), err
}

type movePage struct {
	query.Move
	Warnings []string
	Remote   *catalog.App // nil before the move
	Movers   table[query.Mover]
}

func loadMove(r request) (any, error) {
	detail, err := r.Move(r.Context(), r.name, r.paging("from"))
	if o := r.Catalog.Offering("", r.name); errors.Is(err, query.ErrNotMoving) && o != nil && query.KindOf(o) == query.RemoteApp {
		heading := r.name + " runs only in " + cmp.Or(o.Remote.Remote.Cluster, "another cluster")
		return note{heading, "It has no local app, so any move there is finished, though a consumer may still hold an old address.", "See what its consumers hold", appURL(r.name)}, nil
	}
	if errors.Is(err, query.ErrNotMoving) {
		return nil, respond.Fail(http.StatusNotFound, "%.100s is %v.", r.name, query.ErrNotMoving)
	}
	if err != nil {
		return nil, err
	}
	return movePage{detail.Move, detail.Warnings, r.Catalog.Offering("", r.name).Remote, scanned(r, "from", detail.Page)}, nil
}
