package catalog

import (
	"cmp" //nolint:gosec // UUIDv5 is SHA-1
	"slices"

	"github.com/google/uuid"
)

// An Offering is an app as OSB lists it. While the app moves to another
// cluster it is declared twice, as a local and a remote app: its two halves.
type Offering struct {
	Name   string
	ID     string
	Local  *App
	Remote *App
	Plans  []Plan // of both halves, sorted by name; an offering with none is not listed
}

// A Plan is the name of one endpoint of an offering.
type Plan struct {
	Name     string
	ID       string
	Offering *Offering
}

// App returns the app that gives o its labels, description and scope: the
// local one, if there is one.
func (o *Offering) App() *App {
	return cmp.Or(o.Local, o.Remote)
}

// AppFor returns the app that the manifests ask to serve c.
func (o *Offering) AppFor(c Consumer) *App {
	if o.Remote != nil && c.In(o.Remote.Remote.Serves) {
		return o.Remote
	}
	return o.App()
}

// Plan finds a plan by name. For a name that o does not list, it returns false
// and the plan as it would be, which a filter can still judge.
func (o *Offering) Plan(name string) (Plan, bool) {
	i, found := slices.BinarySearchFunc(o.Plans, name, func(p Plan, name string) int { return cmp.Compare(p.Name, name) })
	if found {
		return o.Plans[i], true
	}
	return Plan{Name: name, ID: childID(o.ID, name), Offering: o}, false
}

// String gives "app/plan".
func (p Plan) String() string {
	return p.Offering.Name + "/" + p.Name
}

func (o *Offering) addPlans(app *App) {
	added := make([]Plan, 0, 4)
	for e := range app.EachEndpoint {
		if plan, listed := o.Plan(e.Plan); !listed && e.Port != 0 {
			added = append(added, plan)
		}
	}
	o.Plans = append(o.Plans, added...)
	slices.SortFunc(o.Plans, func(a, b Plan) int { return cmp.Compare(a.Name, b.Name) })
}

// childID is the UUIDv5 of name under parent. Nesting seed, app and plan, in
// place of joining them, is what keeps a-b/c apart from a/b-c.
func childID(parent, name string) string {
	return uuid.NewSHA1(uuid.MustParse(parent), []byte(name)).String()
}
