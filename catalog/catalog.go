// Package catalog says what exists: apps, their endpoints, and the offerings
// and plans under which OSB lists them. It does no I/O.
//
// A Catalog never changes, so any number of requests may read it while the
// next one is built. Treat all that it returns as read-only.
package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// DefaultSeed is the seed of ids where Config gives none.
const DefaultSeed = "depbroker"

// Config is what a catalog is built from.
type Config struct {
	// Apps is in order of precedence: where two conflict, the error is the
	// later one's. The caller must not change them afterwards.
	Apps []App
	// Seed sets this broker's ids apart from another's on the same platform.
	Seed        string
	Environment Environment
}

// A Catalog is every offering, before any filter.
type Catalog struct {
	seed        string
	seedID      string
	environment Environment
	offerings   []*Offering
	listed      []*Offering
	slots       map[slot]*Offering
	names       map[string]string // of offerings, by id
	owners      map[string]bool   // the namespaces that have Namespace-scope apps
}

// A slot is the key of an offering. Its owner is the namespace of a
// Namespace-scope app, and "" for any other.
type slot struct{ owner, name string }

func slotOf(a *App) slot {
	if a.Scope == ScopeNamespace {
		return slot{a.Namespace, a.Name}
	}
	return slot{"", a.Name}
}

// New builds a catalog. Its error is a Problems that lists all that is wrong.
func New(config Config) (*Catalog, error) {
	c := &Catalog{
		seed:        cmp.Or(config.Seed, DefaultSeed),
		slots:       make(map[slot]*Offering, len(config.Apps)),
		names:       make(map[string]string, len(config.Apps)),
		owners:      map[string]bool{},
		environment: config.Environment,
	}
	c.seedID = childID(uuid.NameSpaceURL.String(), c.seed)

	var problems Problems
	apps := make([]*App, 0, len(config.Apps))
	for _, declared := range config.Apps {
		app := declared.withDefaults()
		wrong := declared.Validate()
		if wrong == nil {
			wrong = c.add(app)
		}
		if wrong == nil {
			apps = append(apps, app)
		}
		problems = append(problems, wrong...)
	}
	problems = slices.Concat(problems, c.splitMoves(apps), c.claimHostnames(apps))
	if len(problems) > 0 {
		return nil, problems
	}
	for _, app := range apps {
		c.slots[slotOf(app)].addPlans(app)
	}
	slices.SortFunc(c.offerings, byName)
	bundle := c.addBundle()
	at, _ := slices.BinarySearchFunc(c.offerings, bundle, byName)
	c.listed = slices.DeleteFunc(slices.Concat(c.offerings[:at], []*Offering{bundle}, c.offerings[at:]), func(o *Offering) bool { return o.Plans == nil })
	return c, nil
}

func byName(a, b *Offering) int {
	if order := strings.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	return strings.Compare(slotOf(a.App()).owner, slotOf(b.App()).owner)
}

func (c *Catalog) add(app *App) (problems Problems) {
	at := slotOf(app)
	o := c.slots[at]
	if o == nil {
		o = &Offering{Name: app.Name, ID: c.OfferingID(app.Name)}
		c.offerings = append(c.offerings, o)
		c.slots[at], c.names[o.ID] = o, o.Name
		c.owners[at.owner] = at.owner != ""
	}
	half, other := &o.Local, o.Remote
	if app.Remote != nil {
		half, other = &o.Remote, o.Local
	}
	switch {
	case *half != nil:
		problems = append(problems, conflict(app, *half, "metadata.name", "the name %q is already taken by %s; rename one, or give one scope Namespace", app.Name, (*half).Origin))
	case other != nil && other.Scope != app.Scope:
		problems = append(problems, scopesDiffer(app, other))
	default:
		*half = app
	}
	return problems
}

// splitMoves finds a local and a remote app of one name and namespace, of which only one
// has scope Namespace. If they counted as two apps, the one with the wider scope would
// publish an app that was meant to stay private.
func (c *Catalog) splitMoves(apps []*App) (problems Problems) {
	first := make(map[slot]*App, len(apps))
	for _, app := range apps {
		if o := c.slots[slotOf(app)]; o.Local != nil && o.Remote != nil {
			continue
		}
		home := slot{app.Namespace, app.Name}
		if other := first[home]; other != nil && (other.Remote == nil) != (app.Remote == nil) {
			problems = append(problems, scopesDiffer(app, other))
		}
		first[home] = app
	}
	return problems
}

func scopesDiffer(app, other *App) Problem {
	return conflict(app, other, "spec.scope", "is %s, but its other half (%s) has %s; give both the same scope", app.Scope, other.Origin, other.Scope)
}

// Seed returns the seed of c's ids.
func (c *Catalog) Seed() string { return c.seed }

// OfferingID returns the id that stands for an app's name, whether or not the
// app exists.
func (c *Catalog) OfferingID(app string) string {
	if o := c.slots[slot{"", app}]; o != nil {
		return o.ID
	}
	return childID(c.seedID, app)
}

// PlanID returns the id that stands for a plan's name, whether or not the plan
// exists.
func (c *Catalog) PlanID(app, plan string) string {
	return childID(c.OfferingID(app), plan)
}

// Name returns the name of the app that has an offering id, or "".
func (c *Catalog) Name(offeringID string) string { return c.names[offeringID] }

// Offerings has every app of every scope, sorted by name. A name
// repeats where namespaces have their own copies.
func (c *Catalog) Offerings() []*Offering { return c.offerings }

// Listed has what OSB could list: those of Offerings that have a plan, and
// among them the bundle.
func (c *Catalog) Listed() []*Offering { return c.listed }

// Offering returns what a name means in a namespace: the namespace's own app
// if it has one, else the shared one, else nil.
func (c *Catalog) Offering(namespace, name string) *Offering {
	if o := c.slots[slot{namespace, name}]; o != nil {
		return o
	}
	return c.slots[slot{"", name}]
}

// HasOwnApps reports whether a namespace has Namespace-scope apps.
func (c *Catalog) HasOwnApps(namespace string) bool { return c.owners[namespace] }
