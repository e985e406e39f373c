package console

import "github.com/depbroker/depbroker/internal/query"

type bindingsPage struct {
	query.Search
	Matches int
	Health  query.Health
	Table   table[query.Outdated]
}

func loadBindings(r request) (any, error) {
	search := query.Search{App: r.param("app"), Namespace: r.param("namespace"), Consumer: r.param("consumer")}
	outdated, matches, err := r.SearchOutdated(r.Context(), search, r.paging("from"))
	if err != nil {
		return nil, err
	}
	health, err := r.Health(r.Context())
	return bindingsPage{search, matches, health, scanned(r, "from", outdated)}, err
}
