package console

import "github.com/depbroker/depbroker/internal/query"

type bindingsPage struct {
	query.Search
	Health query.Health
	Table  table[query.Outdated]
}

func loadBindings(r request) (any, error) {
	search := query.Search{App: r.param("app"), Namespace: r.param("namespace")}
	outdated, err := r.SearchOutdated(r.Context(), search, r.paging("from"))
	if err != nil {
		return nil, err
	}
	health, err := r.Health(r.Context())
	return bindingsPage{search, health, scanned(r, "from", outdated)}, err
}
