package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	"github.com/depbroker/depbroker/internal/names"
)

// A Verdict says whether a caller sees one plan, and why.
type Verdict struct {
	App     string `json:"app"`
	Plan    string `json:"plan,omitempty"` // empty for an app that has no plan
	Visible bool   `json:"visible"`
	Reason  string `json:"reason"`
}

// An Explanation has a verdict for each plan that was asked about.
type Explanation []Verdict

func (e Explanation) String() string {
	var text strings.Builder
	for _, v := range e {
		state := "hidden"
		if v.Visible {
			state = "visible"
		}
		fmt.Fprintf(&text, "%s is %s: %s\n", strings.TrimSuffix(v.App+"/"+v.Plan, "/"), state, v.Reason)
	}
	return text.String()
}

// Explain judges one plan of an app in a view, or with plan "" all of them.
func Explain(view filters.View, app, plan string) (Explanation, error) {
	offering, err := findOffering(view, app)
	if err != nil {
		return nil, err
	}
	if explanation := Verdicts(view, offering, plan); explanation != nil {
		return explanation, nil
	}
	var plans []string
	for _, p := range offering.Plans {
		plans = append(plans, p.Name)
	}
	return nil, fmt.Errorf("%s has no plan %q, only %s%s", app, plan, strings.Join(plans, ", "), names.Hint(plan, plans))
}

// Verdicts is Explain for an offering that is at hand. One with no plans gets a verdict that says so.
func Verdicts(view filters.View, o *catalog.Offering, plan string) (all Explanation) {
	if len(o.Plans) == 0 {
		return Explanation{{App: o.Name, Reason: fmt.Sprintf("it has no endpoint to offer, and so no plan (%s)", o.App().Origin)}}
	}
	for _, p := range o.Plans {
		if plan == "" || plan == p.Name {
			d := view.Decide(p)
			all = append(all, Verdict{App: o.Name, Plan: p.Name, Visible: d.Allowed(), Reason: d.Reason()})
		}
	}
	return all
}

// Explained lists the offering that Explain would judge for each name, by name.
func Explained(view filters.View) []*catalog.Offering {
	byName := map[string]*catalog.Offering{}
	for _, o := range slices.Concat(view.Catalog().Offerings(), view.Catalog().Listed()) {
		byName[o.Name] = cmp.Or(byName[o.Name], view.Offering(o.Name), o)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *catalog.Offering) int { return cmp.Compare(a.Name, b.Name) })
}

// findOffering also finds another namespace's private app, so that Explain can say
// why the caller does not see it.
func findOffering(view filters.View, app string) (*catalog.Offering, error) {
	if o := view.Offering(app); o != nil {
		return o, nil
	}
	var apps []string
	for _, o := range view.Catalog().Offerings() {
		apps = append(apps, o.Name)
	}
	if i := slices.Index(apps, app); i >= 0 {
		return view.Catalog().Offerings()[i], nil
	}
	return nil, fmt.Errorf("there is no app %q: no manifest declares it, or its Source is held back%s", app, names.Hint(app, apps))
}
