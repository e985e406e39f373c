package web

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/depbroker/depbroker/catalog"
)

// A request keeps in memory the catalog that it began with. Without this limit, a
// user that sends or reads slowly could keep one from every reload.
const maxCatalogsPerUser = 3

// unfinished has each user's requests, by their catalog, the oldest first.
type unfinished struct {
	mu     sync.Mutex
	byUser map[string][]generation
}

type generation struct {
	catalog  *catalog.Catalog
	requests map[*Request]struct{}
}

// add cuts off the user's requests on its oldest catalog, if r's is one too many.
func (u *unfinished) add(r *Request) {
	u.mu.Lock()
	defer u.mu.Unlock()
	all := u.byUser[r.User]
	i := slices.IndexFunc(all, func(g generation) bool { return g.catalog == r.Rules.Catalog })
	if i < 0 {
		i, all = len(all), append(all, generation{r.Rules.Catalog, map[*Request]struct{}{}})
	}
	all[i].requests[r], r.counted = struct{}{}, true
	if len(all) > maxCatalogsPerUser {
		for old := range all[0].requests {
			connection := http.NewResponseController(old.Writer)
			_, _ = connection.SetReadDeadline(time.Now()), connection.SetWriteDeadline(time.Now()) // some writers have none
		}
		all = slices.Delete(all, 0, 1)
	}
	u.byUser[r.User] = all
}

func (u *unfinished) remove(r *Request) {
	if !r.counted {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.byUser[r.User] = slices.DeleteFunc(u.byUser[r.User], func(g generation) bool {
		delete(g.requests, r)
		return len(g.requests) == 0
	})
	if len(u.byUser[r.User]) == 0 {
		delete(u.byUser, r.User)
	}
}
