package diff

import (
	"encoding/json"
	"maps"

	"github.com/depbroker/depbroker/internal/query"
	"github.com/depbroker/depbroker/internal/store"
)

// A Change is one key that differs.
type Change struct {
	query.Change
	LosesAuthentication bool `json:"loses_authentication,omitempty"`
}

const withToken = query.WithToken

func changesBetween(before, after store.Delivery) (changes []Change) {
	for _, c := range query.Changes(before, after) {
		changes = append(changes, Change{c, c.LosesToken()})
	}
	return changes
}

// facts are what is compared of a thing, by key.
type facts map[string]string

// delivery gives facts the shape of credentials, so that their changes read as those
// of a stale binding do. An empty fact counts as absent.
func (f facts) delivery() store.Delivery {
	if len(f) == 0 {
		return store.Delivery{}
	}
	present := maps.Clone(f)
	maps.DeleteFunc(present, func(_, value string) bool { return value == "" })
	text, _ := json.Marshal(present) // strings always encode
	return store.Delivery{Credentials: text}
}

func (f facts) to(after facts) []Change { return changesBetween(f.delivery(), after.delivery()) }

// markLoss sets r.LosesAuthentication if any of r's changes has it set.
func (r *Report) markLoss() {
	note := func(changes []Change) {
		for _, c := range changes {
			r.LosesAuthentication = r.LosesAuthentication || c.LosesAuthentication
		}
	}
	for _, s := range r.Changed {
		for _, p := range s.Plans {
			note(p.Changes)
		}
	}
	for _, app := range r.Rendered {
		note(app.Changes)
	}
	for _, d := range r.Declared {
		note(d.Changes)
	}
	for _, hits := range [][]Hit{r.Dependencies, r.Hits} {
		for _, h := range hits {
			note(h.Changes)
		}
	}
}
